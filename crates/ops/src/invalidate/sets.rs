//! Invalidating a ComponentSet, which stands for its generator's source and for its members.

use std::collections::BTreeSet;

use freshet_lifecycle::ObservedComponent;
use freshet_proto::v1::InvalidateResponse;
use freshet_proto::v1::invalidate_request::Target;
use serde_json::Value;
use tonic::Code;

use super::{InvalidateError, Invalidation, STARTUP_TIMEOUT};
use crate::cache::CacheLink;
use crate::component::{ComponentName, has_local_source};
use crate::session::{Session, name_of_set};
use crate::status::wave_number;

/// The members that have an entry, in the order of their waves.
async fn members(session: &Session, set: &Value) -> Result<Vec<Value>, InvalidateError> {
    let mut members = session.members_of(set).await?;
    let left_over = set["status"]["leftOver"].as_array();
    members.retain(|it| left_over.is_none_or(|names| !names.contains(&it["metadata"]["name"])));
    members.sort_by_key(wave_number);
    Ok(members)
}

pub async fn member_names(session: &Session, set: &Value) -> Result<Vec<String>, InvalidateError> {
    let members = members(session, set).await?;
    if members.is_empty() {
        return Err(InvalidateError::NoMembers(name_of_set(set)));
    }
    Ok(members.iter().map(|it| ComponentName::of_object(it).to_string()).collect())
}

impl Invalidation {
    /// Members that have the same source share one fetch.
    pub(super) async fn fetch_set(
        &self,
        session: &Session,
        link: &CacheLink,
        set: &Value,
    ) -> Result<InvalidateResponse, InvalidateError> {
        let members = members(session, set).await?;
        let mut sources = BTreeSet::new();
        let remote = members.iter().filter(|it| {
            !has_local_source(&ObservedComponent::new(it))
                && sources.insert(it["spec"]["source"].to_string())
        });
        let mut names: Vec<_> = remote.map(ComponentName::of_object).collect();
        names.extend(set["spec"]["forEach"]["folders"].is_object().then(|| name_of_set(set)));
        let mut all = InvalidateResponse::default();
        for name in names {
            let answer =
                match self.call(link, Target::Component(name.to_string()), STARTUP_TIMEOUT).await {
                    // The source is in the cluster, or the member is too new to be tracked.
                    Err(status) if status.code() == Code::NotFound => continue,
                    answer => answer.map_err(|status| link.explain(&status))?,
                };
            for result in answer.results {
                if all.results.iter().all(|known| known.source_id != result.source_id) {
                    all.results.push(result);
                }
            }
            all.trace_id = answer.trace_id;
        }
        if all.results.is_empty() {
            return Err(InvalidateError::NoRemoteSource(name_of_set(set)));
        }
        Ok(all)
    }
}
