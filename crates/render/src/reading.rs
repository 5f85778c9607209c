//! The part of the inputs that decides which files are read.

use freshet_proto::Digest;
use serde_json::json;

use crate::inputs::Inputs;
use crate::plan::reads_files;

impl Inputs {
    /// Inputs with the same key have the same read set in any source. The key is never stored.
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
            customization.kustomize.as_ref().map(|overlay| &overlay.components),
            provider.map(|it| (it.spec.r#type, &it.spec.name, &it.spec.version, &it.files)),
        ]);
        Digest::of(parts.to_string())
    }
}
