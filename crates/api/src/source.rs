//! The part of a spec that says where the manifests come from.
//!
//! The CRD checks the rules across fields with CEL. `Source::validate` repeats them for use without
//! a cluster.

use std::time::Duration;

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::login::ONE_LOGIN;
use crate::schema::{DNS_LABEL, DNS_SUBDOMAIN};
use crate::{IncludeCredentials, Interval, Login, Reference, Verify, WorkloadIdentity};

const ONE_KIND: &str =
    "set exactly one of http, github, gitlab, oci, git, helm, bucket, configMap and inline";
const ONE_VERSION: &str = "set exactly one of version and semver";
const NEEDS_REMOTE: &str = "secretRef needs a remote source: remove it for configMap and inline";
const NEEDS_ACCOUNT: &str =
    "an az:// bucket needs endpoint, such as https://ACCOUNT.blob.core.windows.net";
pub(crate) const VERIFY_RULE: &str = "!has(self.verify) || (has(self.git) || !has(self.verify.signed)) \
    && (has(self.verify.checksums) ? has(self.http) || has(self.github) || has(self.gitlab) \
    : has(self.git) ? has(self.verify.publicKeySecretRef) \
    : (has(self.verify.publicKeySecretRef) || has(self.verify.keyless)) \
    && (has(self.oci) || has(self.helm) && self.helm.repository.startsWith('oci://')))";
pub(crate) const VERIFIABLE: &str = "verify needs checksums for an http, github or gitlab source, \
    publicKeySecretRef or keyless for an OCI artifact or OCI chart, and publicKeySecretRef for git, \
    which alone may have signed; other sources cannot be verified";
pub(crate) const IDENTITY_RULE: &str = "!has(self.identity) || !has(self.secretRef) \
    && (has(self.bucket) || has(self.oci) || has(self.helm) && self.helm.repository.startsWith('oci://'))";
pub(crate) const NEEDS_CLOUD: &str =
    "identity is for a bucket, an OCI artifact or an OCI chart, and replaces secretRef";
/// An http or https URL with no user, password or query.
const BASE_URL: &str = "^https?://[^/?#@]+[^?#]*$";

/// Where the manifests are: exactly one kind of source.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(
    validation = Rule::new(
        "[has(self.http), has(self.github), has(self.gitlab), has(self.oci), has(self.git), has(self.helm), \
         has(self.bucket), has(self.configMap), has(self.inline)].exists_one(set, set)"
    ).message(ONE_KIND),
    validation = Rule::new("!has(self.secretRef) || !(has(self.configMap) || has(self.inline))").message(NEEDS_REMOTE),
    validation = Rule::new(VERIFY_RULE).message(VERIFIABLE),
    validation = Rule::new(IDENTITY_RULE).message(NEEDS_CLOUD)
)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// One manifest file or one archive at an HTTP or HTTPS URL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub http: Option<HttpSource>,

    /// Assets of a GitHub release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub github: Option<GithubSource>,

    /// Files of a generic package in GitLab's package registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gitlab: Option<GitlabSource>,

    /// An artifact in an OCI registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oci: Option<OciSource>,

    /// A Git repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<GitSource>,

    /// A chart in a Helm repository or an OCI registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helm: Option<HelmSource>,

    /// The objects in a bucket of S3, Google Cloud Storage or Azure Blob Storage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bucket: Option<BucketSource>,

    /// A ConfigMap in the cluster. Each key of the ConfigMap is one file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map: Option<ConfigMapSource>,

    /// Manifests written directly in the Component, as YAML or JSON text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inline: Option<String>,

    /// A Secret with credentials for a remote source. Use the key `token`, or `username` and
    /// `password`, to log in. Use `ca.crt` for a private CA, `tls.crt` and `tls.key` for a client
    /// certificate, `identity` and `known_hosts` for Git over SSH, and `.dockerconfigjson` for an
    /// OCI registry. Use `githubAppID`, `githubAppInstallationID` and `githubAppPrivateKey` for a
    /// GitHub App, and `accesskey` and `secretkey` for S3.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<Reference>,

    /// A workload identity for a cloud's registry or bucket, in place of `secretRef`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<WorkloadIdentity>,

    /// Credentials for includes: remote kustomize bases and files, charts and submodules. An
    /// include gets the entry with the longest matching `urlPrefix`. With no such entry, an include
    /// on the source's own host gets `secretRef` or `identity`, and any other include gets no
    /// credentials.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    pub include_credentials: Vec<IncludeCredentials>,

    /// Checksums or a signature that the content must match before Freshet uses the content.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verify>,

    /// How often Freshet checks the source for new content, such as 30s or 1h30m.
    #[serde(default)]
    #[schemars(length(max = 32), regex(pattern = r"^([0-9]{1,6}(ms|s|m|h))+$"))]
    #[x_kube(validation = Rule::new("duration(self) >= duration('1s')").message("must be at least 1s"))]
    pub interval: Interval,
}

/// Assets of a GitHub release.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("has(self.version) != has(self.semver)").message(ONE_VERSION))]
#[serde(rename_all = "camelCase")]
pub struct GithubSource {
    /// The GitHub repository, as owner/name.
    #[schemars(length(max = 255), regex(pattern = r"^[-._a-zA-Z0-9]+/[-._a-zA-Z0-9]+$"))]
    pub repository: String,

    /// The exact tag of the release, such as v1.2.3. Set either `version` or `semver`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub version: Option<String>,

    /// A version range, such as ">=2.8 <3" or "*". Freshet follows the newest version in the range.
    /// Set either `semver` or `version`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub semver: Option<String>,

    /// The names of the release assets to fetch. Together they are one revision. Required, unless
    /// `clusterAPI` is set: the default is then the provider's components file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 100), inner(length(min = 1, max = 255)))]
    pub assets: Vec<String>,

    /// The API URL of GitHub Enterprise. On a self-hosted server, the URL ends in /api/v3. Defaults
    /// to the API of github.com.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), regex(pattern = *BASE_URL))]
    pub api_url: Option<String>,
}

/// Files of a generic package in GitLab.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("has(self.version) != has(self.semver)").message(ONE_VERSION))]
#[serde(rename_all = "camelCase")]
pub struct GitlabSource {
    /// The URL of the GitLab instance. Defaults to gitlab.com.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), regex(pattern = *BASE_URL))]
    pub url: Option<String>,

    /// The GitLab project, as group/name or as a numeric id.
    #[schemars(length(min = 1, max = 1024))]
    pub project: String,

    /// The name of the generic package.
    #[schemars(length(min = 1, max = 255))]
    pub package: String,

    /// The exact version of the package. Set either `version` or `semver`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub version: Option<String>,

    /// A version range, such as ">=2.8 <3" or "*". Freshet follows the newest version in the range.
    /// Set either `semver` or `version`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub semver: Option<String>,

    /// The names of the package files to fetch. Together they are one revision. Required, unless
    /// `clusterAPI` is set: the default is then the provider's components file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 100), inner(length(min = 1, max = 255)))]
    pub files: Vec<String>,
}

/// An artifact in an OCI registry.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("has(self.version) != has(self.semver)").message(ONE_VERSION))]
#[serde(rename_all = "camelCase")]
pub struct OciSource {
    /// The OCI repository, as host/path, without a tag.
    #[schemars(length(max = 1024), regex(pattern = r"^(oci://)?[^/@]+(/[-._a-z0-9]+)+$"))]
    pub repository: String,

    /// A tag, or the digest of an OCI manifest. Set either `version` or `semver`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub version: Option<String>,

    /// A version range, such as ">=2.8 <3" or "*". Freshet follows the newest version in the range.
    /// Set either `semver` or `version`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub semver: Option<String>,

    /// If true, Freshet connects to the OCI registry without TLS. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub plain_http: bool,
}

impl OciSource {
    /// Splits `host/path:tag@digest` into the repository and the version. The version is the
    /// digest, or else the tag.
    pub fn split(reference: &str) -> (&str, Option<&str>) {
        let (tagged, digest) =
            reference.split_once('@').map_or((reference, None), |(name, it)| (name, Some(it)));
        match tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')) {
            Some((repository, tag)) => (repository, digest.or(Some(tag))),
            None => (tagged, digest),
        }
    }
}

/// A Git repository.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("!(has(self.ref) && has(self.semver))").message("set at most one of ref and semver"))]
pub struct GitSource {
    /// The repository's https or ssh URL, or user@host:path. The URL must not contain a password:
    /// use `secretRef` for credentials.
    #[schemars(
        length(max = 2048),
        regex(
            pattern = r"^(https://([^/?#@:]+@)?[^/?#@]+/|ssh://([^/:@]+@)?[^/@]+/|[^/:@]+@[^/:@]+:)[^?#]+$"
        )
    )]
    pub url: String,

    /// A branch, a tag, a full ref name or a full commit id. Defaults to the repository's default
    /// branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub r#ref: Option<String>,

    /// A version range, such as ">=2.8 <3" or "*". Freshet follows the newest tag in the range. Do
    /// not set both `semver` and `ref`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub semver: Option<String>,

    /// If true, Freshet fetches the submodules that the Component reads. If false, the folder of a
    /// submodule counts as empty. Defaults to true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub submodules: Option<bool>,
}

/// A chart in a Helm repository or an OCI registry.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("has(self.version) != has(self.semver)").message(ONE_VERSION))]
#[serde(rename_all = "camelCase")]
pub struct HelmSource {
    /// The http, https or oci URL of the chart repository, without the chart's name. An http or
    /// https URL may have a query.
    #[schemars(
        length(max = 2048),
        regex(pattern = r"^(https?://[^/?#@]+[^#]*|oci://[^/?#@]+[^?#]*)$")
    )]
    pub repository: String,

    /// The chart's name.
    #[schemars(length(max = 255), regex(pattern = r"^[a-zA-Z0-9][-._a-zA-Z0-9]*$"))]
    pub chart: String,

    /// The version of the chart, as for `helm install --version`. Set either `version` or
    /// `semver`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub version: Option<String>,

    /// A version range, such as ">=2.8 <3" or "*". Freshet follows the newest version in the range.
    /// Set either `semver` or `version`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub semver: Option<String>,

    /// If true, Freshet connects to an OCI registry without TLS. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub plain_http: bool,
}

/// The objects in a bucket of S3 or a compatible server, of Google Cloud Storage, or of Azure Blob
/// Storage.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("!self.url.startsWith('az://') || has(self.endpoint)").message(NEEDS_ACCOUNT))]
#[serde(rename_all = "camelCase")]
pub struct BucketSource {
    /// `s3://BUCKET/PREFIX`, `gs://BUCKET/PREFIX` or `az://CONTAINER/PREFIX`. The prefix is a folder,
    /// or the name of one object. With no prefix, the source is the whole bucket.
    #[schemars(
        length(max = 2048),
        regex(pattern = r"^(s3|gs|az)://[a-zA-Z0-9][-._a-zA-Z0-9]*(/[^?]*)?$")
    )]
    pub url: String,

    /// The region of an S3 bucket. Defaults to the region that the server names, or else us-east-1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64), regex(pattern = r"^[-_a-zA-Z0-9]+$"))]
    pub region: Option<String>,

    /// The http or https URL of the server, without the bucket. Defaults to that of Amazon or Google.
    /// Required for Azure, where it is `https://ACCOUNT.blob.core.windows.net`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), regex(pattern = *BASE_URL))]
    pub endpoint: Option<String>,

    /// If true, the bucket's name goes before the host of `endpoint`, and not into the path. Some
    /// S3-compatible services require that. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub virtual_hosted: bool,
}

/// One file or archive at a URL.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
pub struct HttpSource {
    /// The http or https URL of the file or archive.
    #[schemars(length(max = 8192))]
    #[x_kube(
        validation = Rule::new("isURL(self) && self.matches('^https?://[^/?#@]+([/?#]|$)')")
            .message("must be an http or https URL with no user name or password; use secretRef for credentials")
    )]
    pub url: String,
}

/// A ConfigMap in which each key is a file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConfigMapSource {
    /// The ConfigMap's name.
    #[schemars(length(max = 253), regex(pattern = *DNS_SUBDOMAIN))]
    pub name: String,

    /// The namespace of the ConfigMap. Defaults to the Component's namespace. Only a Component in a
    /// trusted namespace may name another namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = *DNS_LABEL))]
    pub namespace: Option<String>,

    /// The only key to read. By default, Freshet reads every key, in order of name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = r"^[-._a-zA-Z0-9]+$"))]
    pub key: Option<String>,
}

impl ConfigMapSource {
    /// The reference to the ConfigMap, without the key.
    pub fn reference(&self) -> Reference {
        Reference { name: self.name.clone(), namespace: self.namespace.clone() }
    }
}

impl Source {
    /// The asset or file names of a GitHub or GitLab source. `None` for other kinds of source.
    pub fn files(&self) -> Option<&[String]> {
        let github = self.github.as_ref().map(|github| &*github.assets);
        github.or(self.gitlab.as_ref().map(|gitlab| &*gitlab.files))
    }

    /// `secretRef` or `identity`.
    pub fn login(&self) -> Option<Login> {
        Login::of(self.secret_ref.as_ref(), self.identity.as_ref())
    }

    /// Checks the CRD's rules across fields. The fetcher checks the single fields. `field`
    /// is where the spec has this source.
    pub(crate) fn validate(&self, field: &str) -> Result<(), String> {
        let Self {
            http,
            github,
            gitlab,
            oci,
            git,
            helm,
            bucket,
            config_map,
            inline,
            secret_ref,
            identity,
            include_credentials,
            verify,
            interval,
        } = self;
        let has_files = [http.is_some(), github.is_some(), gitlab.is_some()];
        let is_local = [config_map.is_some(), inline.is_some()];
        let kinds = has_files.into_iter().chain(is_local).chain([
            oci.is_some(),
            git.is_some(),
            helm.is_some(),
            bucket.is_some(),
        ]);
        let is_artifact = oci.is_some()
            || helm.as_ref().is_some_and(|helm| helm.repository.starts_with("oci://"));
        let can_verify = verify.as_ref().is_none_or(|verify| {
            let has_keys = verify.public_key_secret_ref.is_some();
            match verify.checksums {
                _ if verify.signed.is_some() && git.is_none() => false,
                Some(_) => has_files.contains(&true),
                None if git.is_some() => has_keys,
                None => is_artifact && (has_keys || !verify.keyless.is_empty()),
            }
        });
        let lacks_account =
            |it: &BucketSource| it.url.starts_with("az://") && it.endpoint.is_none();
        let broken = if kinds.filter(|&set| set).count() != 1 {
            ONE_KIND
        } else if secret_ref.is_some() && is_local.contains(&true) {
            NEEDS_REMOTE
        } else if !can_verify {
            VERIFIABLE
        } else if let Some(rule) = verify.as_ref().and_then(Verify::broken_rule) {
            return Err(format!("{field}.verify: {rule}"));
        } else if identity.is_some() && (secret_ref.is_some() || !is_artifact && bucket.is_none()) {
            NEEDS_CLOUD
        } else if bucket.as_ref().is_some_and(lacks_account) {
            NEEDS_ACCOUNT
        } else if include_credentials
            .iter()
            .any(|it| it.secret_ref.is_some() == it.identity.is_some())
        {
            return Err(format!("{field}.includeCredentials: {ONE_LOGIN}"));
        } else if interval.duration().is_none_or(|interval| interval < Duration::from_secs(1)) {
            return Err(format!("{field}.interval: must be a duration of at least 1s"));
        } else {
            return Ok(());
        };
        Err(format!("{field}: {broken}"))
    }
}
