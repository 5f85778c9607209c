//! The objects of a chart's `crds/` folder, which the whole cluster shares.
//!
//! Several charts and tools may bring the same CRD, each in its own version. So such an object is
//! always read before it is written. If it is someone else's, or newer than the chart's copy, it is
//! *left*: it counts as delivered, and is neither written nor repaired.

pub(crate) mod rules;
mod schema;

use std::fmt;

use freshet_manifest::ObjectId;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::rules::{Holder, Verdict, Write};
pub use self::schema::is_older_crd;
use crate::crd_mode::CrdMode;
use crate::hash::Hash;
use crate::peers::Peers;
use crate::write::adopt::is_new_to_us;
use crate::{Client, Failure, Owner, Owners, Resource, managed_fields};

/// The chart's copy that was not written, and the mode at that time. The inventory stores it.
#[derive(Debug, Clone, Copy, PartialEq, std::hash::Hash, Serialize, Deserialize)]
pub(crate) struct LeftCopy {
    pub content: Hash,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopts: bool,
}

impl LeftCopy {
    pub fn new(content: Hash, mode: CrdMode) -> Self {
        Self { content, adopts: mode == CrdMode::Adopt }
    }
}

/// Why an object is left as it is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum LeftBecause {
    /// The manifest says to create the object only if it is not present.
    Present,
    MadeElsewhere,
    OwnedBy(String),
    Upgraded,
    OlderCopy,
    StoredVersion(String),
    StoredField(String),
    Unlisted(String),
}

impl fmt::Display for LeftBecause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Present => f.write_str("it is present"),
            Self::MadeElsewhere => f.write_str("someone else made it"),
            Self::OwnedBy(name) => write!(f, "it belongs to Component {name}"),
            Self::Upgraded => f.write_str("someone else has upgraded it"),
            Self::OlderCopy => f.write_str("the chart's copy is older"),
            Self::StoredVersion(name) => {
                write!(f, "the chart's copy lacks {name}, which is in status.storedVersions")
            }
            Self::StoredField(path) => {
                write!(f, "the chart's copy lacks {path}, which a stored object has")
            }
            Self::Unlisted(error) => {
                write!(f, "the chart's copy lacks fields that stored objects may have ({error})")
            }
        }
    }
}

/// Decides whether one owner may write one existing object of `crds/`.
pub(crate) struct CrdGuard<'a> {
    pub client: &'a Client,
    pub owners: &'a dyn Owners,
    /// `None` in a process that does not run the other owners.
    pub peers: Option<&'a Peers>,
    pub mode: CrdMode,
    /// Another copy of the object was left before this one.
    pub has_changed: bool,
}

impl CrdGuard<'_> {
    /// `None` if `copy`, which has the owner's mark, may be written over `live`.
    pub async fn check(
        &self,
        id: &ObjectId,
        live: &Value,
        copy: &Value,
    ) -> Result<Option<LeftBecause>, Failure> {
        let holder = self.holder(id, live, copy).await?;
        let age = schema::compare(copy, live);
        let write = Write { mode: self.mode, holder, age, has_changed: self.has_changed };
        match write.decide() {
            Verdict::Leave(why) => Ok(Some(why)),
            Verdict::Write if age.lacks || age.adds && schema::keeps_unknown_fields(live) => {
                self.find_loss(live, copy).await
            }
            Verdict::Write => Ok(None),
        }
    }

    async fn holder(&self, id: &ObjectId, live: &Value, copy: &Value) -> Result<Holder, Failure> {
        let owner = Owner::of(copy);
        let other = Owner::of(live);
        let is_marked = other.as_ref().map(|it| &it.uid) == owner.as_ref().map(|it| &it.uid);
        if let Some(other) = other.as_ref().filter(|_| !is_marked) {
            // We cannot see whether an owner in another cluster still exists.
            let is_local = other.home() == owner.as_ref().and_then(Owner::home);
            if !is_local || self.owners.exists(other).await? {
                let mode = match self.peers {
                    Some(peers) => peers.crd_mode(&other.uid, id),
                    None => is_local.then_some(CrdMode::Adopt),
                };
                return Ok(Holder::Component { name: other.name.clone(), mode });
            }
        } else if !is_marked && is_new_to_us(live) {
            return Ok(Holder::Foreign);
        }
        // What was created for the hooks has no mark yet. What was handed over has lost the label.
        let name = Owner::name_in(live);
        if !is_marked && name.is_some() && name != Owner::name_in(copy) {
            return Ok(Holder::Abandoned);
        }
        Ok(match managed_fields::schema_writers(live).filter(|_| id.is_crd()) {
            None => Holder::Own,
            Some(mut writers) => {
                Holder::Overwritten { by_tool: writers.any(crate::write::adopt::is_tool) }
            }
        })
    }

    /// Looks for stored data that `copy` has no room for. The server would drop that data.
    async fn find_loss(&self, live: &Value, copy: &Value) -> Result<Option<LeftBecause>, Failure> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        for name in live["status"]["storedVersions"].as_array().into_iter().flatten().map(text) {
            let Some(schema) = schema::of_version(copy, &name) else {
                return Ok(Some(LeftBecause::StoredVersion(name)));
            };
            if schema::of_version(live, &name) == Some(schema) {
                continue;
            }
            let resource = Resource {
                group: text(&live["spec"]["group"]).into(),
                version: name.into(),
                plural: text(&live["spec"]["names"]["plural"]).into(),
                namespaced: false,
            };
            let path = format!("{}?labelSelector=", resource.collection(None));
            let mut lost = None;
            let inspect = |object: Value| {
                lost = lost.take().or_else(|| schema::lost_field(&object, schema));
            };
            match self.client.list(&path, false, inspect).await {
                Err(error) if matches!(error.code(), Some(403 | 404)) => {
                    return Ok(Some(LeftBecause::Unlisted(error.to_string())));
                }
                Err(error) => {
                    let message = format!("cannot check that no object loses a field: {error}");
                    return Err(Failure::with_reason(error.typed_reason(), message));
                }
                Ok(_) if lost.is_some() => return Ok(lost.map(LeftBecause::StoredField)),
                Ok(_) => {}
            }
        }
        Ok(None)
    }
}
