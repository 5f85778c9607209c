//! `freshet render`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use freshet_api::Reference;
use freshet_manifest::Object;
use freshet_reconciler::{
    Inputs, LimitArgs, Local, Problem, Site, credentials_of, layer_of, remote_source,
};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{input, output};

#[derive(clap::Args)]
pub struct Args {
    /// Components, with any Secrets and ConfigMaps that they name; - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: PathBuf,

    /// The namespace of a Component that names none
    #[arg(short, long, default_value = "freshet-system")]
    namespace: String,

    /// json is one List
    #[arg(short, long, value_enum, default_value = "yaml")]
    output: Format,

    #[command(flatten, next_help_heading = "Limits")]
    web: freshet_fetcher::WebArgs,

    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Yaml,
    Json,
}

impl Args {
    pub async fn run(mut self) -> Result<()> {
        self.web.allow_loopback();
        let file = input::read(&self.filename, &self.namespace)?;
        let mut rendered = Vec::new();
        for component in file.iter().filter(|object| input::is_component(object)) {
            let objects =
                self.render(component, &file).await.with_context(|| component.id().to_string())?;
            rendered.extend(objects.into_iter().map(Object::into_body));
        }
        output::print(&match self.output {
            Format::Json => format!(
                "{:#}\n",
                json!({"apiVersion": "v1", "kind": "List", "items": Value::Array(rendered)})
            ),
            Format::Yaml => {
                rendered.iter().map(freshet_manifest::to_yaml).collect::<Vec<_>>().join("---\n")
            }
        })
    }

    async fn render(&self, component: &Object, file: &[Object]) -> Result<Vec<Object>> {
        let spec = input::spec_of(component)?;
        let namespace = component.id().namespace.as_deref().unwrap_or(&self.namespace);
        let (source, limits) = (&spec.source, self.limits.limits());
        let local = match (&source.inline, &source.config_map) {
            (Some(text), _) => Some(Local::inline(text)),
            (_, Some(map)) => Some(Local::of(
                find(file, &map.reference(), namespace)?,
                map.key.as_deref(),
                &limits,
            )?),
            _ => None,
        };
        let (blob, keys) = if let Some(Local { blob, keys, .. }) = local {
            (blob, keys)
        } else {
            let secret = |reference: Option<&Reference>| {
                reference.map(|reference| find(file, reference, namespace)).transpose()
            };
            let public_keys = secret(
                source.verify.as_ref().and_then(|verify| verify.public_key_secret_ref.as_ref()),
            )?;
            let (_, mut remote) = remote_source(source, "", true, public_keys)?;
            remote.credentials = secret(source.secret_ref.as_ref())?.map(credentials_of);
            let blob =
                freshet_fetcher::download(self.web.clone(), &self.limits.unpack, &remote).await;
            (blob.map_err(Problem::from)?, Vec::new())
        };
        let mut layers = Vec::new();
        for values in spec.helm_release.iter().flat_map(|release| &release.values_from) {
            if let Some(secret) = &values.secret_ref {
                layers
                    .push(layer_of(find::<Secret>(file, &secret.reference(), namespace)?, secret)?);
            } else if let Some(map) = &values.config_map_ref {
                layers.push(layer_of(find::<ConfigMap>(file, &map.reference(), namespace)?, map)?);
            }
        }
        let inputs = Inputs::new(&spec, (namespace, &component.id().name), layers, &keys);
        Ok(freshet_reconciler::render(blob, &inputs, Site::default(), &self.limits).await?.objects)
    }
}

fn find<K: k8s_openapi::Resource + DeserializeOwned>(
    file: &[Object],
    reference: &Reference,
    namespace: &str,
) -> Result<K> {
    let (kind, namespace, name) =
        (K::KIND, reference.namespace.as_deref().unwrap_or(namespace), &reference.name);
    let found = file.iter().find(|object| {
        let id = object.id();
        id.is("", kind) && id.name == *name && id.namespace.as_deref() == Some(namespace)
    });
    let found = found.with_context(|| {
        format!("render reads no cluster: put {kind} {namespace}/{name} in the same file")
    })?;
    // The parser's message would quote a value.
    K::deserialize(found.body()).ok().with_context(|| {
        format!("{kind} {namespace}/{name} is not valid: values must be strings, and base64 where the field says so")
    })
}
