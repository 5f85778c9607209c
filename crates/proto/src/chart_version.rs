//! The versions of charts and their ranges, as Helm reads them.
//!
//! Helm's rules differ from those of [`VersionRange`](crate::VersionRange) at the edges. For example
//! `<3` means `<3.0.0`, so with pre-releases it takes `3.0.0-rc.1`. A test compares these rules
//! with the real Helm.

use semver::{BuildMetadata, Prerelease};

/// The version of a chart, ordered by precedence. Build metadata does not count.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChartVersion {
    numbers: [u64; 3],
    prerelease: Prerelease,
}

/// A range of chart versions, such as `>=2.8, <3, !=2.9.1`, `1.2 - 1.4` or `~1.2 || 2.x`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChartRange {
    /// A version must be within all bounds of one alternative.
    alternatives: Vec<Vec<Bound>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Bound {
    operator: Operator,
    /// With zero for each number that is absent or a wildcard.
    version: ChartVersion,
    /// How many numbers come before the first that is absent or a wildcard.
    precision: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Operator {
    Equal,
    NotEqual,
    Greater,
    GreaterOrEqual,
    Less,
    LessOrEqual,
    Tilde,
    Caret,
}

impl ChartVersion {
    /// `None` if `text` is not a version. A leading `v` and leading zeros are allowed, and `1.2`
    /// means `1.2.0`.
    pub fn parse(text: &str) -> Option<Self> {
        parse_version(text, &[]).map(|(version, _)| version)
    }
}

/// A version in which `wildcards` may stand for numbers, and its precision.
fn parse_version(text: &str, wildcards: &[&str]) -> Option<(ChartVersion, usize)> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (text, build) = text.split_once('+').unwrap_or((text, "0"));
    BuildMetadata::new(build).ok().filter(|build| !build.is_empty())?;
    let (text, prerelease) = match text.split_once('-') {
        Some((text, rest)) => (text, Prerelease::new(rest).ok().filter(|it| !it.is_empty())?),
        None => (text, Prerelease::EMPTY),
    };
    let (mut numbers, mut precision) = ([0; 3], 0);
    for (index, part) in text.split('.').enumerate() {
        let slot = numbers.get_mut(index)?;
        if !wildcards.contains(&part) {
            let number = part.parse().ok()?;
            if precision == index {
                *slot = number;
                precision += 1;
            }
        }
    }
    Some((ChartVersion { numbers, prerelease }, precision))
}

impl ChartRange {
    /// `None` if `text` is not a range.
    pub fn parse(text: &str) -> Option<Self> {
        let alternatives = text.split("||").map(parse_bounds).collect::<Option<_>>()?;
        Some(Self { alternatives })
    }

    /// An alternative takes pre-releases only if one of its bounds is a pre-release.
    pub fn contains(&self, version: &ChartVersion) -> bool {
        let is_prerelease = |version: &ChartVersion| !version.prerelease.is_empty();
        self.alternatives.iter().any(|bounds| {
            (!is_prerelease(version) || bounds.iter().any(|it| is_prerelease(&it.version)))
                && bounds.iter().all(|bound| bound.allows(version))
        })
    }
}

fn parse_bounds(text: &str) -> Option<Vec<Bound>> {
    let is_separator = |it: char| it == ',' || it.is_ascii_whitespace();
    let mut words = text.split(is_separator).filter(|word| !word.is_empty()).peekable();
    let mut bounds = Vec::new();
    while let Some(word) = words.next() {
        let version = word.trim_start_matches(['<', '>', '=', '!', '~', '^']);
        let operator = &word[..word.len() - version.len()];
        if operator.is_empty() && words.next_if_eq(&"-").is_some() {
            bounds.extend([Bound::parse(">=", version)?, Bound::parse("<=", words.next()?)?]);
        } else {
            let version = if version.is_empty() { words.next()? } else { version };
            bounds.push(Bound::parse(operator, version)?);
        }
    }
    (!bounds.is_empty()).then_some(bounds)
}

impl Bound {
    fn parse(operator: &str, version: &str) -> Option<Self> {
        let (version, precision) = parse_version(version, &["*", "x", "X"])?;
        let operator = match operator {
            "" | "=" if precision == 3 => Operator::Equal,
            "" | "=" | "~" | "~>" => Operator::Tilde,
            "!=" => Operator::NotEqual,
            ">" => Operator::Greater,
            ">=" | "=>" => Operator::GreaterOrEqual,
            "<" => Operator::Less,
            "<=" | "=<" => Operator::LessOrEqual,
            "^" => Operator::Caret,
            _ => return None,
        };
        Some(Self { operator, version, precision })
    }

    fn allows(&self, version: &ChartVersion) -> bool {
        let own = &self.version;
        // Compares only the first `count` numbers.
        let by_first = |count: usize| version.numbers[..count].cmp(&own.numbers[..count]);
        let is_within = |count| version >= own && by_first(count).is_eq();
        match (self.operator, self.precision) {
            (Operator::Equal, _) => version == own,
            (Operator::NotEqual, 1) => by_first(1).is_ne(),
            (Operator::NotEqual, 2) => by_first(2).is_ne() || version.prerelease != own.prerelease,
            (Operator::NotEqual, _) => version != own,
            (Operator::Greater, count @ (1 | 2)) => by_first(count).is_gt(),
            (Operator::Greater, _) => version > own,
            (Operator::GreaterOrEqual, _) => version >= own,
            (Operator::Less, _) => version < own,
            (Operator::LessOrEqual, 1) => by_first(1).is_le(),
            (Operator::LessOrEqual, 0 | 2) => by_first(2).is_le(),
            (Operator::LessOrEqual, _) => version <= own,
            (Operator::Tilde, count @ (1 | 2)) => is_within(count),
            (Operator::Tilde, _) => is_within(if own.numbers == [0; 3] { 0 } else { 2 }),
            (Operator::Caret, count) if count == 1 || own.numbers[0] > 0 => is_within(1),
            (Operator::Caret, count) if count == 2 || own.numbers[1] > 0 => is_within(2),
            (Operator::Caret, _) => is_within(3),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_text_is_no_version_and_no_range() {
        let neither = ["", "latest", "V1", "vv1", "1.2.3.4", "1..2", "1-", "1+", "1-01", "1-a_b"];
        for text in neither.into_iter().chain(["1.x", "*", ">1", " 1"]) {
            assert_eq!(ChartVersion::parse(text), None, "{text}");
        }
        for text in neither.into_iter().chain([">=", "1 ||", "==1", "!1", "1 -", ">=1<2"]) {
            assert_eq!(ChartRange::parse(text), None, "{text}");
        }
    }
}
