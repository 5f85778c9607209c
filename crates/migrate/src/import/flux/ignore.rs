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

/// Whether a negation may bring a file under `path` back from a folder that is left out as a whole.
/// Flux allows that. Freshet, like Git, does not.
pub(super) fn reaches_into_excluded_folder(patterns: &[String], path: &str) -> bool {
    let depth =
        |text: &str| text.split('/').filter(|part| !matches!(*part, "" | "." | "!")).count();
    let anchored_depth = |pattern: &str| {
        anchor_of(pattern)
            .filter(|_| !pattern.contains("**"))
            .map_or(usize::MAX, |_| depth(pattern))
    };
    let (negations, exclusions): (Vec<_>, Vec<_>) =
        patterns.iter().partition(|it| it.starts_with('!'));
    let deepest = negations.into_iter().map(|it| anchored_depth(it)).max().unwrap_or(0);
    let is_above = |pattern: &&String| anchored_depth(pattern) < deepest || pattern.ends_with('/');
    deepest > depth(path).max(1) && exclusions.iter().any(is_above)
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

    #[test]
    fn a_negation_below_an_excluded_folder_is_noticed() {
        for (ignore, path, differs) in [
            ("/*\n!/deploy\n/deploy/**/*.md", "", false),
            ("/*\n!/deploy/prod", "deploy/prod", false),
            ("/apps/tests/*\n!/apps/tests/a.yaml", "apps", false),
            ("*.json\n!a.json", "apps", false),
            ("/*\n!/deploy/prod", "deploy", true),
            ("/*\n!*.yaml", "", true),
            ("tests/\n!a.yaml", "", true),
        ] {
            let patterns = to_exclude(ignore, path);
            assert_eq!(reaches_into_excluded_folder(&patterns, path), differs, "{ignore:?}");
        }
    }
}
