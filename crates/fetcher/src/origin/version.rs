//! Selects a tag or a release: an exact name, or the newest in a semver range.

use freshet_proto::{VersionRange, v1};
use semver::Version;

use crate::error::Error;

pub enum VersionSelector<'a> {
    Exact(&'a str),
    Newest(Range<'a>),
}

impl<'a> VersionSelector<'a> {
    pub fn of(version: Option<&'a v1::Version>) -> Result<Self, Error> {
        match version.map(|version| (version.exact.as_str(), version.range.as_str())) {
            Some((exact, "")) if !exact.is_empty() => Ok(Self::Exact(exact)),
            Some(("", range)) if !range.is_empty() => Range::parse(range).map(Self::Newest),
            _ => Err(Error::exact_or_range()),
        }
    }
}

pub struct Range<'a> {
    pub text: &'a str,
    versions: VersionRange,
}

impl<'a> Range<'a> {
    fn parse(text: &'a str) -> Result<Self, Error> {
        let wrong = || Error::invalid_range(text);
        Ok(Self { text, versions: VersionRange::parse(text).ok_or_else(wrong)? })
    }

    /// A range matches pre-releases only if it names one, as `>=1.0.0-0` does.
    pub fn takes_prereleases(&self) -> bool {
        self.versions.takes_prereleases()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.versions.contains(name)
    }

    /// The newest item in the range. A name may begin with `v`, and is skipped if it is not a
    /// version. `origin_name` is for the error message.
    pub fn newest<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        name: impl Fn(&T) -> String,
        origin_name: &str,
    ) -> Result<T, Error> {
        let versioned = items.into_iter().filter_map(|item| {
            let name = name(&item);
            let version = Version::parse(name.strip_prefix('v').unwrap_or(&name)).ok()?;
            self.versions.contains(&name).then_some((version, name, item))
        });
        let newest = versioned.max_by(|a, b| (&a.0, &a.1).cmp(&(&b.0, &b.1)));
        newest.map(|found| found.2).ok_or_else(|| {
            Error::Missing(format!("{origin_name} has no version in the range {:?}", self.text))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_picks_the_newest_by_semver() {
        let tags = [
            "latest",
            "0.9.0",
            "v0.11.0",
            "v1.2.3",
            "1.2.10",
            "v2.8.0",
            "2.9.0-rc.1",
            "v3.0.0-beta.1",
            "4",
        ];
        let cases = [
            ("*", "v2.8.0"),
            ("<1", "v0.11.0"),
            (">=2.8 <3", "v2.8.0"),
            (">= v1.0, < 2", "1.2.10"),
            ("1.2.3", "v1.2.3"),
            ("1.x", "1.2.10"),
            ("~0.9", "0.9.0"),
            ("^1.2.3", "1.2.10"),
            ("0.1 - 1.2.3", "v1.2.3"),
            ("0.9.x || 1.2.3", "v1.2.3"),
            (">=2.8.0-0 <3", "2.9.0-rc.1"),
            (">=0.0.0-0", "v3.0.0-beta.1"),
        ];
        for (range, expected) in cases {
            assert_eq!(
                Range::parse(range).unwrap().newest(tags, ToString::to_string, "it").unwrap(),
                expected,
                "{range}"
            );
        }
        assert_eq!(
            Range::parse(">5")
                .unwrap()
                .newest(tags, ToString::to_string, "it")
                .unwrap_err()
                .reason(),
            freshet_reason::Reason::NotFound
        );
        assert!(Range::parse("newest").is_err());
    }
}
