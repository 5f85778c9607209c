//! Hooks: objects that are created once for a revision and then left alone, as in Helm.
//!
//! A hook is not in the inventory, and is not watched. An annotation names its owner and its run,
//! so a run that was interrupted by a restart finds the objects that it created.

mod log;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use freshet_health::{Health, is_unreported};
use freshet_manifest::{Object, Stage};
use freshet_reason::Reason;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::bundle::strip_server_fields;
use crate::checked_claims::CheckedClaims;
use crate::claim::Claim;
use crate::managed_fields::{FieldManager, managers};
use crate::spans::ObjectSpans;
use crate::{ApiError, Client, Cluster, Failure, Inventory, Owner, Policy, redact};

/// The annotation whose value is the owner's UID, the run and the owner's name, with spaces between.
/// The first release wrote no name.
const MARK: &str = "freshet.dev/hook";
/// How long a custom resource of an unknown kind gets for its first status.
const STATUS_WAIT: Duration = Duration::from_secs(10);
const TIME_TO_LIVE: &str = "ttlSecondsAfterFinished";

/// How far a hook has come.
#[derive(Debug, PartialEq, Eq)]
pub enum HookState {
    /// The hook waits for the object of an earlier run to finish or to be deleted.
    Queued,
    /// The Job or Pod exists, and has not finished.
    Running,
    /// The Job or Pod has succeeded. For other kinds, the object exists or is healthy.
    Succeeded,
    /// The hook has failed, with this explanation.
    Failed(String),
}

/// Starts, checks and deletes the hooks of one owner.
pub struct Hooks<'a> {
    /// The cluster that the hooks run in.
    pub cluster: &'a Cluster,
    /// A client with the owner's rights.
    pub client: &'a Client,
    /// The owner of the hooks.
    pub owner: &'a Owner,
    /// The owner's policy.
    pub policy: &'a Policy,
}

impl Hooks<'_> {
    /// Starts `hook` unless `run` has already started it, and returns its state.
    ///
    /// The object of an earlier run is first allowed to finish, and then deleted. With
    /// `has_started`, the hook is never created again, even if its object is gone.
    pub async fn advance(
        &self,
        hook: &Object,
        run: &str,
        has_started: bool,
        timeout: Duration,
    ) -> Result<HookState, Failure> {
        let path = self.path_of(hook).await?;
        let mark = format!("{} {run} {}", self.owner.uid, self.owner.name);
        let live = self.client.get::<Value>(&path).await?;
        match live {
            Some(live) if mark_of(&live).take(2).eq([self.owner.uid.as_str(), run]) => {
                return Ok(state_of(hook, &live, timeout));
            }
            _ if has_started => {
                return Ok(HookState::Failed(
                    "the hook was deleted before Freshet saw it finish".into(),
                ));
            }
            None => {}
            Some(earlier) => {
                // The previous revision may have had this hook as an ordinary object. Drift repair
                // would recreate that object if it were deleted.
                let is_managed =
                    Owner::of(&earlier).is_some_and(|owner| owner.uid == self.owner.uid);
                if !(is_managed || self.may_replace(&earlier)) {
                    return Err(Failure::with_reason(
                        Reason::AlreadyExists,
                        "an object with this name already exists, \
                         and is not a hook of this Component",
                    ));
                } else if self.is_never_deleted(hook)
                    || !runs_to_completion(hook) && (is_managed || !is_recreated(hook))
                {
                    let live = self.write(hook, &mark, &path, None).await?;
                    let is_done = runs_to_completion(hook);
                    return Ok(if is_done {
                        HookState::Succeeded
                    } else {
                        state_of(hook, &live, timeout)
                    });
                } else if runs_to_completion(hook)
                    && state_of(hook, &earlier, timeout) == HookState::Running
                {
                    return Ok(HookState::Queued);
                }
                self.client.delete_if_unchanged(&path, &earlier["metadata"]).await?;
                if self.client.get::<IgnoredAny>(&path).await?.is_some() {
                    return Ok(HookState::Queued);
                }
            }
        }
        Ok(state_of(hook, &self.write(hook, &mark, &path, Some("1")).await?, timeout))
    }

    /// Sets a Job's `ttlSecondsAfterFinished`. The Job was created without it, so that it could not
    /// expire before its result was recorded.
    pub async fn restore_ttl(&self, hook: &Object) -> Result<(), Failure> {
        let Some(seconds) =
            hook.body()["spec"].get(TIME_TO_LIVE).filter(|_| runs_to_completion(hook))
        else {
            return Ok(());
        };
        let patch = serde_json::json!([{"op": "add", "path": format!("/spec/{TIME_TO_LIVE}"), "value": seconds}]);
        Ok(self
            .client
            .json_patch::<IgnoredAny>(&self.path_of(hook).await?, &patch)
            .await
            .map(drop)?)
    }

    /// Deletes the hook's object, if it belongs to this owner and its kind is not protected.
    pub async fn remove(&self, hook: &Object) -> Result<(), Failure> {
        let path = self.path_of(hook).await?;
        match self
            .client
            .get::<Value>(&path)
            .await?
            .filter(|live| self.is_own(live) && !self.is_never_deleted(hook))
        {
            Some(live) => Ok(self.client.delete_if_unchanged(&path, &live["metadata"]).await?),
            None => Ok(()),
        }
    }

    /// Creates a Namespace or a CRD that hooks may need, unless it exists. The apply that follows
    /// takes ownership of it.
    pub async fn create_prerequisite(&self, object: &Object) -> Result<(), Failure> {
        let path = self.path_of(object).await?;
        // A create that the server refuses is still a write to the audit log and to webhooks.
        if self.client.get::<IgnoredAny>(&path).await?.is_some() {
            return Ok(());
        }
        let mut body = object.body().clone();
        strip_server_fields(&mut body);
        body["metadata"]["resourceVersion"] = "1".into();
        match self.client.apply::<IgnoredAny>(&path, &body).await {
            Err(error) if error.code() != Some(409) => Err(error.into()),
            Ok(_) if object.id().is_crd() => {
                self.client.await_established(&object.id().name).await.map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Whether another owner waits to take objects of `inventory`, and has the rights for that. An
    /// error means that this is not known.
    pub async fn check_handover(&self, inventory: &Inventory) -> Result<bool, Failure> {
        let checked = CheckedClaims::of(self.claims_on(inventory), &self.cluster.discovery).await;
        match checked.unknown.into_iter().next() {
            Some((_, failure)) if checked.valid.is_empty() => Err(failure),
            _ => Ok(!checked.valid.is_empty()),
        }
    }

    /// A Namespace or a CRD does not count, because unrelated owners often have the same one.
    pub(crate) fn claims_on(&self, inventory: &Inventory) -> Vec<Arc<Claim>> {
        self.cluster.peers.claims(&self.owner.uid, |id| {
            inventory.0.contains_key(id) && Stage::of_kind(id) != Stage::Definitions
        })
    }

    async fn path_of(&self, object: &Object) -> Result<String, Failure> {
        let resource = self.cluster.resource_of(object.api_version(), &object.id().kind).await?;
        Ok(resource.object(object.id().namespace.as_deref(), &object.id().name))
    }

    /// Deleting a CRD would delete its objects, so Helm never does that for a hook.
    fn is_never_deleted(&self, hook: &Object) -> bool {
        hook.id().is_crd() || self.policy.protects(hook.id())
    }

    fn is_own(&self, live: &Value) -> bool {
        self.owner.has_hook(live)
    }

    /// Whether `live` is our hook, an object that we have released, or the same of a deleted owner
    /// with our name. With `adopt`, a hook that any other tool or owner left also counts.
    fn may_replace(&self, live: &Value) -> bool {
        let is_hook = ["helm.sh/hook", "argocd.argoproj.io/hook", MARK]
            .iter()
            .any(|key| live["metadata"]["annotations"][key].is_string());
        let name = mark_of(live).nth(2).or_else(|| Owner::name_in(live));
        let is_free = Owner::of(live).is_none();
        self.is_own(live)
            || is_free && (name == Some(&self.owner.name) || is_hook && self.policy.adopt)
    }

    /// With `version` set to "1", the server creates the object and refuses to update one.
    async fn write(
        &self,
        hook: &Object,
        mark: &str,
        path: &str,
        version: Option<&str>,
    ) -> Result<Value, Failure> {
        let mut body = hook.body().clone();
        let began = SystemTime::now();
        strip_server_fields(&mut body);
        body["metadata"]["annotations"][MARK] = mark.into();
        if let Some(spec) =
            body.get_mut("spec").and_then(Value::as_object_mut).filter(|_| runs_to_completion(hook))
        {
            spec.remove(TIME_TO_LIVE);
        }
        if let Some(version) = version {
            body["metadata"]["resourceVersion"] = version.into();
        }
        let apply = async { Ok(self.client.apply(path, &body).await.map_err(write_failure)?.0) };
        let written = redact::guard(hook.id(), &body, apply).await;
        let written = written.map_err(|failure| self.policy.hidden.redact_failure(&failure));
        ObjectSpans::default().record(
            "start hook",
            hook.id(),
            began,
            written.as_ref().map(|_| None),
        );
        written
    }
}

impl Owner {
    /// Whether `live` is one of this owner's hooks.
    #[doc(hidden)]
    pub fn has_hook(&self, live: &Value) -> bool {
        mark_of(live).next() == Some(&self.uid) && Self::of(live).is_none()
    }
}

fn mark_of(live: &Value) -> impl Iterator<Item = &str> {
    live["metadata"]["annotations"][MARK].as_str().into_iter().flat_map(|mark| mark.split(' '))
}

/// `Terminating` and `NotFound` both say that the hook's namespace takes no object.
fn write_failure(error: ApiError) -> Failure {
    let is_terminating =
        error.code() == Some(403) && error.causes().any(|(field, _)| field == "metadata.namespace");
    if is_terminating {
        Failure::with_reason(Reason::Terminating, error.to_string())
    } else if error.is_unknown_path() {
        Failure::with_reason(Reason::UnknownKind, error.to_string())
    } else {
        error.into()
    }
}

/// Whether the delete policy has `before-hook-creation`, which is the default.
fn is_recreated(hook: &Object) -> bool {
    let annotations = &hook.body()["metadata"]["annotations"];
    let of_argo = annotations["argocd.argoproj.io/hook-delete-policy"].as_str();
    let of_helm = annotations["helm.sh/hook-delete-policy"].as_str();
    of_helm.or(of_argo.filter(|_| !is_of_helm(hook))).is_none_or(|list| {
        let mut words = list.split(',').map(|word| word.trim().replace('-', ""));
        words.any(|word| word.eq_ignore_ascii_case("BeforeHookCreation"))
    })
}

fn is_of_helm(hook: &Object) -> bool {
    hook.body()["metadata"]["annotations"]["helm.sh/hook"].is_string()
}

fn runs_to_completion(hook: &Object) -> bool {
    hook.id().is("batch", "Job") || hook.id().is("", "Pod")
}

/// A Job or a Pod must finish. A hook of Helm of any other kind only has to exist, and so has a claim,
/// which may wait for the pod of a later hook. Any other hook must be healthy.
fn state_of(hook: &Object, live: &Value, timeout: Duration) -> HookState {
    let status = &live["status"];
    let has = |name: &str| {
        status["conditions"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|c| c["type"] == name && c["status"] == "True")
    };
    // A hook that is written over an earlier one begins with that write.
    let ours = managers(live).filter(|it| it.is_ours());
    let times = ours.map(FieldManager::time).chain([&live["metadata"]["creationTimestamp"]]);
    let created = times.filter_map(|time| time.as_str()?.parse::<jiff::Timestamp>().ok()).max();
    let age = created.and_then(|created| {
        Duration::try_from(jiff::Timestamp::now().duration_since(created)).ok()
    });
    let (succeeded, failed) = if hook.id().is("batch", "Job") {
        (has("Complete"), has("Failed"))
    } else if hook.id().is("", "Pod") {
        (status["phase"] == "Succeeded", status["phase"] == "Failed")
    } else if is_of_helm(hook) || hook.id().is("", "PersistentVolumeClaim") {
        (true, false)
    } else {
        let (group, kind) = (&hook.id().group, &hook.id().kind);
        let health = Health::of(group, kind, live);
        let may_report = is_unreported(group, kind, live)
            && age.is_none_or(|age| age < STATUS_WAIT.min(timeout / 2));
        (health == Health::Current && !may_report, matches!(health, Health::Failed(_)))
    };
    match (succeeded, failed) {
        (true, _) => HookState::Succeeded,
        (_, true) => HookState::Failed(match failure_reason(status) {
            Some(reason) => format!("the hook has failed with {reason}"),
            None => "the hook has failed".into(),
        }),
        _ if age.is_some_and(|age| age > timeout) => {
            HookState::Failed("the hook did not finish within the Component's timeout".into())
        }
        _ => HookState::Running,
    }
}

/// Such as `BackoffLimitExceeded` for a Job, or `Evicted` for a Pod.
fn failure_reason(status: &Value) -> Option<&str> {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    let failed = conditions.find(|condition| condition["type"] == "Failed").unwrap_or(status);
    failed["reason"].as_str().filter(|reason| (1..=64).contains(&reason.len()))
}
