//! A chart's values: layers, which merge as Helm merges the files of `-f`.
//!
//! A layer from a Secret or a ConfigMap has its content in the inputs. A layer from a source only
//! names its file, whose bytes are in the read set. `values_files.rs` fills those layers in before
//! Helm runs.

mod large_integers;
mod layer;
mod origin;
mod set_value;
mod target_path;

use bytes::Bytes;
use serde_json::{Map, Value};

pub use self::large_integers::large_integers;
pub use self::layer::{LaterDocuments, ValuesFile, ValuesLayer};
pub use self::origin::ValuesOrigin;
pub use self::set_value::set_value;
pub use self::target_path::TargetPath;

pub type Values = Map<String, Value>;

/// The content of a layer's file.
pub struct FoundFile {
    /// The index of the layer.
    pub layer: usize,
    /// What messages call the file.
    pub name: String,
    pub bytes: Bytes,
}

/// The last layer is `helmRelease.values`.
pub fn merged(layers: &[ValuesLayer]) -> Values {
    let mut all = Values::new();
    for layer in layers {
        if let Some((path, value)) = layer.single_value() {
            path.set(&mut all, value);
        } else {
            // Helm merges the documents of a file first, and the order matters after a null.
            let mut file = Values::new();
            layer.documents().for_each(|document| merge(&mut file, document));
            merge(&mut all, &file);
        }
    }
    // A list of the last layer has replaced the list that a target path was set in.
    let own = layers.last().map(|layer| &layer.values);
    for (path, value) in layers.iter().rev().filter_map(ValuesLayer::single_value) {
        if own.is_some_and(|own| path.is_gap_in_item(own)) && path.is_gap_in_item(&all) {
            path.set(&mut all, value);
        }
    }
    all
}

/// Two mappings merge. Any other value replaces what is below it.
pub fn merge(base: &mut Values, over: &Values) {
    for (key, value) in over {
        match (base.get_mut(key), value) {
            (Some(Value::Object(base)), Value::Object(over)) => merge(base, over),
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

#[cfg(test)]
mod tests {
    use freshet_manifest::Limits;

    use super::*;
    use crate::testing::yaml;

    /// Each text is a values file, or `PATH=VALUE`.
    fn merged_texts(texts: &[&str]) -> Values {
        let layer = |text: &&str| {
            let (path, text) = text.split_once('=').map_or((None, *text), |(a, b)| (Some(a), b));
            let mut layer = ValuesLayer { target_path: path.map(Into::into), ..Default::default() };
            layer.read(text.as_bytes(), &Limits::default()).unwrap();
            layer
        };
        merged(&texts.iter().map(layer).collect::<Vec<_>>())
    }

    #[test]
    fn a_target_path_is_set_in_the_layers_below_it_and_yields_to_those_above() {
        for (texts, expected) in [
            (&["a: [{b: 1}, 2]", "a[0].c=x", ""][..], "a: [{b: 1, c: x}, 2]"),
            (&["a: 1", "a.b=007", ""], "a: {b: '007'}"),
            (&["a.b=x", "a: {b: 1}"], "a: {b: 1}"),
            (&["a.b=x", "a: null"], "a: null"),
            (&["a[0].b=x", "a: []"], "a: []"),
            (&["a[0].b=x", "a: [{b: null}]"], "a: [{b: null}]"),
            (&["a[0].b=x", "a: [{c: 1}]", ""], "a: [{c: 1}]"),
            (&["a[0].b.c=x", "a[0].b.c=z", "a: [{d: 1}]"], "a: [{b: {c: z}, d: 1}]"),
        ] {
            assert_eq!(merged_texts(texts), yaml::<Values>(expected), "{texts:?}");
        }
    }
}
