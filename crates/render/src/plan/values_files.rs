//! The files that `helmRelease.valuesFiles` and `helmRelease.valuesFrom` name.
//!
//! A named file is read even if `.helmignore` or `spec.exclude` leaves it out of the chart.

use bytes::Bytes;
use freshet_reason::Reason;

use super::files::{Files, Kind};
use super::{Walked, Walker, branch, child, refuse};
use crate::include::Include;
use crate::values::{FoundFile, ValuesFile, ValuesOrigin};

/// The name in a read set of a source that is a single file.
const SINGLE_FILE: &str = ".freshet-file";
/// Keeps an include in the read set although it lacks an optional file.
const NO_FILE: &str = ".freshet-no-file";

impl Walker<'_> {
    /// `root` is the chart's folder.
    pub(super) fn read_values_files(&mut self, root: &str) -> Walked<()> {
        let inputs = self.inputs;
        for (layer, file) in inputs.values_files() {
            let found = branch(match &file.origin {
                Some(origin) => self.included_values(origin, file),
                None => self.own_values(root, &file.path).map(Some),
            })?;
            let found = found.flatten().map(|(name, bytes)| FoundFile { layer, name, bytes });
            self.values_files.extend(found);
        }
        Ok(())
    }

    /// Returns what messages call the file, and its bytes.
    fn own_values(&mut self, root: &str, written: &str) -> Walked<(String, Bytes)> {
        let refused = |reason, why: &str| refuse(reason, format!("helmRelease.valuesFiles: {why}"));
        if written.contains("://") {
            return refused(
                Reason::InvalidSpec,
                "for a URL, use an entry of valuesFrom with source",
            );
        }
        let folder = if written.starts_with('/') { "" } else { root };
        let Some(path) = Files::join(folder, written.trim_start_matches('/')) else {
            return refused(Reason::InvalidSpec, &format!("{written} points outside the source"));
        };
        let name = self.files.shown(&path);
        if !self.files.is_file(&path)? {
            return refused(Reason::NotInSource, &format!("the source has no file {name}"));
        }
        Ok((name, self.files.read(&path)?))
    }

    /// As [`Self::own_values`]. `None` for an optional file that does not exist.
    fn included_values(
        &mut self,
        origin: &ValuesOrigin,
        ValuesFile { path: written, optional, .. }: &ValuesFile,
    ) -> Walked<Option<(String, Bytes)>> {
        let refused = |reason, why: &str| refuse(reason, format!("helmRelease.valuesFrom: {why}"));
        let skips_submodules = origin.git().is_some_and(|git| git.submodules == Some(false));
        let include = Include::Values(origin.clone());
        let top = self.files.mount(&include, "", SINGLE_FILE, skips_submodules)?;
        let single_file = child(&top, SINGLE_FILE);
        if self.files.is_file(&single_file)? {
            return Ok(Some((origin.to_string(), self.files.read(&single_file)?)));
        }
        let folder = match origin.chart() {
            Some(name) if !self.files.is_file(&child(&top, "Chart.yaml"))? => {
                self.packaged_chart(&top)?.unwrap_or_else(|| child(&top, name))
            }
            _ => top.clone(),
        };
        let Some(path) = Files::join(&folder, written.trim_start_matches('/')) else {
            return refused(Reason::InvalidSpec, &format!("{written} points outside {origin}"));
        };
        match self.files.kind(&path)? {
            Some(Kind::File) => {
                Ok(Some((format!("{origin}, file {written}"), self.files.read(&path)?)))
            }
            Some(Kind::Folder) => {
                refused(Reason::NotInSource, &format!("{written} is a folder in {origin}"))
            }
            None if *optional => {
                self.files.note(&child(&top, NO_FILE), "");
                Ok(None)
            }
            None => refused(Reason::NotInSource, &format!("{origin} has no file {written}")),
        }
    }
}
