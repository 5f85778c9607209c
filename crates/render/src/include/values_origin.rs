//! The source of a values file, as an include.
//!
//! The include is only where the content is. Its credentials, verification and interval are looked
//! up in the spec. So a change to those starts no revision, and lets no new bytes past a pin.

use std::fmt;

use freshet_api::{ComponentSpec, Interval, Login, Source, ValuesFileSource, ValuesSource, Verify};

use super::{credentials, shown};
use crate::values::ValuesOrigin;

impl ValuesOrigin {
    /// The entries of `valuesFrom` that have this origin. They share one fetch.
    fn entries_in<'a>(
        &self,
        spec: &'a ComponentSpec,
    ) -> impl Iterator<Item = (&'a ValuesSource, &'a ValuesFileSource)> {
        let entries = spec.helm_release.iter().flat_map(|release| &release.values_from);
        let with_source = entries.filter_map(|entry| Some((entry, entry.source.as_ref()?)));
        with_source.filter(|(_, source)| source.location() == *self.location())
    }

    pub(crate) fn has_conflicting_settings_in(&self, spec: &ComponentSpec) -> bool {
        let (login, verify) = (self.login_in(spec), self.verify_in(spec));
        self.entries_in(spec).any(|(_, source)| {
            source.login().is_some_and(|it| Some(it) != login)
                || source.verify.as_ref().is_some_and(|it| Some(it) != verify)
        })
    }

    pub(super) fn login_in(&self, spec: &ComponentSpec) -> Option<Login> {
        let own = self.entries_in(spec).find_map(|(_, source)| source.login());
        own.or_else(|| credentials::for_source(self.location(), &spec.source))
    }

    pub(super) fn verify_in<'a>(&self, spec: &'a ComponentSpec) -> Option<&'a Verify> {
        self.entries_in(spec).find_map(|(_, source)| source.verify.as_ref())
    }

    pub(super) fn interval_in<'a>(&self, spec: &'a ComponentSpec) -> &'a Interval {
        let all = self.entries_in(spec).filter_map(|(_, source)| source.interval.as_ref());
        all.min_by_key(|interval| interval.duration()).unwrap_or(&spec.source.interval)
    }

    /// Only the URL of an HTTP source names the file itself. A repository or a registry also answers
    /// "not found" to a wrong login, and under `verify` the absent file may be that of the checksums.
    pub(super) fn may_be_absent_in(&self, spec: &ComponentSpec) -> bool {
        self.location().http.is_some()
            && self.entries_in(spec).next().is_some()
            && self.entries_in(spec).all(|(entry, it)| entry.optional && it.verify.is_none())
    }
}

impl fmt::Display for ValuesOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (place, separator, versions) = match self.location() {
            Source { http: Some(it), .. } => return f.write_str(&shown(&it.url)),
            Source { bucket: Some(it), .. } => return f.write_str(&shown(&it.url)),
            Source { git: Some(it), .. } => (shown(&it.url), "?ref=", [&it.r#ref, &it.semver]),
            Source { oci: Some(it), .. } => (shown(&it.repository), ":", [&it.version, &it.semver]),
            Source { helm: Some(it), .. } => {
                (format!("{}/{}", shown(&it.repository), it.chart), ":", [&it.version, &it.semver])
            }
            Source { github: Some(it), .. } => {
                (it.repository.clone(), ":", [&it.version, &it.semver])
            }
            Source { gitlab: Some(it), .. } => {
                (format!("{}/{}", it.project, it.package), ":", [&it.version, &it.semver])
            }
            _ => return f.write_str("a source of an unknown kind"),
        };
        match versions.into_iter().flatten().next() {
            Some(version) => write!(f, "{place}{separator}{version}"),
            None => f.write_str(&place),
        }
    }
}
