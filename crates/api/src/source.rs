//! The part of a spec that says where the manifests come from.
//!
//! The CRD checks the rules across fields with CEL. `Source::validate` repeats them for use without
//! a cluster.

use std::time::Duration;

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::{DNS_LABEL, DNS_SUBDOMAIN};
use crate::{Interval, Reference};

const ONE_KIND: &str =
    "set exactly one of http, github, gitlab, oci, git, helm, configMap and inline";
const ONE_VERSION: &str = "set exactly one of version and semver";
const NEEDS_REMOTE: &str = "secretRef needs a remote source";
const VERIFIABLE: &str = "verify takes checksums for http, github and gitlab, and publicKeySecretRef alone for an OCI artifact or chart";
/// An http or https URL with no user, password or query.
const BASE_URL: &str = "^https?://[^/?#@]+[^?#]*$";

/// Where the manifests are: exactly one kind of source.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(
    validation = Rule::new(
        "[has(self.http), has(self.github), has(self.gitlab), has(self.oci), has(self.git), has(self.helm), \
         has(self.configMap), has(self.inline)].exists_one(set, set)"
    ).message(ONE_KIND),
    validation = Rule::new("!has(self.secretRef) || !(has(self.configMap) || has(self.inline))").message(NEEDS_REMOTE),
    validation = Rule::new(
        "!has(self.verify) || (has(self.verify.checksums) ? has(self.http) || has(self.github) || has(self.gitlab) \
         : has(self.verify.publicKeySecretRef) && (has(self.oci) || has(self.helm) && self.helm.repository.startsWith('oci://')))"
    ).message(VERIFIABLE)
)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// One file or archive at a URL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub http: Option<HttpSource>,

    /// Assets of a GitHub release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub github: Option<GithubSource>,

    /// Files of a generic package of GitLab.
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

    /// The keys of a ConfigMap, each a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map: Option<ConfigMapSource>,

    /// The manifests themselves, as YAML or JSON text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inline: Option<String>,

    /// A Secret with credentials for the origin: `token`, or `username` and `password`; `ca.crt`;
    /// `tls.crt` and `tls.key`; `identity` and `known_hosts`; `.dockerconfigjson`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<Reference>,

    /// Checksums or a signature that the content must match before it is used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verify>,

    /// How often the origin is polled, such as 30s or 1h30m. At least 1s.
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
    /// The repository, as owner/name.
    #[schemars(length(max = 255), regex(pattern = r"^[-._a-zA-Z0-9]+/[-._a-zA-Z0-9]+$"))]
    pub repository: String,

    /// The release's tag.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub version: Option<String>,

    /// Instead of `version`: the newest version in this range, such as ">=2.8 <3" or "*".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub semver: Option<String>,

    /// The names of the assets, which together are one revision. With `clusterAPI` it defaults to
    /// the provider's components file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 100), inner(length(min = 1, max = 255)))]
    pub assets: Vec<String>,

    /// For GitHub Enterprise: the URL of its API. On a self-hosted server, the path is /api/v3.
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

    /// The project, as group/name or as its numeric id.
    #[schemars(length(min = 1, max = 1024))]
    pub project: String,

    /// The package's name.
    #[schemars(length(min = 1, max = 255))]
    pub package: String,

    /// The package's version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub version: Option<String>,

    /// Instead of `version`: the newest version in this range, such as ">=2.8 <3" or "*".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub semver: Option<String>,

    /// The names of the files, which together are one revision. With `clusterAPI` it defaults to
    /// the provider's components file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 100), inner(length(min = 1, max = 255)))]
    pub files: Vec<String>,
}

/// An artifact in an OCI registry.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("has(self.version) != has(self.semver)").message(ONE_VERSION))]
#[serde(rename_all = "camelCase")]
pub struct OciSource {
    /// The repository, as host/path, with no tag.
    #[schemars(length(max = 1024), regex(pattern = r"^(oci://)?[^/@]+(/[-._a-z0-9]+)+$"))]
    pub repository: String,

    /// A tag, or the digest of a manifest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub version: Option<String>,

    /// Instead of `version`: the newest version in this range, such as ">=2.8 <3" or "*".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub semver: Option<String>,

    /// Connects to the OCI registry without TLS.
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
    /// An https or ssh URL, or user@host:path. It must not contain a password.
    #[schemars(
        length(max = 2048),
        regex(pattern = r"^(https://[^/?#@]+/|ssh://([^/:@]+@)?[^/@]+/|[^/:@]+@[^/:@]+:)[^?#]+$")
    )]
    pub url: String,

    /// A branch, a tag, a full ref name or a full commit id. Defaults to the default branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub r#ref: Option<String>,

    /// Instead of `ref`: the newest tag in this range.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub semver: Option<String>,
}

/// A chart in a Helm repository or an OCI registry.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("has(self.version) != has(self.semver)").message(ONE_VERSION))]
#[serde(rename_all = "camelCase")]
pub struct HelmSource {
    /// The https or oci URL of the repository, without the chart's name.
    #[schemars(length(max = 2048), regex(pattern = r"^(https?|oci)://[^/?#@]+[^?#]*$"))]
    pub repository: String,

    /// The chart's name.
    #[schemars(length(max = 255), regex(pattern = r"^[a-zA-Z0-9][-._a-zA-Z0-9]*$"))]
    pub chart: String,

    /// The chart's version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub version: Option<String>,

    /// Instead of `version`: the newest version in this range, such as ">=2.8 <3" or "*".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub semver: Option<String>,

    /// Connects to the OCI registry without TLS.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub plain_http: bool,
}

/// Checksums or a signature that the content must match.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verify {
    /// The name of a file of SHA-256 sums, next to the source's files. It must list each of those
    /// files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub checksums: Option<String>,

    /// A Secret with cosign public keys, under keys that end in .pub. One of them must have signed
    /// the checksums file or the OCI artifact.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub public_key_secret_ref: Option<Reference>,
}

/// One file or archive at a URL.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
pub struct HttpSource {
    /// An http or https URL, with no user or password in it.
    #[schemars(length(max = 8192))]
    #[x_kube(
        validation = Rule::new("isURL(self) && self.matches('^https?://[^/?#@]+([/?#]|$)')")
            .message("must be an http or https URL with no user or password; use secretRef for those")
    )]
    pub url: String,
}

/// A ConfigMap in which each key is a file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConfigMapSource {
    /// The ConfigMap's name.
    #[schemars(length(max = 253), regex(pattern = *DNS_SUBDOMAIN))]
    pub name: String,

    /// Defaults to the Component's namespace. Only a Component in a trusted namespace may name
    /// another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = *DNS_LABEL))]
    pub namespace: Option<String>,

    /// Reads only this key. If unset, every key is read, in order of name.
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

    /// Checks the CRD's rules across fields. The fetcher checks the single fields.
    pub(crate) fn validate(&self) -> Result<(), String> {
        let Self {
            http,
            github,
            gitlab,
            oci,
            git,
            helm,
            config_map,
            inline,
            secret_ref,
            verify,
            interval,
        } = self;
        let has_files = [http.is_some(), github.is_some(), gitlab.is_some()];
        let is_local = [config_map.is_some(), inline.is_some()];
        let kinds = has_files.into_iter().chain(is_local).chain([
            oci.is_some(),
            git.is_some(),
            helm.is_some(),
        ]);
        let is_artifact = oci.is_some()
            || helm.as_ref().is_some_and(|helm| helm.repository.starts_with("oci://"));
        let can_verify = verify.as_ref().is_none_or(|verify| match verify.checksums {
            Some(_) => has_files.contains(&true),
            None => verify.public_key_secret_ref.is_some() && is_artifact,
        });
        let broken = if kinds.filter(|&set| set).count() != 1 {
            ONE_KIND
        } else if secret_ref.is_some() && is_local.contains(&true) {
            NEEDS_REMOTE
        } else if !can_verify {
            VERIFIABLE
        } else if interval.duration().is_none_or(|interval| interval < Duration::from_secs(1)) {
            return Err("spec.source.interval: must be a duration of at least 1s".into());
        } else {
            return Ok(());
        };
        Err(format!("spec.source: {broken}"))
    }
}
