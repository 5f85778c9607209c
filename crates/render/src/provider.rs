//! The rules for a source that is a Cluster API provider. No I/O.
//!
//! A provider's release has a components file, a `metadata.yaml`, and templates of clusters. Only
//! the components file is applied, and only if the metadata names a contract that Freshet supports.
//! Files are found, and overrides applied, as Cluster API Operator does it.

mod flags;
mod overrides;

use bytes::Bytes;
use freshet_api::Source;
use freshet_manifest::{Limits, Object, Tree};
use freshet_reason::{Fault, Reason};
use semver::Version;

pub(crate) use self::overrides::customize;
use crate::files::{NamedFile, chart_root, kustomization_in};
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
    fn version<'a>(&'a self, of_source: &'a str) -> &'a str {
        self.spec.version.as_deref().unwrap_or(of_source)
    }

    /// The names that `file` may have, most exact first. The last name is for a ConfigMap's key.
    fn file_names(&self, file: &str, version: &str) -> Vec<String> {
        let word = self.spec.r#type.as_kebab_case();
        let name = &self.spec.name;
        // The operator writes `controlplane` for `control-plane`.
        let words = [word.to_owned(), word.replace('-', "")];
        let exact = words.iter().map(|word| format!("{word}-{name}-{version}-{file}.yaml"));
        let typed = words.iter().map(|word| format!("{word}-{file}.yaml"));
        exact.chain(typed).chain([format!("{file}.yaml"), file.into()]).collect()
    }
}

/// Checks the provider's metadata, and returns its component files at `path`. `None` means that
/// `path` is a file, a chart or a kustomization, and is read as in any other source.
pub(crate) fn components(
    tree: &Tree,
    path: &str,
    provider: &Provider,
    version: &str,
) -> Result<Option<Vec<NamedFile>>, Fault> {
    let version = provider.version(version);
    let is_file = tree.get(path).is_some();
    let folder = if is_file { path.rsplit_once('/').map_or("", |split| split.0) } else { path };
    let file = |name: &String| {
        let path = freshet_manifest::join_path(folder, name)?;
        let bytes = tree.get(&path)?.clone();
        Some((Some(path), bytes))
    };
    let find = |what| provider.file_names(what, version).iter().find_map(file);
    if let Some((_, bytes)) = find("metadata") {
        check_contract(&bytes, version)?;
    }
    // The fetcher unpacks a named file that is an archive. Such a file is not found here.
    let named: Option<Vec<NamedFile>> =
        provider.files.iter().filter(|name| *name != METADATA).map(file).collect();
    let found = named.filter(|files| !files.is_empty()).or_else(|| Some(vec![find("components")?]));
    if is_file || chart_root(tree, path).is_some() {
        Ok(None)
    } else if found.is_some() || kustomization_in(tree, folder).is_some() {
        Ok(found)
    } else {
        // A release also has templates of clusters, which must never be applied by a guess.
        let wanted = provider.spec.r#type.components_file();
        Err(Fault::new(
            Reason::NotInSource,
            format!(
                "the source has no {wanted} in ./{folder}; \
                 set spec.path to the provider's components file"
            ),
        ))
    }
}

/// Checks the contract of the release series of `version`, or else of the newest series.
fn check_contract(metadata: &Bytes, version: &str) -> Result<(), Fault> {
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
    use crate::testing::{inputs, object, tree};

    const SPEC: &str = "clusterAPI: {type: ControlPlane, name: kubeadm}";

    #[tokio::test]
    async fn only_an_earlier_minor_version_is_a_downgrade() {
        let inputs = Box::new(inputs(SPEC).await);
        let revision = |version: &str| Revision {
            source_id: String::new(),
            digest: Digest::of(""),
            inputs: inputs.clone(),
            version: version.into(),
            etag: String::new(),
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

    #[tokio::test]
    async fn the_components_file_is_taken_only_if_its_series_has_a_supported_contract() {
        let provider = inputs(SPEC).await.customization.provider.unwrap();
        let metadata = "releaseSeries:
            - {major: 0, minor: 4, contract: v1alpha4}
            - {major: 1, minor: 0, contract: v1beta1}";
        let file = "control-plane-components.yaml";
        let tree = tree(&[(METADATA, metadata), ("components.yaml", ""), (file, "")]);
        for (version, expected) in [
            ("v1.0.3", Ok(file)),
            ("", Ok(file)),
            ("v0.4.0", Err(Reason::UnsupportedContract)),
            ("v1.1.0", Err(Reason::InvalidMetadata)),
        ] {
            let found = components(&tree, "", &provider, version).map_err(|fault| fault.reason);
            let name = found.map(|files| files.unwrap().remove(0).0.unwrap());
            assert_eq!(name, expected.map(String::from), "{version}");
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
