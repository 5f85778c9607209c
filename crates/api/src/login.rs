//! How Freshet logs in to a source or an include.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Reference;
use crate::schema::DNS_SUBDOMAIN;

pub(crate) const ONE_LOGIN: &str = "set exactly one of secretRef and identity";

/// The credentials for the includes under one URL.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("has(self.secretRef) != has(self.identity)").message(ONE_LOGIN))]
#[serde(rename_all = "camelCase")]
pub struct IncludeCredentials {
    /// The beginning of an include's URL, such as `https://git.example.com/platform/`. The prefix
    /// matches only whole names of hosts and folders.
    #[schemars(length(min = 1, max = 2048))]
    pub url_prefix: String,

    /// A Secret with the same keys as the Secret of `source.secretRef`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<Reference>,

    /// A workload identity for a cloud's registry, in place of `secretRef`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<WorkloadIdentity>,
}

/// A ServiceAccount that a cloud trusts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadIdentity {
    /// The cloud that has the registry or the bucket.
    pub provider: CloudProvider,

    /// A ServiceAccount in the Component's namespace, with the cloud's usual annotations. The
    /// Component's own account must be allowed to get it, and to create its tokens.
    #[schemars(length(max = 253), regex(pattern = *DNS_SUBDOMAIN))]
    pub service_account_name: String,
}

/// A cloud with workload identity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CloudProvider {
    /// Amazon ECR and S3.
    Aws,
    /// Google Artifact Registry and Cloud Storage.
    Gcp,
    /// Azure Container Registry and Blob Storage.
    Azure,
}

impl CloudProvider {
    /// The name in a spec, such as `aws`. Stored hashes depend on it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Aws => "aws",
            Self::Gcp => "gcp",
            Self::Azure => "azure",
        }
    }
}

/// The `secretRef` or the `identity` of a source.
#[derive(Debug, Clone, PartialEq)]
pub enum Login {
    /// Credentials in a Secret.
    Secret(Reference),
    /// Tokens of a ServiceAccount.
    Identity(WorkloadIdentity),
}

impl Login {
    pub(crate) fn of(
        secret: Option<&Reference>,
        identity: Option<&WorkloadIdentity>,
    ) -> Option<Self> {
        secret.cloned().map(Self::Secret).or_else(|| identity.cloned().map(Self::Identity))
    }

    /// Tells this login from every other, for a Component in `namespace`. Source ids depend on it.
    pub fn name(&self, namespace: &str) -> String {
        match self {
            Self::Secret(it) => {
                format!("{}/{}", it.namespace.as_deref().unwrap_or(namespace), it.name)
            }
            Self::Identity(it) => {
                format!("{}:{namespace}/{}", it.provider.as_str(), it.service_account_name)
            }
        }
    }
}

impl IncludeCredentials {
    /// `secretRef` or `identity`.
    pub fn login(&self) -> Option<Login> {
        Login::of(self.secret_ref.as_ref(), self.identity.as_ref())
    }
}
