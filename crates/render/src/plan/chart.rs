//! A chart: the files that Helm uses, and the dependencies that are not in its `charts/` folder.

use std::collections::BTreeSet;

use bytes::Bytes;
use freshet_manifest::{Limits, is_archive, unpack_chart};
use freshet_proto::{ChartRange, ChartVersion};
use freshet_reason::Reason;
use serde_json::Value;

use super::files::{Files, Kind};
use super::helmignore::Helmignore;
use super::{FileRole, Stop, Walked, Walker, below, branch, child, refuse};
use crate::include::Include;

pub const MAX_DEPENDENCY_DEPTH: usize = 10;
const MAX_PACKAGE_DEPTH: usize = 3;
const MAX_PACKAGE_BYTES: usize = 16 << 20;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const NOT_PACKAGED: &str = ".freshet-not-packaged";
const IGNORE_FILE: &str = ".helmignore";
/// Helm adds this rule to those of a chart that it loads from a folder.
const DEFAULT_IGNORE_RULE: &str = "templates/.?*";
/// Helm uses these and the folders of `CORE_FOLDERS`. A template reaches any other file only
/// through `.Files`.
const CORE_FILES: [&str; 7] = [
    "Chart.yaml",
    "Chart.lock",
    "requirements.yaml",
    "requirements.lock",
    "values.yaml",
    "values.schema.json",
    IGNORE_FILE,
];
const CORE_FOLDERS: [&str; 3] = ["templates/", "crds/", "charts/"];

/// One file of a chart or of a dependency.
struct ChartFile {
    from: String,
    to: String,
    is_core: bool,
}

/// Which patterns take files out of a chart.
#[derive(Clone, Copy, PartialEq)]
enum Filter {
    /// The chart at `spec.path`: its `.helmignore`, and what the spec excludes.
    Spec,
    /// A packaged chart at `spec.path`: only what the spec excludes.
    SpecAlone,
    /// A chart that a kustomization or another chart names: its `.helmignore`.
    Helmignore,
    /// A packaged dependency, to which Helm applies no patterns.
    Nothing,
}

impl Filter {
    fn has_spec(self) -> bool {
        matches!(self, Self::Spec | Self::SpecAlone)
    }
}

/// One entry of `dependencies`.
struct Dependency {
    name: String,
    repository: String,
    version: String,
}

impl Dependency {
    fn is_local(&self) -> bool {
        self.repository.starts_with("file://")
    }

    fn allows(&self, version: &str) -> bool {
        version == self.version || allows(&self.version, version)
    }
}

/// Whether `version` is in `range`. A range that is not valid is reported by the fetcher.
pub fn allows(range: &str, version: &str) -> bool {
    let version = ChartVersion::parse(version);
    ChartRange::parse(range).is_none_or(|range| version.is_some_and(|it| range.contains(&it)))
}

/// Whether Helm loads the entry `name` of `charts/` as a chart.
pub fn is_subchart(name: &str, is_folder: bool) -> bool {
    !name.starts_with(['_', '.']) && (is_folder || name.strip_suffix(".tgz").is_some())
}

/// A repository's URL without the `/` at its end, unless that belongs to a query.
pub fn trim_repository(url: &str) -> &str {
    if url.contains('?') { url } else { url.trim_end_matches('/') }
}

impl Walker<'_> {
    /// The folder of the chart, if there is one: `path`, the only folder of a packaged chart, or
    /// the content of a package at `path`.
    pub(super) fn chart_root(&mut self, path: &str) -> Walked<Option<String>> {
        if self.files.is_file(&child(path, "Chart.yaml"))? {
            return Ok(Some(path.into()));
        }
        if path.strip_suffix(".tgz").is_some() && self.files.is_file(path)? {
            let tree = unpack_chart(&self.files.read(path)?, self.limits)
                .or_else(|error| refuse(error.typed_reason(), format!("./{path}: {error}")))?;
            return Ok(Some(self.files.mount_archive(path, tree.into())));
        } else if !path.is_empty() {
            return Ok(None);
        }
        let packaged = self.packaged_chart(path)?;
        if packaged.is_none() {
            // The read set may be one folder with a chart, and must not look like a packaged chart.
            self.files.note(NOT_PACKAGED, "");
        }
        Ok(packaged)
    }

    pub(super) fn packaged_chart(&mut self, folder: &str) -> Walked<Option<String>> {
        let mut children = self.files.children(folder)?;
        children.remove(".freshet");
        match children.pop_first() {
            Some((only, _)) if children.is_empty() => {
                Ok(self.files.is_file(&child(&only, "Chart.yaml"))?.then_some(only))
            }
            _ => Ok(None),
        }
    }

    /// The folder of a chart from a repository or a registry. `from` refers to the chart.
    pub(super) fn remote_chart(&mut self, include: &Include, from: &str) -> Walked<String> {
        let folder = self.files.mount(include, from, "download", false)?;
        if self.files.is_file(&child(&folder, "Chart.yaml"))? {
            return Ok(folder);
        }
        match self.packaged_chart(&folder)? {
            Some(chart) => Ok(chart),
            None => refuse(Reason::InvalidInclude, format!("{include} is not a packaged chart")),
        }
    }

    /// Stages the chart in `from` and its dependencies at `to`. `needs_all_files` says that
    /// something outside the chart, such as a value, may use `.Files`.
    pub(super) fn chart(&mut self, from: &str, to: &str, needs_all_files: bool) -> Walked<()> {
        let mut files = Vec::new();
        let filter = if from == to { self.filter_at_path(from) } else { Filter::Helmignore };
        self.list_with_dependencies(from, to, filter, &mut Vec::new(), &mut files)?;
        let (core, others): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| file.is_core);
        let mut needs_all_files = needs_all_files || self.files.is_from_first_release;
        for file in core {
            let bytes = branch(self.stage_chart_file(&file))?;
            needs_all_files = needs_all_files || bytes.is_some_and(|it| may_read_files(&it, 0));
        }
        for file in others.iter().filter(|_| needs_all_files) {
            branch(self.stage_chart_file(file))?;
        }
        let values = if filter.has_spec() { self.release_values() } else { None };
        self.bundle_schemas(from, to, values.as_ref())
    }

    /// The values that Helm will get. `None` if some cannot be read yet.
    fn release_values(&self) -> Option<Value> {
        let Some(release) = &self.inputs.release else { return Some(Value::Null) };
        let mut release = release.clone();
        for file in &self.values_files {
            // The values of an encrypted file are text here, and text turns no subchart off.
            release.layers.get_mut(file.layer)?.read(&file.bytes, self.limits).ok()?;
        }
        release.layers.iter().all(|layer| layer.ciphertext.is_none()).then(|| release.values())
    }

    /// The filter for the chart that `spec.path` led to. A chart that is not at that very path is a
    /// package, except in Git.
    fn filter_at_path(&self, root: &str) -> Filter {
        let path = freshet_manifest::join_path("", self.inputs.path.trim_start_matches('/'));
        match path.as_deref() {
            Some("") if self.files.is_from_git() => Filter::Spec,
            Some(path) if path != root => Filter::SpecAlone,
            _ => Filter::Spec,
        }
    }

    fn stage_chart_file(&mut self, file: &ChartFile) -> Walked<Bytes> {
        let bytes = self.files.read(&file.from)?;
        let is_values = file.is_core && file.to.rsplit('/').next() == Some("values.yaml");
        let role = (is_values && !file.to.contains("templates/")).then_some(FileRole::Values);
        self.stage(&file.to, bytes.clone(), role)?;
        Ok(bytes)
    }

    /// `dependents` are the charts that led to this one.
    fn list_with_dependencies(
        &mut self,
        from: &str,
        to: &str,
        filter: Filter,
        dependents: &mut Vec<String>,
        files: &mut Vec<ChartFile>,
    ) -> Walked<()> {
        let shown = self.files.shown(from);
        if dependents.iter().any(|it| it == from) {
            let message = format!("the dependencies of the chart in {shown} form a circle");
            return refuse(Reason::InvalidInclude, message);
        } else if dependents.len() > MAX_DEPENDENCY_DEPTH {
            let message =
                format!("dependencies are nested more than {MAX_DEPENDENCY_DEPTH} deep at {shown}");
            return refuse(Reason::LimitExceeded, message);
        }
        let paths = self.list_chart(from, filter)?;
        files.extend(paths.iter().filter_map(|path| {
            let inner = below(from, path)?;
            Some(ChartFile { from: path.clone(), to: child(to, inner), is_core: is_core(inner) })
        }));
        if files.len() > self.limits.files * 2 {
            return Err(super::files::too_many_files(self.limits));
        } else if self.files.is_from_first_release || filter == Filter::Nothing {
            // Helm takes a packaged dependency as it is, even if its own `charts/` lacks something.
            return Ok(());
        }

        let mut placed = BTreeSet::new();
        dependents.push(from.into());
        for dependency in self.missing_dependencies(from, &paths)? {
            let Some(folder) = branch(self.dependency_folder(from, &dependency))? else { continue };
            if placed.insert(folder.clone()) {
                let to = child(to, &format!("charts/dependency-{}", placed.len()));
                let depth = dependents.len();
                let filter =
                    if dependency.is_local() { Filter::Helmignore } else { Filter::Nothing };
                branch(self.list_with_dependencies(&folder, &to, filter, dependents, files))?;
                dependents.truncate(depth);
            }
        }
        dependents.pop();
        Ok(())
    }

    /// The files of the chart in `root` that are neither ignored nor excluded.
    fn list_chart(&mut self, root: &str, filter: Filter) -> Walked<Vec<String>> {
        let ignored = self.helmignore(root, filter)?;
        let own_ignore_file = child(root, IGNORE_FILE);
        let mut paths = Vec::new();
        let mut folders = vec![root.to_owned()];
        while let Some(folder) = folders.pop() {
            if folder != root && filter.has_spec() {
                self.exclusions.enter(&folder, &mut self.files)?;
            }
            for (path, kind) in self.files.children(&folder)? {
                // A link that cannot be followed is reported below, unless it is ignored.
                let is_folder = match kind.map_or_else(|| self.files.kind(&path), |it| Ok(Some(it)))
                {
                    Ok(kind) => kind == Some(Kind::Folder),
                    Err(_) => false,
                };
                let is_ignored = ignored.as_ref().is_some_and(|rules| {
                    let inner = below(root, &path).unwrap_or_default();
                    path == own_ignore_file || rules.excludes(inner, is_folder)
                });
                let kind = match filter {
                    // A read set has the includes beside a chart that is at its root.
                    _ if is_ignored || path == super::files::INCLUDES => None,
                    Filter::Spec | Filter::SpecAlone => self.kind_unless_excluded(&path, kind)?,
                    Filter::Helmignore | Filter::Nothing => self.kind_of_listed(&path, kind)?,
                };
                match kind {
                    Some(Kind::Folder) => folders.push(path),
                    Some(Kind::File) => paths.push(path),
                    None => {}
                }
            }
        }
        Ok(paths)
    }

    /// The rules of `.helmignore`. They are applied here and Helm does not get the file, so that
    /// they do not reach the files of a package.
    fn helmignore(&mut self, root: &str, filter: Filter) -> Walked<Option<Helmignore>> {
        if self.files.is_from_first_release || filter == Filter::Nothing {
            return Ok(None);
        }
        let path = child(root, IGNORE_FILE);
        let bytes = if self.files.is_file(&path)? { self.files.read(&path)? } else { Bytes::new() };
        let own = String::from_utf8_lossy(&bytes);
        let text = match filter {
            Filter::Spec => own.into_owned(),
            Filter::Helmignore => format!("{own}\n{DEFAULT_IGNORE_RULE}"),
            Filter::SpecAlone | Filter::Nothing => String::new(),
        };
        Helmignore::parse(&text).map(Some).or_else(|line| {
            let shown = self.files.shown(&path);
            let message =
                format!("{shown}, line {line}: Helm takes no ** and no broken [ ] in a pattern");
            refuse(Reason::HelmFailed, message)
        })
    }

    /// The name of the lock file. `helm dependency update` chooses it by the chart's `apiVersion`.
    fn lock_name(&mut self, root: &str) -> Walked<&'static str> {
        let about = self.files.read(&child(root, "Chart.yaml"))?;
        let about = freshet_manifest::parse(&about, self.limits).unwrap_or_default();
        let is_v1 = matches!(about["apiVersion"].as_str(), None | Some("v1"));
        let is_old = is_v1
            || self.files.is_file(&child(root, "requirements.yaml"))?
                && !self.files.is_file(&child(root, "Chart.lock"))?;
        let has_old = self.files.is_file(&child(root, "requirements.lock"))?;
        Ok(if is_old && has_old { "requirements.lock" } else { "Chart.lock" })
    }

    /// The dependencies that `charts/` does not have, each with the version to fetch.
    fn missing_dependencies(&mut self, root: &str, paths: &[String]) -> Walked<Vec<Dependency>> {
        let wanted = match self.dependencies_in(root, "requirements.yaml")? {
            None => self.dependencies_in(root, "Chart.yaml")?,
            listed => listed,
        };
        let mut wanted = wanted.unwrap_or_default();
        wanted.retain(|dependency| !dependency.repository.is_empty());
        if wanted.is_empty() {
            return Ok(wanted);
        }
        let vendored = self.vendored_names(root, paths)?;
        wanted.retain(|dependency| !vendored.contains(&dependency.name));
        let lock = self.lock_name(root)?;
        let Some(locked) = self.dependencies_in(root, lock)? else { return Ok(wanted) };
        for dependency in wanted.iter_mut().filter(|it| !it.is_local()) {
            let mut same = locked.iter().filter(|it| it.name == dependency.name);
            let found = same.find(|it| {
                (it.repository == dependency.repository || !dependency.repository.contains("://"))
                    && dependency.allows(&it.version)
            });
            let Some(found) = found else {
                let message = format!(
                    "{} has no version of {} that the chart allows; run helm dependency update",
                    self.files.shown(&child(root, lock)),
                    dependency.name
                );
                return refuse(Reason::InvalidInclude, message);
            };
            dependency.version.clone_from(&found.version);
            dependency.repository.clone_from(&found.repository);
        }
        Ok(wanted)
    }

    /// `None` if there is no such file, or no such list in it. Helm reports a file that cannot be parsed.
    fn dependencies_in(&mut self, root: &str, name: &str) -> Walked<Option<Vec<Dependency>>> {
        let path = child(root, name);
        if !self.files.is_file(&path)? {
            return Ok(None);
        }
        let file =
            freshet_manifest::parse(&self.files.read(&path)?, self.limits).unwrap_or_default();
        let entries = file["dependencies"].as_array();
        let dependency = |entry: &Value| Dependency {
            name: text_of(&entry["name"]),
            repository: trim_repository(&text_of(&entry["repository"])).into(),
            version: Some(text_of(&entry["version"]))
                .filter(|it| !it.is_empty())
                .unwrap_or("*".into()),
        };
        Ok(entries.map(|entries| entries.iter().map(dependency).collect()))
    }

    /// The names of the charts in `charts/`. Helm takes those whatever their version is.
    fn vendored_names(&mut self, root: &str, paths: &[String]) -> Walked<BTreeSet<String>> {
        let charts = child(root, "charts");
        let mut names = BTreeSet::new();
        let mut is_pending = false;
        for path in paths {
            let Some(inner) = below(&charts, path) else { continue };
            let is_folder = match inner.split_once('/') {
                None if is_subchart(inner, false) => false,
                Some((name, "Chart.yaml")) if is_subchart(name, true) => true,
                _ => continue,
            };
            let bytes = branch(self.files.read(path))?;
            is_pending |= bytes.is_none();
            names.extend(bytes.and_then(|bytes| chart_name(bytes, is_folder, self.limits)));
        }
        if is_pending { Err(Stop::Pending) } else { Ok(names) }
    }

    fn dependency_folder(&mut self, root: &str, dependency: &Dependency) -> Walked<String> {
        let Dependency { name, repository, version } = dependency;
        let shown = self.files.shown(root);
        let invalid = |why: &str| {
            refuse(
                Reason::InvalidInclude,
                format!("the dependency {name} of the chart in {shown} {why}"),
            )
        };
        if let Some(path) = repository.strip_prefix("file://") {
            let folder = match Files::join(root, path) {
                Some(folder) if self.files.is_file(&child(&folder, "Chart.yaml"))? => folder,
                _ => return invalid(&format!("is at {path}, where the source has no chart")),
            };
            // Helm would render such a chart with no alias, condition or values, and say nothing.
            let about = freshet_manifest::parse(
                &self.files.read(&child(&folder, "Chart.yaml"))?,
                self.limits,
            )
            .unwrap_or_default();
            let (own_name, own_version) = (text_of(&about["name"]), text_of(&about["version"]));
            if own_name != *name || !dependency.allows(&own_version) {
                return invalid(&format!(
                    "must be version {version}, but {path} has {own_name} {own_version}"
                ));
            }
            return Ok(folder);
        } else if name.is_empty() || name.split('/').any(|part| part == "..") {
            return invalid("has no valid name");
        }
        if !["https://", "http://", "oci://"].iter().any(|scheme| repository.starts_with(scheme)) {
            return invalid("must have an https, http, oci or file URL as its repository");
        }
        let include = Include::Chart {
            repository: repository.clone(),
            name: name.clone(),
            version: version.clone(),
        };
        self.remote_chart(&include, root)
    }
}

/// A string, or a number such as an unquoted version.
pub fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.trim().into(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

fn is_core(path: &str) -> bool {
    match path.strip_prefix("charts/").and_then(|rest| rest.split_once('/')) {
        Some((_, in_subchart)) => is_core(in_subchart),
        None => CORE_FILES.contains(&path) || CORE_FOLDERS.iter().any(|it| path.starts_with(it)),
    }
}

/// Whether a template or a value mentions `.Files`, in any way of writing it.
pub fn reads_files(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text);
    [".Files", "\"Files", "`Files"].iter().any(|form| text.contains(form))
}

/// A template of a packaged subchart can be called with the context of its parent.
fn may_read_files(bytes: &Bytes, depth: usize) -> bool {
    if !is_archive(bytes) && !bytes.starts_with(&GZIP_MAGIC) {
        return reads_files(bytes);
    }
    let limits = Limits { unpacked_bytes: MAX_PACKAGE_BYTES, ..Limits::default() };
    match unpack_chart(bytes, &limits) {
        Ok(tree) if depth < MAX_PACKAGE_DEPTH => {
            tree.files_under("").any(|(path, it)| is_core(path) && may_read_files(it, depth + 1))
        }
        _ => true,
    }
}

/// The name in a `Chart.yaml`, or in that of a packaged chart.
fn chart_name(bytes: Bytes, is_folder: bool, limits: &Limits) -> Option<String> {
    let metadata = if is_folder {
        bytes
    } else {
        unpack_chart(&bytes, limits).ok()?.get("Chart.yaml")?.clone()
    };
    Some(text_of(&freshet_manifest::parse(&metadata, limits).ok()?["name"]))
}
