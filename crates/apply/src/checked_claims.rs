//! Checks the [claims](crate::claim) on objects that an owner is about to delete.

use std::sync::Arc;

use freshet_manifest::ObjectId;
use futures::StreamExt;
use tokio::time::Instant;

use crate::Failure;
use crate::claim::Claim;
use crate::discovery::Discovery;

/// The most checks that one owner has in flight.
const CONCURRENCY: usize = 16;

/// What the checks of some claims have found.
#[derive(Default)]
pub struct CheckedClaims {
    /// The objects that a claimant could take.
    pub valid: Vec<ObjectId>,
    /// The objects with a claim that could not be checked. Another claim on them may be valid.
    pub unknown: Vec<(ObjectId, Failure)>,
}

impl CheckedClaims {
    /// Checks those of `claims` that have not been checked before.
    pub async fn of(claims: Vec<Arc<Claim>>, discovery: &Discovery) -> Self {
        let since = Instant::now();
        let checks: Vec<_> = claims
            .iter()
            .map(|claim| async move {
                let id = claim.id();
                (
                    id.clone(),
                    claim
                        .check(discovery.resolve_any(&id.group, claim.version(), &id.kind, since))
                        .await,
                )
            })
            .collect();
        let results: Vec<_> =
            futures::stream::iter(checks).buffer_unordered(CONCURRENCY).collect().await;
        let mut checked = Self::default();
        for (id, result) in results {
            match result {
                Ok(is_valid) => checked.valid.extend(is_valid.then_some(id)),
                Err(error) => {
                    let message =
                        format!("cannot check whether another Component may take it over: {error}");
                    let failure = Failure::with_reason(error.typed_reason(), message);
                    checked.unknown.push((id.clone(), failure.redact_name(&id)));
                }
            }
        }
        checked
    }
}
