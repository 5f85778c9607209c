//! A chart: the files that Helm uses, and the dependencies that are not in its `charts/` folder.

use std::collections::BTreeSet;

use bytes::Bytes;
use freshet_manifest::{Content, Limits, is_archive};
use freshet_proto::VersionRange;
use freshet_reason::Reason;
use serde_json::Value;

use super::exclude::Patterns;
use super::files::{Files, Kind};
use super::{FileRole, Stop, Walked, Walker, below, branch, child, refuse};
use crate::include::Include;

const MAX_DEPENDENCY_DEPTH: usize = 10;
const MAX_PACKAGE_DEPTH: usize = 3;
const MAX_PACKAGE_BYTES: usize = 16 << 20;
const NOT_PACKAGED: &str = ".freshet-not-packaged";
const IGNORE_FILE: &str = ".helmignore";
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
    /// A chart that a kustomization or another chart names: its `.helmignore`.
    Helmignore,
    /// A packaged dependency, to which Helm applies no patterns.
    Nothing,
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
        VersionRange::parse(&self.version).is_none_or(|range| range.contains(version))
    }
}

impl Walker<'_> {
    /// The folder of the chart, if there is one: `path`, or the only folder of a packaged chart.
    pub(super) fn chart_root(&mut self, path: &str) -> Walked<Option<String>> {
        if self.files.is_file(&child(path, "Chart.yaml"))? {
            return Ok(Some(path.into()));
        }
        if !path.is_empty() {
            return Ok(None);
        }
        let packaged = self.packaged_chart(path)?;
        if packaged.is_none() {
            // The read set may be one folder with a chart, and must not look like a packaged chart.
            self.files.note(NOT_PACKAGED, "");
        }
        Ok(packaged)
    }

    fn packaged_chart(&mut self, folder: &str) -> Walked<Option<String>> {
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
        match self.packaged_chart(&folder)? {
            Some(chart) => Ok(chart),
            None => refuse(Reason::InvalidInclude, format!("{include} is not a packaged chart")),
        }
    }

    /// Stages the chart in `from` and its dependencies at `to`. `needs_all_files` says that
    /// something outside the chart, such as a value, may use `.Files`.
    pub(super) fn chart(&mut self, from: &str, to: &str, needs_all_files: bool) -> Walked<()> {
        let mut files = Vec::new();
        let filter = if from == to { Filter::Spec } else { Filter::Helmignore };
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
        Ok(())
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
        } else if self.files.is_from_first_release {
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
        let ignored = if filter == Filter::Nothing { None } else { self.helmignore(root)? };
        let own_ignore_file = child(root, IGNORE_FILE);
        let mut paths = Vec::new();
        let mut folders = vec![root.to_owned()];
        while let Some(folder) = folders.pop() {
            if folder != root && filter == Filter::Spec {
                self.exclusions.enter(&folder, &mut self.files)?;
            }
            for (path, kind) in self.files.children(&folder)? {
                let is_ignored = ignored.as_ref().is_some_and(|patterns| {
                    path == own_ignore_file
                        || patterns.excludes(&path, kind == Some(Kind::Folder)) == Some(true)
                });
                let kind = match filter {
                    _ if is_ignored => None,
                    Filter::Spec => self.kind_unless_excluded(&path, kind)?,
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

    /// The patterns of `.helmignore`, if they mean the same as in `.gitignore`. They are then
    /// applied here, so that they do not reach the dependencies. Otherwise Helm gets the file.
    fn helmignore(&mut self, root: &str) -> Walked<Option<Patterns>> {
        let path = child(root, IGNORE_FILE);
        if self.files.is_from_first_release || !self.files.is_file(&path)? {
            return Ok(None);
        }
        let bytes = self.files.read(&path)?;
        let text = String::from_utf8_lossy(&bytes);
        let lines = || text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
        let differs = |line: &str| line.contains(['!', '{', '[', '\\']) || line.contains("**");
        Ok(Patterns::new(root, lines(), &path).ok().filter(|_| !lines().any(differs)))
    }

    /// The dependencies that `charts/` does not have, each with the version to fetch.
    fn missing_dependencies(&mut self, root: &str, paths: &[String]) -> Walked<Vec<Dependency>> {
        let (mut wanted, mut lock) = (self.dependencies_in(root, "Chart.yaml")?, "Chart.lock");
        if wanted.as_ref().is_none_or(Vec::is_empty) {
            (wanted, lock) =
                (self.dependencies_in(root, "requirements.yaml")?, "requirements.lock");
        }
        let mut wanted = wanted.unwrap_or_default();
        wanted.retain(|dependency| !dependency.repository.is_empty());
        if wanted.is_empty() {
            return Ok(wanted);
        }
        let vendored = self.vendored_names(root, paths)?;
        wanted.retain(|dependency| !vendored.contains(&dependency.name));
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

    /// `None` if there is no such file. Helm reports a file that cannot be parsed.
    fn dependencies_in(&mut self, root: &str, name: &str) -> Walked<Option<Vec<Dependency>>> {
        let path = child(root, name);
        if !self.files.is_file(&path)? {
            return Ok(None);
        }
        let file =
            freshet_manifest::parse(&self.files.read(&path)?, self.limits).unwrap_or_default();
        let entries = file["dependencies"].as_array().into_iter().flatten();
        let dependency = |entry: &Value| Dependency {
            name: text_of(&entry["name"]),
            repository: text_of(&entry["repository"]).trim_end_matches('/').into(),
            version: Some(text_of(&entry["version"]))
                .filter(|it| !it.is_empty())
                .unwrap_or("*".into()),
        };
        Ok(Some(entries.map(dependency).collect()))
    }

    /// The names of the charts in `charts/`. Helm takes those whatever their version is.
    fn vendored_names(&mut self, root: &str, paths: &[String]) -> Walked<BTreeSet<String>> {
        let charts = child(root, "charts");
        let mut names = BTreeSet::new();
        let mut is_pending = false;
        for path in paths {
            let Some(inner) = below(&charts, path) else { continue };
            if !matches!(inner.split_once('/'), None | Some((_, "Chart.yaml"))) {
                continue;
            }
            let bytes = branch(self.files.read(path))?;
            is_pending |= bytes.is_none();
            names.extend(bytes.and_then(|bytes| chart_name(bytes, self.limits)));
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
    if !is_archive(bytes) {
        return reads_files(bytes);
    }
    let limits = Limits { unpacked_bytes: MAX_PACKAGE_BYTES, ..Limits::default() };
    match Content::from_blob(bytes.clone(), &limits) {
        Ok(Content::Tree(tree)) if depth < MAX_PACKAGE_DEPTH => {
            tree.files_under("").any(|(path, bytes)| {
                path.split_once('/').is_some_and(|(_, inner)| is_core(inner))
                    && may_read_files(bytes, depth + 1)
            })
        }
        _ => true,
    }
}

/// The name in a `Chart.yaml`, or in that of a packaged chart.
fn chart_name(bytes: Bytes, limits: &Limits) -> Option<String> {
    let metadata = match Content::from_blob(bytes, limits).ok()? {
        Content::File(bytes) => bytes,
        Content::Tree(tree) => {
            let mut files = tree.files_under("");
            files
                .find(|(path, _)| matches!(path.split_once('/'), Some((_, "Chart.yaml"))))?
                .1
                .clone()
        }
    };
    Some(text_of(&freshet_manifest::parse(&metadata, limits).ok()?["name"]))
}
