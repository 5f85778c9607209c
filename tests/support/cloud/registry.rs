//! The clouds' registries. A private ECR takes its password with each request, and the others give a
//! token for it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_proto::Digest;
use freshet_testbed::{Reply, Request};
use serde_json::json;

use super::{ACR, ARTIFACT_REGISTRY, ECR, PUBLIC_ECR, State, json_reply};

pub fn answer(state: &mut State, host: &str, request: &Request) -> Reply {
    let (authorization, purpose) = (request.header("authorization"), format!("pull from {host}"));
    if request.path() == "/token" {
        let is_allowed = request.field("scope") == "repository:app:pull"
            && (has_password(state, host, request)
                || host == PUBLIC_ECR && authorization.is_none());
        return if is_allowed { state.oauth_token(&purpose) } else { Reply::status(401) };
    } else if host == ECR {
        if !has_password(state, host, request) {
            return Reply::status(401)
                .header("WWW-Authenticate", format!(r#"Basic realm="https://{host}/""#));
        }
    } else if !state.accepts_bearer(request, &purpose) {
        if host == PUBLIC_ECR && authorization.is_some() {
            return json_reply(400, &json!({"errors": [{"code": "DENIED"}]}));
        }
        let realm = state.realm.clone().unwrap_or(format!("https://{host}/token"));
        return Reply::status(401)
            .header("WWW-Authenticate", format!(r#"Bearer realm="{realm}",service="{host}""#));
    }
    if request.path().starts_with("/v2/app/blobs/") {
        return Reply::ok(&*state.content);
    }
    let layer = json!({"digest": Digest::of(&state.content), "size": state.content.len()});
    let manifest = json!({"schemaVersion": 2, "layers": [layer]}).to_string();
    Reply::ok(&*manifest).header("Docker-Content-Digest", Digest::of(&manifest).to_string())
}

fn has_password(state: &mut State, host: &str, request: &Request) -> bool {
    let (user, purpose) = match host {
        ARTIFACT_REGISTRY => ("oauth2accesstoken:", "google"),
        ACR => ("00000000-0000-0000-0000-000000000000:", host),
        _ => ("AWS:", host),
    };
    let basic = request.header("authorization").and_then(|it| it.strip_prefix("Basic "));
    let login =
        String::from_utf8(BASE64_STANDARD.decode(basic.unwrap_or_default()).unwrap()).unwrap();
    login.strip_prefix(user).is_some_and(|password| state.accepts(password, purpose))
}
