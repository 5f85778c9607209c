use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use crate::limits::Spent;
use crate::list::{Document, flatten};
use crate::yaml::Fill;
use crate::{Error, Limits, Object, Problem, json, text, yaml};

/// One file of a source.
#[derive(Debug, Clone, Copy)]
pub struct File<'a> {
    /// What errors call it.
    pub name: Option<&'a str>,
    pub bytes: &'a [u8],
}

impl File<'_> {
    pub(crate) fn blame(&self, mut error: Error) -> Error {
        error.location.file = self.name.map(Arc::from);
        error
    }
}

/// Reads the objects of one YAML or JSON file, in order.
pub fn read(bytes: &[u8], limits: &Limits) -> Result<Vec<Object>, Error> {
    read_files([File { name: None, bytes }], limits)
}

/// Reads several files as one source: any may be empty, but not all.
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

/// For a part of a source: there may be no object, and two may be the same.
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
        add().map_err(|error| file.blame(error))?;
    }
    Ok(collector.objects)
}

/// The first document of YAML or JSON that is no manifest, such as a chart's values. Null if there is none.
pub fn parse(bytes: &[u8], limits: &Limits) -> Result<Value, Error> {
    Ok(parse_all(&text::decode(bytes)?, limits, &|_| {})?.into_iter().next().unwrap_or_default())
}

pub(crate) fn parse_all(text: &str, limits: &Limits, fill: Fill<'_>) -> Result<Vec<Value>, Error> {
    let mut values = Vec::new();
    yaml::documents(text, limits, &mut Spent::default(), fill, |document| {
        values.push(document.value);
        Ok(())
    })?;
    Ok(values)
}

pub(crate) fn refuse_duplicates(objects: &[Object]) -> Result<(), Error> {
    let mut seen = HashMap::with_capacity(objects.len());
    for object in objects {
        if let Some(first) = seen.insert(object.id(), object.location()) {
            let (id, first) = (object.id().clone().into(), first.clone().into());
            return Err(Problem::Duplicate { id, first }.at(object.location().clone()));
        }
    }
    Ok(())
}

/// The objects of several files, under the limits that they share.
pub(crate) struct Collector<'a> {
    pub objects: Vec<Object>,
    limits: &'a Limits,
    /// Of all gzip files together.
    unpacked_bytes: usize,
    spent: Spent,
}

impl<'a> Collector<'a> {
    pub fn new(limits: &'a Limits) -> Self {
        Self { objects: Vec::new(), limits, unpacked_bytes: 0, spent: Spent::default() }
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
        let Self { objects, limits, spent, .. } = self;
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
            && let Some(all) = yaml::in_halves(text, limits, spent)
        {
            return all.into_iter().try_for_each(|document| add(objects, document));
        }
        let fill = fill.unwrap_or(&|_| {});
        if !is_json {
            return yaml::documents(text, limits, spent, fill, |document| add(objects, document));
        }
        let (before, unspent) = (objects.len(), *spent);
        spent.parse(json::cost(text.as_bytes()), limits)?;
        match json::documents(text, limits, fill, |document| add(objects, document)) {
            // It may be YAML in flow style, or JSON documents with `---` between them.
            Err(as_json @ Error { problem: Problem::Json(_), .. }) => {
                objects.truncate(before);
                *spent = unspent;
                yaml::documents(text, limits, spent, fill, |document| add(objects, document))
                    .map_err(|as_yaml| {
                        // The reading that got further is the one that the author meant.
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
