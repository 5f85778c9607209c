//! A kustomization: every file and folder that it names, directly or not.
//!
//! kustomize keeps its own rule that a file must be inside the kustomization's folder, which also
//! holds on a kernel with no Landlock. A file from elsewhere in the source, or from a URL, is copied
//! into the folder, and the kustomization is rewritten to name the copy.

use std::collections::BTreeSet;

use bytes::Bytes;
use freshet_manifest::{File, Object};
use freshet_reason::{Fault, Reason};
use serde_json::Value;

use super::files::{Files, Kind};
use super::kustomize_fields::{
    EDITS, FileFields, IN_GENERATOR, IN_KUSTOMIZATION, IN_TRANSFORMER, PLUGINS, RESOURCES,
    is_inline, texts_at, to_json, values_at,
};
use super::remote_url::{self, Remote, is_url};
use super::{FileRole, Stop, Walked, Walker, below, branch, child, parent, refuse};
use crate::include::Include;

/// The file names that kustomize looks for.
pub const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The copy of `../a.yaml` is `.freshet/_up_/a.yaml`.
const COPIES: &str = ".freshet/";
const UP: &str = "_up_";
const MAX_DEPTH: usize = 64;

/// What the walk has seen of kustomizations.
#[derive(Default)]
pub struct Visits {
    /// Each folder, with the folder whose plugins it configures.
    seen: BTreeSet<(String, Option<String>)>,
    /// The folders that led to the present one.
    stack: Vec<String>,
    pub inputs: Vec<Bytes>,
    pub runs_helm: bool,
}

/// A message about staged files, with their paths as the kustomization has them.
pub fn as_written(message: &str) -> String {
    message
        .replace(&format!("{COPIES}charts/"), "charts/")
        .replace(&format!("{COPIES}{UP}"), "..")
        .replace(&format!("/{UP}/"), "/../")
}

impl Walker<'_> {
    pub(super) fn kustomization_in(&mut self, folder: &str) -> Walked<Option<String>> {
        let Some(first) = self.first_file(folder, &NAMES)? else { return Ok(None) };
        let others: Vec<_> =
            NAMES.into_iter().filter(|name| child(folder, name) != first).collect();
        match self.first_file(folder, &others)? {
            Some(second) => self.invalid(
                folder,
                Reason::KustomizeFailed,
                &format!("is in two files; remove {first} or {second}"),
            ),
            None => Ok(Some(first)),
        }
    }

    pub(super) fn read_for_kustomize(&mut self, path: &str) -> Walked<Bytes> {
        let bytes = self.files.read(path)?;
        self.kustomize.inputs.push(bytes.clone());
        Ok(bytes)
    }

    pub(super) fn kustomization(&mut self, folder: &str) -> Walked<()> {
        self.enter(folder, None)
    }

    /// `plugins_of` is set if the objects of this kustomization configure the plugins of another.
    /// The paths in such objects start from that other folder.
    fn enter(&mut self, folder: &str, plugins_of: Option<&str>) -> Walked<()> {
        let visits = &mut self.kustomize;
        if visits.stack.iter().any(|outer| outer == folder) {
            return self.invalid(
                folder,
                Reason::InvalidInclude,
                "includes itself: the bases form a circle",
            );
        } else if visits.stack.len() > MAX_DEPTH {
            return self.invalid(
                folder,
                Reason::LimitExceeded,
                &format!("is nested more than {MAX_DEPTH} deep"),
            );
        } else if !visits.seen.insert((folder.into(), plugins_of.map(Into::into))) {
            return Ok(());
        }
        let Some(file) = self.kustomization_in(folder)? else {
            let message = format!("{} has no kustomization.yaml", self.files.shown(folder));
            return refuse(Reason::KustomizeFailed, message);
        };
        let bytes = self.read_for_kustomize(&file)?;
        match freshet_manifest::parse(&bytes, self.limits) {
            Ok(fields) => self.follow_kustomization(&file, fields, Some(bytes), plugins_of),
            Err(error) => {
                self.invalid(folder, Reason::KustomizeFailed, &format!("cannot be read: {error}"))
            }
        }
    }

    /// Stages all that `fields` name, and then the kustomization as `file`: its `original` bytes,
    /// unless a field had to change.
    pub(super) fn follow_kustomization(
        &mut self,
        file: &str,
        mut fields: Value,
        original: Option<Bytes>,
        plugins_of: Option<&str>,
    ) -> Walked<()> {
        let folder = parent(file);
        let before = fields.clone();
        // A patch can give a plugin any path in the folder that it works for.
        let changes_plugins = EDITS.iter().any(|key| !values_at(&mut fields, &[key]).is_empty());
        if let Some(configured) = plugins_of.filter(|_| changes_plugins) {
            branch(self.stage_whole_folder(configured))?;
        }
        self.kustomize.stack.push(folder.into());
        for key in RESOURCES {
            for entry in texts_at(&mut fields, &[key]) {
                branch(self.resource(folder, entry, plugins_of))?;
            }
        }
        for key in PLUGINS {
            for entry in texts_at(&mut fields, &[key]) {
                branch(self.plugin_entry(folder, entry))?;
            }
        }
        self.named_files(folder, &mut fields, IN_KUSTOMIZATION)?;
        for key in ["configMapGenerator", "secretGenerator"] {
            for generator in values_at(&mut fields, &[key]) {
                self.named_files(folder, generator, IN_GENERATOR)?;
            }
        }
        self.helm_charts(folder, &mut fields)?;
        self.kustomize.stack.pop();
        let bytes = original.filter(|_| fields == before);
        self.stage(file, bytes.unwrap_or_else(|| to_json(&fields).into()), None)
    }

    /// Stages the files under `root` that are not staged yet.
    fn stage_whole_folder(&mut self, root: &str) -> Walked<()> {
        let mut folders = vec![root.to_owned()];
        while let Some(folder) = folders.pop() {
            for (path, kind) in self.files.children(&folder)? {
                match self.kind_of_listed(&path, kind)? {
                    Some(Kind::Folder) if path != ".freshet" => folders.push(path),
                    Some(Kind::File) if !self.staged.contains_key(&path) => {
                        if let Some(bytes) = branch(self.read_for_kustomize(&path))? {
                            self.stage(&path, bytes, None)?;
                        }
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn resource(
        &mut self,
        folder: &str,
        entry: &mut String,
        plugins_of: Option<&str>,
    ) -> Walked<()> {
        let (path, kind) = match self.local(folder, entry)? {
            Some(found) => found,
            None => self.remote(folder, entry, remote_url::readings(entry), true)?,
        };
        if kind == Kind::Folder {
            if is_url(entry) {
                *entry = "../".repeat(folder.split_terminator('/').count()) + &path;
            }
            return self.enter(&path, plugins_of);
        }
        let mut bytes = self.read_for_kustomize(&path)?;
        if let Some(configured) = plugins_of {
            bytes = self.plugins(configured, &bytes)?.map_or(bytes, Bytes::from);
        }
        self.place(folder, entry, &path, bytes, Some(FileRole::Manifest))
    }

    fn plugin_entry(&mut self, folder: &str, entry: &mut String) -> Walked<()> {
        if !is_inline(entry) {
            return self.resource(folder, entry, Some(folder));
        }
        if let Some(rewritten) = self.plugins(folder, entry.as_bytes())? {
            *entry = rewritten;
        }
        Ok(())
    }

    /// Stages the files that built-in plugins name. Returns the new text if a path had to change.
    fn plugins(&mut self, folder: &str, text: &[u8]) -> Walked<Option<String>> {
        // kustomize reports a configuration that cannot be read.
        let objects =
            freshet_manifest::read_partial([File { name: None, bytes: text }], self.limits);
        let before: Vec<_> = objects.into_iter().flatten().map(Object::into_body).collect();
        let mut plugins = before.clone();
        for plugin in plugins.iter_mut().filter(|plugin| plugin["apiVersion"] == "builtin") {
            match plugin["kind"].as_str() {
                Some("HelmChartInflationGenerator") => self.helm_chart_plugin(folder, plugin)?,
                Some("ConfigMapGenerator" | "SecretGenerator") => {
                    self.named_files(folder, plugin, IN_GENERATOR)?;
                }
                _ => self.named_files(folder, plugin, IN_TRANSFORMER)?,
            }
        }
        let documents =
            plugins.iter().map(|plugin| format!("---\n{}", freshet_manifest::to_yaml(plugin)));
        Ok((plugins != before).then(|| documents.collect::<Vec<_>>().concat()))
    }

    fn named_files(&mut self, folder: &str, value: &mut Value, fields: &FileFields) -> Walked<()> {
        for (keys, role) in fields {
            for entry in texts_at(value, keys).filter(|entry| !is_inline(entry)) {
                // An entry of `files` may be `key=path`.
                let key_ends =
                    entry.find('=').filter(|_| *keys == ["files"]).map_or(0, |at| at + 1);
                let mut path = entry.split_off(key_ends);
                let result = self.named_file(folder, &mut path, *role);
                entry.push_str(&path);
                branch(result)?;
            }
        }
        Ok(())
    }

    /// Stages the file that `entry` names, and returns its bytes.
    pub(super) fn named_file(
        &mut self,
        folder: &str,
        entry: &mut String,
        role: Option<FileRole>,
    ) -> Walked<Bytes> {
        let (path, kind) = match self.local(folder, entry)? {
            Some(found) => found,
            None => {
                self.remote(folder, entry, Vec::from_iter(remote_url::as_file(entry)), false)?
            }
        };
        if kind == Kind::Folder {
            return self.invalid(
                folder,
                Reason::KustomizeFailed,
                &format!("needs a file, but {entry} is a folder"),
            );
        }
        let bytes = self.read_for_kustomize(&path)?;
        self.place(folder, entry, &path, bytes.clone(), role)?;
        Ok(bytes)
    }

    /// `None` if `entry` is a URL.
    fn local(&mut self, folder: &str, entry: &str) -> Walked<Option<(String, Kind)>> {
        if is_url(entry) {
            return Ok(None);
        }
        if let Some(path) = Files::join(folder, entry)
            && let Some(kind) = self.files.kind(&path)?
        {
            return Ok(Some((path, kind)));
        }
        self.invalid(
            folder,
            Reason::KustomizeFailed,
            &format!("refers to {entry}, which is not in the source"),
        )
    }

    /// The first of the URL's `readings` that works. If none does, the fault is that of the first.
    fn remote(
        &mut self,
        folder: &str,
        url: &str,
        readings: Vec<Remote>,
        needs_objects: bool,
    ) -> Walked<(String, Kind)> {
        let has_alternative = needs_objects && readings.len() > 1;
        let mut first_fault: Option<Fault> = None;
        for Remote { include, path, skips_submodules } in readings {
            let top = match self.files.mount(&include, folder, &path, skips_submodules) {
                Err(Stop::Failed(fault)) if fault.reason != Reason::LimitExceeded => {
                    first_fault.get_or_insert(fault);
                    continue;
                }
                top => top?,
            };
            let path = Files::join(&top, &path).unwrap_or_default();
            let why = match self.files.kind(&path)? {
                // A Git server answers the URL of a folder with a web page.
                Some(Kind::File) if has_alternative && !self.has_objects(&path)? => {
                    "is not a manifest".into()
                }
                Some(kind) => return Ok((path, kind)),
                None if matches!(include, Include::File { .. }) => {
                    "is an archive, not a file".into()
                }
                None => format!("has no path .{}", &path[top.len()..]),
            };
            self.files.unmount(&include, &top);
            first_fault
                .get_or_insert(Fault::new(Reason::InvalidInclude, format!("{include} {why}")));
        }
        let Fault { reason, message, .. } = first_fault.unwrap_or_else(|| {
            let shown = Include::File { url: url.into() };
            Fault::new(
                Reason::InvalidInclude,
                format!("{shown} is not an HTTP file, or a Git repository over HTTPS or SSH"),
            )
        });
        self.invalid(folder, reason, &format!("has an include that cannot be used: {message}"))
    }

    fn has_objects(&mut self, path: &str) -> Walked<bool> {
        Ok(freshet_manifest::read(&self.files.peek(path)?, self.limits).is_ok())
    }

    /// Stages the file from `path` inside `folder`, and makes `entry` name it.
    fn place(
        &mut self,
        folder: &str,
        entry: &mut String,
        path: &str,
        bytes: Bytes,
        role: Option<FileRole>,
    ) -> Walked<()> {
        if is_url(entry) {
            *entry = path.into();
        } else if below(folder, path).is_some() {
            return self.stage(path, bytes, role);
        } else {
            let names = entry.split('/').filter(|name| !matches!(*name, "" | "."));
            let names: Vec<_> = names.map(|name| if name == ".." { UP } else { name }).collect();
            *entry = format!("{COPIES}{}", names.join("/"));
        }
        self.stage(&child(folder, entry), bytes, role)
    }

    pub(super) fn invalid<T>(&self, folder: &str, reason: Reason, why: &str) -> Walked<T> {
        refuse(reason, format!("the kustomization in {} {why}", self.files.shown(folder)))
    }
}
