//! What is wrong with an installation, and what an uninstall has left.
//!
//! [`inspect`] looks at the CRD, the services, the Components and the records, and writes nothing.
//! [`release`] removes the finalizers and the records that nothing looks after once Freshet is gone.

mod findings;

use std::error::Error;

use freshet_api::CRD_NAME;
use freshet_apply::{ApiError, Owner, Resource};
use freshet_lifecycle::ObservedComponent;
use freshet_record::{
    discard_record, discard_unused_parts, list_records, record_namespaces, set_finalizer,
};
use serde_json::Value;

pub use self::findings::{Finding, Level};
use self::findings::{
    RELEASE_ADVICE, about_components, about_crd, about_other_crd, about_pods, about_readiness,
};
use crate::cache::pods::find_pods;
use crate::cache::{CacheError, CacheLocator};
use crate::component::ComponentName;
use crate::session::{COMPONENT_SETS, NOTIFIERS, Session, SessionError};

/// Why a check or a release could not be finished.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    /// The CRD or the Components could not be read.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// The chart's pods could not be found.
    #[error(transparent)]
    Cache(#[from] CacheError),
    /// Records could not be listed or deleted.
    #[error(transparent)]
    Records(#[from] ApiError),
    /// A release was asked for while a reconciler may be running.
    #[error(
        "Freshet is still running, and cleans up its own finalizers and records; \
         use --release only after an uninstall"
    )]
    StillRunning,
    /// A finalizer could not be removed.
    #[error("cannot remove the finalizer from {component}")]
    Finalizer {
        /// The Component.
        component: ComponentName,
        /// Why the request failed.
        source: ApiError,
    },
}

/// Checks the installation.
pub async fn inspect(session: &Session, cache: &CacheLocator) -> Result<Vec<Finding>, CheckError> {
    let crd = read_crd(session).await?;
    let Services { findings, is_running } = inspect_services(session, cache).await?;
    let components = read_components(session, crd.is_some()).await?;

    let mut found = vec![about_crd(crd.as_ref())];
    found.extend(inspect_other_crds(session).await);
    found.extend(findings);
    found.extend(about_components(&components, is_running));
    for resource in [COMPONENT_SETS, NOTIFIERS] {
        let objects = session.list_if_allowed(&resource, None, "").await?;
        found.extend(objects.iter().filter_map(about_readiness));
    }
    match orphaned_records(session, &components).await {
        Ok(orphans) if orphans.is_empty() => {}
        Ok(orphans) => {
            let message = format!("records left by deleted Components: {}", orphans.len());
            found.push(Finding::warning(message, (!is_running).then(|| RELEASE_ADVICE.into())));
        }
        Err(error) => {
            found.push(Finding::warning(format!("cannot list the records: {error}"), None));
        }
    }
    Ok(found)
}

/// Takes Freshet's finalizer off every Component, and deletes the records of Components that are
/// gone. No managed object is deleted. Returns what was done.
pub async fn release(session: &Session, cache: &CacheLocator) -> Result<Vec<Finding>, CheckError> {
    let crd = read_crd(session).await?;
    if inspect_services(session, cache).await?.is_running {
        return Err(CheckError::StillRunning);
    }
    let mut components = read_components(session, crd.is_some()).await?;
    let mut done = Vec::new();
    for observed in components.iter().filter(|component| component.has_finalizer()) {
        let component = ComponentName::of(observed);
        if let Err(source) = set_finalizer(session.client(), observed, false).await {
            return Err(CheckError::Finalizer { component, source });
        }
        done.push(Finding::ok(format!(
            "removed the finalizer from {component}; its objects stay in the cluster"
        )));
    }
    components.retain(|component| component.deleted_at.is_none());
    for (namespace, owner) in orphaned_records(session, &components).await? {
        discard_record(session.client(), &namespace, &owner).await?;
        done.push(Finding::ok(format!(
            "deleted the record of {}, a Component that no longer exists",
            owner.name
        )));
    }
    for namespace in record_namespaces(session.client()).await? {
        discard_unused_parts(session.client(), &namespace).await?;
    }
    if done.is_empty() {
        done.push(Finding::ok("nothing is left to release"));
    }
    Ok(done)
}

struct Services {
    findings: Vec<Finding>,
    /// Whether a reconciler may be running: it has a pod, or a cache answers.
    is_running: bool,
}

async fn inspect_services(session: &Session, cache: &CacheLocator) -> Result<Services, CacheError> {
    let mut pods = find_pods(session, cache.chart_namespace.as_deref()).await?;
    pods.retain(|pod| pod.phase() != "Succeeded" && pod.service() != "test");
    let (answer, is_listening) = match cache.connect(Some(session)).await {
        Ok(link) => {
            let answer = link.probe().await;
            let is_listening = answer.is_ok() || link.is_listening().await;
            (answer.map(|()| link.location), is_listening)
        }
        Err(error) => (Err(error), false),
    };
    let mut findings = about_pods(&pods);
    findings.push(match answer {
        Ok(location) => Finding::ok(format!(
            "the cache, its store, a fetcher and a reconciler respond, at {location}"
        )),
        Err(error) if pods.is_empty() => Finding::problem(
            with_every_cause(&error),
            "install Freshet's Helm chart, or start freshet run",
        ),
        Err(error) => Finding::problem(with_every_cause(&error), "see the logs of Freshet's pods"),
    });
    let is_running = is_listening || pods.iter().any(|pod| pod.service() == "reconciler");
    Ok(Services { findings, is_running })
}

fn with_every_cause(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

async fn read_crd(session: &Session) -> Result<Option<Value>, SessionError> {
    session.client().get(&Resource::CRDS.object(None, CRD_NAME)).await.map_err(SessionError::of)
}

/// The CRDs other than that of Components.
async fn inspect_other_crds(session: &Session) -> Vec<Finding> {
    let mut found = Vec::new();
    for wanted in freshet_api::crds().iter().filter(|crd| crd["metadata"]["name"] != CRD_NAME) {
        let name = wanted["metadata"]["name"].as_str().unwrap_or_default();
        match session.client().get::<Value>(&Resource::CRDS.object(None, name)).await {
            Ok(installed) => found.extend(about_other_crd(wanted, installed.as_ref())),
            Err(error) => {
                found.push(Finding::warning(format!("cannot read the CRD {name}: {error}"), None));
            }
        }
    }
    found
}

async fn read_components(
    session: &Session,
    has_crd: bool,
) -> Result<Vec<ObservedComponent>, SessionError> {
    let objects = if has_crd { session.list(None).await? } else { Vec::new() };
    Ok(objects.iter().map(ObservedComponent::new).collect())
}

/// The records that belong to none of `components`, each with the namespace that it is in.
async fn orphaned_records(
    session: &Session,
    components: &[ObservedComponent],
) -> Result<Vec<(String, Owner)>, ApiError> {
    let mut orphans = Vec::new();
    for namespace in record_namespaces(session.client()).await? {
        for owner in list_records(session.client(), &namespace, None).await?.into_keys() {
            if components.iter().all(|component| component.owner() != owner) {
                orphans.push((namespace.clone(), owner));
            }
        }
    }
    Ok(orphans)
}
