//! What one Component's source holds now, whatever its kind.

use std::sync::Arc;

use freshet_api::{ComponentSpec, Reference, Source};
use freshet_proto::{Digest, OriginUrl, SourceId, v1};
use freshet_service::trace::TraceContext;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::component::Observed;
use crate::context::Context;
use crate::feed::{Generation, Health, Offer, Standing, Subscription};
use crate::references::{Named, Reader};
use crate::trust::Trust;
use crate::{Content, Problem};

pub struct Look {
    /// `None` if the spec does not even say which source it means.
    pub id: Option<SourceId>,
    pub offer: Option<Offer>,
    /// The offer's bytes, where they are not in the cache.
    pub content: Option<Content>,
    pub health: Health,
    /// Of the fetch that failed, if one did.
    pub failure_trace: TraceContext,
}

impl Look {
    fn new(id: Option<SourceId>, health: Health) -> Self {
        Self { id, offer: None, content: None, health, failure_trace: TraceContext::default() }
    }

    fn failing(id: Option<SourceId>, problem: Problem) -> Self {
        Self::new(id, Health::Failing(problem))
    }

    fn local(id: SourceId, content: Content) -> Self {
        let offer = Offer {
            digest: content.digest(),
            version: String::new(),
            etag: String::new(),
            changed_at: None,
            trace: TraceContext::default(),
        };
        Self { offer: Some(offer), content: Some(content), ..Self::new(Some(id), Health::Fine) }
    }
}

pub struct Lookout {
    context: Arc<Context>,
    wake: Arc<Notify>,
    secret: Option<Reader<Secret>>,
    config_map: Option<Reader<ConfigMap>>,
    subscription: Option<Subscription>,
    /// The annotation's value, and the fetch that will answer it.
    asked_refresh: Option<(String, Generation)>,
    handled_refresh: Option<String>,
}

impl Lookout {
    pub fn new(context: Arc<Context>, wake: Arc<Notify>, handled_refresh: Option<String>) -> Self {
        Self {
            context,
            wake,
            secret: None,
            config_map: None,
            subscription: None,
            asked_refresh: None,
            handled_refresh,
        }
    }

    pub fn handled_refresh(&self) -> Option<&String> {
        self.handled_refresh.as_ref()
    }

    pub fn subscription(&self) -> Option<&Subscription> {
        self.subscription.as_ref()
    }

    pub fn retry_at(&self) -> Option<Instant> {
        let secret = self.secret.as_ref().and_then(Reader::retry_at);
        secret.or(self.config_map.as_ref().and_then(Reader::retry_at))
    }

    /// Whether the source may hold something else by now.
    pub fn has_moved_on(&self, look: &Look) -> bool {
        let offered =
            self.subscription.as_ref().and_then(|subscription| subscription.standing().offer);
        offered.is_some_and(|now| look.offer.as_ref().is_none_or(|then| then.digest != now.digest))
            || self.config_map.as_ref().is_some_and(Reader::has_changed)
    }

    pub async fn look(&mut self, component: &Observed) -> Look {
        let refresh = component
            .refresh
            .as_ref()
            .filter(|&value| Some(value) != self.handled_refresh.as_ref());
        let afresh = refresh.is_some_and(|value| {
            self.asked_refresh.as_ref().is_none_or(|(asked, _)| asked != value)
        });
        let previous = self.subscription.take();
        let look = match &component.spec {
            Ok(spec) => self.look_at(component, spec, previous, afresh).await,
            Err(problem) => Err(problem.clone()),
        };
        let look = look.unwrap_or_else(|problem| {
            (self.secret, self.config_map) = (None, None);
            Look::failing(None, problem)
        });
        let Some(subscription) = &self.subscription else {
            self.handled_refresh = refresh.cloned().or(self.handled_refresh.take());
            return look;
        };
        if let Some(value) = refresh.filter(|_| afresh) {
            self.asked_refresh = Some((value.clone(), subscription.refresh()));
        }
        let Standing { offer, health, answered, failure_trace } = subscription.standing();
        if !matches!(health, Health::Unknown(_))
            && let Some((value, _)) =
                self.asked_refresh.take_if(|(_, generation)| answered >= *generation)
        {
            self.handled_refresh = Some(value);
        }
        Look { offer, health, failure_trace, ..look }
    }

    /// For a remote source it subscribes, and leaves the offer to the subscription.
    async fn look_at(
        &mut self,
        component: &Observed,
        spec: &ComponentSpec,
        previous: Option<Subscription>,
        afresh: bool,
    ) -> Result<Look, Problem> {
        let context = self.context.clone();
        let trust = Trust::of(&component.namespace, &context.args);
        let reading = Reading { context: &context, trust: &trust, spec, wake: &self.wake, afresh };
        let source = &spec.source;
        self.secret.take_if(|_| source.secret_ref.is_none());
        self.config_map.take_if(|_| source.config_map.is_none());

        if let Some(text) = &source.inline {
            let id = SourceId::derive("inline", &[&Digest::of(text).hex()]);
            return Ok(Look::local(id, Content::single(text.clone())));
        }
        if let Some(map) = &source.config_map {
            let (reference, key) = (&map.reference(), &map.key);
            let (namespace, key) = (trust.namespace_of(reference)?, key.as_deref());
            let id = SourceId::derive(
                "configmap",
                &[namespace, &reference.name, key.unwrap_or_default()],
            );
            let map = reading.read(&mut self.config_map, reference).await;
            return Ok(match map.and_then(|map| Content::from_config_map(map, key)) {
                Ok(content) => Look::local(id, content),
                Err(problem) => Look::failing(Some(id), problem),
            });
        }

        let credential = match &source.secret_ref {
            Some(reference) => format!("{}/{}", trust.namespace_of(reference)?, reference.name),
            None => String::new(),
        };
        let (id, mut remote) = remote_source(source, &credential, trust.trusted)?;
        remote.components = vec![component.owner().name];
        if let Some(reference) = &source.secret_ref {
            match reading.read(&mut self.secret, reference).await {
                Ok(secret) => remote.credentials = Some(credentials_of(secret)),
                Err(problem) => return Ok(Look::failing(Some(id), problem)),
            }
        }
        self.subscription = Some(match previous {
            Some(same) if *same.id() == id => {
                same.update(remote);
                same
            }
            _ => context.feed.subscribe(id.clone(), remote, self.wake.clone()),
        });
        Ok(Look::new(Some(id), Health::Fine))
    }
}

/// Reads named objects with the Component's rights.
struct Reading<'a> {
    context: &'a Context,
    trust: &'a Trust<'a>,
    spec: &'a ComponentSpec,
    wake: &'a Arc<Notify>,
    afresh: bool,
}

impl Reading<'_> {
    async fn read<K: Named>(
        &self,
        reader: &mut Option<Reader<K>>,
        reference: &Reference,
    ) -> Result<K, Problem> {
        let (namespace, name) = (self.trust.namespace_of(reference)?, &reference.name);
        let identity = self.trust.identity(self.spec.service_account_name.as_deref());
        reader.take_if(|reader| !reader.reads(namespace, name, &identity));
        let new =
            || Reader::new(&self.context.references, namespace, name, identity, self.wake.clone());
        reader.get_or_insert_with(new).read(&self.context.cluster, self.afresh).await
    }
}

/// What the fetcher is told of a source, less the credential's value.
///
/// The credential's name and the trust are part of the id, so a Component shares content only with
/// those that could have fetched it themselves.
pub fn remote_source(
    source: &Source,
    credential: &str,
    trusted: bool,
) -> Result<(SourceId, v1::Source), Problem> {
    let invalid = |why: &dyn ToString| Problem::new("InvalidSpec", why.to_string());
    let http = source
        .http
        .as_ref()
        .ok_or_else(|| invalid(&"the source is of no kind that this build knows"))?;
    let url: OriginUrl =
        http.url.parse().map_err(|error: freshet_proto::Invalid| invalid(&error))?;
    let interval = source
        .interval
        .duration()
        .ok_or_else(|| invalid(&"interval is not a duration, such as 1m"))?;
    let url = url.expose().as_str();
    let id =
        SourceId::derive("http", &[url, credential, if trusted { "trusted" } else { "tenant" }]);
    let remote = v1::Source {
        source_id: id.to_string(),
        origin: Some(v1::source::Origin::Http(v1::HttpOrigin { url: url.into() })),
        interval_millis: interval.as_millis().try_into().unwrap_or(u64::MAX),
        trusted,
        ..v1::Source::default()
    };
    Ok((id, remote))
}

pub fn credentials_of(secret: Secret) -> v1::Credentials {
    let binary = secret.data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0.into()));
    let text = secret.string_data.into_iter().flatten().map(|(key, text)| (key, text.into()));
    let known = binary.chain(text).filter(|(key, _)| v1::Credentials::KEYS.contains(&key.as_str()));
    v1::Credentials { keys: known.collect() }
}
