//! STS, the API of ECR, and S3.

use std::fmt::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_proto::Digest;
use freshet_testbed::{Reply, Request};
use serde_json::json;

use super::storage::{self, error};
use super::{ECR, PUBLIC_ECR, ROLE, State, hmac, json_reply, sorted_query};

const SECRET_KEY: &str = "hunter2-secret-key";

pub fn answer(state: &mut State, host: &str, request: &Request) -> Reply {
    match host.split('.').collect::<Vec<_>>()[..] {
        ["sts", ..] => assume_role(state, request),
        ["api", service, region, ..] => authorization_token(state, request, service, region),
        [_, "s3", "us-east-1", ..] => {
            error(301, "PermanentRedirect").header("x-amz-bucket-region", "eu-west-1")
        }
        _ if is_signed(state, request, "s3", "eu-west-1") => {
            storage::s3(&state.objects(), "", request)
        }
        _ => error(400, "ExpiredToken"),
    }
}

fn assume_role(state: &mut State, request: &Request) -> Reply {
    let session = request.field("RoleSessionName");
    let is_session = (2..=64).contains(&session.len())
        && session.chars().all(|it| it.is_ascii_alphanumeric() || "_+=,.@-".contains(it));
    if state.throttles {
        return error(400, "Throttling");
    } else if [request.field("Action"), request.field("Version")]
        != ["AssumeRoleWithWebIdentity", "2011-06-15"]
        || !is_session
    {
        return error(400, "ValidationError");
    } else if request.field("RoleArn") != ROLE
        || !state.trusts(&request.field("WebIdentityToken"), "sts.amazonaws.com")
    {
        return error(403, "AccessDenied");
    }
    let (token, expiry) = state.issue("role");
    Reply::ok(format!(
        r#"<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
  <AssumeRoleWithWebIdentityResult>
    <Audience>sts.amazonaws.com</Audience>
    <Credentials>
      <SessionToken>{token}</SessionToken>
      <SecretAccessKey>{SECRET_KEY}</SecretAccessKey>
      <Expiration>{expiry}</Expiration>
      <AccessKeyId>ASIA</AccessKeyId>
    </Credentials>
  </AssumeRoleWithWebIdentityResult>
  <ResponseMetadata><RequestId>1</RequestId></ResponseMetadata>
</AssumeRoleWithWebIdentityResponse>"#
    ))
}

fn authorization_token(state: &mut State, request: &Request, service: &str, region: &str) -> Reply {
    let (registry, target) = match service {
        "ecr" => (ECR, "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken"),
        _ => (PUBLIC_ECR, "SpencerFrontendService.GetAuthorizationToken"),
    };
    if request.header("x-amz-target") != Some(target) || !is_signed(state, request, service, region)
    {
        return json_reply(400, &json!({"__type": "UnrecognizedClientException"}));
    }
    let (password, expiry) = state.issue(registry);
    let token = BASE64_STANDARD.encode(format!("AWS:{password}"));
    let data =
        json!({"authorizationToken": token, "expiresAt": expiry.as_duration().as_secs_f64()});
    json_reply(
        200,
        &json!({"authorizationData": if service == "ecr" { json!([data]) } else { data }}),
    )
}

/// Signature Version 4, with the keys of the role.
fn is_signed(state: &mut State, request: &Request, service: &str, region: &str) -> bool {
    let header = |name| request.header(name).unwrap_or_default();
    let part = |name| {
        header("authorization")
            .split([' ', ','])
            .find_map(|it| it.strip_prefix(name))
            .unwrap_or_default()
    };
    let names = part("SignedHeaders=");
    let headers = names.split(';').fold(String::new(), |mut all, name| {
        writeln!(all, "{name}:{}", header(name)).unwrap();
        all
    });
    let method = if request.body.is_empty() { "GET" } else { "POST" };
    let (query, body) = (sorted_query(request).join("&"), Digest::of(&request.body).hex());
    let canonical = [method, request.path(), &query, &headers, names, &body].join("\n");
    let scope =
        [header("x-amz-date").get(..8).unwrap_or_default(), region, service, "aws4_request"];
    let key =
        scope.iter().fold(format!("AWS4{SECRET_KEY}").into_bytes(), |key, part| hmac(&key, part));
    let signed =
        ["AWS4-HMAC-SHA256", header("x-amz-date"), &scope.join("/"), &Digest::of(canonical).hex()];
    part("Signature=") == hex::encode(hmac(&key, &signed.join("\n")))
        && state.accepts(header("x-amz-security-token"), "role")
}
