//! Makes the members of a ComponentSet in this process.

use freshet_api::{ClusterKind, ClustersGenerator, ComponentSpec, FoldersGenerator};
use freshet_apply::{ApiError, Cluster, Resource};
use freshet_manifest::Object;
use freshet_reason::Fault;
use freshet_sets::{Entry, NO_BOOKKEEPING, SetIdentity, members};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ComponentError, ContentReader, Downloads, FileThenCluster, RenderWarning, Renderer};
use crate::component_files::ComponentFiles;
use crate::spec::{SpecError, read_set_spec};

/// A mistake in the template makes every entry fail in the same way.
const MAX_SHOWN_ENTRIES: usize = 5;

/// Why the members of a ComponentSet could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetError {
    /// The spec is not valid.
    #[error(transparent)]
    Spec(#[from] SpecError),
    /// The source of the folders could not be read.
    #[error("cannot read spec.forEach.folders.source")]
    Folders(#[source] Fault),
    /// The clusters could not be listed.
    #[error("cannot list the clusters")]
    Clusters(#[from] ApiError),
    /// The set is for each cluster, and the caller gave no cluster to list those in.
    #[error("spec.forEach.clusters needs a kubeconfig")]
    NeedsCluster,
    /// The generator or the template cannot be used. The text says why.
    #[error("{0}")]
    Unusable(String),
    /// Some entries give no Component. Each text names the entry, and says why.
    #[error("{}", list_of(.0))]
    Entries(Vec<String>),
}

fn list_of(errors: &[String]) -> String {
    let shown = errors[..errors.len().min(MAX_SHOWN_ENTRIES)].join("; ");
    match errors.len().saturating_sub(MAX_SHOWN_ENTRIES) {
        0 => shown,
        more => format!("{shown}; and {more} more"),
    }
}

impl Renderer {
    /// The Components of every set in `files`, in the order of their waves. `cluster` is read only for
    /// a set with `forEach.clusters`: see [`ComponentFiles::needs_cluster`].
    pub async fn render_sets(
        &self,
        files: &ComponentFiles,
        cluster: Option<&Cluster>,
        mut on_warning: impl FnMut(&RenderWarning),
    ) -> Result<Vec<Value>, ComponentError<SetError>> {
        let (downloads, mut all) = (self.downloads(), Vec::new());
        for (file, set) in files.sets() {
            let near = files.references_near(file);
            let made = self.members_of(set, &near, cluster, &downloads, &mut on_warning);
            all.extend(Box::pin(made).await.map_err(|error| ComponentError::new(set, error))?);
        }
        Ok(all)
    }

    async fn members_of(
        &self,
        set: &Object,
        near: &[&Object],
        cluster: Option<&Cluster>,
        downloads: &Downloads,
        on_warning: &mut impl FnMut(&RenderWarning),
    ) -> Result<Vec<Value>, SetError> {
        let (spec, id) = (read_set_spec(set)?, set.id());
        let namespace = id.namespace.clone().unwrap_or_default();
        let entries = if let Some(generator) = &spec.for_each.folders {
            let references = FileThenCluster::of(set, near, None);
            if self.checkout.as_ref().is_some_and(|(_, it)| !it.covers(&generator.source)) {
                on_warning(&RenderWarning::NotFromCheckout { component: id.to_string() });
            }
            self.folders(generator, references, downloads).await?
        } else if let Some(generator) = &spec.for_each.clusters {
            clusters(generator, &namespace, cluster.ok_or(SetError::NeedsCluster)?).await?
        } else {
            spec.for_each.list.iter().flatten().cloned().map(Entry::new).collect()
        };
        if entries.is_empty() {
            on_warning(&RenderWarning::NoEntries { component: id.to_string() });
        }
        let identity = SetIdentity { namespace, name: id.name.clone(), ..SetIdentity::default() };
        let mut all = members(&identity, &spec, entries).map_err(SetError::Unusable)?;
        let errors = all.iter().filter_map(|member| member.component.as_ref().err());
        let errors: Vec<_> = errors.map(|error| error.0.clone()).collect();
        if !errors.is_empty() {
            return Err(SetError::Entries(errors));
        }
        all.sort_by_key(|member| member.wave);
        Ok(all.into_iter().filter_map(|member| member.component.ok()).collect())
    }

    async fn folders(
        &self,
        generator: &FoldersGenerator,
        references: FileThenCluster<'_>,
        downloads: &Downloads,
    ) -> Result<Vec<Entry>, SetError> {
        let spec = spec_reading(generator).map_err(|it| SetError::Unusable(it.to_string()))?;
        let invalid = |why: String| why.replacen("spec.source", "spec.forEach.folders.source", 1);
        spec.validate().map_err(|why| SetError::Unusable(invalid(why)))?;
        let checkout = self.checkout.as_ref().filter(|(_, it)| it.covers(&generator.source));
        let reader = ContentReader {
            spec: &spec,
            references,
            checkout: checkout.map(|(checkout, _)| checkout),
            values_checkouts: Vec::new(),
            tries_without_credentials: false,
            downloads,
            limits: self.limits.limits(),
        };
        let (files, _) = reader.source().await.map_err(SetError::Folders)?;
        let why = "spec.forEach.folders.source is a single file, and has no folders";
        let listing = files.listing().ok_or_else(|| SetError::Unusable(why.into()))?;
        Entry::of_folders(generator, listing).map_err(SetError::Unusable)
    }
}

/// The spec of a Component that reads the folder in which `generator` looks.
pub(super) fn spec_reading(generator: &FoldersGenerator) -> serde_json::Result<ComponentSpec> {
    let fixed = generator.glob.split('/').take_while(|it| !it.contains(['*', '?', '[', '{']));
    let path = fixed.collect::<Vec<_>>().join("/");
    ComponentSpec::deserialize(json!({"source": generator.source, "path": path}))
}

async fn clusters(
    generator: &ClustersGenerator,
    home: &str,
    cluster: &Cluster,
) -> Result<Vec<Entry>, ApiError> {
    let namespace = generator.namespace.as_deref().unwrap_or(home);
    let selector = generator.selector.as_ref().map(ToString::to_string).unwrap_or_default();
    let list = async |resource: &Resource, selector: &str| {
        cluster.client().list_objects(&resource.collection(Some(namespace)), selector).await
    };
    let (mut clusters, mut secrets) = (Vec::new(), Vec::new());
    if generator.kind != Some(ClusterKind::Secret) {
        let mut kinds = cluster.served_kinds().await?.into_iter();
        let served =
            kinds.find(|it| it.resource.group == "cluster.x-k8s.io" && it.kind == "Cluster");
        if let Some(served) = served {
            clusters = list(&served.resource, &selector).await?;
        }
    }
    if generator.kind != Some(ClusterKind::Cluster) {
        let selector = format!("{selector},{NO_BOOKKEEPING}");
        secrets = list(&Resource::SECRETS, selector.trim_start_matches(',')).await?;
    }
    Ok(Entry::of_clusters(&clusters, &secrets, home))
}
