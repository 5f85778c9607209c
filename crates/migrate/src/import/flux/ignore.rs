//! Converts the `ignore` of a Flux source to `spec.exclude`.
//!
//! Flux anchors a pattern at the root of the source. Freshet anchors the patterns at `spec.path`,
//! unless a pattern with a slash begins with the first folder of that path.

/// The patterns that leave out the same files under `path` as the lines of `ignore`.
pub(super) fn to_exclude(ignore: &str, path: &str) -> Vec<String> {
    let lines = ignore.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
    let mut patterns: Vec<String> = lines.map(Into::into).collect();
    let anchors: Vec<_> = patterns.iter().filter_map(|pattern| anchor_of(pattern)).collect();
    let first_folder = path.split('/').find(|part| !matches!(*part, "" | "."));
    if let Some(folder) = first_folder.filter(|it| !anchors.is_empty() && !anchors.contains(it)) {
        // In first place, a negation changes nothing but the anchor.
        patterns.insert(0, format!("!/{folder}"));
    }
    patterns
}

/// The first name of a pattern that is anchored. `None` if the pattern matches at any depth.
fn anchor_of(pattern: &str) -> Option<&str> {
    let pattern = pattern.strip_prefix('!').unwrap_or(pattern).trim_end().trim_end_matches('/');
    let first = pattern.trim_start_matches('/').split('/').next()?;
    (pattern.contains('/') && first != "**").then_some(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn anchored_patterns_stay_anchored_at_the_root() {
        for (ignore, path, expected) in [
            ("# all\n/*\n\n!/deploy\n", "./deploy/prod", &["/*", "!/deploy"][..]),
            ("/tests\n*.md", "./deploy/prod", &["!/deploy", "/tests", "*.md"]),
            ("*/tests/", "deploy", &["!/deploy", "*/tests/"]),
            ("tests/\n**/a.yaml", "deploy", &["tests/", "**/a.yaml"]),
            ("/tests", "./", &["/tests"]),
        ] {
            assert_eq!(to_exclude(ignore, path), expected, "{ignore:?}");
        }
    }
}
