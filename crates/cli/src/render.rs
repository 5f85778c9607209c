//! `freshet render`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use freshet_api::Reference;
use freshet_apply::{Client, Resource};
use freshet_manifest::Object;
use freshet_proto::Digest;
use freshet_reconciler::{
    Inputs, LimitArgs, Local, Problem, Referents, Rendered, Site, credentials_of, remote_source,
};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::output::Format;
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

    #[command(flatten)]
    renderer: Renderer,
}

#[derive(clap::Args)]
pub struct Renderer {
    #[command(flatten, next_help_heading = "Limits")]
    web: freshet_fetcher::WebArgs,

    #[command(flatten)]
    pub limits: LimitArgs,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let (file, mut bodies) = (input::read(&self.filename, &self.namespace)?, Vec::new());
        for component in file.iter().filter(|object| input::is_component(object)) {
            let rendered = self.renderer.render(component, &file, None, Site::default()).await;
            bodies.extend(
                rendered
                    .with_context(|| component.id().to_string())?
                    .objects
                    .into_iter()
                    .map(Object::into_body),
            );
        }
        match self.output {
            Format::Json => Format::Json.print(&output::list(&bodies)),
            Format::Yaml => output::print(
                &bodies.iter().map(freshet_manifest::to_yaml).collect::<Vec<_>>().join("---\n"),
            ),
        }
    }
}

impl Renderer {
    /// It fetches the source itself. What the spec names is in `file`, or else at `home`.
    pub async fn render(
        &self,
        component: &Object,
        file: &[Object],
        home: Option<&Client>,
        site: Site<'_>,
    ) -> Result<Rendered> {
        let (spec, id) = (input::spec_of(component)?, component.id());
        let (source, namespace) = (&spec.source, id.namespace.as_deref().unwrap_or_default());
        let mut named = Named { file, namespace, client: home.cloned() };
        let local = match (&source.inline, &source.config_map) {
            (Some(text), _) => Some(Local::inline(text)),
            (_, Some(map)) => Some(Local::of(
                named.config_map(&map.reference()).await?,
                map.key.as_deref(),
                &self.limits.limits(),
            )?),
            _ => None,
        };
        let ((blob, version), keys) = if let Some(Local { blob, keys, version, .. }) = local {
            ((blob, version), keys)
        } else {
            let mut secret = async |reference: Option<&Reference>| match reference {
                Some(reference) => named.secret(reference).await.map(Some),
                None => Ok(None),
            };
            let public_keys =
                secret(source.verify.as_ref().and_then(|it| it.public_key_secret_ref.as_ref()))
                    .await?;
            let (_, mut remote) = remote_source(&spec, "", true, public_keys)?;
            remote.credentials =
                secret(source.secret_ref.as_ref()).await?.and_then(|it| credentials_of(it, &spec));
            let mut web = self.web.clone();
            web.allow_loopback();
            let download = freshet_fetcher::download(web, &self.limits.unpack, &remote).await;
            (download.map_err(Problem::from)?, Vec::new())
        };
        let digest = Digest::of(&blob).to_string();
        if spec.revision.pin.as_ref().is_some_and(|pin| *pin != digest) {
            eprintln!(
                "warning: {id}: this is of {digest}, which the source has now, and not of the pinned revision"
            );
        }
        let inputs = Inputs::gather(&spec, (namespace, &id.name), &keys, &mut named).await?;
        let rendered =
            freshet_reconciler::render(blob, &inputs, Site { version, ..site }, &self.limits)
                .await?;
        for unmatched in &rendered.remarks.unmatched {
            eprintln!("warning: {id}: nothing matches {unmatched}");
        }
        Ok(rendered)
    }
}

struct Named<'a> {
    file: &'a [Object],
    /// The Component's.
    namespace: &'a str,
    client: Option<Client>,
}

impl Named<'_> {
    async fn find<K: k8s_openapi::Resource + DeserializeOwned>(
        &self,
        resource: &Resource,
        reference: &Reference,
    ) -> Result<K, Problem> {
        let (kind, namespace, name) =
            (K::KIND, reference.namespace.as_deref().unwrap_or(self.namespace), &reference.name);
        let in_file = self.file.iter().find(|object| {
            let id = object.id();
            id.is("", kind) && id.name == *name && id.namespace.as_deref() == Some(namespace)
        });
        let missing = |why| Problem::new("NotFound", why);
        let found: Value = match (in_file, &self.client) {
            (Some(object), _) => object.body().clone(),
            (None, Some(client)) => {
                let live = client.get(&resource.object(Some(namespace), name)).await;
                let live = live.map_err(|error| Problem::new(error.reason(), error.to_string()))?;
                live.ok_or_else(|| missing(format!("{kind} {namespace}/{name} does not exist")))?
            }
            (None, None) => {
                return Err(missing(format!(
                    "render reads no cluster: put {kind} {namespace}/{name} in the same file"
                )));
            }
        };
        // The parser's message would quote a value.
        K::deserialize(found).map_err(|_| {
            let why = "is not valid: values must be strings, and base64 where the field says so";
            Problem::new("InvalidValues", format!("{kind} {namespace}/{name} {why}"))
        })
    }
}

impl Referents for Named<'_> {
    async fn secret(&mut self, name: &Reference) -> Result<Secret, Problem> {
        self.find(&Resource::SECRETS, name).await
    }

    async fn config_map(&mut self, name: &Reference) -> Result<ConfigMap, Problem> {
        self.find(&Resource::CONFIG_MAPS, name).await
    }
}
