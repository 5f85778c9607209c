//! Tells from a Secret's metadata whether Freshet created it, or a restore did. No I/O.
//!
//! A restore gives every object a new UID and a new creation time. Freshet writes a root's own UID into
//! the root, so a root with another UID is a copy. Parts, and the roots of earlier releases, have no such
//! note. Those are copies if Freshet has not written them since their creation.

use freshet_apply::{FIELD_MANAGER, Owner};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::Value;

/// As a label it has the UID of the record's owner, and as an annotation the Component's name.
pub const MARK: &str = "freshet.dev/record-of";
/// On a root: the UID that the Secret had when Freshet last wrote it.
pub const SECRET_UID: &str = "freshet.dev/secret-uid";
/// On a root: the `metadata.uid` of the Component that has the record, and that names it in an annotation.
pub const HOLDER: &str = "freshet.dev/held-by";

/// The API server reads its clock once for a field manager and once for the creation.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(1);

/// Where a Secret of a record comes from.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Provenance {
    /// When a restore created the Secret. `None` if Freshet created it, or has written it since.
    pub restored_at: Option<Timestamp>,
    pub holder: Option<String>,
}

impl Provenance {
    pub fn of(metadata: &Value) -> Self {
        let time = |value: &Value| value.as_str()?.parse::<Timestamp>().ok();
        let annotations = &metadata["annotations"];
        let is_copy = |created: &Timestamp| match annotations[SECRET_UID].as_str() {
            Some(uid) => metadata["uid"] != uid,
            None => !metadata["managedFields"].as_array().into_iter().flatten().any(|entry| {
                entry["manager"] == FIELD_MANAGER
                    && time(&entry["time"])
                        .is_some_and(|at| created.duration_since(at) <= CLOCK_SLACK)
            }),
        };
        Self {
            restored_at: time(&metadata["creationTimestamp"]).filter(is_copy),
            holder: annotations[HOLDER].as_str().map(Into::into),
        }
    }

    /// Whether a restore created the Secret less than `period` before `now`.
    pub fn is_restored_within(&self, period: SignedDuration, now: Timestamp) -> bool {
        self.restored_at.is_some_and(|at| now.duration_since(at) < period)
    }
}

/// The owner of the record that a Secret belongs to.
pub fn owner_in(metadata: &Value) -> Owner {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    Owner { uid: text(&metadata["labels"][MARK]), name: text(&metadata["annotations"][MARK]) }
}

/// The name of the root Secret of the record of `owner`.
pub fn root_name(owner: &Owner) -> String {
    format!("freshet-{}", owner.uid)
}

/// The owner of a restored root whose Component has no annotation that names the record, as in a backup of
/// an earlier release. Only the name can bring those two together.
pub fn restored_without_holder(metadata: &Value) -> Option<Owner> {
    let owner = Some(owner_in(metadata)).filter(|it| metadata["name"] == root_name(it))?;
    let Provenance { restored_at, holder } = Provenance::of(metadata);
    (restored_at.is_some() && holder.is_none()).then_some(owner)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_a_copy_unless_freshet_has_written_it_since_its_creation() {
        let by = |manager, second| json!([{"manager": manager, "time": format!("2026-01-01T00:00:{second}Z")}]);
        for (noted_uid, managers, is_copy) in [
            (Some("now"), by("velero", "30"), false),
            (Some("before"), by("freshet", "30"), true),
            (None, by("freshet", "29"), false),
            (None, by("freshet", "45"), false),
            (None, by("freshet", "10"), true),
            (None, by("velero", "30"), true),
            (None, Value::Null, true),
        ] {
            let metadata = json!({
                "uid": "now", "creationTimestamp": "2026-01-01T00:00:30Z",
                "annotations": {SECRET_UID: noted_uid}, "managedFields": managers,
            });
            assert_eq!(Provenance::of(&metadata).restored_at.is_some(), is_copy, "{metadata}");
        }
    }
}
