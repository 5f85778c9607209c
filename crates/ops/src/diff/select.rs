//! Which two sides of a live Component are compared. No I/O.

use freshet_api::{FETCHED, UP_TO_DATE};
use freshet_lifecycle::ObservedComponent;
use freshet_reason::Reason;
use freshet_record::RecordReader;
use freshet_render::Revision;

use super::DiffError;
use crate::component::{ComponentName, reason_of};
use crate::digests::Digests;

/// The revisions in a Component's record.
pub struct KnownRevisions<'a> {
    component: &'a ObservedComponent,
    latest: Option<Revision>,
    /// The last revision that was held back. The source may have moved on since.
    pending: Option<Revision>,
    /// Those of the history, newest first, each with its number.
    past: Vec<(i64, Revision)>,
}

/// What to compare.
#[derive(Debug, PartialEq)]
pub enum DiffSubject<'a> {
    /// The record lacks the source's revision, as when the Component is suspended or waits for a
    /// dependency. So the source is fetched, and compared with the cluster.
    Source,
    Revisions {
        /// `None` stands for the cluster.
        from: Option<&'a Revision>,
        to: &'a Revision,
        runs_hooks: bool,
        is_approvable: bool,
    },
}

impl<'a> KnownRevisions<'a> {
    /// Copies the revisions out of the record.
    pub fn of(component: &'a ObservedComponent, record: &RecordReader) -> Self {
        let numbers = component.status.history.iter().map(|entry| entry.revision);
        Self {
            component,
            latest: record.current().cloned(),
            pending: record.pending().cloned(),
            past: numbers
                .filter_map(|number| Some((number, record.past(number)?.clone())))
                .collect(),
        }
    }

    /// Resolves the names that the user gave, and chooses a default for each that is missing.
    pub fn select(
        &self,
        from: Option<&str>,
        to: Option<&str>,
    ) -> Result<DiffSubject<'_>, DiffError> {
        let waiting = self.pending.as_ref().filter(|pending| self.is_offered(pending));
        let to = match to {
            Some(name) => self.find(name)?,
            None if waiting.is_none() && from.is_none() && self.lacks_offered_revision() => {
                return Ok(DiffSubject::Source);
            }
            None => waiting.or(self.latest.as_ref()).ok_or(DiffError::NoRevision)?,
        };
        let from = from.map(|name| self.find(name)).transpose()?;
        let is_pinned = reason_of(self.component, UP_TO_DATE) == Some(Reason::Pinned);
        Ok(DiffSubject::Revisions {
            from,
            to,
            runs_hooks: from.or(self.latest.as_ref()) != Some(to),
            is_approvable: waiting == Some(to) && !is_pinned,
        })
    }

    /// Also true while the status does not say what the source has.
    fn is_offered(&self, revision: &Revision) -> bool {
        let offered = self.component.status.available_revision.as_ref();
        offered.is_none_or(|offered| digests_of(revision).is_same(offered))
    }

    /// Whether the source has a usable revision that is not the latest one.
    fn lacks_offered_revision(&self) -> bool {
        let status = &self.component.status;
        let is_usable = status.rejected_revision.is_none()
            && status.condition(FETCHED).is_some_and(|fetched| fetched.status == "True");
        is_usable && self.latest.as_ref().is_none_or(|latest| !self.is_offered(latest))
    }

    fn find(&self, name: &str) -> Result<&Revision, DiffError> {
        // After an unrelated commit, the status has a newer digest than the record.
        let shown = self.component.status.pending_revision.as_ref().map(Digests::from);
        let pending = self.pending.as_ref().filter(|pending| {
            let own = digests_of(pending);
            own.named(name).is_some()
                || shown.is_some_and(|shown| shown.named(name).is_some() && own.is_same(shown))
        });
        let history = &self.component.status.history;
        let past = history.iter().filter(|entry| entry.matches_name(name)).find_map(|entry| {
            self.past.iter().find(|(number, _)| *number == entry.revision).map(|(_, past)| past)
        });
        pending.or(past).ok_or_else(|| DiffError::UnknownRevision {
            component: ComponentName::of(self.component),
            revision: name.into(),
        })
    }
}

pub fn digests_of(revision: &Revision) -> Digests {
    (&revision.to_status()).into()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixture::{component, condition, digest, history_entry, revision};

    fn stored(digit: char) -> Revision {
        let inputs = freshet_render::Inputs::default();
        Revision::new("source".into(), digest(digit).parse().unwrap(), inputs)
    }

    /// The history has `a` and then `b`. The source has `offered`.
    fn status(offered: char) -> Value {
        json!({
            "availableRevision": revision(offered),
            "history": [history_entry(2, 'b', "Applied"), history_entry(1, 'a', "Applied")],
            "conditions": [condition(FETCHED, "True", Reason::Fetched)],
        })
    }

    /// The selection in words, from a record in which `c` was held back.
    fn select(status: &Value, from: Option<&str>, to: Option<&str>) -> String {
        let known = KnownRevisions {
            component: &component(&json!({}), status),
            latest: Some(stored('b')),
            pending: Some(stored('c')),
            past: vec![(2, stored('b')), (1, stored('a'))],
        };
        let letter = |revision: &Revision| revision.digest.hex()[..1].to_owned();
        match known.select(from, to) {
            Ok(DiffSubject::Source) => "cluster to source".into(),
            Ok(DiffSubject::Revisions { from, to, runs_hooks, is_approvable }) => format!(
                "{} to {}{}{}",
                from.map_or("cluster".into(), letter),
                letter(to),
                if runs_hooks { ", hooks" } else { "" },
                if is_approvable { ", approvable" } else { "" },
            ),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn the_default_is_what_the_source_has() {
        assert_eq!(select(&status('c'), None, None), "cluster to c, hooks, approvable");
        assert_eq!(select(&status('b'), None, None), "cluster to b");
        assert_eq!(select(&status('d'), None, None), "cluster to source");
    }

    #[test]
    fn a_source_that_fails_or_was_rolled_back_from_is_not_fetched() {
        let mut failing = status('d');
        failing["conditions"] = json!([condition(FETCHED, "False", Reason::InvalidSyntax)]);
        assert_eq!(select(&failing, None, None), "cluster to b");
        let mut rolled_back = status('d');
        rolled_back["rejectedRevision"] = revision('d');
        assert_eq!(select(&rolled_back, None, None), "cluster to b");
    }

    #[test]
    fn a_pinned_component_has_nothing_to_approve() {
        let mut pinned = status('c');
        pinned["conditions"] = json!([condition(UP_TO_DATE, "False", Reason::Pinned)]);
        assert_eq!(select(&pinned, None, None), "cluster to c, hooks");
    }

    #[test]
    fn a_revision_is_named_by_its_number_or_the_start_of_its_digest() {
        let status = status('d');
        assert_eq!(select(&status, Some("1"), None), "a to b, hooks");
        assert_eq!(select(&status, Some("aaaaaa"), Some("1")), "a to a");
        assert_eq!(select(&status, None, Some("cccccc")), "cluster to c, hooks");
        assert!(select(&status, Some("9"), None).starts_with("app has no revision 9"));
    }
}
