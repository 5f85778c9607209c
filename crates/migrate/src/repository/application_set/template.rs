//! Fills the parameters of a generator into the template of an ApplicationSet.
//!
//! Go templates are run by Helm, which has the same functions as Argo CD, other than `slugify`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::LazyLock;

use freshet_ops::preview::Previewer;
use regex::Regex;
use serde_json::{Value, json};

use crate::fields::{entries, text};

/// A call of Argo CD's function `normalize`.
static NORMALIZE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"((?:\{\{-?|\||\()\s*)normalize(\W)").expect("the pattern is valid")
});
const HELPERS: &str = r#"{{ define "normalize" }}{{ regexReplaceAll "[^a-z0-9.-]" (lower .) "-" | trimAll "-." }}{{ end }}"#;

pub struct Template<'a> {
    pub previewer: &'a Previewer,
    pub is_go: bool,
}

impl Template<'_> {
    /// `template` with each set of parameters, in the keys and in the strings.
    pub async fn render(&self, template: &Value, all: &[Value]) -> Result<Vec<Value>, String> {
        if !self.is_go {
            let fill =
                |parameters| with_strings(template, &mut |it| replaced(it, &flattened(parameters)));
            return Ok(all.iter().map(fill).collect());
        }
        let mut texts = Vec::new();
        with_strings(template, &mut |it| {
            texts.extend(it.contains("{{").then(|| it.to_owned()));
            String::new()
        });
        let results = if texts.is_empty() || all.is_empty() {
            Value::Null
        } else {
            self.run(&texts, all).await?
        };
        let fill = |set: usize| {
            with_strings(template, &mut |own| match texts.iter().position(|it| it == own) {
                Some(at) => text(&results[format!("{set}-{at}")]).into(),
                None => own.into(),
            })
        };
        Ok((0..all.len()).map(fill).collect())
    }

    /// As [`Self::render`], for the second generator of a matrix. Its `values` are filled in later.
    pub async fn render_generator(
        &self,
        generator: &Value,
        all: &[Value],
    ) -> Result<Vec<Value>, String> {
        let mut rest = generator.clone();
        let pointer = if rest["clusters"].is_object() { "/clusters/values" } else { "/git/values" };
        let values = rest.pointer_mut(pointer).map(Value::take);
        let mut rendered = self.render(&rest, all).await?;
        for generator in &mut rendered {
            if let Some((place, values)) = generator.pointer_mut(pointer).zip(values.as_ref()) {
                place.clone_from(values);
            }
        }
        Ok(rendered)
    }

    /// The result of each text for each set, under the key `SET-TEXT`.
    async fn run(&self, texts: &[String], all: &[Value]) -> Result<Value, String> {
        let mut helpers = HELPERS.to_owned();
        let mut output =
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: results}\ndata:\n".to_owned();
        output.push_str("{{- range $set, $it := .Values.sets }}\n");
        for (at, own) in texts.iter().enumerate() {
            let own = NORMALIZE.replace_all(own, r#"${1}include "normalize"$2"#);
            let _ = writeln!(helpers, r#"{{{{ define "text{at}" }}}}{own}{{{{ end }}}}"#);
            let _ = writeln!(
                output,
                r#"  "{{{{ $set }}}}-{at}": {{{{ include "text{at}" $it | toJson }}}}"#
            );
        }
        output.push_str("{{- end }}\n");
        let files = [
            ("Chart.yaml", "{apiVersion: v2, name: template, version: 1.0.0}".into()),
            ("values.yaml", json!({"sets": all}).to_string()),
            ("templates/_texts.tpl", helpers),
            ("templates/results.yaml", output),
        ];
        let objects =
            self.previewer.chart(files.map(|(path, it)| (path.into(), it.into())).into()).await;
        let objects = objects.map_err(|fault| format!("the template cannot be run: {fault}"))?;
        Ok(objects.first().map(|it| it.body()["data"].clone()).unwrap_or_default())
    }
}

/// A text as the name of an object.
pub fn normalized(text: &str) -> String {
    let name =
        text.to_lowercase().replace(|it: char| !it.is_ascii_alphanumeric() && it != '.', "-");
    name.trim_matches(['-', '.']).into()
}

/// `value` with each of its keys and strings edited.
pub fn with_strings(value: &Value, edit: &mut impl FnMut(&str) -> String) -> Value {
    match value {
        Value::String(text) => edit(text).into(),
        Value::Array(items) => items.iter().map(|it| with_strings(it, edit)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, it)| (edit(key), with_strings(it, edit))).collect()
        }
        other => other.clone(),
    }
}

/// The parameters by their paths, such as `cluster.name`.
fn flattened(value: &Value) -> BTreeMap<String, String> {
    let numbered =
        value.as_array().into_iter().flatten().enumerate().map(|(at, it)| (at.to_string(), it));
    let mut all = BTreeMap::new();
    for (key, inner) in entries(value).map(|(key, it)| (key.clone(), it)).chain(numbered) {
        match inner {
            Value::Null => {}
            Value::String(text) => drop(all.insert(key, text.clone())),
            Value::Bool(_) | Value::Number(_) => drop(all.insert(key, inner.to_string())),
            _ => all.extend(
                flattened(inner).into_iter().map(|(path, it)| (format!("{key}.{path}"), it)),
            ),
        }
    }
    all
}

/// Replaces each `{{name}}`. As in Argo CD, one with an unknown name stays.
fn replaced(text: &str, parameters: &BTreeMap<String, String>) -> String {
    let mut pieces = text.split("{{");
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece
            .split_once("}}")
            .and_then(|(name, rest)| Some((parameters.get(name.trim())?, rest)))
        {
            Some((value, rest)) => result.extend([value, rest]),
            None => result.extend(["{{", piece]),
        }
    }
    result
}
