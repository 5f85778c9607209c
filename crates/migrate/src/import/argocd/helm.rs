//! Converts the Helm settings of a source to `spec.helmRelease`.

use freshet_manifest::{Limits, join_path};
use freshet_render::{large_integers, set_value};
use serde_json::{Map, Value, json};

use super::{Application, repository};
use crate::fields::{clean_path, text};
use crate::import::{Converted, refuse_login_in, remove_value};
use crate::spec_reader::{Refusal, SpecReader};

/// One source of an Application that is a chart.
pub(super) struct Chart<'a> {
    pub application: &'a Application<'a>,
    /// The source, as the Application has it.
    pub own: &'a Value,
    /// The source, as the Component has it.
    pub source: &'a Value,
    pub path: &'a str,
}

impl Chart<'_> {
    pub fn convert(
        &self,
        outer: &mut SpecReader,
        converted: &mut Converted,
    ) -> Result<Value, Refusal> {
        let mut reader = outer.nested("helm");
        let is_optional = reader.flag("ignoreMissingValueFiles")?;
        let (mut files, mut from) = (Vec::new(), Vec::new());
        for file in reader.take::<Vec<String>>("valueFiles")?.unwrap_or_default() {
            let mut entry = self.entry(&file, "valueFiles", &mut reader, converted)?;
            // `valuesFiles` come before `valuesFrom`, and cannot be optional.
            if entry["source"] == *self.source
                && !file.starts_with('$')
                && from.is_empty()
                && !is_optional
            {
                files.push(self.application.expand(&file, self.own, "valueFiles", &mut reader));
            } else {
                entry["optional"] = is_optional.into();
                from.push(entry);
            }
        }
        let has_files = !files.is_empty() || !from.is_empty();
        let mut values = inline_values(&mut reader)?;
        let has_large_integers = self.set_parameters(&mut values, has_files, &mut reader)?;
        for index in 0..reader.count("fileParameters") {
            let at = |field: &str| format!("fileParameters.{index}.{field}");
            let file = reader.required(&at("path"))?;
            let mut entry = self.entry(&file, &at("path"), &mut reader, converted)?;
            let name = reader.required(&at("name"))?;
            remove_value(&mut values, &name);
            entry["targetPath"] = name.into();
            from.push(entry);
        }
        if reader.peek("namespace") == &self.application.spec()["destination"]["namespace"] {
            reader.discard("namespace");
        }
        reader.drop_unsupported("namespace", "the chart is rendered for targetNamespace");
        reader
            .drop_all_because(&["kubeVersion", "apiVersions"], "the chart sees the cluster itself");
        for field in ["version", "skipTests"] {
            reader.discard(field);
        }
        let name = reader.text("releaseName")?;
        let release = json!({
            "name": name.as_ref().unwrap_or(&self.application.object.id().name),
            "valuesFiles": files,
            "valuesFrom": from,
            "values": Some(values).filter(|it| !it.is_empty()),
            "crds": if reader.flag("skipCrds")? { "Skip" } else { "Adopt" },
            "argoAnnotations": true,
            "exactIntegers": has_large_integers,
        });
        outer.absorb(reader);
        Ok(release)
    }

    /// Sets the parameters in `values`. Returns whether one of them is a large integer.
    fn set_parameters(
        &self,
        values: &mut Map<String, Value>,
        has_files: bool,
        reader: &mut SpecReader,
    ) -> Result<bool, Refusal> {
        let mut only_parameters = Map::new();
        for index in 0..reader.count("parameters") {
            let at = |field: &str| format!("parameters.{index}.{field}");
            let (name, value) = (reader.required(&at("name"))?, reader.discard(&at("value")));
            let value = if value.is_string() || value.is_null() {
                text(&value).into()
            } else {
                value.to_string()
            };
            let value = self.application.expand(&value, self.own, &at("value"), reader);
            let list = name.split_once('[').map(|(list, _)| format!("/{}", list.replace('.', "/")));
            if has_files
                && list.is_some_and(|it| Value::from(values.clone()).pointer(&it).is_none())
            {
                let text = "this replaces the whole list, if a values file has one";
                reader.note(&at("name"), text);
            }
            let is_string = reader.flag(&at("forceString"))?;
            for all in [&mut *values, &mut only_parameters] {
                set_value(all, &name, &value, is_string)
                    .map_err(|why| reader.note_for(&at("name"), format!("the name {why}")))?;
            }
        }
        Ok(!large_integers(&only_parameters.into()).is_empty())
    }

    /// The entry of `valuesFrom` for a file of the source, of another source, or at a URL.
    fn entry(
        &self,
        file: &str,
        field: &str,
        reader: &mut SpecReader,
        converted: &mut Converted,
    ) -> Result<Value, Refusal> {
        let named = file.strip_prefix('$').and_then(|it| it.split_once('/'));
        let other =
            named.and_then(|(name, rest)| Some((self.application.source_named(name)?, rest)));
        if named.is_some_and(|(name, _)| other.is_none() && !name.contains("ARGOCD_")) {
            return Err(reader.note_for(field, "no source has the ref that a file begins with"));
        }
        let file = self.application.expand(other.map_or(file, |it| it.1), self.own, field, reader);
        if file.contains(['*', '[']) && !file.contains("://") {
            reader.hold(field, "a pattern is not carried over; list the files");
        }
        if let Some((other, _)) = other {
            let source = repository::of(self.application, other, reader, converted)?;
            return Ok(json!({"source": source, "path": clean_path(&file)}));
        }
        if file.starts_with("https://") || file.starts_with("http://") {
            refuse_login_in(&file, field, reader)?;
            return Ok(json!({"source": {"http": {"url": file}}}));
        } else if file.contains("://") {
            return Err(reader
                .note_for(field, "a plugin of Helm reads this file, and Freshet runs no plugin"));
        }
        let folder = if file.starts_with('/') { "" } else { self.path };
        let path = join_path(folder, file.trim_start_matches('/'));
        let path = path.ok_or_else(|| reader.note_for(field, "a file is outside the source"))?;
        Ok(json!({"source": self.source, "path": path}))
    }
}

fn inline_values(reader: &mut SpecReader) -> Result<Map<String, Value>, Refusal> {
    let written = reader.text("values")?.unwrap_or_default();
    if let Some(values) = reader.take("valuesObject")? {
        return Ok(values);
    }
    let documents = freshet_manifest::parse_documents(written.as_bytes(), &Limits::default())
        .map_err(|error| reader.note_for("values", error.to_string()))?;
    match documents.into_iter().next().unwrap_or_default() {
        Value::Null => Ok(Map::new()),
        Value::Object(values) => Ok(values),
        _ => Err(reader.note_for("values", "the values are not a YAML mapping")),
    }
}
