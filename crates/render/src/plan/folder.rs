//! A folder that is neither a chart nor a kustomization: its manifests, and the kustomizations
//! below it.

use freshet_manifest::{Error, Limits, Problem, is_manifest, parse_documents};
use freshet_reason::Reason;
use serde_json::Value;

use super::files::Kind;
use super::{FileRole, Part, Stop, Walked, Walker, branch, parent, refuse};

/// The most kustomizations under one `path`. Each is a process that may take `--render-timeout`.
const MAX_BUILDS: usize = 100;

impl Walker<'_> {
    /// Files that the spec names. They are never skipped.
    pub(super) fn named_manifests(&mut self, paths: Vec<String>) -> Walked<Vec<Part>> {
        for path in &paths {
            if is_jsonnet(path) {
                return refuse_jsonnet(path);
            }
            if let Some(bytes) = branch(self.files.read(path))? {
                self.stage(path, bytes, Some(FileRole::Manifest))?;
            }
        }
        Ok(paths.into_iter().map(Part::Manifest).collect())
    }

    /// Every manifest under `root`, in the byte order of their names. A folder with a kustomization
    /// gives that kustomization in place of its files.
    pub(super) fn folder(&mut self, root: &str) -> Walked<Vec<Part>> {
        let parts = self.parts_under(root, is_manifest)?;
        let folders: Vec<_> = parts
            .iter()
            .filter_map(|part| match part {
                Part::Kustomization(folder) => Some(folder),
                Part::Manifest(_) => None,
            })
            .collect();
        if folders.len() > MAX_BUILDS {
            let message = format!("spec.path has more than {MAX_BUILDS} kustomizations");
            return refuse(Reason::LimitExceeded, message);
        }
        for folder in folders {
            branch(self.kustomization(folder))?;
        }
        Ok(parts)
    }

    /// As [`Self::folder`], but the kustomizations are only found, and not read.
    pub(super) fn parts_under(
        &mut self,
        root: &str,
        is_wanted: fn(&str) -> bool,
    ) -> Walked<Vec<Part>> {
        let mut parts = Vec::new();
        let mut folders = vec![root.to_owned()];
        while let Some(folder) = folders.pop() {
            let below = self.visit(&folder, folder == root, is_wanted, &mut parts);
            folders.extend(branch(below)?.into_iter().flatten());
        }
        self.skipped.sort();
        self.jsonnet.sort();
        if self.files.has_needs() && parts.is_empty() {
            return Err(Stop::Pending);
        } else if parts.is_empty() {
            return match (self.jsonnet.first(), self.skipped.first()) {
                (Some(file), _) => refuse_jsonnet(file),
                (None, Some(file)) => refuse(
                    Reason::EmptySource,
                    format!("{}; {file} has neither apiVersion nor kind", Problem::Empty),
                ),
                (None, None) => Err(Error::from(Problem::Empty).into()),
            };
        }
        parts.sort_by_cached_key(|part| match part {
            Part::Manifest(path) => path.clone(),
            Part::Kustomization(folder) => format!("{folder}/"),
        });
        Ok(parts)
    }

    /// Adds the parts that are directly in `folder`, and returns its subfolders.
    fn visit(
        &mut self,
        folder: &str,
        is_root: bool,
        is_wanted: fn(&str) -> bool,
        parts: &mut Vec<Part>,
    ) -> Walked<Vec<String>> {
        if !is_root {
            self.exclusions.enter(folder, &mut self.files)?;
        }
        let kustomization = self.kustomization_in(folder)?;
        if kustomization.is_some_and(|file| !self.exclusions.excludes(&file, false)) {
            parts.push(Part::Kustomization(folder.into()));
            return Ok(Vec::new());
        }
        let mut folders = Vec::new();
        for (path, kind) in self.files.children(folder)? {
            let is_named = self.inputs.named_files.contains(&path);
            if !is_named && name_of(&path).starts_with('.') {
                continue;
            }
            match branch(self.kind_unless_excluded(&path, kind))?.flatten() {
                Some(Kind::Folder) => folders.push(path),
                Some(Kind::File) if is_named => parts.extend(self.named_manifests(vec![path])?),
                Some(Kind::File) if is_wanted(&path) => {
                    parts.extend(branch(self.manifest(path))?.flatten());
                }
                Some(Kind::File) if is_jsonnet(&path) => {
                    self.files.note(&path, "");
                    self.jsonnet.push(path);
                }
                Some(Kind::File) | None => {}
            }
        }
        Ok(folders)
    }

    /// `listed` is the kind from the folder's listing, which a link lacks.
    pub(super) fn kind_unless_excluded(
        &mut self,
        path: &str,
        listed: Option<Kind>,
    ) -> Walked<Option<Kind>> {
        if listed.is_none() && self.exclusions.excludes(path, !is_document(path)) {
            return Ok(None);
        }
        let kind = self.kind_of_listed(path, listed)?;
        Ok(kind.filter(|kind| !self.exclusions.excludes(path, *kind == Kind::Folder)))
    }

    /// A bad link may have stood for a folder, whose objects must not vanish. So it fails here, unless
    /// its name shows it to be a file. That fails only if it is read.
    pub(super) fn kind_of_listed(
        &mut self,
        path: &str,
        listed: Option<Kind>,
    ) -> Walked<Option<Kind>> {
        match listed.map_or_else(|| self.files.kind(path), |kind| Ok(Some(kind))) {
            Err(Stop::Failed(fault))
                if fault.reason == Reason::InvalidArchive && is_document(path) =>
            {
                Ok(Some(Kind::File))
            }
            Ok(None) if is_manifest(path) => Ok(Some(Kind::File)),
            kind => kind,
        }
    }

    /// `None` if the file is skipped.
    fn manifest(&mut self, path: String) -> Walked<Option<Part>> {
        let bytes = self.files.peek(&path)?;
        if name_of(&path) == "Chart.yaml" && !has_line(&bytes, b"kind:") {
            let message = format!(
                "./{} is a Helm chart below spec.path; \
                 give the chart a Component of its own, and add the folder to spec.exclude",
                parent(&path)
            );
            return refuse(Reason::InvalidObject, message);
        }
        if is_other_data(&bytes, self.limits) {
            self.files.note(&path, "{}");
            self.skipped.push(path);
            return Ok(None);
        }
        self.files.read(&path)?;
        self.stage(&path, bytes, Some(FileRole::Manifest))?;
        Ok(Some(Part::Manifest(path)))
    }
}

fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

fn is_document(path: &str) -> bool {
    let extension = path.rsplit_once('.').map(|(_, extension)| extension);
    is_manifest(path)
        || matches!(extension, Some("md" | "txt" | "png" | "svg" | "jpg" | "pdf" | "sh"))
}

fn is_jsonnet(path: &str) -> bool {
    matches!(path.rsplit_once('.'), Some((_, "jsonnet" | "libsonnet")))
}

fn refuse_jsonnet<T>(file: &str) -> Walked<T> {
    let message = format!(
        "Jsonnet is not supported ({file}); render it to YAML in CI, and deliver the result"
    );
    refuse(Reason::UnsupportedFile, message)
}

fn has_line(bytes: &[u8], start: &[u8]) -> bool {
    bytes.split(|byte| *byte == b'\n').any(|line| line.starts_with(start))
}

/// Whether the file has no document at all.
pub fn is_blank(bytes: &[u8], limits: &Limits) -> bool {
    parse_documents(bytes, limits).is_ok_and(|documents| documents.iter().all(Value::is_null))
}

/// Whether the file parses, and nothing in it has `apiVersion` or `kind`.
fn is_other_data(bytes: &[u8], limits: &Limits) -> bool {
    // Nearly every manifest is known by this, with no need to parse it.
    if has_line(bytes, b"apiVersion:") {
        return false;
    }
    let has_type = |value: &Value| value.get("apiVersion").or(value.get("kind")).is_some();
    // A list of objects is a manifest that is written wrongly, and must be reported.
    let is_manifest = |value: &Value| {
        has_type(value)
            || value.as_array().is_some_and(|it| {
                it.iter().any(|it| it.get("apiVersion").and(it.get("kind")).is_some())
            })
    };
    parse_documents(bytes, limits).is_ok_and(|documents| {
        !documents.iter().all(Value::is_null) && !documents.iter().any(is_manifest)
    })
}
