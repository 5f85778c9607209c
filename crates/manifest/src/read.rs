use std::collections::HashMap;
use std::sync::Arc;

use crate::list::{Document, flatten};
use crate::{Error, Limits, Object, Problem, json, text, yaml};

/// One file of a source.
#[derive(Debug, Clone, Copy)]
pub struct File<'a> {
    /// What errors call it.
    pub name: Option<&'a str>,
    pub bytes: &'a [u8],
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
    let objects = read_each(files, limits)?;
    if objects.is_empty() {
        return Err(Problem::Empty.into());
    }
    refuse_duplicates(&objects)?;
    Ok(objects)
}

/// For a part of a source: there may be no object, and two may be the same.
pub fn read_each<'a>(
    files: impl IntoIterator<Item = File<'a>>,
    limits: &Limits,
) -> Result<Vec<Object>, Error> {
    let mut collector = Collector { objects: Vec::new(), file: None, limits, unpacked_bytes: 0 };
    let mut copied_bytes = 0;
    for file in files {
        collector.file = file.name.map(Arc::from);
        collector.add_file(file.bytes, &mut copied_bytes).map_err(|mut error| {
            error.location.file = collector.file.take();
            error
        })?;
    }

    Ok(collector.objects)
}

/// The first document of YAML or JSON that is no manifest, such as a chart's values. Null if there is none.
pub fn parse(bytes: &[u8], limits: &Limits) -> Result<serde_json::Value, Error> {
    let mut first = None;
    yaml::documents(&text::decode(bytes)?, limits, &mut 0, |document| {
        first.get_or_insert(document.value);
        Ok(())
    })?;
    Ok(first.unwrap_or_default())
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

struct Collector<'a> {
    objects: Vec<Object>,
    file: Option<Arc<str>>,
    limits: &'a Limits,
    /// Of all gzip files together.
    unpacked_bytes: usize,
}

impl Collector<'_> {
    fn add_file(&mut self, bytes: &[u8], copied_bytes: &mut usize) -> Result<(), Error> {
        let limits = self.limits;
        let bytes = text::unpack(bytes, limits)?;
        if let std::borrow::Cow::Owned(unpacked) = &bytes {
            self.unpacked_bytes += unpacked.len();
        }
        if self.unpacked_bytes > limits.unpacked_bytes {
            return Err(Problem::TooLarge(limits.unpacked_bytes).into());
        }
        let text = text::decode(&bytes)?;
        if text.trim_start().strip_prefix('<').is_some_and(|rest| !rest.starts_with('<')) {
            return Err(Problem::NotAManifest("this is an HTML or XML page").into());
        }
        if !json::looks_like(&text) {
            return yaml::documents(&text, limits, copied_bytes, |document| self.add(document));
        }
        let before = self.objects.len();
        match json::documents(&text, limits, |document| self.add(document)) {
            // It may be YAML in flow style, or JSON documents with `---` between them.
            Err(as_json @ Error { problem: Problem::Json(_), .. }) => {
                self.objects.truncate(before);
                yaml::documents(&text, limits, copied_bytes, |document| self.add(document)).map_err(
                    |as_yaml| {
                        // The reading that got further is the one that the author meant.
                        let broken = matches!(as_yaml.problem, Problem::Yaml(_));
                        if broken && as_yaml.location.line <= as_json.location.line {
                            as_json
                        } else {
                            as_yaml
                        }
                    },
                )
            }
            result => result,
        }
    }

    fn add(&mut self, mut document: Document) -> Result<(), Error> {
        document.location.file.clone_from(&self.file);
        flatten(document, &mut |object| {
            if self.objects.len() == self.limits.objects {
                return Err(
                    Problem::TooManyObjects(self.limits.objects).at(object.location().clone())
                );
            }
            self.objects.push(object);
            Ok(())
        })
    }
}
