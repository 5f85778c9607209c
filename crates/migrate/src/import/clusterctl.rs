//! Reads a `clusterctl.yaml`: the URLs of providers, and image overrides.

use std::collections::BTreeMap;

use freshet_api::ProviderType;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Note;
use crate::tool::provider_type;

/// The parts of a `clusterctl.yaml` that an import uses.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Clusterctl {
    providers: Vec<Listed>,
    /// The key is `all`, a provider's label, or `<label>/<image>`.
    images: BTreeMap<String, Override>,
    /// A note for each field of the file that is not used.
    #[serde(skip)]
    pub notes: Vec<Note>,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    r#type: String,
    url: String,
}

#[derive(Clone, Default, Deserialize)]
struct Override {
    repository: Option<String>,
    name: Option<String>,
    tag: Option<String>,
}

impl Clusterctl {
    /// Reads the parsed file. An error quotes no value, because the file's variables are often
    /// credentials.
    pub fn parse(file: &Value) -> Result<Self, String> {
        let mut notes = Vec::new();
        let mut note = |path: serde_ignored::Path<'_>| {
            let text = "not carried over: only providers and images are imported; \
                put variables in the provider's Secret";
            notes.push(Note { field: path.to_string(), text: text.into() });
        };
        if file.is_null() {
            return Ok(Self::default());
        }
        let parsed: Self =
            serde_path_to_error::deserialize(serde_ignored::Deserializer::new(file, &mut note))
                .map_err(|error| {
                    format!("{} does not have the format that clusterctl expects", error.path())
                })?;
        Ok(Self { notes, ..parsed })
    }

    pub(super) fn url_of(&self, kind: ProviderType, name: &str) -> Option<String> {
        let is_it = |it: &&Listed| it.name == name && provider_type(&it.r#type) == Some(kind);
        self.providers.iter().find(is_it).map(|listed| listed.url.clone())
    }

    /// The `spec.images` of a provider. An override for one image wins over an override for the
    /// provider, which wins over `all`.
    pub(super) fn images_of(&self, label: &str) -> Vec<Value> {
        let over = |base: Override, key: &str| {
            let own = self.images.get(key).cloned().unwrap_or_default();
            Override {
                repository: own.repository.or(base.repository),
                name: own.name.or(base.name),
                tag: own.tag.or(base.tag),
            }
        };
        let common = over(over(Override::default(), "all"), label);
        let single = self.images.keys().filter_map(|key| {
            Some((key.strip_prefix(label)?.strip_prefix('/')?, over(common.clone(), key)))
        });
        let rules =
            [("", common.clone())].into_iter().chain(single).filter_map(|(image, wanted)| {
                // A rule that matches every image cannot set a name.
                let name = wanted.name.filter(|_| !image.is_empty());
                let to = (wanted.repository.is_some() || name.is_some()).then(|| {
                    let repository =
                        wanted.repository.as_deref().unwrap_or("*").trim_end_matches('/');
                    format!("{repository}/{}", name.as_deref().unwrap_or(image))
                });
                (to.is_some() || wanted.tag.is_some())
                    .then(|| json!({"from": format!("*/{image}"), "to": to, "tag": wanted.tag}))
            });
        rules.collect()
    }

    /// Whether a `name` is given to every image of this provider.
    pub(super) fn renames_all(&self, label: &str) -> bool {
        ["all", label].iter().any(|key| self.images.get(*key).is_some_and(|it| it.name.is_some()))
    }
}
