//! The URLs of the pages, and the parts of a URL that name a Component or an action.

use std::time::Duration;

use axum::extract::{FromRequestParts, NestedPath, Path};
use axum::http::StatusCode;
use axum::http::request::Parts;
use freshet_ops::ComponentName;
use freshet_ops::action::Action;
use freshet_ops::inspect::ObjectRef;
use freshet_ops::overview::{own_set_name, set_name};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use url::Url;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
pub const DEFAULT_PAUSE: Duration = Duration::from_hours(1);

/// The Component or the set that a URL is about.
pub struct Subject(pub ComponentName);

#[derive(Deserialize)]
struct SubjectPath {
    namespace: String,
    name: String,
}

impl<S: Send + Sync> FromRequestParts<S> for Subject {
    type Rejection = axum::extract::rejection::PathRejection;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Self::Rejection> {
        let Path(SubjectPath { namespace, name }) =
            Path::from_request_parts(request, state).await?;
        let is_set = request
            .extensions
            .get::<NestedPath>()
            .is_some_and(|it| it.as_str().starts_with("/sets/"));
        Ok(Self(if is_set {
            set_name(&namespace, &name)
        } else {
            ComponentName { namespace, name }
        }))
    }
}

/// The page of a Component or a set.
pub fn subject(name: &ComponentName) -> String {
    let (section, own) =
        own_set_name(name).map_or(("components", &*name.name), |set| ("sets", set));
    let [namespace, own] = [&name.namespace, own].map(|it| utf8_percent_encode(it, RESERVED));
    format!("/{section}/{namespace}/{own}")
}

/// A page below that of a Component or a set.
pub fn below(name: &ComponentName, page: &str, query: impl Serialize) -> String {
    with_query(&format!("{}/{page}", subject(name)), query)
}

/// Adds to the query of `url`.
pub fn with_query(url: &str, query: impl Serialize) -> String {
    match serde_urlencoded::to_string(query).unwrap_or_default() {
        query if query.is_empty() => url.into(),
        query => format!("{url}{}{query}", if url.contains('?') { '&' } else { '?' }),
    }
}

/// `None` unless `id` is the id of a trace.
pub fn trace(jaeger: Option<&Url>, id: &str) -> Option<String> {
    let base = jaeger.map_or("", |url| url.as_str().trim_end_matches('/'));
    let is_id = id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_id.then(|| format!("{base}/trace/{id}"))
}

/// The page that says what `action` will do.
pub fn action(name: &ComponentName, action: &Action) -> String {
    let page = |verb: &str| format!("{}/actions/{verb}", subject(name));
    match action {
        Action::Approve { in_window } => {
            with_query(&page("approve"), [("inWindow", in_window.then_some(true))])
        }
        Action::ApproveDeletions => page("approve-deletions"),
        Action::RollBack(to) => with_query(&page("rollback"), [("to", to)]),
        Action::Invalidate => page("invalidate"),
        Action::RetryHook => page("retry"),
        Action::Suspend => page("suspend"),
        Action::Resume => page("resume"),
        Action::Pause(object, None) => with_query(&page("end-pause"), object),
        Action::Pause(object, Some(time)) => with_query(
            &with_query(&page("pause"), object),
            [("for", format!("{}s", time.as_secs()))],
        ),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ActionQuery {
    #[serde(default)]
    in_window: bool,
    to: Option<i64>,
    #[serde(rename = "for")]
    duration: Option<String>,
}

/// The action that a URL is about.
pub struct NamedAction(pub Action);

impl<S: Send + Sync> FromRequestParts<S> for NamedAction {
    type Rejection = (StatusCode, String);

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Self::Rejection> {
        let verb = request.uri.path().rsplit('/').next().unwrap_or_default();
        let action = parse_action(verb, request.uri.query().unwrap_or_default());
        action.map(Self).map_err(|why| (StatusCode::BAD_REQUEST, why))
    }
}

/// Reads what [`action`] has written.
fn parse_action(verb: &str, query: &str) -> Result<Action, String> {
    let invalid = |error| format!("the URL is not valid: {error}");
    let ActionQuery { in_window, to, duration } =
        serde_urlencoded::from_str(query).map_err(invalid)?;
    let object = || serde_urlencoded::from_str::<ObjectRef>(query).map_err(invalid);
    Ok(match verb {
        "approve" => Action::Approve { in_window },
        "approve-deletions" => Action::ApproveDeletions,
        "rollback" => Action::RollBack(to),
        "invalidate" => Action::Invalidate,
        "retry" => Action::RetryHook,
        "suspend" => Action::Suspend,
        "resume" => Action::Resume,
        "end-pause" => Action::Pause(object()?, None),
        "pause" => {
            let duration = duration.as_deref().map(freshet_service::flag::duration).transpose()?;
            Action::Pause(object()?, Some(duration.unwrap_or(DEFAULT_PAUSE)))
        }
        _ => return Err("there is no such action".into()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_action_is_read_back_from_its_link() {
        let name = ComponentName { namespace: "shop".into(), name: "app".into() };
        let role = ObjectRef {
            api_version: "rbac.authorization.k8s.io/v1".into(),
            kind: "ClusterRole".into(),
            namespace: None,
            name: "a&for=1s #?+b".into(),
        };
        for written in [
            Action::Approve { in_window: false },
            Action::Approve { in_window: true },
            Action::ApproveDeletions,
            Action::RollBack(None),
            Action::RollBack(Some(3)),
            Action::Invalidate,
            Action::RetryHook,
            Action::Suspend,
            Action::Resume,
            Action::Pause(role.clone(), None),
            Action::Pause(role, Some(Duration::from_mins(15))),
        ] {
            let link = action(&name, &written);
            let rest = link.strip_prefix("/components/shop/app/actions/").unwrap();
            let (verb, query) = rest.split_once('?').unwrap_or((rest, ""));
            assert_eq!(parse_action(verb, query), Ok(written));
        }
    }

    #[test]
    fn a_forged_status_gives_no_link_elsewhere() {
        let (jaeger, id) = ("https://a.test/jaeger/".parse().unwrap(), "0f".repeat(16));
        assert_eq!(trace(Some(&jaeger), &id), Some(format!("https://a.test/jaeger/trace/{id}")));
        assert_eq!(trace(None, &"../".repeat(11)[..32]), None);
        assert_eq!(subject(&set_name("shop", "a/../b?")), "/sets/shop/a%2F..%2Fb%3F");
    }
}
