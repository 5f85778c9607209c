//! Names from earlier releases. Each is deprecated, and forwards to its new name.
//!
//! Enums are re-exported, because `use Alias::Variant` does not compile with a type alias. The
//! compiler gives no warning for a deprecated re-export.

use bytes::Bytes;
use serde_json::Value;

use crate::{Content, Error, File, Limits, Object, ObjectId, Tree};

/// The old name of [`crate::CrdSummary`].
#[deprecated(note = "use `CrdSummary`")]
pub type Definition = crate::CrdSummary;

/// The old name of [`crate::ListStrategy`].
#[deprecated(note = "use `ListStrategy`")]
pub use crate::ListStrategy as Lists;

/// The old name of [`crate::RelocationScope`].
#[deprecated(note = "use `RelocationScope`")]
pub use crate::RelocationScope as Reach;

/// The old name of [`crate::ObjectSelector`].
#[deprecated(note = "use `ObjectSelector`")]
pub type Target = crate::ObjectSelector;

/// The old name of [`freshet_health::job_has_finished`].
#[deprecated(note = "use `freshet_health::job_has_finished`")]
pub fn has_finished(job: &Value) -> bool {
    freshet_health::job_has_finished(job)
}

/// [`freshet_health::Health`] with fixed messages. Use that type, whose messages name the cause.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Health {
    /// The object has reached its desired state.
    Current,
    /// The object has not reached its desired state yet.
    InProgress(&'static str),
    /// The object is not expected to reach its desired state.
    Failed(&'static str),
}

impl Health {
    /// The verdict of [`freshet_health::Health::of`].
    #[deprecated(note = "use `freshet_health::Health::of`")]
    pub fn of(group: &str, kind: &str, object: &Value) -> Self {
        freshet_health::Health::of(group, kind, object).into()
    }
}

impl From<freshet_health::Health> for Health {
    fn from(health: freshet_health::Health) -> Self {
        use std::borrow::Cow::{Borrowed, Owned};

        use freshet_health::Health::{Current, Failed, InProgress};
        match health {
            Current => Self::Current,
            InProgress(Borrowed(why)) => Self::InProgress(why),
            InProgress(Owned(_)) => Self::InProgress("not ready"),
            Failed(Borrowed(why)) => Self::Failed(why),
            Failed(Owned(_)) => Self::Failed("the object has failed"),
        }
    }
}

/// The old name of [`crate::join_path`].
#[deprecated(note = "use `join_path`")]
pub fn join(folder: &str, path: &str) -> Option<String> {
    crate::join_path(folder, path)
}

/// The old name of [`crate::assign_namespaces_checked`].
#[deprecated(note = "use `assign_namespaces_checked`")]
pub fn place(objects: &mut [Object], default: &str) -> Result<(), Error> {
    crate::assign_namespaces_checked(objects, default)
}

/// The old name of [`crate::read_partial`].
#[deprecated(note = "use `read_partial`")]
pub fn read_each<'a>(
    files: impl IntoIterator<Item = File<'a>>,
    limits: &Limits,
) -> Result<Vec<Object>, Error> {
    crate::read_partial(files, limits)
}

impl Content {
    /// The old name of [`Self::from_files`].
    #[deprecated(note = "use `from_files`")]
    pub fn gather(files: Vec<(String, Bytes)>, limits: &Limits) -> Result<Self, Error> {
        Self::from_files(files, limits)
    }
}

impl Error {
    /// The name of [`Self::typed_reason`].
    #[deprecated(note = "use `typed_reason`")]
    pub fn reason(&self) -> &'static str {
        self.typed_reason().as_str()
    }
}

impl ObjectId {
    /// The old name of [`Self::redacted_parts`].
    #[deprecated(note = "use `redacted_parts`")]
    pub fn shown(&self) -> (Option<&str>, &str) {
        self.redacted_parts()
    }
}

impl Tree {
    /// The old name of [`Self::files_under`].
    #[deprecated(note = "use `files_under`")]
    pub fn under(&self, folder: &str) -> impl Iterator<Item = (&String, &Bytes)> + use<'_> {
        self.files_under(folder)
    }
}

#[cfg(test)]
#[allow(deprecated)]
mod tests {
    use crate::{
        Content, Definition, Error, File, Limits, Lists, Problem, Reach, Target, Tree,
        has_finished, join, place, read_each,
    };

    #[test]
    fn the_old_names_still_work() {
        let bytes = b"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
        let mut objects = read_each([File { name: None, bytes }], &Limits::default()).unwrap();
        place(&mut objects, "shop").unwrap();
        assert_eq!(objects[0].id().shown(), (Some("shop"), "a"));
        assert_eq!(join("a/b", "../c").as_deref(), Some("a/c"));
        assert_eq!(Error::from(Problem::Empty).reason(), "EmptySource");

        let _: Option<(Definition, Lists, Target)> = None;
        let _ = (Reach::Declared, has_finished, Content::gather, Tree::under);
    }
}
