//! Rendering a Component in this process, with no cache and no reconciler.
//!
//! The source and its includes are fetched straight from their origins, unless a checkout stands in
//! for the source. A Secret or a ConfigMap that the spec names is looked for among the objects of
//! the same file first, and then in the cluster if there is one.

mod downloads;
mod reader;
mod references;
mod sets;

use std::fmt;

use freshet_apply::Client;
use freshet_fetcher::WebArgs;
use freshet_lifecycle::ObservedComponent;
use freshet_manifest::Object;
use freshet_proto::Digest;
use freshet_reason::Fault;
use freshet_render::{Inputs, LimitArgs, RenderContext, Rendered};

pub(crate) use self::downloads::Downloads;
pub(crate) use self::reader::{Content, ContentReader};
pub(crate) use self::references::FileThenCluster;
pub use self::sets::SetError;
use crate::checkout::{Checkout, CheckoutError, Replaced};
use crate::component_files::ComponentFiles;
use crate::spec::{SpecError, read_set_spec, read_spec};

/// Fetches and renders sources, within limits.
pub struct Renderer {
    web: WebArgs,
    pub(crate) limits: LimitArgs,
    checkout: Option<(Checkout, Replaced)>,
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
    /// A file was skipped, because it has neither `apiVersion` nor `kind`.
    Skipped {
        /// The Component, as `Component namespace/name`.
        component: String,
        /// The file's path in the source.
        file: String,
    },
    /// The source uses a feature that Freshet ignores.
    Unsupported {
        /// The Component, as `Component namespace/name`.
        component: String,
        /// The feature.
        feature: String,
    },
    /// There is a checkout, but it does not stand in for this Component's source.
    NotFromCheckout {
        /// The Component, as `Component namespace/name`.
        component: String,
    },
    /// The generator of a ComponentSet gives no entries.
    NoEntries {
        /// The set, as `ComponentSet namespace/name`.
        component: String,
    },
}

impl RenderWarning {
    /// The warning without the Component's name.
    pub(crate) fn text(&self) -> String {
        match self {
            Self::NotThePinnedRevision { digest, .. } => {
                format!(
                    "rendered the source's current content, {digest}, and not the pinned revision"
                )
            }
            Self::NoMatch { unmatched, .. } => format!("nothing matches {unmatched}"),
            Self::Skipped { file, .. } => {
                format!("skipped {file}, which has neither apiVersion nor kind")
            }
            Self::Unsupported { feature, .. } => format!("Freshet does not support {feature}"),
            Self::NotFromCheckout { .. } => {
                "its source is not the checkout's repository, and is used as it is".into()
            }
            Self::NoEntries { .. } => "spec.forEach gives no entries".into(),
        }
    }
}

impl fmt::Display for RenderWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::NotThePinnedRevision { component, .. }
        | Self::NoMatch { component, .. }
        | Self::Skipped { component, .. }
        | Self::Unsupported { component, .. }
        | Self::NotFromCheckout { component }
        | Self::NoEntries { component }) = self;
        write!(f, "{component}: {}", self.text())
    }
}

/// The warnings of a render of `component`.
pub(crate) fn warnings_of(component: &Object, rendered: &Rendered) -> Vec<RenderWarning> {
    let name = || component.id().to_string();
    let found = rendered.warnings.clone();
    let unmatched = found.unmatched.into_iter();
    let unmatched =
        unmatched.map(|unmatched| RenderWarning::NoMatch { component: name(), unmatched });
    let skipped =
        found.skipped.into_iter().map(|file| RenderWarning::Skipped { component: name(), file });
    let unsupported = found.unsupported.into_iter();
    let unsupported =
        unsupported.map(|feature| RenderWarning::Unsupported { component: name(), feature });
    unmatched.chain(skipped).chain(unsupported).collect()
}

/// The objects of `rendered`, without the CRDs that `component` skips.
pub(crate) fn applied_objects(rendered: Rendered, component: &ObservedComponent) -> Vec<Object> {
    let crds = component.chart_crds(&rendered.chart);
    rendered.objects.into_iter().filter(|object| !crds.skips(object.id())).collect()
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
        Self { web, limits, checkout: None }
    }

    /// Has `checkout` stand in for its repository among the sources of `files`. `repository` is
    /// the URL of that repository, if the user has named it.
    pub fn with_checkout(
        self,
        checkout: Checkout,
        files: &ComponentFiles,
        repository: Option<&str>,
    ) -> Result<Self, CheckoutError> {
        let generators =
            files.sets().filter_map(|(_, it)| read_set_spec(it).ok()?.for_each.folders);
        let mut specs: Vec<_> = generators.filter_map(|it| sets::spec_reading(&it).ok()).collect();
        specs.extend(files.components().filter_map(|(_, it)| read_spec(it).ok()));
        let replaced = Replaced::choose(&[&checkout], &specs, repository, true)?;
        Ok(Self { checkout: Some((checkout, replaced)), ..self })
    }

    /// The objects of every Component in `files`. No cluster is read, and nothing is masked.
    pub async fn render_files(
        &self,
        files: &ComponentFiles,
        mut on_warning: impl FnMut(&RenderWarning),
    ) -> Result<Vec<Object>, ComponentError<RenderError>> {
        let downloads = self.downloads();
        let mut objects = Vec::new();
        for (file, component) in files.components() {
            let near = files.references_near(file);
            let request = RenderRequest { component, near: &near, downloads: &downloads };
            let rendered =
                self.render(request, None, |_, _| RenderContext::default(), &mut on_warning);
            let rendered = Box::pin(rendered).await;
            let rendered = rendered.map_err(|error| ComponentError::new(component, error))?;
            objects.extend(applied_objects(rendered, &ObservedComponent::new(component.body())));
        }
        Ok(objects)
    }

    /// For one operation. A later operation must ask the origins again.
    pub(crate) fn downloads(&self) -> Downloads {
        Downloads::new(self.web.clone(), &self.limits)
    }

    /// `client` is for the cluster that the Component is in. `context_for` gets the content digest
    /// and the inputs.
    pub(crate) async fn render<'a>(
        &self,
        RenderRequest { component, near, downloads }: RenderRequest<'_>,
        client: Option<&Client>,
        context_for: impl FnOnce(Digest, &Inputs) -> RenderContext<'a>,
        on_warning: &mut impl FnMut(&RenderWarning),
    ) -> Result<Rendered, RenderError> {
        let spec = read_spec(component)?;
        let id = component.id();
        let checkout = self.checkout.as_ref().filter(|(_, replaced)| replaced.covers(&spec.source));
        let mut values_checkouts = Vec::new();
        if let Some((checkout, replaced)) = &self.checkout {
            values_checkouts.extend(replaced.among_values(&spec).map(|git| (git, checkout)));
        }
        let uses_checkout = checkout.is_some() || !values_checkouts.is_empty();
        if self.checkout.is_some() && !uses_checkout {
            on_warning(&RenderWarning::NotFromCheckout { component: id.to_string() });
        }
        let reader = ContentReader {
            spec: &spec,
            references: FileThenCluster::of(component, near, client),
            checkout: checkout.map(|(checkout, _)| checkout),
            values_checkouts,
            tries_without_credentials: uses_checkout,
            downloads,
            limits: self.limits.limits(),
        };
        let Content { read_set, inputs, version, source_digest } = reader.read(&id.name).await?;
        let digests =
            [source_digest.unwrap_or(read_set.digest), read_set.digest].map(|it| it.to_string());
        if spec.revision.pin.as_ref().is_some_and(|pin| !digests.contains(pin)) {
            let [digest, _] = digests;
            on_warning(&RenderWarning::NotThePinnedRevision { component: id.to_string(), digest });
        }
        let mut context = context_for(read_set.digest, &inputs);
        context.version = version;
        let rendered =
            freshet_render::render(read_set.blob, &inputs, context, &self.limits).await?;
        warnings_of(component, &rendered).iter().for_each(on_warning);
        Ok(rendered)
    }
}

/// One Component to render.
#[derive(Clone, Copy)]
pub(crate) struct RenderRequest<'a> {
    pub component: &'a Object,
    /// The Secrets and ConfigMaps that came with the Component.
    pub near: &'a [&'a Object],
    pub downloads: &'a Downloads,
}
