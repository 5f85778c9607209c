//! The entries of `helmRelease.valuesFrom`.

use kube::KubeSchema;
use serde::{Deserialize, Serialize};

use crate::source::{IDENTITY_RULE, NEEDS_CLOUD, VERIFIABLE, VERIFY_RULE};
use crate::{
    BucketSource, GitSource, GithubSource, GitlabSource, HelmSource, HttpSource, Interval,
    KeyReference, Login, OciSource, Reference, Source, Verify, WorkloadIdentity,
};

const ONE_PLACE: &str = "set exactly one of secretRef, configMapRef and source";
const NEEDS_SOURCE: &str = "path needs source; for a Secret or a ConfigMap, set key";
const ONE_KIND: &str = "set exactly one of http, github, gitlab, oci, git, helm and bucket";
const NEEDS_FILES: &str = "github needs assets, and gitlab needs files";

/// One values file, or one value. Set exactly one of `secretRef`, `configMapRef` and `source`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(
    validation = Rule::new("[has(self.secretRef), has(self.configMapRef), has(self.source)].exists_one(set, set)").message(ONE_PLACE),
    validation = Rule::new("!has(self.path) || has(self.source)").message(NEEDS_SOURCE)
)]
#[serde(rename_all = "camelCase")]
pub struct ValuesSource {
    /// The Secret, and its key, that holds the values file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<KeyReference>,

    /// The ConfigMap, and its key, that holds the values file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map_ref: Option<KeyReference>,

    /// Another source that holds the values file. Freshet fetches that source as an include.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<ValuesFileSource>,

    /// The file in `source`, such as prod/values.yaml. Defaults to values.yaml. A source that is a
    /// single file needs no path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub path: Option<String>,

    /// The one value to set, written as for `helm --set`, such as `auth.password` or
    /// `hosts[0].name`. The whole content of the key or the file becomes that value, as a string.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub target_path: Option<String>,

    /// If true, the value for `targetPath` is read as Flux and `helm --set` read it. So `true` is a
    /// boolean, `3` is a number, and `{a,b}` is a list. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub typed: bool,

    /// If true, Freshet skips this entry while its object, key or file does not exist. Defaults to
    /// false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

/// Where a values file is: exactly one kind of remote source.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(
    validation = Rule::new(
        "[has(self.http), has(self.github), has(self.gitlab), has(self.oci), has(self.git), has(self.helm), \
         has(self.bucket)].exists_one(set, set)"
    ).message(ONE_KIND),
    validation = Rule::new(
        "(!has(self.github) || has(self.github.assets)) && (!has(self.gitlab) || has(self.gitlab.files))"
    ).message(NEEDS_FILES),
    validation = Rule::new(VERIFY_RULE).message(VERIFIABLE),
    validation = Rule::new(IDENTITY_RULE).message(NEEDS_CLOUD)
)]
#[serde(rename_all = "camelCase")]
pub struct ValuesFileSource {
    /// One file or one archive at an HTTP or HTTPS URL.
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

    /// A chart in a Helm repository or an OCI registry. `path` starts at that chart's folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helm: Option<HelmSource>,

    /// The objects in a bucket of S3, Google Cloud Storage or Azure Blob Storage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bucket: Option<BucketSource>,

    /// A Secret with the same keys as the Secret of `spec.source.secretRef`. Without this field, the
    /// source gets credentials as any other include does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<Reference>,

    /// A workload identity for a cloud's registry or bucket, in place of `secretRef`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<WorkloadIdentity>,

    /// Checksums or a signature that the content must match before Freshet uses the content.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verify>,

    /// How often Freshet checks this source for new content. Defaults to `spec.source.interval`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), regex(pattern = r"^([0-9]{1,6}(ms|s|m|h))+$"))]
    #[x_kube(validation = Rule::new("duration(self) >= duration('1s')").message("must be at least 1s"))]
    pub interval: Option<Interval>,
}

impl ValuesSource {
    /// Checks the CRD's rules across fields. `field` is where the spec has this entry.
    pub(crate) fn validate(&self, field: &str) -> Result<(), String> {
        let places =
            [self.secret_ref.is_some(), self.config_map_ref.is_some(), self.source.is_some()];
        match &self.source {
            _ if !is_exactly_one(places) => Err(format!("{field}: {ONE_PLACE}")),
            None if self.path.is_some() => Err(format!("{field}: {NEEDS_SOURCE}")),
            None => Ok(()),
            Some(source) => source.validate(&format!("{field}.source")),
        }
    }
}

impl ValuesFileSource {
    /// Where the content is, without the fields that say how it is fetched.
    pub fn location(&self) -> Source {
        let Self {
            http,
            github,
            gitlab,
            oci,
            git,
            helm,
            bucket,
            secret_ref: _,
            identity: _,
            verify: _,
            interval: _,
        } = self.clone();
        Source { http, github, gitlab, oci, git, helm, bucket, ..Source::default() }
    }

    /// `secretRef` or `identity`.
    pub fn login(&self) -> Option<Login> {
        Login::of(self.secret_ref.as_ref(), self.identity.as_ref())
    }

    fn validate(&self, field: &str) -> Result<(), String> {
        let source = Source {
            secret_ref: self.secret_ref.clone(),
            identity: self.identity.clone(),
            verify: self.verify.clone(),
            interval: self.interval.clone().unwrap_or_default(),
            ..self.location()
        };
        let kinds = [
            self.http.is_some(),
            self.github.is_some(),
            self.gitlab.is_some(),
            self.oci.is_some(),
            self.git.is_some(),
            self.helm.is_some(),
            self.bucket.is_some(),
        ];
        if !is_exactly_one(kinds) {
            Err(format!("{field}: {ONE_KIND}"))
        } else if source.files().is_some_and(<[_]>::is_empty) {
            Err(format!("{field}: {NEEDS_FILES}"))
        } else {
            source.validate(field)
        }
    }
}

fn is_exactly_one(are_set: impl IntoIterator<Item = bool>) -> bool {
    are_set.into_iter().filter(|&is_set| is_set).count() == 1
}
