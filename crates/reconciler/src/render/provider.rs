//! A source as a Cluster API provider. No I/O.

mod flags;
mod overrides;

use bytes::Bytes;
use freshet_api::Source;
use freshet_manifest::{Limits, Object, Tree};
use semver::Version;

pub use self::overrides::customize;
use super::tailor::Files;
use super::{helm, kustomize};
use crate::inputs::Provider;
use crate::revision::Revision;
use crate::{Inputs, Problem};

pub const METADATA: &str = "metadata.yaml";
const CONTRACTS: [&str; 2] = ["v1beta1", "v1beta2"];

/// Of a tag, with a `v` or without, and with whatever a repository puts before it.
pub fn parse_version(text: &str) -> Option<Version> {
    let tag = text.split('@').next()?.rsplit('/').next()?;
    tag.trim_start_matches('v').replace('_', "+").parse().ok()
}

/// A part of the path of an `http` source, as in …/v1.2.3/components.yaml.
pub fn version_in_url(source: &Source) -> Option<&str> {
    let path = source.http.as_ref()?.url.split(['?', '#']).next()?;
    path.rsplit('/').find(|part| parse_version(part).is_some())
}

impl Provider {
    fn version<'a>(&'a self, of_source: &'a str) -> &'a str {
        self.spec.version.as_deref().unwrap_or(of_source)
    }

    /// What a file may be called, most exact first. The last is the key of a ConfigMap.
    fn names(&self, file: &str, version: &str) -> Vec<String> {
        let (word, name) = (self.spec.r#type.word(), &self.spec.name);
        // The operator's own word has no hyphen.
        let words = [word.to_owned(), word.replace('-', "")];
        let exact = words.iter().map(|word| format!("{word}-{name}-{version}-{file}.yaml"));
        let typed = words.iter().map(|word| format!("{word}-{file}.yaml"));
        exact.chain(typed).chain([format!("{file}.yaml"), file.into()]).collect()
    }
}

/// The provider's files at `path`, once its metadata allows them. `None` if `path` is to be read as
/// that of any source: a file, a chart or a kustomization.
pub fn components(
    tree: &Tree,
    path: &str,
    provider: &Provider,
    version: &str,
) -> Result<Option<Files>, Problem> {
    let version = provider.version(version);
    let is_file = tree.get(path).is_some();
    let folder = if is_file { path.rsplit_once('/').map_or("", |split| split.0) } else { path };
    let file = |name: &String| {
        let path = freshet_manifest::join(folder, name)?;
        let bytes = tree.get(&path)?.clone();
        Some((Some(path), bytes))
    };
    let find = |what| provider.names(what, version).iter().find_map(file);
    if let Some((_, bytes)) = find("metadata") {
        check_contract(&bytes, version)?;
    }
    // An archive among them is not found by its name.
    let named: Option<Files> =
        provider.files.iter().filter(|name| *name != METADATA).map(file).collect();
    let found = named.filter(|files| !files.is_empty()).or_else(|| Some(vec![find("components")?]));
    if is_file || helm::root_of(tree, path).is_some() {
        Ok(None)
    } else if found.is_some() || kustomize::file_in(tree, folder).is_some() {
        Ok(found)
    } else {
        // A release also has templates of clusters, which must never be applied by a guess.
        let wanted = provider.spec.r#type.components_file();
        Err(Problem::new(
            "NotFound",
            format!("the source has no {wanted} in ./{folder}; set path to the provider's file"),
        ))
    }
}

/// With no version known, the newest series stands for it.
fn check_contract(metadata: &Bytes, version: &str) -> Result<(), Problem> {
    let invalid = |why: &dyn ToString| {
        Problem::new("InvalidMetadata", format!("{METADATA} {}", why.to_string()))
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
            invalid(&format!("lists no release series {major}.{minor}, for {version}"))
        }
        None => invalid(&"has no releaseSeries"),
    })?;
    if CONTRACTS.contains(&contract) {
        return Ok(());
    }
    let why = format!(
        "the series {major}.{minor} has the contract {contract}, and only {} are supported",
        CONTRACTS.join(" and ")
    );
    Err(Problem::new("UnsupportedContract", why))
}

pub fn additional_manifests(inputs: &Inputs) -> Files {
    let texts =
        inputs.tailoring.provider.iter().map(|provider| provider.additional_manifests.clone());
    texts.map(|text| (Some("additionalManifests".into()), text.into())).collect()
}

/// An older controller may not read what a newer one has stored.
pub fn refuse_downgrade(applied: &Revision, wanted: &Revision) -> Result<(), Problem> {
    let version_of = |revision: &Revision| {
        let provider = revision.inputs.tailoring.provider.as_ref()?;
        parse_version(provider.version(&revision.version))
    };
    match (version_of(applied), version_of(wanted)) {
        (Some(old), Some(new)) if (new.major, new.minor) < (old.major, old.minor) => {
            let why = format!(
                "v{new} is of an earlier minor version than v{old}, which is installed; only a rollback goes back so far"
            );
            Err(Problem::new("Downgrade", why))
        }
        _ => Ok(()),
    }
}

/// Whether they use cert-manager, and do not bring it.
pub fn needs_cert_manager(objects: &[Object]) -> bool {
    let mut ids = objects.iter().map(Object::id);
    ids.clone().any(|id| id.group == "cert-manager.io")
        && !ids.any(|id| id.is_crd() && id.name == "certificates.cert-manager.io")
}
