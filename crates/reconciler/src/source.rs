//! What one Component's source holds now, whatever its kind, and the inputs that go with it.

pub mod named;
pub mod remote;

use std::sync::Arc;

use bytes::Bytes;
use freshet_api::{ComponentSpec, ConfigMapSource, Reference};
use freshet_proto::SourceId;
use freshet_service::trace::TraceContext;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use tokio::sync::Notify;
use tokio::time::Instant;

use self::named::Local;
use self::remote::{credentials_of, remote_source};
use crate::component::Observed;
use crate::context::Context;
use crate::feed::{Generation, Health, Offer, Standing, Subscription};
use crate::references::{Named, Readers};
use crate::trust::Trust;
use crate::{Inputs, Problem, Referents};

pub struct Look {
    /// `None` if the spec does not even say which source it means.
    pub id: Option<SourceId>,
    pub offer: Option<Offer>,
    /// The offer's bytes, where they are not in the cache.
    pub blob: Option<Bytes>,
    /// `None` while they cannot be read.
    pub inputs: Option<Inputs>,
    pub health: Health,
    /// Of the fetch that failed, if one did.
    pub failure_trace: TraceContext,
    /// As [`Local::keys`].
    keys: Vec<String>,
}

impl Look {
    fn new(id: Option<SourceId>, health: Health) -> Self {
        Self {
            id,
            offer: None,
            blob: None,
            inputs: None,
            health,
            failure_trace: TraceContext::default(),
            keys: Vec::new(),
        }
    }

    fn failing(id: Option<SourceId>, problem: Problem) -> Self {
        Self::new(id, Health::Failing(problem))
    }

    fn local(id: SourceId, Local { blob, digest, keys, version }: Local) -> Self {
        let offer = Offer {
            digest,
            version,
            etag: String::new(),
            changed_at: None,
            trace: TraceContext::default(),
        };
        Self { offer: Some(offer), blob: Some(blob), keys, ..Self::new(Some(id), Health::Fine) }
    }
}

type MapVersion = (SourceId, Option<String>);

pub struct Lookout {
    context: Arc<Context>,
    wake: Arc<Notify>,
    secrets: Readers<Secret>,
    config_maps: Readers<ConfigMap>,
    /// With the id and the resourceVersion that it is of, since every wake looks again.
    unpacked: Option<(MapVersion, Result<Local, Problem>)>,
    subscription: Option<Subscription>,
    /// The annotation's value, and the fetch that will answer it.
    asked_refresh: Option<(String, Generation)>,
    handled_refresh: Option<String>,
}

impl Lookout {
    pub fn new(context: Arc<Context>, wake: Arc<Notify>, handled_refresh: Option<String>) -> Self {
        let (secrets, config_maps) = (Readers::default(), Readers::default());
        Self {
            context,
            wake,
            secrets,
            config_maps,
            unpacked: None,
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
        self.secrets.retry_at().into_iter().chain(self.config_maps.retry_at()).min()
    }

    /// Has what could not be read asked for again.
    pub fn hurry(&mut self) {
        self.secrets.hurry();
        self.config_maps.hurry();
    }

    /// Whether the source may hold something else by now.
    pub fn has_moved_on(&self, look: &Look) -> bool {
        let offered =
            self.subscription.as_ref().and_then(|subscription| subscription.standing().offer);
        offered.is_some_and(|now| look.offer.as_ref().is_none_or(|then| then.digest != now.digest))
            || self.config_maps.has_changed()
    }

    pub async fn look(&mut self, component: &Observed) -> Look {
        let refresh = component
            .refresh
            .as_ref()
            .filter(|&value| Some(value) != self.handled_refresh.as_ref());
        let afresh = refresh.is_some_and(|value| {
            self.asked_refresh.as_ref().is_none_or(|(asked, _)| asked != value)
        });
        let (previous, context, wake) =
            (self.subscription.take(), self.context.clone(), self.wake.clone());
        let (look, inputs) = match &component.spec {
            Ok(spec) => {
                let reading = Reading {
                    context: &context,
                    trust: &Trust::of(&component.namespace, &context.args),
                    spec,
                    wake: &wake,
                    afresh,
                };
                let look = self
                    .look_at(component, &reading, previous)
                    .await
                    .unwrap_or_else(|problem| Look::failing(None, problem));
                let (id, mut cluster) =
                    ((&*component.namespace, &*component.name), InCluster(self, &reading));
                let inputs = Inputs::gather(spec, id, &look.keys, &mut cluster).await;
                (look, inputs)
            }
            Err(problem) => (Look::failing(None, problem.clone()), Err(problem.clone())),
        };
        self.secrets.sweep();
        self.config_maps.sweep();
        let look = self.with_standing(look, refresh, afresh);
        match inputs {
            Ok(inputs) => Look { inputs: Some(inputs), ..look },
            Err(problem) => Look { health: Health::Failing(problem), ..look },
        }
    }

    /// Adds what the subscription knows, and sees to the refresh annotation.
    fn with_standing(&mut self, look: Look, refresh: Option<&String>, afresh: bool) -> Look {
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
        reading: &Reading<'_>,
        previous: Option<Subscription>,
    ) -> Result<Look, Problem> {
        let (source, trust) = (&reading.spec.source, reading.trust);
        if let Some(map) = &source.config_map {
            return self.look_at_config_map(map, reading).await;
        }
        self.unpacked = None;
        if let Some(text) = &source.inline {
            let local = Local::inline(text);
            return Ok(Look::local(SourceId::derive("inline", &[&local.digest.hex()]), local));
        }

        let credential = match &source.secret_ref {
            Some(reference) => format!("{}/{}", trust.namespace_of(reference)?, reference.name),
            None => String::new(),
        };
        let public_keys =
            match source.verify.as_ref().and_then(|verify| verify.public_key_secret_ref.as_ref()) {
                Some(reference) => Some(reading.read(&mut self.secrets, reference).await?),
                None => None,
            };
        let (id, mut remote) =
            remote_source(reading.spec, &credential, trust.trusted, public_keys)?;
        remote.components = vec![component.owner().name];
        if let Some(reference) = &source.secret_ref {
            match reading.read(&mut self.secrets, reference).await {
                Ok(secret) => remote.credentials = credentials_of(secret, reading.spec),
                Err(problem) => return Ok(Look::failing(Some(id), problem)),
            }
        }
        self.subscription = Some(match previous {
            Some(same) if *same.id() == id => {
                same.update(remote);
                same
            }
            _ => self.context.feed.subscribe(id.clone(), remote, self.wake.clone()),
        });
        Ok(Look::new(Some(id), Health::Fine))
    }

    async fn look_at_config_map(
        &mut self,
        source: &ConfigMapSource,
        reading: &Reading<'_>,
    ) -> Result<Look, Problem> {
        let (reference, key) = (source.reference(), source.key.clone());
        let id = SourceId::derive(
            "configmap",
            &[
                reading.trust.namespace_of(&reference)?,
                &reference.name,
                key.as_deref().unwrap_or_default(),
            ],
        );
        let local = match reading.read(&mut self.config_maps, &reference).await {
            Ok(map) => {
                let (version, limits) = (
                    (id.clone(), map.metadata.resource_version.clone()),
                    self.context.args.limits.limits(),
                );
                let local = match self.unpacked.take().filter(|(of, _)| *of == version) {
                    Some((_, same)) => same,
                    None => {
                        tokio::task::spawn_blocking(move || Local::of(map, key.as_deref(), &limits))
                            .await?
                    }
                };
                self.unpacked.insert((version, local)).1.clone()
            }
            Err(problem) => Err(problem),
        };
        Ok(match local {
            Ok(local) => Look::local(id, local),
            Err(problem) => Look::failing(Some(id), problem),
        })
    }
}

struct InCluster<'a>(&'a mut Lookout, &'a Reading<'a>);

impl Referents for InCluster<'_> {
    async fn secret(&mut self, name: &Reference) -> Result<Secret, Problem> {
        self.1.read(&mut self.0.secrets, name).await
    }

    async fn config_map(&mut self, name: &Reference) -> Result<ConfigMap, Problem> {
        self.1.read(&mut self.0.config_maps, name).await
    }
}

/// What one look reads named objects by.
struct Reading<'a> {
    context: &'a Context,
    trust: &'a Trust<'a>,
    spec: &'a ComponentSpec,
    wake: &'a Arc<Notify>,
    afresh: bool,
}

impl Reading<'_> {
    /// With the Component's rights.
    async fn read<K: Named>(
        &self,
        readers: &mut Readers<K>,
        reference: &Reference,
    ) -> Result<K, Problem> {
        let Self { context, trust, spec, wake, afresh } = *self;
        let (name, identity) = (
            (trust.namespace_of(reference)?, &*reference.name),
            trust.identity(spec.service_account_name.as_deref()),
        );
        readers
            .reader(&context.references, name, identity, wake)
            .read(&context.cluster, afresh)
            .await
    }
}
