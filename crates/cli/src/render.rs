//! `freshet render`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use freshet_api::Reference;
use freshet_manifest::Object;
use freshet_reconciler::{Content, Inputs, LimitArgs, Problem, credentials_of, remote_source};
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
        let content = if let Some(text) = &spec.source.inline {
            Content::single(text.clone())
        } else if let Some(map) = &spec.source.config_map {
            Content::from_config_map(find(file, &map.reference(), namespace)?, map.key.as_deref())?
        } else {
            let (_, mut source) = remote_source(&spec.source, "", true)?;
            if let Some(reference) = &spec.source.secret_ref {
                source.credentials = Some(credentials_of(find(file, reference, namespace)?));
            }
            Content::single(
                freshet_fetcher::download(self.web.clone(), &source)
                    .await
                    .map_err(Problem::from)?,
            )
        };
        Ok(Inputs::new(&spec, namespace).render(&content, &self.limits.limits())?)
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
