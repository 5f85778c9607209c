//! Reads files into objects: unpack gzip, decode the text, parse JSON or YAML, and flatten lists.
//!
//! All files of one call share one set of [`Limits`].

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use crate::limits::Usage;
use crate::list::{Document, flatten};
use crate::object::ONLY_GENERATE_NAME;
use crate::yaml::Fill;
use crate::{Error, Limits, Object, Problem, json, text, yaml};

/// One file of a source.
#[derive(Debug, Clone, Copy)]
pub struct File<'a> {
    /// The name to show in errors.
    pub name: Option<&'a str>,
    /// YAML or JSON, which may be gzipped.
    pub bytes: &'a [u8],
}

impl File<'_> {
    /// Adds this file's name to `error`.
    pub(crate) fn add_name_to(&self, mut error: Error) -> Error {
        error.location.file = self.name.map(Arc::from);
        error
    }
}

/// Reads the objects of one YAML or JSON file, in order.
pub fn read(bytes: &[u8], limits: &Limits) -> Result<Vec<Object>, Error> {
    read_files([File { name: None, bytes }], limits)
}

/// Reads several files as one source. There must be at least one object, and no duplicates.
pub fn read_files<'a>(
    files: impl IntoIterator<Item = File<'a>>,
    limits: &Limits,
) -> Result<Vec<Object>, Error> {
    let objects = read_partial(files, limits)?;
    if objects.is_empty() {
        return Err(Problem::Empty.into());
    }
    refuse_duplicates(&objects)?;
    Ok(objects)
}

/// Reads a part of a source. Unlike [`read_files`], it allows duplicates and an empty result.
pub fn read_partial<'a>(
    files: impl IntoIterator<Item = File<'a>>,
    limits: &Limits,
) -> Result<Vec<Object>, Error> {
    let mut collector = Collector::new(limits);
    for file in files {
        let mut add = || {
            let bytes = collector.unpack(file.bytes)?;
            collector.add(file.name, &text::decode(&bytes)?, None)
        };
        add().map_err(|error| file.add_name_to(error))?;
    }
    Ok(collector.objects)
}

/// Parses YAML or JSON that is not a manifest, such as a chart's values. Returns the first
/// document, or null if there is none.
pub fn parse(bytes: &[u8], limits: &Limits) -> Result<Value, Error> {
    Ok(parse_documents(bytes, limits)?.into_iter().next().unwrap_or_default())
}

/// As [`parse`], but returns every document.
pub fn parse_documents(bytes: &[u8], limits: &Limits) -> Result<Vec<Value>, Error> {
    parse_all(&text::decode(bytes)?, limits, &|_| {})
}

pub(crate) fn parse_all(text: &str, limits: &Limits, fill: Fill<'_>) -> Result<Vec<Value>, Error> {
    let mut values = Vec::new();
    yaml::documents(text, limits, &mut Usage::default(), fill, |document| {
        values.push(document.value);
        Ok(())
    })?;
    Ok(values)
}

/// Fails unless each object has a name, and an identity of its own.
pub(crate) fn refuse_duplicates(objects: &[Object]) -> Result<(), Error> {
    let mut seen = HashMap::with_capacity(objects.len());
    for object in objects {
        if object.has_generated_name() {
            return Err(ONLY_GENERATE_NAME.at(object.location().clone()));
        }
        if let Some(first) = seen.insert(object.id(), object.location()) {
            let id = object.id().clone().into();
            let first = first.clone().into();
            return Err(Problem::Duplicate { id, first }.at(object.location().clone()));
        }
    }
    Ok(())
}

/// Collects the objects of several files, under the limits that they share.
pub(crate) struct Collector<'a> {
    pub objects: Vec<Object>,
    limits: &'a Limits,
    /// The unpacked size of all gzip files so far.
    unpacked_bytes: usize,
    usage: Usage,
}

impl<'a> Collector<'a> {
    pub fn new(limits: &'a Limits) -> Self {
        Self { objects: Vec::new(), limits, unpacked_bytes: 0, usage: Usage::default() }
    }

    pub fn unpack<'b>(&mut self, bytes: &'b [u8]) -> Result<Cow<'b, [u8]>, Error> {
        let bytes = text::unpack(bytes, self.limits)?;
        if let Cow::Owned(unpacked) = &bytes {
            self.unpacked_bytes += unpacked.len();
        }
        if self.unpacked_bytes > self.limits.unpacked_bytes {
            return Err(Problem::TooLarge(self.limits.unpacked_bytes).into());
        }
        Ok(bytes)
    }

    pub fn add(
        &mut self,
        file: Option<&str>,
        text: &str,
        fill: Option<Fill<'_>>,
    ) -> Result<(), Error> {
        if text.trim_start().strip_prefix('<').is_some_and(|rest| !rest.starts_with('<')) {
            return Err(Problem::NotAManifest("this is an HTML or XML page").into());
        }
        let Self { objects, limits, usage, .. } = self;
        let file = file.map(Arc::from);
        let add = |objects: &mut Vec<Object>, mut document: Document| {
            document.location.file.clone_from(&file);
            flatten(document, &mut |object| {
                if objects.len() == limits.objects {
                    let location = object.location().clone();
                    return Err(Problem::TooManyObjects(limits.objects).at(location));
                }
                objects.push(object);
                Ok(())
            })
        };
        let is_json = json::looks_like(text);
        if !is_json
            && fill.is_none()
            && let Some(all) = yaml::parse_in_parallel(text, limits, usage)
        {
            return all.into_iter().try_for_each(|document| add(objects, document));
        }
        let fill = fill.unwrap_or(&|_| {});
        if !is_json {
            return yaml::documents(text, limits, usage, fill, |document| add(objects, document));
        }
        let before = objects.len();
        let usage_before = *usage;
        usage.parse(json::cost(text.as_bytes()), limits)?;
        match json::documents(text, limits, fill, |document| add(objects, document)) {
            // The text may be YAML in flow style, or JSON documents with `---` between them.
            Err(as_json @ Error { problem: Problem::Json(_), .. }) => {
                objects.truncate(before);
                *usage = usage_before;
                yaml::documents(text, limits, usage, fill, |document| add(objects, document))
                    .map_err(|as_yaml| {
                        // Report the error of the parser that got further: that is the format the
                        // author meant.
                        let broken = matches!(as_yaml.problem, Problem::Yaml(_));
                        if broken && as_yaml.location.line <= as_json.location.line {
                            as_json
                        } else {
                            as_yaml
                        }
                    })
            }
            result => result,
        }
    }
}
