//! A semver range for tags and releases. Charts have Helm's rules: see [`crate::ChartRange`].

use semver::{Comparator, Op, Prerelease, Version, VersionReq};

/// A range of versions, such as `>=2.8 <3`, `1.x.x` or `~1.2 || ^2`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct VersionRange(Vec<Alternative>);

/// One side of `||`.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Alternative {
    bounds: VersionReq,
    /// From `!=`.
    excluded: Vec<Comparator>,
    takes_prereleases: bool,
}

impl VersionRange {
    /// `None` if `text` is not a range.
    pub fn parse(text: &str) -> Option<Self> {
        text.split("||").map(Alternative::parse).collect::<Option<_>>().map(Self)
    }

    /// Whether `version` is in the range. As in Helm, the version may begin with `v`, and `1.2`
    /// means `1.2.0`. Text that is not a version is in no range.
    pub fn contains(&self, version: &str) -> bool {
        let (numbers, suffix) = split_version(version);
        let padding = ".0".repeat(2_usize.saturating_sub(numbers.matches('.').count()));
        Version::parse(&format!("{numbers}{padding}{suffix}"))
            .is_ok_and(|version| self.0.iter().any(|alternative| alternative.contains(&version)))
    }

    /// A range matches pre-releases only if it names one, as `>=1.0.0-0` does.
    pub fn takes_prereleases(&self) -> bool {
        self.0.iter().any(|alternative| alternative.takes_prereleases)
    }
}

impl Alternative {
    fn parse(text: &str) -> Option<Self> {
        let text =
            text.split_once(" - ").map_or(text.into(), |(low, high)| format!(">={low} <={high}"));
        let mut parsed =
            Self { bounds: VersionReq::STAR, excluded: Vec::new(), takes_prereleases: false };
        let mut operator = String::new();
        let mut has_version = false;
        for word in text.split([' ', ',']).filter(|word| !word.is_empty()) {
            let version = word.trim_start_matches(['<', '>', '=', '~', '^', '!']);
            operator += &word[..word.len() - version.len()];
            if !version.is_empty() {
                parsed.add(&std::mem::take(&mut operator), version)?;
                has_version = true;
            }
        }
        (has_version && operator.is_empty()).then_some(parsed)
    }

    /// Translates one bound to the syntax of the `semver` crate, which reads a bare version as `^`,
    /// and allows a pre-release only after three numbers.
    fn add(&mut self, operator: &str, version: &str) -> Option<()> {
        let (numbers, suffix) = split_version(version);
        self.takes_prereleases |= suffix.starts_with('-');
        let is_wildcard = |part: &str| matches!(part, "*" | "x" | "X");
        if numbers.split('.').all(is_wildcard) {
            return matches!(operator, "" | "=" | ">=" | "~" | "^").then_some(());
        }
        let is_whole = numbers.split('.').filter(|part| !is_wildcard(part)).count() == 3;
        let suffix = if is_whole { suffix } else { "" };
        let (list, operator) = match operator {
            "!=" => (&mut self.excluded, "="),
            "" => (&mut self.bounds.comparators, "="),
            "~>" => (&mut self.bounds.comparators, "~"),
            other => (&mut self.bounds.comparators, other),
        };
        list.push(Comparator::parse(&format!("{operator}{numbers}{suffix}")).ok()?);
        Some(())
    }

    fn contains(&self, version: &Version) -> bool {
        if !version.pre.is_empty() && !self.takes_prereleases {
            return false;
        }
        let matches = |bound| matches(bound, version);
        self.bounds.comparators.iter().all(matches) && !self.excluded.iter().any(matches)
    }
}

/// Whether `version` satisfies `bound`, even if `version` is a pre-release.
fn matches(bound: &Comparator, version: &Version) -> bool {
    if bound.patch.is_none() && matches!(bound.op, Op::Exact | Op::Wildcard | Op::Tilde) {
        return bound.matches(&Version { pre: Prerelease::EMPTY, ..version.clone() });
    }
    // The `semver` crate matches a pre-release only if a bound names that same version, so add such
    // a bound.
    let itself = Comparator {
        op: Op::GreaterEq,
        major: version.major,
        minor: Some(version.minor),
        patch: Some(version.patch),
        pre: version.pre.clone(),
    };
    VersionReq { comparators: vec![bound.clone(), itself] }.matches(version)
}

/// Splits `v1.2-rc.1` into `1.2` and `-rc.1`.
fn split_version(text: &str) -> (&str, &str) {
    let text = text.trim_start_matches('v');
    text.split_at(text.find(['-', '+']).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_constraints_of_charts_are_ranges() {
        let cases = [
            ("1.x.x", "1.9.3", "2.0.0"),
            ("2.x", "2.31.4", "1.9.9"),
            ("~1.2", "1.2.9", "1.3.0"),
            ("~> 1.2.1", "1.2.9", "1.3.0"),
            ("^1", "v1.8.0", "2.0.0"),
            (">=1.0.0-0", "2.0.0-rc.1", "0.9.0"),
            ("1.2.*", "1.2.7", "1.2.8-rc.1"),
            ("1.x.x-0", "1.4.0-rc.1", "2.0.0-rc.1"),
            ("v1.2.3", "1.2.3+build", "1.2.4"),
            ("1.2.3+up4", "v1.2.3+up4", "1.2.4"),
            ("1.2", "1.2", "1.3"),
            ("*", "0.0.1", "1.0.0-rc.1"),
            ("x.x.x", "7", "latest"),
            (">=1.2, != 1.4.0", "1.4.1", "1.4.0"),
            ("0.1 - 1.2.3 || 3", "3.1.0", "1.2.4"),
        ];
        for (text, inside, outside) in cases {
            let range = VersionRange::parse(text).expect(text);
            assert!(range.contains(inside) && !range.contains(outside), "{text}");
        }
    }

    #[test]
    fn other_text_is_no_range() {
        for wrong in ["", "newest", ">=", "1 ||", "1.2.3.4", "=>1", "<*", "!1"] {
            assert_eq!(VersionRange::parse(wrong), None, "{wrong}");
        }
    }
}
