//! Azure: an access token from Microsoft Entra ID, and a registry's refresh token for it.

use std::time::Duration;

use freshet_proto::{OriginUrl, v1};
use serde::Deserialize;

use super::cache::Expiring;
use super::exchange::{Issuer, lifetime, post_form};
use super::{Logins, foreign_host, jwt, labels_of};
use crate::error::Error;
use crate::web::{basic_auth, credential_text};

const PUBLIC: &str = "login.microsoftonline.com";
const CHINA: &str = "login.chinacloudapi.cn";
const US_GOVERNMENT: &str = "login.microsoftonline.us";
const STORAGE_SCOPE: &str = "https://storage.azure.com/.default";
const REGISTRY_SCOPE: &str = "https://containerregistry.azure.net/.default";
/// The user name that goes with a registry's refresh token.
const REGISTRY_USER: &[u8] = b"00000000-0000-0000-0000-000000000000";
const ENTRA_CAUSES: [(&str, &str); 7] = [
    ("aadsts700016", "the tenant has no such client id"),
    ("aadsts70021", "no federated credential names this cluster's issuer and this ServiceAccount"),
    ("aadsts70025", "the client has no federated credential"),
    ("aadsts700024", "the ServiceAccount's token has expired"),
    ("aadsts7000215", "clientSecret is wrong"),
    ("aadsts7000222", "clientSecret has expired"),
    ("aadsts90002", "the tenant does not exist"),
];
const REGISTRY_CAUSES: [(&str, &str); 2] = [
    ("401", "the client needs the role AcrPull, in the registry's own tenant"),
    ("403", "the registry's firewall may not allow this cluster"),
];

#[derive(Deserialize)]
struct RegistryToken {
    refresh_token: String,
}

impl Logins<'_> {
    /// A token for the container at `url`, from the identity or the Secret. `None` if neither gives one.
    pub async fn azure_storage(&self, url: &OriginUrl) -> Result<Option<String>, Error> {
        let authority = match labels_of(url)[..] {
            [_, .., "blob", "core", "windows", "net"]
            | [_, .., "blob", "storage", "azure", "net"] => Ok(PUBLIC),
            [_, .., "blob", "core", "chinacloudapi", "cn"] => Ok(CHINA),
            [_, .., "blob", "core", "usgovcloudapi", "net"] => Ok(US_GOVERNMENT),
            _ => Err(foreign_host(url, "Azure Blob Storage")),
        };
        if let Some(identity) = &self.source.identity {
            return self.azure_token(identity, authority?, STORAGE_SCOPE).await.map(Some);
        }
        match ["tenantId", "clientId", "clientSecret"].map(|key| credential_text(self.source, key))
        {
            [None, None, None] => Ok(None),
            [Some(tenant), Some(client), Some(secret)] => {
                let (authority, proof) = (authority?, [("client_secret", secret)]);
                let subject = "the client of the Secret".into();
                let request =
                    self.ask_entra(authority, [tenant, client], STORAGE_SCOPE, &proof, subject);
                self.cached(&["azure secret", authority, tenant, client, secret], request)
                    .await
                    .map(Some)
            }
            _ => Err(Error::Credentials("needs tenantId, clientId and clientSecret together")),
        }
    }

    pub(super) async fn azure_registry(
        &self,
        identity: &v1::WorkloadIdentity,
        url: &OriginUrl,
    ) -> Result<Vec<u8>, Error> {
        let labels = labels_of(url);
        let authority = match labels[..] {
            [_, .., "azurecr", "io"] => PUBLIC,
            [_, .., "azurecr", "cn"] => CHINA,
            [_, .., "azurecr", "us"] => US_GOVERNMENT,
            _ => return Err(foreign_host(url, "Azure Container Registry")),
        };
        let host = labels.join(".");
        let request = async {
            let token = self.azure_token(identity, authority, REGISTRY_SCOPE).await?;
            let fields = [
                ("grant_type", "access_token"),
                ("service", &host),
                ("tenant", &identity.realm),
                ("access_token", &token),
            ];
            let subject = format!("the client {}", identity.role);
            let issuer = Issuer { name: &host, subject, causes: &REGISTRY_CAUSES };
            let response = self
                .ask(&issuer, post_form(&format!("https://{host}/oauth2/exchange"), &fields)?)
                .await?;
            let date = response.date();
            let RegistryToken { refresh_token } = response.into_json().await?;
            let lifetime = jwt::expiry(&refresh_token)
                .map_or(Duration::from_hours(1), |at| lifetime(date, at));
            Ok(Expiring(basic_auth(REGISTRY_USER, refresh_token.as_bytes()), lifetime))
        };
        self.cached_for(identity, &host, request).await
    }

    async fn azure_token(
        &self,
        identity: &v1::WorkloadIdentity,
        authority: &str,
        scope: &str,
    ) -> Result<String, Error> {
        let proof = [
            ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
            ("client_assertion", &identity.token),
        ];
        let subject = format!("the client {} for {}", identity.role, identity.service_account);
        let request =
            self.ask_entra(authority, [&identity.realm, &identity.role], scope, &proof, subject);
        self.cached_for(identity, &format!("{authority} {scope}"), request).await
    }

    async fn ask_entra(
        &self,
        authority: &str,
        [tenant, client]: [&str; 2],
        scope: &str,
        proof: &[(&str, &str)],
        subject: String,
    ) -> Result<Expiring<String>, Error> {
        let is_plain = tenant.bytes().all(|it| it.is_ascii_alphanumeric() || b"-.".contains(&it));
        if !is_plain || tenant.starts_with('.') {
            return Err(Error::Source("the Azure tenant must be an id or a domain name".into()));
        }
        let fields =
            [("grant_type", "client_credentials"), ("client_id", client), ("scope", scope)];
        let issuer = Issuer { name: "Microsoft Entra ID", subject, causes: &ENTRA_CAUSES };
        let url = format!("https://{authority}/{tenant}/oauth2/v2.0/token");
        self.ask_oauth(&issuer, &url, &[&fields, proof].concat()).await
    }
}
