//! Selects the version of a chart as `helm install --version` does. No I/O.

use freshet_proto::{ChartRange, ChartVersion, v1};

use crate::error::Error;

/// What `version` or `semver` asks for. Helm has one flag for both.
pub struct WantedVersion<'a> {
    pub text: &'a str,
    /// `None` for a name that is no range, such as `latest`.
    range: Option<ChartRange>,
    is_from_semver: bool,
}

impl<'a> WantedVersion<'a> {
    pub fn of(version: Option<&'a v1::Version>) -> Result<Self, Error> {
        let (text, is_from_semver) = match version.map(|it| (it.exact.trim(), it.range.trim())) {
            Some((exact, "")) if !exact.is_empty() => (exact, false),
            Some(("", range)) if !range.is_empty() => (range, true),
            _ => return Err(Error::exact_or_range()),
        };
        match ChartRange::parse(text) {
            None if is_from_semver => Err(Error::invalid_range(text)),
            range => Ok(Self { text, range, is_from_semver }),
        }
    }

    /// Whether a registry can be asked for the text as a tag, without a look at its other tags.
    pub fn is_tag(&self) -> bool {
        !self.is_from_semver && (self.range.is_none() || ChartVersion::parse(self.text).is_some())
    }

    /// The item with the very text as its name, or else the newest in the range. Of versions that
    /// are equal, such as `1.0.0+a` and `1.0.0+b`, the first counts.
    pub fn select<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        name: impl Fn(&T) -> &str,
    ) -> Option<T> {
        let mut newest = None;
        for item in items {
            if name(&item) == self.text {
                return Some(item);
            }
            let Some(version) = ChartVersion::parse(name(&item)) else { continue };
            if self.range.as_ref().is_some_and(|range| range.contains(&version))
                && newest.as_ref().is_none_or(|(known, _)| version > *known)
            {
                newest = Some((version, item));
            }
        }
        newest.map(|(_, item)| item)
    }

    /// The tag to pull. Tags such as `1` and `1.2` move, so they are in no range.
    pub fn select_tag(&self, tags: &[String]) -> Option<String> {
        let is_whole = |tag: &str| semver::Version::parse(tag.trim_start_matches('v')).is_ok();
        // A tag cannot contain `+`, so Helm writes `_` in its place.
        let named = tags.iter().map(|tag| (tag.replace('_', "+"), tag));
        let versions = named.filter(|(name, _)| name == self.text || is_whole(name));
        self.select(versions, |(name, _)| name).map(|(_, tag)| tag.clone())
    }

    pub fn missing_in(&self, origin_name: &str) -> Error {
        Error::Missing(if self.is_tag() {
            format!("{origin_name} has no version {}", self.text)
        } else {
            format!("{origin_name} has no version in the range {:?}", self.text)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_selects_among_the_tags_that_are_whole_versions() {
        let tags = ["1.2", "1.2.3_a", "1.2.3_b", "1.3.0", "7", "latest", "v1.3.0", "v2.0.0"];
        for (range, expected) in [
            ("*", Some("v2.0.0")),
            ("1.x", Some("1.3.0")),
            ("1.x, !=1.3.0", Some("1.2.3_a")),
            ("1.2.3+b", Some("1.2.3_b")),
            ("1.2", Some("1.2")),
            (">2", None),
        ] {
            let version = v1::Version { exact: String::new(), range: range.into() };
            let tag = WantedVersion::of(Some(&version)).unwrap().select_tag(&tags.map(Into::into));
            assert_eq!(tag.as_deref(), expected, "{range}");
        }
    }
}
