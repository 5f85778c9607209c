//! The rules for a source that is a Cluster API provider. No I/O.
//!
//! A provider's release has a components file, a `metadata.yaml`, and templates of clusters. Only
//! the components file is applied, and only if the metadata names a contract that Freshet supports.
//! Files are found, and overrides applied, as Cluster API Operator does it.

mod flags;
mod overrides;

use bytes::Bytes;
use freshet_api::Source;
use freshet_manifest::{Limits, Object};
use freshet_reason::{Fault, Reason};
use semver::Version;

pub(crate) use self::overrides::customize;
use crate::files::NamedFile;
use crate::inputs::{Inputs, Provider};
use crate::revision::Revision;

pub(crate) const METADATA: &str = "metadata.yaml";
const CONTRACTS: [&str; 2] = ["v1beta1", "v1beta2"];

/// The semantic version in a tag, such as `v1.2.3`, `1.2.3_build` or `api/v1.2.3@sha1:…`.
pub fn parse_version(text: &str) -> Option<Version> {
    let tag = text.split('@').next()?.rsplit('/').next()?;
    tag.trim_start_matches('v').replace('_', "+").parse().ok()
}

/// The version in the URL of an `http` source, such as `v1.2.3` in `…/v1.2.3/components.yaml`.
pub fn version_in_url(source: &Source) -> Option<&str> {
    let path = source.http.as_ref()?.url.split(['?', '#']).next()?;
    path.rsplit('/').find(|part| parse_version(part).is_some())
}

impl Provider {
    pub(crate) fn version<'a>(&'a self, of_source: &'a str) -> &'a str {
        self.spec.version.as_deref().unwrap_or(of_source)
    }

    /// The names that `file` may have, most exact first. The last name is for a ConfigMap's key.
    pub(crate) fn file_names(&self, file: &str, version: &str) -> Vec<String> {
        let word = self.spec.r#type.as_kebab_case();
        let name = &self.spec.name;
        // The operator writes `controlplane` for `control-plane`.
        let words = [word.to_owned(), word.replace('-', "")];
        let exact = words.iter().map(|word| format!("{word}-{name}-{version}-{file}.yaml"));
        let typed = words.iter().map(|word| format!("{word}-{file}.yaml"));
        exact.chain(typed).chain([format!("{file}.yaml"), file.into()]).collect()
    }
}

/// Checks the contract of the release series of `version`, or else of the newest series.
pub(crate) fn check_contract(metadata: &Bytes, version: &str) -> Result<(), Fault> {
    let invalid = |why: &dyn ToString| {
        Fault::new(Reason::InvalidMetadata, format!("{METADATA} {}", why.to_string()))
    };
    let metadata = freshet_manifest::parse(metadata, &Limits::default())
        .map_err(|error| invalid(&format!("cannot be read: {error}")))?;
    let all = metadata["releaseSeries"].as_array().into_iter().flatten().filter_map(|series| {
        Some(((series["major"].as_u64()?, series["minor"].as_u64()?), series["contract"].as_str()?))
    });
    let own = parse_version(version).map(|version| (version.major, version.minor));
    let found = all.filter(|(series, _)| own.is_none_or(|own| own == *series)).max();
    let ((major, minor), contract) = found.ok_or_else(|| match own {
        Some((major, minor)) => {
            invalid(&format!("lists no release series {major}.{minor}, which {version} belongs to"))
        }
        None => invalid(&"has no releaseSeries"),
    })?;
    if CONTRACTS.contains(&contract) {
        return Ok(());
    }
    let why = format!(
        "the release series {major}.{minor} has the Cluster API contract {contract}, \
         but only {} are supported",
        CONTRACTS.join(" and ")
    );
    Err(Fault::new(Reason::UnsupportedContract, why))
}

/// The text of `additionalManifests`, as a file to parse.
pub(crate) fn additional_manifests(inputs: &Inputs) -> Vec<NamedFile> {
    let texts =
        inputs.customization.provider.iter().map(|provider| provider.additional_manifests.clone());
    texts.map(|text| (Some("additionalManifests".into()), text.into())).collect()
}

/// Fails if `wanted` is a provider of an earlier minor version than `applied`. An older controller
/// may be unable to read what a newer controller has stored.
pub fn refuse_downgrade(applied: &Revision, wanted: &Revision) -> Result<(), Fault> {
    let version_of = |revision: &Revision| {
        let provider = revision.inputs.customization.provider.as_ref()?;
        parse_version(provider.version(&revision.version))
    };
    match (version_of(applied), version_of(wanted)) {
        (Some(old), Some(new)) if (new.major, new.minor) < (old.major, old.minor) => {
            let why = format!(
                "v{new} is an earlier minor version than the installed v{old}; \
                 only a rollback can downgrade a provider's minor version"
            );
            Err(Fault::new(Reason::Downgrade, why))
        }
        _ => Ok(()),
    }
}

/// Whether the objects use cert-manager's kinds, and do not include its CRDs.
pub fn needs_cert_manager(objects: &[Object]) -> bool {
    let mut ids = objects.iter().map(Object::id);
    ids.clone().any(|id| id.group == "cert-manager.io")
        && !ids.any(|id| id.is_crd() && id.name == "certificates.cert-manager.io")
}

#[cfg(test)]
mod tests {
    use freshet_proto::Digest;
    use serde_json::Value;

    use super::*;
    use crate::testing::{inputs, object};

    const SPEC: &str = "clusterAPI: {type: ControlPlane, name: kubeadm}";

    #[tokio::test]
    async fn only_an_earlier_minor_version_is_a_downgrade() {
        let inputs = Box::new(inputs(SPEC).await);
        let revision = |version: &str| Revision {
            version: version.into(),
            ..Revision::new(String::new(), Digest::of(""), *inputs.clone())
        };
        for (wanted, reason) in [
            ("v1.9.9", Some(Reason::Downgrade)),
            ("api/1.9.0_build@sha1:abc", Some(Reason::Downgrade)),
            ("v1.10.0", None),
            ("v2.0.0", None),
            ("main", None),
        ] {
            let result = refuse_downgrade(&revision("v1.10.5"), &revision(wanted));
            assert_eq!(result.err().map(|fault| fault.reason), reason, "{wanted}");
        }
    }

    #[test]
    fn cert_manager_is_needed_unless_the_objects_bring_it() {
        let issuer = object("cert-manager.io/v1", "Issuer", "a", &Value::Null);
        let name = "certificates.cert-manager.io";
        let crd = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, &Value::Null);
        assert!(!needs_cert_manager(&[]));
        assert!(needs_cert_manager(std::slice::from_ref(&issuer)));
        assert!(!needs_cert_manager(&[issuer, crd]));
    }
}
