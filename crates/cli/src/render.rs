//! `freshet render`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use freshet_api::Reference;
use freshet_manifest::Object;
use freshet_reconciler::{
    Inputs, LimitArgs, Local, Problem, Referents, Site, credentials_of, remote_source,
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
        let (source, mut file) = (&spec.source, InFile { objects: file, namespace });
        let local = match (&source.inline, &source.config_map) {
            (Some(text), _) => Some(Local::inline(text)),
            (_, Some(map)) => Some(Local::of(
                file.find(&map.reference())?,
                map.key.as_deref(),
                &self.limits.limits(),
            )?),
            _ => None,
        };
        let ((blob, version), keys) = if let Some(Local { blob, keys, version, .. }) = local {
            ((blob, version), keys)
        } else {
            let secret =
                |reference: Option<&Reference>| reference.map(|it| file.find(it)).transpose();
            let public_keys = secret(
                source.verify.as_ref().and_then(|verify| verify.public_key_secret_ref.as_ref()),
            )?;
            let (_, mut remote) = remote_source(&spec, "", true, public_keys)?;
            remote.credentials = secret(source.secret_ref.as_ref())?
                .and_then(|secret| credentials_of(secret, &spec));
            let download =
                freshet_fetcher::download(self.web.clone(), &self.limits.unpack, &remote).await;
            (download.map_err(Problem::from)?, Vec::new())
        };
        let inputs =
            Inputs::gather(&spec, (namespace, &component.id().name), &keys, &mut file).await?;
        let site = Site { version, ..Site::default() };
        let rendered = freshet_reconciler::render(blob, &inputs, site, &self.limits).await?;
        for unmatched in &rendered.remarks.unmatched {
            eprintln!("warning: {}: nothing matches {unmatched}", component.id());
        }
        Ok(rendered.objects)
    }
}

struct InFile<'a> {
    objects: &'a [Object],
    /// The Component's.
    namespace: &'a str,
}

impl InFile<'_> {
    fn find<K: k8s_openapi::Resource + DeserializeOwned>(
        &self,
        reference: &Reference,
    ) -> Result<K, Problem> {
        let (kind, namespace, name) =
            (K::KIND, reference.namespace.as_deref().unwrap_or(self.namespace), &reference.name);
        let found = self.objects.iter().find(|object| {
            let id = object.id();
            id.is("", kind) && id.name == *name && id.namespace.as_deref() == Some(namespace)
        });
        let found = found.ok_or_else(|| {
            Problem::new(
                "NotFound",
                format!("render reads no cluster: put {kind} {namespace}/{name} in the same file"),
            )
        })?;
        // The parser's message would quote a value.
        K::deserialize(found.body()).map_err(|_| {
            let why = "is not valid: values must be strings, and base64 where the field says so";
            Problem::new("InvalidValues", format!("{kind} {namespace}/{name} {why}"))
        })
    }
}

impl Referents for InFile<'_> {
    async fn secret(&mut self, name: &Reference) -> Result<Secret, Problem> {
        self.find(name)
    }

    async fn config_map(&mut self, name: &Reference) -> Result<ConfigMap, Problem> {
        self.find(name)
    }
}
