//! Walks a source from `spec.path` to every file that a render needs. No I/O.
//!
//! The same walk runs twice. Over the whole source it finds the read set, and the includes to fetch.
//! Over the read set it makes the [`Plan`]: the files as Helm or kustomize get them, with each
//! include moved to where the program looks for it.
//!
//! A read set has each file unchanged at its own path, and the files of an include under
//! `.freshet/includes/`. Content digests are stored, so that layout must not change.

mod chart;
mod exclude;
mod files;
mod folder;
mod gitmodules;
mod helm_charts;
mod helmignore;
pub(crate) mod kustomization;
mod kustomize_fields;
mod overlay;
mod remote_url;
mod schema;
mod subcharts;
#[cfg(test)]
mod tests;
mod values_files;

use std::collections::BTreeMap;

use bytes::Bytes;
use freshet_manifest::{Content, Limits, Tree, join_path};
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};

pub use self::chart::reads_files;
use self::exclude::Exclusions;
use self::files::{Files, Kind};
pub use self::kustomization::as_written;
use crate::include::{Include, Includes};
use crate::inputs::{Inputs, Provider};
use crate::provider;
use crate::revision::IncludedSource;
use crate::source_files::{SourceContent, SourceFiles};
use crate::values::FoundFile;

const NO_CHART: &str = "helmRelease is set, but there is no Chart.yaml at the source's path";
const NO_FOLDER: &str = "spec.kustomize is set, but spec.path is not a folder in the source";

/// What to render, and the files for it.
pub struct Plan {
    pub layout: Layout,
    /// The files as the programs get them.
    pub tree: Tree,
    /// What the files of `tree` are used as. A file with no role is not listed.
    pub roles: BTreeMap<String, FileRole>,
    /// The files that kustomize reads, as their authors wrote them.
    pub kustomize_inputs: Vec<Bytes>,
    /// Whether a kustomization has Helm charts.
    pub kustomize_runs_helm: bool,
    /// The files that are YAML or JSON, but no manifests.
    pub skipped: Vec<String>,
    /// The files of Jsonnet beside the manifests.
    pub jsonnet: Vec<String>,
    /// The files that the layers of a chart's values name.
    pub values_files: Vec<FoundFile>,
}

/// How the objects are made.
pub enum Layout {
    /// The source is this one file of manifests.
    File(Bytes),
    /// Helm renders the chart in this folder.
    Chart(String),
    /// Each part gives objects, in this order.
    Parts(Vec<Part>),
}

/// A path in [`Plan::tree`] that gives objects.
#[derive(Debug, PartialEq, Eq)]
pub enum Part {
    Manifest(String),
    Kustomization(String),
}

/// What a file is used as.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileRole {
    /// A plain manifest, or a resource of a kustomization.
    Manifest,
    Patch,
    /// The input of a `secretGenerator` or a `configMapGenerator`.
    GeneratorInput,
    /// A chart's `values.yaml`, or a values file of `helmCharts`.
    Values,
}

/// The result of a walk over a whole source.
pub enum Walk {
    Needs(Vec<Include>),
    Complete { files: Vec<(String, Bytes)>, includes: Vec<IncludedSource> },
}

/// Why a branch of the walk ends early.
pub enum Stop {
    /// The branch needs an include that has not been fetched. The other branches go on, so that one
    /// round asks for as much as possible.
    Pending,
    Failed(Fault),
}

pub type Walked<T> = Result<T, Stop>;

impl<E: Into<Fault>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

fn refuse<T>(reason: Reason, message: impl Into<String>) -> Walked<T> {
    Err(Stop::Failed(Fault::new(reason, message)))
}

/// Ends a branch. `None` if the branch is pending.
fn branch<T>(result: Walked<T>) -> Walked<Option<T>> {
    match result {
        Err(Stop::Pending) => Ok(None),
        result => result.map(Some),
    }
}

fn child(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{folder}/{name}") }
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The path of `path` from `folder`, if it is below that folder.
fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() { Some(path) } else { path.strip_prefix(folder)?.strip_prefix('/') }
}

pub fn walk(
    source: &SourceFiles,
    inputs: &Inputs,
    includes: &Includes,
    limits: &Limits,
) -> Result<Walk, Fault> {
    let files = Files::new(source, Some(includes), inputs.skips_submodules, limits);
    let mut walker = Walker::new(files, inputs, limits);
    match walker.source(source) {
        Err(Stop::Failed(fault)) => Err(fault),
        Ok(_) | Err(Stop::Pending) => Ok(walker.files.finish()),
    }
}

impl Plan {
    /// The plan for a read set, or for a whole source that needs no include.
    ///
    /// A revision of the first release is a whole source. It is read as that release read it: with
    /// every file of a chart, and with no dependency added.
    pub fn of(
        blob: Bytes,
        inputs: &Inputs,
        version: &str,
        is_from_first_release: bool,
        limits: &Limits,
    ) -> Result<Self, Fault> {
        // Nothing here needs the digest.
        let mut source = SourceFiles::new(SourceContent::from_blob(blob, limits)?, Digest::of(""));
        source.version = version.into();
        let mut files = Files::new(&source, None, false, limits);
        files.is_from_first_release = is_from_first_release;
        let mut walker = Walker::new(files, inputs, limits);
        let layout = match walker.source(&source) {
            Err(Stop::Failed(fault)) => return Err(fault),
            Ok(layout) if !walker.files.has_needs() => layout,
            Ok(_) | Err(Stop::Pending) => {
                let message = "the content only names its files, and does not have them";
                return Err(Fault::new(Reason::ContentUnavailable, message));
            }
        };
        let Walker { staged, roles, kustomize, skipped, jsonnet, values_files, .. } = walker;
        let Content::Tree(tree) = Content::of_folder(Vec::from_iter(staged), &[], limits)? else {
            return Err(crate::program::panicked());
        };
        Ok(Self {
            layout,
            tree,
            roles,
            kustomize_inputs: kustomize.inputs,
            kustomize_runs_helm: kustomize.runs_helm,
            skipped,
            jsonnet,
            values_files,
        })
    }

    /// Whether the file at `path` is a manifest with at least one object.
    pub fn has_objects_in(&self, path: &str, limits: &Limits) -> bool {
        let is_manifest = self.roles.get(path) == Some(&FileRole::Manifest);
        is_manifest && self.tree.get(path).is_some_and(|bytes| !folder::is_blank(bytes, limits))
    }
}

struct Walker<'a> {
    files: Files<'a>,
    inputs: &'a Inputs,
    limits: &'a Limits,
    exclusions: Exclusions,
    staged: BTreeMap<String, Bytes>,
    roles: BTreeMap<String, FileRole>,
    kustomize: kustomization::Visits,
    skipped: Vec<String>,
    jsonnet: Vec<String>,
    values_files: Vec<FoundFile>,
}

impl<'a> Walker<'a> {
    fn new(files: Files<'a>, inputs: &'a Inputs, limits: &'a Limits) -> Self {
        Self {
            files,
            inputs,
            limits,
            exclusions: Exclusions::default(),
            staged: BTreeMap::new(),
            roles: BTreeMap::new(),
            kustomize: kustomization::Visits::default(),
            skipped: Vec::new(),
            jsonnet: Vec::new(),
            values_files: Vec::new(),
        }
    }

    /// Chooses how to read `spec.path`: as a chart, a kustomization, a provider, or plain files.
    fn source(&mut self, source: &SourceFiles) -> Walked<Layout> {
        let inputs = self.inputs;
        let Some(path) = join_path("", inputs.path.trim_start_matches('/')) else {
            return refuse(Reason::InvalidSpec, "spec.path points outside the source");
        };
        let missing = |message: &str| refuse(Reason::NotInSource, message);
        let overlay = inputs.customization.kustomize.as_deref();
        if let SourceContent::File(bytes) = &source.content {
            return match (path.is_empty(), overlay, &inputs.release) {
                (false, ..) => {
                    missing("spec.path is set, but the source is a single file, not an archive")
                }
                (_, Some(_), _) => missing(NO_FOLDER),
                (_, _, Some(_)) => missing(NO_CHART),
                _ => Ok(Layout::File(bytes.clone())),
            };
        }

        let kind = self.files.kind(&path)?;
        if kind == Some(Kind::Folder) {
            self.exclusions = Exclusions::new(&path, inputs, &mut self.files)?;
        }
        if let Some(overlay) = overlay {
            if kind != Some(Kind::Folder) {
                return missing(NO_FOLDER);
            }
            self.kustomization_with_overlay(&path, overlay)?;
            return Ok(Layout::Parts(vec![Part::Kustomization(path)]));
        }
        let chart = self.chart_root(&path)?;
        let components = match &inputs.customization.provider {
            Some(wanted) => self.provider(&path, wanted, &source.version, chart.is_some())?,
            None => None,
        };
        if let Some(root) = chart {
            let values = inputs.release.as_ref().map(|release| release.values().to_string());
            self.read_values_files(&root)?;
            let needs_all_files = values.is_some_and(|it| reads_files(it.as_bytes()))
                || self.values_files.iter().any(|file| reads_files(&file.bytes));
            self.chart(&root, &root, needs_all_files)?;
            return Ok(Layout::Chart(root));
        }
        Ok(Layout::Parts(match (components, kind) {
            _ if inputs.release.is_some() => return missing(NO_CHART),
            (Some(paths), _) => self.named_manifests(paths)?,
            (None, Some(Kind::File)) => self.named_manifests(vec![path])?,
            (None, Some(Kind::Folder)) => self.folder(&path)?,
            (None, None) => return missing(&format!("the source has no path {path}")),
        }))
    }

    /// Checks a provider's metadata, and returns its component files. `None` means that `path` is a
    /// file, a chart or a kustomization, and is read as in any other source.
    fn provider(
        &mut self,
        path: &str,
        provider: &Provider,
        version: &str,
        is_chart: bool,
    ) -> Walked<Option<Vec<String>>> {
        let version = provider.version(version);
        let is_file = self.files.is_file(path)?;
        let folder = if is_file { parent(path) } else { path };
        if let Some(metadata) =
            self.first_file(folder, &provider.file_names("metadata", version))?
        {
            provider::check_contract(&self.files.read(&metadata)?, version)?;
        }
        if is_file || is_chart {
            return Ok(None);
        }
        // The fetcher unpacks a named file that is an archive. Such a file is not found here.
        let named = provider.files.iter().filter(|name| *name != provider::METADATA);
        let named = named.map(|name| self.first_file(folder, &[name]));
        let named = named.collect::<Walked<Option<Vec<_>>>>()?.filter(|files| !files.is_empty());
        let usual = self.first_file(folder, &provider.file_names("components", version))?;
        let found = named.or(usual.map(|file| vec![file]));
        if found.is_some() || self.kustomization_in(folder)?.is_some() {
            return Ok(found);
        }
        // A release also has templates of clusters, which must never be applied by a guess.
        let wanted = provider.spec.r#type.components_file();
        let message = format!(
            "the source has no {wanted} in ./{folder}; \
             set spec.path to the provider's components file"
        );
        refuse(Reason::NotInSource, message)
    }

    /// The path of the first of `names` that is a file in `folder`.
    fn first_file(&mut self, folder: &str, names: &[impl AsRef<str>]) -> Walked<Option<String>> {
        for path in names.iter().filter_map(|name| join_path(folder, name.as_ref())) {
            if self.files.is_file(&path)? {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    /// Gives the programs a file at `path`.
    fn stage(&mut self, path: &str, bytes: Bytes, role: Option<FileRole>) -> Walked<()> {
        self.roles.extend(role.map(|role| (path.into(), role)));
        self.staged.insert(path.into(), bytes);
        if self.staged.len() > self.limits.files {
            return Err(files::too_many_files(self.limits));
        }
        Ok(())
    }
}
