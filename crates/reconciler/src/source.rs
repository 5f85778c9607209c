//! Finds out what one Component's source has now, and reads the inputs that go with it.
//!
//! The head of a remote source comes from the feed, and `read_set.rs` finds what the inputs read
//! from it. An inline or ConfigMap source passes through no cache. Secrets and ConfigMaps are read
//! again only when their watch reports a change.

mod budgets;
mod head;
mod logins;
mod tokens;

use std::sync::Arc;

use freshet_api::{ComponentSpec, ConfigMapSource, Reference, Verify};
use freshet_lifecycle::{Head, ObservedComponent, ObservedSource, SourceHealth, Stored};
use freshet_proto::{Digest, SourceId};
use freshet_reason::{Fault, Reason};
use freshet_render::{Inputs, ReferenceReader, gather_inputs, remote_source, stable_hash};
use freshet_service::trace::TraceContext;
use k8s_openapi::api::core::v1::{ConfigMap, Secret, ServiceAccount};
use tokio::sync::Notify;
use tokio::time::Instant;

use self::tokens::Tokens;
use crate::context::Context;
use crate::feed::{Generation, Subscription};
use crate::includes::Requester;
use crate::local_content::LocalContent;
use crate::read_set::{ReadSetFinder, Search};
use crate::references::{Readers, Referenced};
use crate::trust::Trust;

/// A source, as one pass sees it.
pub struct ResolvedSource {
    /// `None` if the spec does not even say which source it means.
    id: Option<SourceId>,
    head: Option<Head>,
    /// The content of an inline or ConfigMap source.
    local: Option<LocalContent>,
    /// Set while the cache is known to be down.
    pub outage: Option<Fault>,
    pub health: SourceHealth,
    /// The traces of the fetch that found the head, and of the last fetch if that failed.
    pub traces: [TraceContext; 2],
}

impl ResolvedSource {
    fn new(id: Option<SourceId>, health: SourceHealth) -> Self {
        Self { id, head: None, local: None, outage: None, health, traces: Default::default() }
    }

    fn failing(id: Option<SourceId>, fault: Fault) -> Self {
        Self::new(id, SourceHealth::Failing(fault))
    }

    fn local(id: SourceId, local: LocalContent) -> Self {
        let mut head = Head::new(local.source.digest);
        head.version.clone_from(&local.source.version);
        Self { head: Some(head), local: Some(local), ..Self::new(Some(id), SourceHealth::Fine) }
    }

    fn has_head(&self, digest: Digest) -> bool {
        self.head.as_ref().is_some_and(|head| head.digest == digest)
    }

    /// The content with this digest, if it is not in the cache but here.
    pub fn local_content(&self, digest: Digest) -> Option<&LocalContent> {
        self.local.as_ref().filter(|local| local.source.digest == digest)
    }
}

/// A ConfigMap source, and the resourceVersion of its ConfigMap.
type ConfigMapVersion = (SourceId, Option<String>);

/// Reads one Component's source, and wakes its worker when the source or an input may have changed.
pub struct SourceResolver {
    context: Arc<Context>,
    wake: Arc<Notify>,
    secrets: Readers<Secret>,
    config_maps: Readers<ConfigMap>,
    accounts: Readers<ServiceAccount>,
    tokens: Tokens,
    /// Every pass resolves the source, so a ConfigMap is unpacked only once for each version.
    unpacked: Option<(ConfigMapVersion, Result<LocalContent, Fault>)>,
    subscription: Option<Subscription>,
    pub read_sets: ReadSetFinder,
    /// A value of the refresh annotation, and the fetch that will answer it.
    requested_refresh: Option<(String, Generation)>,
    handled_refresh: Option<String>,
}

impl SourceResolver {
    pub fn new(context: Arc<Context>, wake: Arc<Notify>, handled_refresh: Option<String>) -> Self {
        Self {
            read_sets: ReadSetFinder::new(context.clone(), wake.clone()),
            context,
            wake,
            secrets: Readers::default(),
            config_maps: Readers::default(),
            accounts: Readers::default(),
            tokens: Tokens::default(),
            unpacked: None,
            subscription: None,
            requested_refresh: None,
            handled_refresh,
        }
    }

    /// The last value of the refresh annotation for which the source was read.
    pub fn handled_refresh(&self) -> Option<&String> {
        self.handled_refresh.as_ref()
    }

    pub fn subscription(&self) -> Option<&Subscription> {
        self.subscription.as_ref()
    }

    pub fn retry_at(&self) -> Option<Instant> {
        [
            self.secrets.retry_at(),
            self.config_maps.retry_at(),
            self.accounts.retry_at(),
            self.tokens.due(),
            self.read_sets.retry_at(),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// Makes the next pass read again whatever could not be read.
    pub fn retry_now(&mut self) {
        self.secrets.retry_now();
        self.config_maps.retry_now();
        self.accounts.retry_now();
        self.tokens.retry_now();
        self.read_sets.retry_now();
    }

    /// Whether the source may have other content than `resolved` by now.
    pub fn has_changed_since(&self, resolved: &ResolvedSource) -> bool {
        let head = self.subscription.as_ref().and_then(|subscription| subscription.status().head);
        head.is_some_and(|head| !resolved.has_head(head.digest)) || self.config_maps.has_changed()
    }

    /// Returns the source for the executor, and the same with the inputs for the life cycle.
    pub async fn resolve(
        &mut self,
        component: &ObservedComponent,
        stored: &Stored,
    ) -> (ResolvedSource, ObservedSource) {
        let refresh = component.refresh.as_ref().filter(|&it| Some(it) != self.handled_refresh());
        let is_new_refresh = refresh.is_some_and(|value| {
            self.requested_refresh.as_ref().is_none_or(|(requested, _)| requested != value)
        });
        self.reserve_includes(component, stored);
        let earlier = self.subscription.take();
        let (mut source, inputs) = match &component.spec {
            Ok(_) if component.deleted_at.is_some() => {
                let fault = Fault::new(Reason::Terminating, "the Component is being deleted");
                (ResolvedSource::failing(None, fault.clone()), Err(fault))
            }
            Ok(spec) => self.read(component, spec, earlier, is_new_refresh).await,
            Err(fault) => (ResolvedSource::failing(None, fault.clone()), Err(fault.clone())),
        };
        self.drop_unused_readers();
        if let Some(value) = refresh.filter(|_| is_new_refresh) {
            let generation = self.subscription.as_ref().map_or(0, Subscription::refresh);
            self.requested_refresh = Some((value.clone(), generation));
            self.read_sets.refresh();
        }
        let answered = self.follow_subscription(&mut source);
        self.find_read_set(
            &mut source,
            component.spec.as_ref().ok().zip(inputs.as_ref().ok()),
            stored,
        )
        .await;
        let is_answered = |(_, generation): &mut (String, Generation)| {
            !source.health.is_unknown()
                && answered >= *generation
                && !self.read_sets.is_refreshing()
        };
        if let Some((value, _)) = self.requested_refresh.take_if(is_answered) {
            self.handled_refresh = Some(value);
        }
        self.show_refused_interval(component, &mut source.health);
        if let Err(fault) = &inputs {
            source.health = SourceHealth::Failing(fault.clone());
        }
        let ResolvedSource { id, head, health, .. } = &source;
        let observed = ObservedSource::new(id.clone(), inputs.ok(), head.clone(), health.clone());
        (source, observed.in_cache(self.subscription.is_some()))
    }

    fn drop_unused_readers(&mut self) {
        self.secrets.drop_unused();
        self.config_maps.drop_unused();
        self.accounts.drop_unused();
        self.tokens.drop_unused();
    }

    async fn read(
        &mut self,
        component: &ObservedComponent,
        spec: &ComponentSpec,
        earlier: Option<Subscription>,
        is_refresh: bool,
    ) -> (ResolvedSource, Result<Inputs, Fault>) {
        let context = self.context.clone();
        let wake = self.wake.clone();
        let trust = Trust::of(&component.namespace, &context.args);
        let access = Access { context: &context, trust: &trust, spec, wake: &wake, is_refresh };
        if is_refresh {
            self.tokens.renew_now();
        }
        let source = self.read_source(component, &access, earlier).await;
        let source = source.unwrap_or_else(|fault| ResolvedSource::failing(None, fault));
        let logins = self.read_logins(&access).await;
        let public_keys = self.read_public_keys(&access).await;
        self.read_sets.includes.set_requester(Requester {
            component: component.owner().name,
            source_id: source.id.clone(),
            trusted: trust.trusted,
            logins,
            public_keys,
        });
        let keys = source.local.as_ref().map_or(&[][..], |local| &local.source.keys);
        let name = (&*component.namespace, &*component.name);
        let inputs = gather_inputs(spec, name, keys, &mut InCluster(self, &access)).await;
        (source, inputs)
    }

    /// Adds what the feed knows about a remote source. Returns the last request that was answered.
    fn follow_subscription(&self, source: &mut ResolvedSource) -> Generation {
        let Some(subscription) = &self.subscription else { return Generation::MAX };
        let status = subscription.status();
        source.outage = match &status.health {
            SourceHealth::Unknown(it) if it.reason == Reason::CacheUnavailable => Some(it.clone()),
            _ => None,
        };
        source.head = status.head;
        source.health = status.health;
        source.traces = [status.change_trace, status.failure_trace];
        status.answered
    }

    /// Adds to the head what the inputs read from it.
    async fn find_read_set(
        &mut self,
        source: &mut ResolvedSource,
        wanted: Option<(&ComponentSpec, &Inputs)>,
        stored: &Stored,
    ) {
        let (Some(id), Some(head), Some((spec, inputs))) = (&source.id, &mut source.head, wanted)
        else {
            return self.read_sets.rest(source.id.as_ref());
        };
        let search = Search {
            spec,
            head,
            inputs,
            blob: None,
            local: source.local.as_ref(),
            frozen: &[],
            subscription: self.subscription.as_ref(),
            outage: source.outage.as_ref(),
        };
        match self.read_sets.in_head(id, search, stored, &source.traces[0]).await {
            Ok(content) => {
                head.changed_at = head.changed_at.max(self.read_sets.includes_changed_at());
                head.content = Some(content);
            }
            // A fault of the source itself says more.
            Err(health) if source.health == SourceHealth::Fine => source.health = health,
            Err(_) => {}
        }
    }

    /// For a remote source this only subscribes. The head then comes from the subscription.
    async fn read_source(
        &mut self,
        component: &ObservedComponent,
        access: &Access<'_>,
        earlier: Option<Subscription>,
    ) -> Result<ResolvedSource, Fault> {
        let Access { spec, trust, .. } = *access;
        let source = &spec.source;
        if let Some(config_map) = &source.config_map {
            return self.read_config_map(config_map, access).await;
        }
        self.unpacked = None;
        if let Some(text) = &source.inline {
            let local = LocalContent::inline(text);
            let id = stable_hash::of_inline_source(local.source.digest);
            return Ok(ResolvedSource::local(id, local));
        }

        let login = source.login();
        let credential =
            login.as_ref().map(|it| trust.name_of(it)).transpose()?.unwrap_or_default();
        let public_keys = match source.verify.as_ref().and_then(Verify::secret_ref) {
            Some(reference) => Some(access.read(&mut self.secrets, reference).await?),
            None => None,
        };
        let (id, mut remote) = remote_source(spec, &credential, trust.trusted, public_keys)?;
        remote.components = vec![component.owner().name];
        if let Some(login) = &login {
            match self.read_login(login, access).await {
                Ok(read) => (remote.credentials, remote.identity) = (read.keys, read.identity),
                Err(fault) => return Ok(ResolvedSource::failing(Some(id), fault)),
            }
        }
        self.subscription = Some(match earlier {
            Some(same) if *same.id() == id => {
                same.update(remote);
                same
            }
            _ => self.context.feed.subscribe(
                id.clone(),
                remote,
                self.wake.clone(),
                &self.context.budgets,
            ),
        });
        Ok(ResolvedSource::new(Some(id), SourceHealth::Fine))
    }

    async fn read_config_map(
        &mut self,
        source: &ConfigMapSource,
        access: &Access<'_>,
    ) -> Result<ResolvedSource, Fault> {
        let reference = source.reference();
        let namespace = access.trust.namespace_of(&reference)?;
        let key = source.key.clone();
        let id = stable_hash::of_config_map_source(namespace, &reference.name, key.as_deref());
        let config_map = match access.read(&mut self.config_maps, &reference).await {
            Ok(config_map) => config_map,
            Err(fault) => return Ok(ResolvedSource::failing(Some(id), fault)),
        };
        let version = (id.clone(), config_map.metadata.resource_version.clone());
        let local = if let Some((_, same)) =
            self.unpacked.take().filter(|(unpacked, _)| *unpacked == version)
        {
            same
        } else {
            let limits = self.context.args.limits.limits();
            LocalContent::of_config_map(config_map, key, limits, &self.read_sets.memory).await
        };
        Ok(match self.unpacked.insert((version, local)).1.clone() {
            Ok(local) => ResolvedSource::local(id, local),
            Err(fault) => ResolvedSource::failing(Some(id), fault),
        })
    }
}

struct InCluster<'a>(&'a mut SourceResolver, &'a Access<'a>);

impl ReferenceReader for InCluster<'_> {
    async fn secret(&mut self, name: &Reference) -> Result<Secret, Fault> {
        self.1.read(&mut self.0.secrets, name).await
    }

    async fn config_map(&mut self, name: &Reference) -> Result<ConfigMap, Fault> {
        self.1.read(&mut self.0.config_maps, name).await
    }
}

/// Reads the objects that a spec names, with the Component's rights.
#[derive(Clone, Copy)]
struct Access<'a> {
    context: &'a Context,
    trust: &'a Trust<'a>,
    spec: &'a ComponentSpec,
    wake: &'a Arc<Notify>,
    /// Read each object again, even if its watch has reported no change.
    is_refresh: bool,
}

impl Access<'_> {
    async fn read<K: Referenced>(
        &self,
        readers: &mut Readers<K>,
        reference: &Reference,
    ) -> Result<K, Fault> {
        let Self { context, trust, spec, wake, is_refresh } = *self;
        let name = (trust.namespace_of(reference)?, &*reference.name);
        let identity = trust.identity(spec.service_account_name.as_deref());
        let reader = readers.reader(&context.references, name, identity, wake);
        reader.read(&context.cluster, is_refresh).await
    }
}
