//! The part of the inputs that decides which files are read.

use freshet_proto::Digest;
use serde_json::{Map, Value, json};

use crate::inputs::Inputs;
use crate::plan::reads_files;
use crate::values::ValuesFile;

impl Inputs {
    /// Inputs with the same key read the same files of any source. The key is never stored.
    pub fn reading_key(&self) -> Digest {
        let customization = &self.customization;
        let provider = customization.provider.as_ref();
        let parts = json!([
            self.path,
            self.named_files,
            self.exclude,
            self.exclude_file,
            self.skips_submodules,
            self.release.as_ref().map(|it| reads_files(it.values().to_string().as_bytes())),
            self.values_files().map(|(_, file)| file).collect::<Vec<_>>(),
            customization.kustomize.as_ref().map(|overlay| &overlay.components),
            provider.map(|it| (it.spec.r#type, &it.spec.name, &it.spec.version, &it.files)),
        ]);
        Digest::of(parts.to_string())
    }

    /// As [`Self::reading_key`], and such inputs have the same includes too. A boolean among a chart's
    /// values may turn on a subchart, whose schema may refer to a remote one.
    pub fn read_set_key(&self) -> Digest {
        fn switches(values: &Value) -> Option<Value> {
            let inner = values.as_object().into_iter().flatten();
            let inner: Map<_, _> =
                inner.filter_map(|(key, it)| Some((key.clone(), switches(it)?))).collect();
            values.as_bool().map(Value::from).or((!inner.is_empty()).then(|| inner.into()))
        }
        let switches = self.release.as_ref().and_then(|release| switches(&release.values()));
        Digest::of(json!([self.reading_key(), switches]).to_string())
    }

    /// The values files that are read from a source, each with the index of its layer.
    pub(crate) fn values_files(&self) -> impl Iterator<Item = (usize, &ValuesFile)> {
        let layers = self.release.iter().flat_map(|release| &release.layers).enumerate();
        layers.filter_map(|(index, layer)| Some((index, layer.file.as_ref()?)))
    }
}
