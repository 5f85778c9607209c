//! Google's token services, and the XML API of Cloud Storage.

use freshet_testbed::{Reply, Request};
use serde_json::json;

use super::{GOOGLE_ACCOUNT, State, json_reply, storage};

const GKE: &str = "identitynamespace:acme.svc.id.goog:\
    https://container.googleapis.com/v1/projects/acme/locations/eu/clusters/test";
const POOL: &str =
    "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/c";

pub fn answer(state: &mut State, host: &str, request: &Request) -> Reply {
    let refusal = json_reply(400, &json!({"error": "invalid_grant"}));
    let impersonation =
        format!("/v1/projects/-/serviceAccounts/{GOOGLE_ACCOUNT}:generateAccessToken");
    match (host.trim_end_matches(".googleapis.com"), request.path()) {
        ("storage", _) if state.accepts_bearer(request, "google") => {
            storage::s3(&state.objects(), "/manifests", request)
        }
        ("storage", _) => storage::error(401, "AuthenticationRequired"),
        _ if state.throttles => {
            json_reply(429, &json!({"error": {"status": "RESOURCE_EXHAUSTED"}}))
        }
        ("sts", "/v1/token") => {
            let types = ["grant_type", "requested_token_type", "subject_token_type"];
            let types = types.map(|name| request.field(name).replace("urn:ietf:params:oauth:", ""));
            // Under GKE the ServiceAccount has the rights itself. Under the pool it only may impersonate.
            let (audience, purpose) = match &*request.field("audience") {
                GKE => ("acme.svc.id.goog", "google"),
                POOL => (POOL, "federated"),
                _ => return json_reply(400, &json!({"error": "invalid_target"})),
            };
            let is_valid = types
                == ["grant-type:token-exchange", "token-type:access_token", "token-type:jwt"]
                && state.trusts(&request.field("subject_token"), audience);
            if is_valid { state.oauth_token(purpose) } else { refusal }
        }
        ("iamcredentials", path)
            if path == impersonation && state.accepts_bearer(request, "federated") =>
        {
            let (token, expiry) = state.issue("google");
            json_reply(200, &json!({"accessToken": token, "expireTime": expiry.to_string()}))
        }
        ("oauth2", "/token")
            if request.field("grant_type") == "urn:ietf:params:oauth:grant-type:jwt-bearer" =>
        {
            let claims =
                state.google_key.as_ref().and_then(|key| key.verify(&request.field("assertion")));
            let is_valid = claims.is_some_and(|it| {
                it["iss"] == GOOGLE_ACCOUNT && it["aud"] == "https://oauth2.googleapis.com/token"
            });
            if is_valid { state.oauth_token("google") } else { refusal }
        }
        _ => json_reply(403, &json!({"error": {"status": "PERMISSION_DENIED"}})),
    }
}
