//! One owner's claim on an object that another owner has, and the check that it may take the object.
//!
//! Anyone who can read an object can claim it. So a claim counts only once a dry run, as the
//! claimant, has shown that the claimant could take the object. A dry run passes authorization and
//! admission as a real write does.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use freshet_manifest::ObjectId;
use serde_json::json;

use crate::bundle::DesiredObject;
use crate::owner::MARK;
use crate::{ApiError, Client, Identity, Owner, Resource, pointer};

/// How long one check may delay the owner that has the object.
const TIMEOUT: Duration = Duration::from_secs(10);

/// A claim on one object.
pub struct Claim {
    id: ObjectId,
    desired: Arc<DesiredObject>,
    /// The claimant's UID.
    uid: String,
    /// Has the claimant's rights.
    client: Client,
    /// Whether the claimant could take the object. It is asked once, and only if it matters.
    is_valid: OnceLock<bool>,
}

impl Claim {
    pub fn new(id: ObjectId, desired: Arc<DesiredObject>, owner: &Owner, client: Client) -> Self {
        let is_administrator = *client.identity() == Identity::Own && owner.home().is_none();
        let is_valid = if is_administrator { true.into() } else { OnceLock::new() };
        Self { id, desired, uid: owner.uid.clone(), client, is_valid }
    }

    pub fn id(&self) -> &ObjectId {
        &self.id
    }

    pub fn version(&self) -> &str {
        &self.desired.version
    }

    pub fn identity(&self) -> &Identity {
        self.client.identity()
    }

    /// Whether the claim was made for this manifest, with this account.
    pub fn is_for(&self, desired: &DesiredObject, identity: &Identity) -> bool {
        self.desired.hash == desired.hash && self.identity() == identity
    }

    /// Whether a check has found that the claimant could not take the object.
    pub fn is_refused(&self) -> bool {
        self.is_valid.get() == Some(&false)
    }

    /// Whether the claimant could take the object. An error means that this is not known.
    ///
    /// `resource` is what discovery gives for the kind. A CRD in the claimant's own source could map the kind
    /// to a resource that the claimant may write.
    pub async fn check(
        &self,
        resource: impl Future<Output = Result<Option<Resource>, ApiError>>,
    ) -> Result<bool, ApiError> {
        if let Some(&is_valid) = self.is_valid.get() {
            return Ok(is_valid);
        }
        let dry_run = async { self.dry_run(resource.await?).await };
        let is_valid = tokio::time::timeout(TIMEOUT, dry_run).await;
        let is_valid = is_valid.map_err(|_| ApiError::Timeout(TIMEOUT))??;
        Ok(*self.is_valid.get_or_init(|| is_valid))
    }

    async fn dry_run(&self, resource: Option<Resource>) -> Result<bool, ApiError> {
        let Self { id, desired, .. } = self;
        let Some(resource) = resource else { return Ok(false) };
        let path = resource.object(id.namespace.as_deref(), &id.name);
        // The claimant's other requests must not delay this one. A dry run needs no fence.
        let client = self.client.unfenced();
        let label = pointer::child("/metadata/labels", MARK);
        let mark = json!([{"op": "add", "path": label, "value": self.uid}]);
        let answer = match client.dry_run_patch(&path, &mark).await {
            // Admission judges the old content in that patch, and may refuse what the manifest mends.
            Err(error) if error.is_refusal() => {
                client.dry_run_apply(&path, &desired.body()).await.map(drop)
            }
            answer => answer.map(drop),
        };
        match answer {
            Ok(()) => Ok(true),
            Err(error) if error.is_refusal() || matches!(error.code(), Some(401 | 404 | 405)) => {
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }
}
