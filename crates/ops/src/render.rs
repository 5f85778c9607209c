//! Rendering a Component in this process, with no cache and no reconciler.
//!
//! The source is fetched straight from its origin. A Secret or a ConfigMap that the spec names is
//! looked for among the objects of the same file first, and then in the cluster if there is one.

use std::fmt;

use bytes::Bytes;
use freshet_api::{ComponentSpec, Reference};
use freshet_apply::{Client, Resource};
use freshet_fetcher::WebArgs;
use freshet_manifest::Object;
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use freshet_render::{
    LimitArgs, LocalSource, ReferenceReader, RenderContext, Rendered, credentials_of,
    gather_inputs, remote_source,
};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::spec::{SpecError, is_component, read_spec};

/// Fetches and renders sources, within limits.
#[derive(Debug, Clone)]
pub struct Renderer {
    web: WebArgs,
    pub(crate) limits: LimitArgs,
}

/// Something that a person should know about a render that went ahead.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum RenderWarning {
    /// The Component is pinned, and what was rendered is the source's present content.
    NotThePinnedRevision {
        /// The Component, as `Component namespace/name`.
        component: String,
        /// The digest that was rendered.
        digest: String,
    },
    /// A patch or an override matches no object.
    NoMatch {
        /// The Component, as `Component namespace/name`.
        component: String,
        /// The patch or the override.
        unmatched: String,
    },
}

impl fmt::Display for RenderWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotThePinnedRevision { component, digest } => write!(
                f,
                "{component}: rendered the source's current content, {digest}, \
                 and not the pinned revision"
            ),
            Self::NoMatch { component, unmatched } => {
                write!(f, "{component}: nothing matches {unmatched}")
            }
        }
    }
}

/// Why a Component could not be rendered.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RenderError {
    /// The spec is not valid.
    #[error(transparent)]
    Spec(#[from] SpecError),
    /// The source or an input could not be read, or does not render.
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// An error about one of the Components in a file.
#[derive(Debug, thiserror::Error)]
#[error("{component}")]
#[non_exhaustive]
pub struct ComponentError<E: std::error::Error + 'static> {
    /// The Component, as `Component namespace/name`.
    pub component: String,
    /// What went wrong.
    pub source: E,
}

impl<E: std::error::Error> ComponentError<E> {
    pub(crate) fn new(component: &Object, source: E) -> Self {
        Self { component: component.id().to_string(), source }
    }
}

impl Renderer {
    /// An origin may be on loopback, because the user who names it runs this process.
    pub fn new(mut web: WebArgs, limits: LimitArgs) -> Self {
        web.allow_loopback();
        Self { web, limits }
    }

    /// The objects of every Component in `file`. No cluster is read, and nothing is masked.
    pub async fn render_file(
        &self,
        file: &[Object],
        mut on_warning: impl FnMut(&RenderWarning),
    ) -> Result<Vec<Object>, ComponentError<RenderError>> {
        let mut objects = Vec::new();
        for component in file.iter().filter(|object| is_component(object)) {
            let context = RenderContext::default();
            let rendered = self.render(component, file, None, context, &mut on_warning).await;
            objects
                .extend(rendered.map_err(|error| ComponentError::new(component, error))?.objects);
        }
        Ok(objects)
    }

    /// `client` is for the cluster that the Component is in.
    pub(crate) async fn render(
        &self,
        component: &Object,
        file: &[Object],
        client: Option<&Client>,
        mut context: RenderContext<'_>,
        on_warning: &mut impl FnMut(&RenderWarning),
    ) -> Result<Rendered, RenderError> {
        let spec = read_spec(component)?;
        let id = component.id();
        let namespace = id.namespace.as_deref().unwrap_or_default();
        let mut references = FileThenCluster { file, namespace, client };
        let SourceContent { blob, version, keys } = self.fetch(&spec, &mut references).await?;
        let digest = Digest::of(&blob).to_string();
        if spec.revision.pin.as_ref().is_some_and(|pin| *pin != digest) {
            on_warning(&RenderWarning::NotThePinnedRevision { component: id.to_string(), digest });
        }
        let inputs = gather_inputs(&spec, (namespace, &id.name), &keys, &mut references).await?;
        context.version = version;
        let rendered = freshet_render::render(blob, &inputs, context, &self.limits).await?;
        for unmatched in rendered.warnings.unmatched.iter().cloned() {
            on_warning(&RenderWarning::NoMatch { component: id.to_string(), unmatched });
        }
        Ok(rendered)
    }

    async fn fetch(
        &self,
        spec: &ComponentSpec,
        references: &mut FileThenCluster<'_>,
    ) -> Result<SourceContent, Fault> {
        let source = &spec.source;
        if let Some(text) = &source.inline {
            return Ok(LocalSource::inline(text).into());
        }
        if let Some(named) = &source.config_map {
            let map = references.config_map(&named.reference()).await?;
            let limits = self.limits.limits();
            return Ok(LocalSource::from_config_map(map, named.key.as_deref(), &limits)?.into());
        }
        let public_keys = source.verify.as_ref().and_then(|it| it.public_key_secret_ref.as_ref());
        let public_keys = references.optional_secret(public_keys).await?;
        let (_, mut remote) = remote_source(spec, "", true, public_keys)?;
        let login = references.optional_secret(source.secret_ref.as_ref()).await?;
        remote.credentials = login.and_then(|secret| credentials_of(secret, spec));
        let download = freshet_fetcher::download(self.web.clone(), &self.limits.unpack, &remote);
        let (blob, version) = download.await.map_err(|failure| {
            Fault::new(failure.known_reason().unwrap_or(Reason::OriginError), failure.message)
        })?;
        Ok(SourceContent { blob, version, keys: Vec::new() })
    }
}

struct SourceContent {
    blob: Bytes,
    version: String,
    /// The keys of a ConfigMap source.
    keys: Vec<String>,
}

impl From<LocalSource> for SourceContent {
    fn from(LocalSource { blob, version, keys, .. }: LocalSource) -> Self {
        Self { blob, version, keys }
    }
}

/// Finds the Secrets and ConfigMaps that a spec names.
struct FileThenCluster<'a> {
    file: &'a [Object],
    /// The Component's namespace.
    namespace: &'a str,
    client: Option<&'a Client>,
}

impl FileThenCluster<'_> {
    async fn optional_secret(&mut self, name: Option<&Reference>) -> Result<Option<Secret>, Fault> {
        match name {
            Some(name) => self.secret(name).await.map(Some),
            None => Ok(None),
        }
    }

    async fn find<K: k8s_openapi::Resource + DeserializeOwned>(
        &self,
        resource: &Resource,
        reference: &Reference,
    ) -> Result<K, Fault> {
        let namespace = reference.namespace.as_deref().unwrap_or(self.namespace);
        let name = &reference.name;
        let described = format!("{} {namespace}/{name}", K::KIND);
        let in_file = self.file.iter().find(|object| {
            let id = object.id();
            id.is("", K::KIND) && id.name == *name && id.namespace.as_deref() == Some(namespace)
        });
        let found: Value = match (in_file, self.client) {
            (Some(object), _) => object.body().clone(),
            (None, Some(client)) => {
                let live = client.get(&resource.object(Some(namespace), name)).await?;
                let absent = || Fault::new(Reason::NotFound, format!("{described} does not exist"));
                live.ok_or_else(absent)?
            }
            (None, None) => {
                let message = format!(
                    "freshet render does not read from a cluster; \
                     put {described} in the same file as the Component"
                );
                return Err(Fault::new(Reason::NotFound, message));
            }
        };
        // The parser's own message would quote a value.
        K::deserialize(found).map_err(|_| {
            let why = "is not valid: its values must be strings, \
                and base64-encoded in a Secret's data and a ConfigMap's binaryData";
            Fault::new(Reason::InvalidValues, format!("{described} {why}"))
        })
    }
}

impl ReferenceReader for FileThenCluster<'_> {
    async fn secret(&mut self, name: &Reference) -> Result<Secret, Fault> {
        self.find(&Resource::SECRETS, name).await
    }

    async fn config_map(&mut self, name: &Reference) -> Result<ConfigMap, Fault> {
        self.find(&Resource::CONFIG_MAPS, name).await
    }
}
