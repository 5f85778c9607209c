//! Converts the repository of an ApplicationSet's Git generator, with its credentials.

use std::collections::BTreeMap;

use freshet_manifest::Object;
use serde_json::{Value, json};

use super::source::INTERVAL;
use super::{Application, repository};
use crate::import::{Converted, ImportContext, Names, Options, new_secret, remove_empty_fields};
use crate::input::ImportInput;
use crate::spec_reader::{Note, Refusal, SpecReader};

/// The source that a Git generator reads.
pub struct GeneratorSource {
    pub source: Value,
    /// The Secrets that the source needs, and that do not exist yet.
    pub secrets: Vec<Value>,
    pub notes: Vec<Note>,
}

impl GeneratorSource {
    /// `generator` has the settings of a Git generator of `set`. The new Secrets are in `namespace`.
    pub fn of(
        set: &Object,
        generator: &Value,
        input: &ImportInput,
        namespace: &str,
    ) -> Result<Self, Refusal> {
        let options = &Options { namespace: namespace.into(), ..Options::default() };
        let (names, repositories) = (&Names::default(), &BTreeMap::new());
        let context =
            &ImportContext { input, options, names, repositories, has_placeholders: false };
        // The template's project decides which credentials may be used.
        let project = json!({"project": set.body()["spec"]["template"]["spec"]["project"]});
        let object =
            &set.clone().edited(|body| body["spec"] = project).unwrap_or_else(|_| set.clone());
        let own = json!({"repoURL": generator["repoURL"], "targetRevision": generator["revision"]});
        let (mut reader, mut converted) =
            (SpecReader::of(object, "").nested("generators"), Converted::default());
        let mut source =
            repository::of(&Application { object, context }, &own, &mut reader, &mut converted)?;
        remove_empty_fields(&mut source);
        let seconds = generator["requeueAfterSeconds"].as_u64().filter(|it| *it > 0);
        source["interval"] = seconds.map_or(INTERVAL.into(), |it| format!("{it}s")).into();
        let secrets =
            converted.secrets.iter().map(|(name, keys)| new_secret(namespace, name, keys));
        Ok(Self { source, secrets: secrets.collect(), notes: reader.finish() })
    }
}
