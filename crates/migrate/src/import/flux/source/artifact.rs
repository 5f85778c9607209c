//! Traces an ExternalArtifact back to the source that its ArtifactGenerator copies folders from.

use freshet_manifest::Object;
use serde_json::Value;

use super::{FluxSource, take_reference};
use crate::fields::{below, child, clean_path, items, text};
use crate::import::ImportContext;
use crate::kind::FLUX_EXTENSIONS;
use crate::spec_reader::{Refusal, SpecReader};

/// One operation that copies a folder or a file.
struct Copy<'a> {
    alias: &'a str,
    from: String,
    to: String,
    exclude: &'a [Value],
}

pub(super) fn of(
    namespace: &str,
    field: &str,
    path: &str,
    old: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<FluxSource, Refusal> {
    let [_, namespace, name] = take_reference(namespace, field, old)?;
    let refusal = |why: &str| old.note_for(field, format!("ExternalArtifact {name} {why}"));
    let mut generators = context.input.all(FLUX_EXTENSIONS, "ArtifactGenerator", Some(&namespace));
    let (generator, artifact) = generators
        .find_map(|it| Some((it, artifact_named(it, &name)?)))
        .ok_or_else(|| refusal("comes from no ArtifactGenerator of the input"))?;
    let copies: Option<Vec<_>> = items(&artifact["copy"]).iter().map(Copy::of).collect();
    let copies = copies.ok_or_else(|| refusal("does more than copy folders and files"))?;
    let path = clean_path(path);
    let holder = copies.iter().rev().find_map(|it| Some((it, below(&it.to, &path)?)));
    let (holder, inside) = match (holder, &copies[..]) {
        (Some(found), _) => found,
        (None, [only]) if below(&path, &only.to).is_some() => (only, ""),
        _ => return Err(refusal("puts the path together from several folders of its sources")),
    };
    let mut sources = items(&generator.body()["spec"]["sources"]).iter();
    let index = sources.position(|it| it["alias"] == holder.alias);
    let index = index.ok_or_else(|| refusal("names a source that its generator lacks"))?;
    if generator.body()["spec"]["sources"][index]["kind"] == "ExternalArtifact" {
        return Err(refusal("is made from another ExternalArtifact"));
    }

    let mut reader =
        SpecReader::of(generator, &format!("ArtifactGenerator {}: ", generator.id().name));
    let (at, path) = (format!("sources.{index}"), child(&holder.from, inside));
    let mut source = super::of(&namespace, &at, path, &mut reader, context)?;
    old.notes.append(&mut reader.notes);
    old.holds.append(&mut reader.holds);
    if copies.iter().any(|it| it.alias != holder.alias || it.offset() != holder.offset())
        || copies.len() > 1 && holder.offset().is_none()
    {
        let why = format!(
            "ExternalArtifact {name} moves or merges folders, and the Component reads one folder \
             where the source has it; make that folder complete"
        );
        old.hold(field, why);
    }
    for pattern in holder.exclude.iter().map(text) {
        let is_anchored = pattern.contains('/') && !pattern.starts_with("**/");
        let own = below(&holder.from, pattern).unwrap_or(pattern);
        let line =
            if is_anchored { format!("/{}", child(&holder.from, own)) } else { pattern.into() };
        source.ignore.extend(["\n", &line]);
    }
    Ok(source)
}

fn artifact_named<'a>(generator: &'a Object, name: &str) -> Option<&'a Value> {
    items(&generator.body()["spec"]["artifacts"]).iter().find(|it| it["name"] == name)
}

impl<'a> Copy<'a> {
    /// `None` for an operation with a pattern, or one that merges or unpacks.
    fn of(operation: &'a Value) -> Option<Self> {
        let (alias, from) = text(&operation["from"]).strip_prefix('@')?.split_once('/')?;
        let written = text(&operation["to"]).strip_prefix("@artifact")?;
        let (from, to) = match from.strip_suffix("**") {
            Some(folder) => (clean_path(folder), clean_path(written)),
            None if written.ends_with('/') || from.ends_with('/') => {
                let from = clean_path(from);
                let to = child(&clean_path(written), from.rsplit('/').next()?);
                (from, to)
            }
            None => (clean_path(from), clean_path(written)),
        };
        let is_plain = matches!(text(&operation["strategy"]), "" | "Overwrite")
            && !from.contains(['*', '?', '[', '{']);
        is_plain.then(|| Self { alias, from, to, exclude: items(&operation["exclude"]) })
    }

    /// The folder of the source that the root of the artifact corresponds to. `None` if the
    /// operation renames what it copies.
    fn offset(&self) -> Option<&str> {
        match self.from.strip_suffix(&self.to)? {
            above if above.is_empty() || self.to.is_empty() => Some(above),
            above => above.strip_suffix('/'),
        }
    }
}
