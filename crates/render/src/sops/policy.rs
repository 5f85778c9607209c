//! Decides which encrypted documents must be decrypted, and which are applied as they are. No I/O.

use serde_json::Value;

use super::metadata::CIPHERTEXT_PREFIX;

/// The annotations that keep an object encrypted, each with its value.
const OPT_OUTS: [(&str, &str); 2] =
    [("freshet.dev/decrypt", "false"), ("kustomize.toolkit.fluxcd.io/decrypt", "disabled")];

/// How a render uses a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    /// The file has objects to apply.
    Manifest,
    /// The file is a patch of kustomize.
    Patch,
    /// The file is a generator's input, or a values file.
    Data,
    /// A template of the chart may read the file.
    ChartFile,
}

impl Usage {
    /// Whether the file's documents are objects, or parts of objects.
    pub fn has_objects(self) -> bool {
        matches!(self, Self::Manifest | Self::Patch)
    }

    /// Whether this encrypted document is left as it is.
    pub fn keeps_encrypted(self, document: &Value, has_keys: bool) -> bool {
        let readable =
            |field: &str| document[field].as_str().filter(|it| !it.starts_with(CIPHERTEXT_PREFIX));
        let Some((api_version, kind)) = readable("apiVersion").zip(readable("kind")) else {
            return false;
        };
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        let is_custom = group.contains('.') && !group.ends_with(".k8s.io");
        // Several operators decrypt their own kind, such as SopsSecret or GlobalSopsSecret.
        let is_for_an_operator = is_custom && (kind.contains("Sops") || opts_out(document));
        match self {
            Self::Manifest => is_for_an_operator || is_custom && !has_keys,
            Self::Patch => is_for_an_operator,
            Self::Data => false,
            // The object is looked at again if the chart prints it.
            Self::ChartFile => true,
        }
    }
}

/// Whether an annotation says that the object is not to be decrypted.
pub fn opts_out(object: &Value) -> bool {
    OPT_OUTS.iter().any(|(name, word)| {
        let value = object["metadata"]["annotations"][name].as_str();
        value.is_some_and(|value| value.eq_ignore_ascii_case(word))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    #[test]
    fn only_a_custom_resource_can_stay_encrypted() {
        let opted_out = "metadata: {annotations: {kustomize.toolkit.fluxcd.io/decrypt: Disabled}}";
        for (document, [without_keys, with_keys]) in [
            ("apiVersion: v1, kind: Secret".to_owned(), [false, false]),
            (format!("apiVersion: v1, kind: Secret, {opted_out}"), [false, false]),
            ("apiVersion: apps/v1, kind: Deployment".into(), [false, false]),
            ("apiVersion: networking.k8s.io/v1, kind: Ingress".into(), [false, false]),
            ("apiVersion: a.io/v1, kind: 'ENC[AES256_GCM,data:a]'".into(), [false, false]),
            ("apiVersion: cluster.x-k8s.io/v1, kind: Cluster".into(), [true, false]),
            (format!("apiVersion: a.io/v1, kind: Widget, {opted_out}"), [true, true]),
            ("apiVersion: isindir.github.com/v1alpha3, kind: SopsSecret".into(), [true, true]),
        ] {
            let value = yaml(&format!("{{{document}}}"));
            let found = [false, true].map(|keys| Usage::Manifest.keeps_encrypted(&value, keys));
            assert_eq!(found, [without_keys, with_keys], "{document}");
            assert!(!Usage::Data.keeps_encrypted(&value, false));
        }
    }
}
