//! AWS: a role's keys from STS, a registry's password from ECR, and signed requests.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use freshet_proto::{OriginUrl, v1};
use http::Request;
use http::header::CONTENT_TYPE;
use object_store::aws::{AwsAuthorizer, AwsCredential};
use serde::Deserialize;
use serde_json::Value;

use super::cache::Expiring;
use super::exchange::{Issuer, finish, lifetime, post_form};
use super::{Logins, foreign_host, labels_of};
use crate::error::Error;

const STS_CAUSES: [(&str, &str); 5] = [
    (
        "accessdenied",
        "the role does not exist, or its trust policy does not name this ServiceAccount",
    ),
    (
        "invalididentitytoken",
        "IAM has no OIDC provider for this cluster, or it takes another audience",
    ),
    ("expiredtoken", "the ServiceAccount's token has expired"),
    ("idpcommunicationerror", "AWS cannot reach the cluster's OIDC issuer"),
    ("regiondisabled", "STS is not activated in this region"),
];
const ECR_CAUSES: [(&str, &str); 1] = [(
    "accessdenied",
    "the role needs ecr:GetAuthorizationToken, or for the public registry \
     ecr-public:GetAuthorizationToken and sts:GetServiceBearerToken",
)];

#[derive(Deserialize)]
struct AssumedRole {
    #[serde(rename = "AssumeRoleWithWebIdentityResult")]
    result: AssumedRoleResult,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct AssumedRoleResult {
    credentials: RoleKeys,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct RoleKeys {
    access_key_id: String,
    secret_access_key: String,
    session_token: String,
    expiration: jiff::Timestamp,
}

/// The domain of the partition that has `region`.
pub fn domain_of(region: &str) -> &'static str {
    match region.split('-').next() {
        Some("cn") => "amazonaws.com.cn",
        Some("eusc") => "amazonaws.eu",
        _ => "amazonaws.com",
    }
}

/// Adds a Signature Version 4 to `request`.
pub fn sign(
    request: Request<Bytes>,
    keys: &AwsCredential,
    service: &str,
    region: &str,
) -> Result<Request<Bytes>, Error> {
    let body = request.body().clone();
    let mut request = request.map(Into::into);
    AwsAuthorizer::new(keys, service, region)
        .try_authorize(&mut request, None)
        .map_err(|_| Error::Credentials("has a key with a line break or a control character"))?;
    Ok(request.map(|_| body))
}

impl Logins<'_> {
    /// The keys with which the identity's role signs requests to the bucket at `url`.
    pub async fn aws_storage(
        &self,
        identity: &v1::WorkloadIdentity,
        url: &OriginUrl,
        region: &str,
    ) -> Result<Arc<AwsCredential>, Error> {
        if !is_s3(&labels_of(url)) || !is_region(region) {
            return Err(foreign_host(url, "Amazon S3 in a region of AWS"));
        }
        self.aws_role(identity, region).await
    }

    pub(super) async fn aws_registry(
        &self,
        identity: &v1::WorkloadIdentity,
        url: &OriginUrl,
    ) -> Result<Vec<u8>, Error> {
        let (service, region) =
            ecr_of(&labels_of(url)).ok_or_else(|| foreign_host(url, "Amazon ECR"))?;
        let request = async {
            let target = match service {
                "ecr" => "AmazonEC2ContainerRegistry_V20150921",
                _ => "SpencerFrontendService",
            };
            let request =
                Request::post(format!("https://api.{service}.{region}.{}/", domain_of(region)))
                    .header(CONTENT_TYPE, "application/x-amz-json-1.1")
                    .header("x-amz-target", format!("{target}.GetAuthorizationToken"));
            let keys = self.aws_role(identity, region).await?;
            let subject = format!("the role {}", identity.role);
            let issuer = Issuer { name: "Amazon ECR", subject, causes: &ECR_CAUSES };
            let response =
                self.ask(&issuer, sign(finish(request, "{}")?, &keys, service, region)?).await?;
            let (date, answer) = (response.date(), response.into_json::<Value>().await?);
            // The public registry has one object here, and a private one has a list.
            let data = answer["authorizationData"].get(0).unwrap_or(&answer["authorizationData"]);
            let expiry =
                data["expiresAt"].as_f64().and_then(|it| Duration::try_from_secs_f64(it).ok());
            let expiry = expiry.and_then(|it| jiff::Timestamp::UNIX_EPOCH.checked_add(it).ok());
            let (token, expiry) = (data["authorizationToken"].as_str().zip(expiry))
                .ok_or_else(|| Error::Protocol("Amazon ECR returned no token".into()))?;
            Ok(Expiring(format!("Basic {token}").into_bytes(), lifetime(date, expiry)))
        };
        self.cached_for(identity, &format!("{service} {region}"), request).await
    }

    async fn aws_role(
        &self,
        identity: &v1::WorkloadIdentity,
        region: &str,
    ) -> Result<Arc<AwsCredential>, Error> {
        let request = async {
            let session: String =
                identity.service_account.replace('/', ".").chars().take(56).collect();
            let fields = [
                ("Action", "AssumeRoleWithWebIdentity"),
                ("Version", "2011-06-15"),
                ("RoleArn", &identity.role),
                ("RoleSessionName", &format!("freshet.{session}")),
                ("WebIdentityToken", &identity.token),
            ];
            let request =
                post_form(&format!("https://sts.{region}.{}/", domain_of(region)), &fields)?;
            let subject = format!("the role {} for {}", identity.role, identity.service_account);
            let response = self
                .ask(&Issuer { name: "AWS STS", subject, causes: &STS_CAUSES }, request)
                .await?;
            let date = response.date();
            let keys = response.into_xml::<AssumedRole>().await?.result.credentials;
            let credential = AwsCredential {
                key_id: keys.access_key_id,
                secret_key: keys.secret_access_key,
                token: Some(keys.session_token),
            };
            Ok(Expiring(Arc::new(credential), lifetime(date, keys.expiration)))
        };
        self.cached_for(identity, &format!("sts {region}"), request).await
    }
}

/// Anyone can have a host under `amazonaws.com`, such as `NAME.s3-website-us-east-1.amazonaws.com`. So
/// each label must be what the service puts there.
fn is_region(label: &str) -> bool {
    let is_all =
        |text: &str, test: fn(&u8) -> bool| !text.is_empty() && text.as_bytes().iter().all(test);
    label.rsplit_once('-').is_some_and(|(place, number)| {
        place.contains('-')
            && is_all(&place.replace('-', ""), u8::is_ascii_lowercase)
            && is_all(number, u8::is_ascii_digit)
    })
}

/// The service that gives the password of a registry, and its region.
fn ecr_of<'a>(host: &[&'a str]) -> Option<(&'static str, &'a str)> {
    let region = match *host {
        ["public", "ecr", "aws"] | ["ecr-public", "aws", "com"] => {
            return Some(("ecr-public", "us-east-1"));
        }
        [_, "dkr", "ecr" | "ecr-fips", region, ref domain @ ..]
            if domain.join(".") == domain_of(region) =>
        {
            region
        }
        [_, "dkr-ecr" | "dkr-ecr-fips", region, "on", "aws"] => region,
        _ => return None,
    };
    is_region(region).then_some(("ecr", region))
}

fn is_s3(host: &[&str]) -> bool {
    let ([own @ .., "amazonaws", "com" | "eu"] | [own @ .., "amazonaws", "com", "cn"]) = host
    else {
        return false;
    };
    match own {
        [.., "s3"] => true,
        [.., "s3" | "s3-fips", region]
        | [.., "s3" | "s3-fips", "dualstack", region]
        | [.., "s3", region, "vpce"] => is_region(region),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_hosts_of_ecr_and_s3_get_a_token() {
        for (url, ecr, s3) in [
            ("https://123456789012.dkr.ecr.eu-west-1.amazonaws.com", Some("eu-west-1"), false),
            ("https://123456789012.dkr.ecr.cn-north-1.amazonaws.com.cn", Some("cn-north-1"), false),
            ("https://123456789012.dkr-ecr.us-gov-west-1.on.aws", Some("us-gov-west-1"), false),
            ("https://public.ecr.aws", Some("us-east-1"), false),
            ("https://a.s3.eu-west-1.amazonaws.com", None, true),
            ("https://s3.dualstack.eu-west-1.amazonaws.com", None, true),
            ("https://bucket.vpce-1a.s3.eu-west-1.vpce.amazonaws.com", None, true),
            ("https://123456789012.dkr.ecr.s3-website-us-east-1.amazonaws.com", None, false),
            ("https://123456789012.dkr.ecr.eu-west-1.amazonaws.com.evil.test", None, false),
            ("https://123456789012.dkr.ecr.eu-west-1.amazonaws.com:8443", None, false),
            ("http://s3.eu-west-1.amazonaws.com", None, false),
            ("https://s3.execute-api.eu-west-1.amazonaws.com", None, false),
            ("https://s3.eu-west-1.elb.amazonaws.com", None, false),
        ] {
            let url = url.parse().unwrap();
            let host = labels_of(&url);
            assert_eq!((ecr_of(&host).map(|it| it.1), is_s3(&host)), (ecr, s3), "{url}");
        }
    }
}
