//! Microsoft Entra ID, the token exchange of Container Registry, and Blob Storage.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_testbed::{Reply, Request};
use serde_json::json;

use super::{ACCOUNT_KEY, ACR, State, hmac, json_reply, sorted_query, storage};

pub fn entra(state: &mut State, request: &Request) -> Reply {
    let refusal = |code| {
        json_reply(
            401,
            &json!({"error": "invalid_client", "error_description": format!("AADSTS{code}: hunter2")}),
        )
    };
    let is_federated = request.field("client_assertion_type")
        == "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
        && state.trusts(&request.field("client_assertion"), "api://AzureADTokenExchange");
    if state.throttles {
        Reply::status(429).header("Retry-After", "30")
    } else if request.path() != "/tenant/oauth2/v2.0/token"
        || request.field("grant_type") != "client_credentials"
    {
        refusal(90002)
    } else if request.field("client_id") != "client" {
        refusal(700_016)
    } else if is_federated || request.field("client_secret") == "hunter2" {
        state.oauth_token(&request.field("scope"))
    } else {
        refusal(if request.field("client_secret").is_empty() { 700_213 } else { 7_000_215 })
    }
}

pub fn exchange(state: &mut State, request: &Request) -> Reply {
    let is_valid = [request.field("grant_type"), request.field("service")] == ["access_token", ACR]
        && state.accepts(
            &request.field("access_token"),
            "https://containerregistry.azure.net/.default",
        );
    if is_valid {
        json_reply(200, &json!({"refresh_token": state.issue(ACR).0}))
    } else {
        Reply::status(401)
    }
}

pub fn blob_storage(state: &mut State, request: &Request) -> Reply {
    let is_allowed = request.field("sig") == "hunter2/+"
        || request.header("authorization") == Some(&shared_key(request))
        || state.accepts_bearer(request, "https://storage.azure.com/.default");
    if request.header("x-ms-version").is_none() {
        storage::error(400, "MissingRequiredHeader")
    } else if is_allowed {
        storage::azure(&state.objects(), request)
    } else {
        storage::error(403, "AuthenticationFailed")
    }
}

fn shared_key(request: &Request) -> String {
    let standard = "content-encoding content-language content-length content-md5 content-type date \
        if-modified-since if-match if-none-match if-unmodified-since range";
    let mut lines = vec!["GET".to_owned()];
    lines.extend(standard.split(' ').map(|name| request.header(name).unwrap_or_default().into()));
    let own = request.headers.iter().filter(|(name, _)| name.starts_with("x-ms-"));
    lines.extend(
        own.map(|(name, value)| format!("{name}:{value}"))
            .collect::<std::collections::BTreeSet<_>>(),
    );
    lines.push(format!("/acme{}", request.path()));
    let names = sorted_query(request).into_iter().filter_map(|it| it.split('=').next());
    lines.extend(names.map(|name| format!("{name}:{}", request.field(name))));
    let signature = hmac(&BASE64_STANDARD.decode(ACCOUNT_KEY).unwrap(), &lines.join("\n"));
    format!("SharedKey acme:{}", BASE64_STANDARD.encode(signature))
}
