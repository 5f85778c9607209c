//! `spec.exclude` and `spec.excludeFile`: patterns with the syntax of `.gitignore`.

use freshet_reason::Reason;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::files::Files;
use super::{Walked, below, parent, refuse};
use crate::inputs::Inputs;

/// The patterns of one file or field, and the folder that they start from.
pub struct Patterns {
    folder: String,
    matcher: Gitignore,
}

impl Patterns {
    /// `name` says where the lines are from, for the message.
    pub fn new<'a>(
        folder: &str,
        lines: impl IntoIterator<Item = &'a str>,
        name: &str,
    ) -> Walked<Self> {
        let invalid = |error| refuse(Reason::InvalidSpec, format!("{name}: {error}"));
        let mut builder = GitignoreBuilder::new(".");
        for line in lines {
            if let Err(error) = builder.add_line(None, line.trim_start_matches('\u{feff}')) {
                return invalid(error);
            }
        }
        builder.build().map_or_else(invalid, |matcher| Ok(Self { folder: folder.into(), matcher }))
    }

    /// Whether the last pattern that matches excludes `path`. `None` if no pattern matches.
    pub fn excludes(&self, path: &str, is_folder: bool) -> Option<bool> {
        let found = self.matcher.matched(below(&self.folder, path)?, is_folder);
        (!found.is_none()).then(|| found.is_ignore())
    }
}

/// What is left out of the folders under `spec.path`.
#[derive(Default)]
pub struct Exclusions {
    of_spec: Option<Patterns>,
    /// The name of the files with patterns.
    file_name: Option<String>,
    /// From the outermost file to the innermost.
    of_files: Vec<Patterns>,
}

impl Exclusions {
    /// Reads the patterns of the spec, and of the files from the source's root down to `path`.
    pub fn new(path: &str, inputs: &Inputs, files: &mut Files<'_>) -> Walked<Self> {
        let mut exclusions = Self { file_name: inputs.exclude_file.clone(), ..Self::default() };
        if !inputs.exclude.is_empty() {
            let lines = || inputs.exclude.iter().flat_map(|entry| entry.lines());
            let folder = if lines().any(|line| starts_at_root(line, path)) { "" } else { path };
            exclusions.of_spec = Some(Patterns::new(folder, lines(), "spec.exclude")?);
        }
        let above = path.match_indices('/').map(|(at, _)| &path[..at]);
        for folder in [""].into_iter().chain(above).chain(Some(path).filter(|it| !it.is_empty())) {
            exclusions.enter(folder, files)?;
        }
        match &exclusions.file_name {
            // Without the file, what it is meant to exclude would be applied.
            Some(name) if exclusions.of_files.is_empty() => refuse(
                Reason::NotInSource,
                format!(
                    "spec.excludeFile is {name}, but ./{path} and the folders above have no such file"
                ),
            ),
            _ => Ok(exclusions),
        }
    }

    /// Adds the patterns of the file in `folder`, if there is one.
    pub fn enter(&mut self, folder: &str, files: &mut Files<'_>) -> Walked<()> {
        let name = self.file_name.as_ref().map(|name| name.trim_start_matches('/'));
        let Some(file) = name.and_then(|name| Files::join(folder, name)) else { return Ok(()) };
        if files.is_file(&file)? {
            let bytes = files.read(&file)?;
            let text = freshet_manifest::decode_text(&bytes)
                .or_else(|error| refuse(error.typed_reason(), format!("{file}: {error}")))?;
            self.of_files.push(Patterns::new(parent(&file), text.lines(), &file)?);
        }
        Ok(())
    }

    pub fn excludes(&self, path: &str, is_folder: bool) -> bool {
        let mut all = self.of_spec.iter().chain(self.of_files.iter().rev());
        all.find_map(|patterns| patterns.excludes(path, is_folder)).unwrap_or(false)
    }
}

/// Whether a pattern spells out the way from the source's root to `path`, as those of Flux do.
fn starts_at_root(pattern: &str, path: &str) -> bool {
    let pattern = pattern.trim().trim_start_matches('!').trim_end_matches('/');
    let first = pattern.trim_start_matches('/').split('/').next();
    pattern.contains('/') && first == path.split('/').next()
}
