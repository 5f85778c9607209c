//! Google Cloud: an access token for a ServiceAccount's token, or for a service account's key.

use freshet_proto::{OriginUrl, v1};
use http::Request;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use serde::Deserialize;
use serde_json::json;

use super::cache::Expiring;
use super::exchange::{Issuer, finish, lifetime};
use super::{Logins, foreign_host, jwt, labels_of};
use crate::error::Error;
use crate::web::{basic_auth, credential_text};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const READ_STORAGE: &str = "https://www.googleapis.com/auth/devstorage.read_only";
/// The `token_uri` in a key is not used, since it could name any host.
const OAUTH: &str = "https://oauth2.googleapis.com/token";
const STS_CAUSES: [(&str, &str); 3] = [
    ("invalid_target", "the workload identity pool or its provider does not exist, or is disabled"),
    ("unauthorized_client", "the provider's attribute condition rejects this ServiceAccount"),
    ("invalid_grant", "the provider does not take this cluster's issuer or the token's audience"),
];
const IAM_CAUSES: [(&str, &str); 2] = [
    ("403", "the ServiceAccount needs roles/iam.workloadIdentityUser on it"),
    ("404", "it does not exist"),
];
const KEY_CAUSES: [(&str, &str); 1] =
    [("invalid_grant", "the key is deleted or disabled, or this machine's clock is wrong")];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Impersonation {
    access_token: String,
    expire_time: jiff::Timestamp,
}

#[derive(Deserialize)]
struct AccountKey {
    client_email: String,
    private_key: String,
}

impl Logins<'_> {
    /// A token for the bucket at `url`, from the identity or the Secret. `None` if neither gives one.
    pub async fn gcp_storage(&self, url: &OriginUrl) -> Result<Option<String>, Error> {
        let is_google = matches!(labels_of(url)[..], [first, .., "googleapis", "com"] if first.starts_with("storage"));
        match (&self.source.identity, credential_text(self.source, "serviceaccount")) {
            (None, None) => Ok(None),
            _ if !is_google => Err(foreign_host(url, "Google Cloud Storage")),
            (Some(identity), _) => self.gcp_token(identity).await.map(Some),
            (None, Some(key)) => {
                self.cached(&["gcp key", key], self.request_by_key(key)).await.map(Some)
            }
        }
    }

    pub(super) async fn gcp_registry(
        &self,
        identity: &v1::WorkloadIdentity,
        url: &OriginUrl,
    ) -> Result<Vec<u8>, Error> {
        if !matches!(labels_of(url)[..], [.., "gcr", "io"] | [_, .., "pkg", "dev"]) {
            return Err(foreign_host(url, "Google Artifact Registry"));
        }
        Ok(basic_auth(b"oauth2accesstoken", self.gcp_token(identity).await?.as_bytes()))
    }

    async fn gcp_token(&self, identity: &v1::WorkloadIdentity) -> Result<String, Error> {
        let request = async {
            let fields = [
                ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
                ("audience", &identity.realm),
                ("scope", SCOPE),
                ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
                ("subject_token_type", "urn:ietf:params:oauth:token-type:jwt"),
                ("subject_token", &identity.token),
            ];
            let subject = format!("the ServiceAccount {}", identity.service_account);
            let issuer = Issuer { name: "Google STS", subject, causes: &STS_CAUSES };
            let federated =
                self.ask_oauth(&issuer, "https://sts.googleapis.com/v1/token", &fields).await?;
            if identity.role.is_empty() {
                Ok(federated)
            } else {
                self.impersonate(&identity.role, &federated.0).await
            }
        };
        self.cached_for(identity, SCOPE, request).await
    }

    async fn impersonate(&self, account: &str, token: &str) -> Result<Expiring<String>, Error> {
        if !account.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.@".contains(&it)) {
            return Err(Error::Source(
                "the annotation iam.gke.io/gcp-service-account is not an email address".into(),
            ));
        }
        let accounts = "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts";
        let request = Request::post(format!("{accounts}/{account}:generateAccessToken"))
            .header(AUTHORIZATION, format!("Bearer {token}"))
            .header(CONTENT_TYPE, "application/json");
        let subject = format!("the service account {account}");
        let issuer = Issuer { name: "Google IAM", subject, causes: &IAM_CAUSES };
        let response =
            self.ask(&issuer, finish(request, json!({"scope": [SCOPE]}).to_string())?).await?;
        let date = response.date();
        let Impersonation { access_token, expire_time } = response.into_json().await?;
        Ok(Expiring(access_token, lifetime(date, expire_time)))
    }

    async fn request_by_key(&self, key: &str) -> Result<Expiring<String>, Error> {
        let assertion = serde_json::from_str(key).ok().and_then(|key: AccountKey| {
            jwt::sign(
                &key.private_key,
                json!({"iss": key.client_email, "scope": READ_STORAGE, "aud": OAUTH}),
            )
        });
        let assertion = assertion.ok_or(Error::Credentials(
            "has a serviceaccount that is not the JSON key of a service account",
        ))?;
        let fields = [
            ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
            ("assertion", &assertion),
        ];
        let subject = "the service account's key".into();
        self.ask_oauth(&Issuer { name: "Google", subject, causes: &KEY_CAUSES }, OAUTH, &fields)
            .await
    }
}
