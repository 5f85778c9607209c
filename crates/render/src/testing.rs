//! Builds the arguments that this crate's tests need.

use clap::{Args, Command, FromArgMatches};
use freshet_api::{ComponentSpec, Reference};
use freshet_manifest::{Content, Limits, Location, Object, Tree};
use freshet_reason::{Fault, Reason};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::gather::{ReferenceReader, gather_inputs};
use crate::inputs::Inputs;
use crate::limits::LimitArgs;

/// Any value, from YAML.
pub fn yaml<T: DeserializeOwned>(text: &str) -> T {
    let value = freshet_manifest::parse(text.as_bytes(), &Limits::default()).unwrap();
    serde_json::from_value(value).unwrap()
}

/// A spec from YAML. Its source is inline unless the text has one.
pub fn spec(text: &str) -> ComponentSpec {
    let mut fields: serde_json::Map<_, _> = yaml(text);
    fields.entry("source").or_insert(json!({"inline": ""}));
    serde_json::from_value(fields.into()).unwrap()
}

/// The inputs of the Component team/shop, whose spec names no Secret or ConfigMap.
pub async fn inputs(text: &str) -> Inputs {
    FakeReader(Value::Null).gather(&spec(text)).await.unwrap()
}

pub fn object(api_version: &str, kind: &str, name: &str, annotations: &Value) -> Object {
    let metadata = json!({"name": name, "annotations": annotations});
    let body = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
    Object::new(body, Location::default()).unwrap()
}

/// A tree with these paths and texts. There must be at least two.
pub fn tree(files: &[(&str, &str)]) -> Tree {
    let files = files.iter().map(|&(path, text)| (path.into(), text.to_owned().into()));
    match Content::from_files(files.collect(), &Limits::default()).unwrap() {
        Content::Tree(tree) => tree,
        Content::File(_) => panic!("one file is not a tree"),
    }
}

pub fn default_limits() -> LimitArgs {
    let matches = LimitArgs::augment_args(Command::new("test")).get_matches_from(["test"]);
    LimitArgs::from_arg_matches(&matches).unwrap()
}

/// Reads from `{secrets: {NAME: …}, configMaps: {NAME: …}}`. The name `forbidden` is refused.
pub struct FakeReader(pub Value);

impl FakeReader {
    pub async fn gather(&mut self, spec: &ComponentSpec) -> Result<Inputs, Fault> {
        gather_inputs(spec, ("team", "shop"), &[], self).await
    }

    fn find<K: DeserializeOwned>(&self, kind: &str, name: &str) -> Result<K, Fault> {
        match &self.0[kind][name] {
            _ if name == "forbidden" => Err(Fault::new(Reason::Forbidden, "refused")),
            Value::Null => Err(Fault::new(Reason::NotFound, "absent")),
            found => Ok(K::deserialize(found).unwrap()),
        }
    }
}

impl ReferenceReader for FakeReader {
    async fn secret(&mut self, reference: &Reference) -> Result<Secret, Fault> {
        self.find("secrets", &reference.name)
    }

    async fn config_map(&mut self, reference: &Reference) -> Result<ConfigMap, Fault> {
        self.find("configMaps", &reference.name)
    }
}
