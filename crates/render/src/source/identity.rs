//! Gets the token of a ServiceAccount that the fetcher exchanges at a cloud.
//!
//! The role comes from the annotations that each cloud documents. What those leave out comes from the
//! cluster's token issuer, so that no metadata server is asked.

use std::collections::BTreeMap;
use std::time::Duration;

use freshet_api::CloudProvider;
use freshet_apply::{Client, Resource};
use freshet_proto::v1;
use freshet_reason::{Fault, Reason};
use k8s_openapi::api::core::v1::ServiceAccount;
use serde_json::{Value, json};

const LIFETIME_SECONDS: u64 = 3600;
const AWS_ROLE: &str = "eks.amazonaws.com/role-arn";
const AWS_AUDIENCE: &str = "eks.amazonaws.com/audience";
const AZURE_CLIENT: &str = "azure.workload.identity/client-id";
const AZURE_TENANT: &str = "azure.workload.identity/tenant-id";
const GCP_ACCOUNT: &str = "iam.gke.io/gcp-service-account";
/// For a cluster outside GKE. The second is Flux's.
const GCP_PROVIDER: [&str; 2] =
    ["freshet.dev/gcp-workload-identity-provider", "gcp.auth.fluxcd.io/workload-identity-provider"];

/// What the token is for. The last two fields are those of [`v1::WorkloadIdentity`].
#[derive(Debug, PartialEq)]
struct Exchange {
    audience: String,
    role: String,
    realm: String,
}

/// Asks for a token of `account`, with the rights of `client`. Also returns the token's lifetime.
pub async fn request_token(
    client: &Client,
    provider: CloudProvider,
    account: &ServiceAccount,
) -> Result<(v1::WorkloadIdentity, Duration), Fault> {
    let namespace = account.metadata.namespace.as_deref().unwrap_or_default();
    let name = account.metadata.name.as_deref().unwrap_or_default();
    let service_account = format!("{namespace}/{name}");
    let failed = |error: freshet_apply::ApiError| {
        let message = format!("cannot get a token of ServiceAccount {service_account}: {error}");
        Fault::new(error.typed_reason(), message)
    };
    let annotations = account.metadata.annotations.clone().unwrap_or_default();
    let mut exchange = exchange_of(provider, &annotations, "");
    if exchange.as_ref().is_err_and(|lack| [AZURE_TENANT, GCP_PROVIDER[0]].contains(lack)) {
        let discovery = client.get::<Value>("/.well-known/openid-configuration").await;
        let discovery = discovery.map_err(failed)?.unwrap_or_default();
        exchange =
            exchange_of(provider, &annotations, discovery["issuer"].as_str().unwrap_or_default());
    }
    let Exchange { audience, role, realm } = exchange.map_err(|annotation| {
        let message = format!("ServiceAccount {service_account} needs the annotation {annotation}");
        Fault::new(Reason::InvalidCredentials, message)
    })?;

    let path = Resource::SERVICE_ACCOUNTS.object(Some(namespace), name) + "/token";
    let request = json!({
        "apiVersion": "authentication.k8s.io/v1",
        "kind": "TokenRequest",
        "spec": {"audiences": [audience], "expirationSeconds": LIFETIME_SECONDS},
    });
    let answer: Value = client.create(&path, &request).await.map_err(failed)?;
    // The server may shorten the lifetime. Its time of expiry is by another clock.
    let seconds = answer["spec"]["expirationSeconds"].as_u64().unwrap_or(LIFETIME_SECONDS);
    let seconds = seconds.min(LIFETIME_SECONDS);
    let identity = v1::WorkloadIdentity {
        provider: provider.as_str().into(),
        service_account,
        role,
        realm,
        token: answer["status"]["token"].as_str().unwrap_or_default().into(),
        expires_at: jiff::Timestamp::now().as_second().saturating_add_unsigned(seconds),
    };
    Ok((identity, Duration::from_secs(seconds)))
}

/// The error is the annotation that is missing.
fn exchange_of(
    provider: CloudProvider,
    annotations: &BTreeMap<String, String>,
    issuer: &str,
) -> Result<Exchange, &'static str> {
    let get = |key: &str| annotations.get(key).map(|it| it.trim()).filter(|it| !it.is_empty());
    let parts: Vec<_> = issuer.trim_start_matches("https://").split('/').collect();
    let (audience, role, realm) = match provider {
        CloudProvider::Aws => {
            let audience = get(AWS_AUDIENCE).unwrap_or("sts.amazonaws.com");
            (audience.into(), get(AWS_ROLE).ok_or(AWS_ROLE)?, String::new())
        }
        CloudProvider::Azure => {
            let client = get(AZURE_CLIENT).ok_or(AZURE_CLIENT)?;
            let of_cluster = match parts[..] {
                [host, tenant, _, ..] if host.contains("oic.prod-aks.") => Some(tenant),
                _ => None,
            };
            let tenant = get(AZURE_TENANT).or(of_cluster).ok_or(AZURE_TENANT)?;
            ("api://AzureADTokenExchange".into(), client, tenant.into())
        }
        CloudProvider::Gcp => {
            let role = get(GCP_ACCOUNT).unwrap_or_default();
            match (GCP_PROVIDER.into_iter().find_map(get), &parts[..]) {
                (Some(name), _) => {
                    let name = name.trim_start_matches("//iam.googleapis.com/");
                    let audience = format!("//iam.googleapis.com/{name}");
                    (audience.clone(), role, audience)
                }
                (None, ["container.googleapis.com", "v1", "projects", project, ..]) => {
                    let pool = format!("{project}.svc.id.goog");
                    (pool.clone(), role, format!("identitynamespace:{pool}:{issuer}"))
                }
                _ => return Err(GCP_PROVIDER[0]),
            }
        }
    };
    Ok(Exchange { audience, role: role.into(), realm })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    #[test]
    fn the_issuer_of_gke_or_aks_says_what_the_annotations_leave_out() {
        let gke = "https://container.googleapis.com/v1/projects/p/locations/l/clusters/c";
        let exchange = exchange_of(CloudProvider::Gcp, &BTreeMap::new(), gke).unwrap();
        assert_eq!(exchange.audience, "p.svc.id.goog");
        assert_eq!(exchange.realm, format!("identitynamespace:p.svc.id.goog:{gke}"));

        let client = yaml("{azure.workload.identity/client-id: c}");
        let aks = "https://westeurope.oic.prod-aks.azure.com/tenant/cluster/";
        assert_eq!(exchange_of(CloudProvider::Azure, &client, aks).unwrap().realm, "tenant");

        let other = "https://kubernetes.default.svc";
        assert_eq!(exchange_of(CloudProvider::Azure, &client, other), Err(AZURE_TENANT));
        assert_eq!(exchange_of(CloudProvider::Gcp, &client, other), Err(GCP_PROVIDER[0]));
        assert_eq!(exchange_of(CloudProvider::Aws, &client, other), Err(AWS_ROLE));
    }
}
