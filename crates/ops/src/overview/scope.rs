//! Finds out in which namespaces the user may list Components and ComponentSets.

use freshet_apply::{ApiError, Resource};
use freshet_lifecycle::COMPONENTS;
use futures::{StreamExt, TryStreamExt, stream};
use serde::de::IgnoredAny;

use crate::session::{COMPONENT_SETS, Session, SessionError};

/// Each namespace costs a request at the start.
const MAX_TRIED_NAMESPACES: usize = 1000;
const CONCURRENT_TRIES: usize = 16;

/// Where the user may list. In both lists, `None` stands for all namespaces.
#[derive(Debug)]
pub struct Scope {
    pub(super) components: Vec<Option<String>>,
    pub(super) sets: Vec<Option<String>>,
    /// Whether the cluster has ComponentSets that the user may not list.
    pub lacks_sets: bool,
}

impl Scope {
    pub(super) async fn find(session: &Session) -> Result<Self, SessionError> {
        let everywhere = refusal(session, COMPONENTS, None).await?;
        let mut components = vec![None];
        if everywhere == Some(403) {
            let tried = refusals(session, COMPONENTS, candidates(session).await).await?;
            components = tried.into_iter().filter(|it| it.1.is_none()).map(|it| it.0).collect();
        }
        let tried = refusals(session, COMPONENT_SETS, components.clone()).await?;
        let lacks_sets = tried.iter().any(|(_, code)| *code == Some(403));
        // If Freshet is not installed yet, both kinds may still come.
        let sets = tried.into_iter().filter(|(_, code)| code.is_none() || everywhere == Some(404));
        Ok(Self { components, sets: sets.map(|it| it.0).collect(), lacks_sets })
    }

    /// Whether the user may list the Components of `namespace`.
    pub fn has(&self, namespace: &str) -> bool {
        self.namespaces().is_none_or(|all| all.contains(&namespace))
    }

    /// The namespaces whose Components the user may list. `None` if those are all.
    pub fn namespaces(&self) -> Option<Vec<&str>> {
        self.components.iter().map(Option::as_deref).collect()
    }
}

/// The session's namespace, and those that the user may list.
async fn candidates(session: &Session) -> Vec<Option<String>> {
    let listed = session.client().list_metadata(&Resource::NAMESPACES.collection(None), "").await;
    let listed = listed.unwrap_or_default();
    let names = listed.iter().filter_map(|metadata| metadata["name"].as_str());
    let others = names.filter(|name| *name != session.namespace()).take(MAX_TRIED_NAMESPACES);
    [session.namespace()].into_iter().chain(others).map(|name| Some(name.into())).collect()
}

async fn refusals(
    session: &Session,
    resource: Resource,
    namespaces: Vec<Option<String>>,
) -> Result<Vec<(Option<String>, Option<u16>)>, SessionError> {
    let try_one = async |namespace: Option<String>| {
        let code = refusal(session, resource.clone(), namespace.as_deref()).await?;
        Ok((namespace, code))
    };
    stream::iter(namespaces).map(try_one).buffered(CONCURRENT_TRIES).try_collect().await
}

/// 403 if the user may not list, and 404 if the cluster lacks the kind.
async fn refusal(
    session: &Session,
    resource: Resource,
    namespace: Option<&str>,
) -> Result<Option<u16>, SessionError> {
    let path = format!("{}?limit=1", resource.collection(namespace));
    let answer: Result<_, ApiError> = session.client().get::<IgnoredAny>(&path).await;
    match answer {
        Ok(list) => Ok(list.is_none().then_some(404)),
        Err(error) if error.code() == Some(403) => Ok(Some(403)),
        Err(error) => Err(SessionError::of(error)),
    }
}
