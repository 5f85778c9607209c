//! Tracks one Component's includes, each as a source of its own.
//!
//! An include is tracked for as long as someone holds its [`Tracked`], and wakes the worker as the
//! Component's own source does.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use freshet_api::{ComponentSpec, Login, Reference};
use freshet_lifecycle::{Head, SourceHealth};
use freshet_proto::{SourceId, v1};
use freshet_reason::Fault;
use freshet_render::Include;
use freshet_service::sync::lock;
use k8s_openapi::api::core::v1::Secret;
use tokio::sync::Notify;

use crate::budgets::{Budgets, IncludeAccount, IncludeClaim};
use crate::feed::{Feed, Subscription};

/// How often the fetcher checks that the cache still has content that never changes.
const IMMUTABLE_INTERVAL_MILLIS: u64 = 3_600_000;

/// What the fetcher needs of a [`Login`]. The default is for a source that has none.
#[derive(Clone, Default)]
pub struct Credentials {
    /// See [`Login::name`].
    pub name: String,
    pub keys: Option<v1::Credentials>,
    pub identity: Option<v1::WorkloadIdentity>,
}

/// On whose behalf includes are fetched.
#[derive(Default)]
pub struct Requester {
    /// `namespace/name` of the Component.
    pub component: String,
    pub source_id: Option<SourceId>,
    pub trusted: bool,
    /// The logins that the spec names for the source or for its includes.
    pub logins: Vec<(Login, Result<Credentials, Fault>)>,
    /// The Secrets that the spec names for verifying includes.
    pub public_keys: Vec<(Reference, Result<Secret, Fault>)>,
}

/// What is known of an include.
#[derive(Debug, Clone, PartialEq)]
pub enum IncludeState {
    /// No fetch has answered yet.
    Unknown,
    Failing(Fault),
    Known(Box<Head>),
}

pub struct Tracked {
    subscription: Subscription,
    /// The generation of the last refresh. The head does not count until that is answered.
    awaited: AtomicU64,
    _claim: Option<IncludeClaim>,
}

impl Tracked {
    pub fn refresh(&self) {
        self.awaited.store(self.subscription.refresh(), Ordering::Relaxed);
    }

    pub fn subscription(&self) -> &Subscription {
        &self.subscription
    }

    pub fn is_refreshing(&self) -> bool {
        self.subscription.status().answered < self.awaited.load(Ordering::Relaxed)
    }

    /// A head that the last fetch could not confirm is not used.
    pub fn state(&self) -> IncludeState {
        let status = self.subscription.status();
        match (status.health, status.head) {
            (SourceHealth::Failing(fault), _) => IncludeState::Failing(fault),
            (_, Some(head)) => IncludeState::Known(head.into()),
            (_, None) => IncludeState::Unknown,
        }
    }
}

pub struct IncludeTracker {
    feed: Feed,
    budgets: Budgets,
    /// `None` in a trusted namespace, and before the first pass.
    pub account: Option<IncludeAccount>,
    wake: Arc<Notify>,
    pub requester: Requester,
    tracked: Mutex<HashMap<SourceId, Weak<Tracked>>>,
}

impl IncludeTracker {
    pub fn new(feed: Feed, budgets: Budgets, wake: Arc<Notify>) -> Self {
        let (requester, tracked) = Default::default();
        Self { feed, budgets, account: None, wake, requester, tracked }
    }

    /// An include stays tracked through passes that do not ask for it, and its token must not expire.
    pub fn set_requester(&mut self, requester: Requester) {
        let all: Vec<_> = lock(&self.tracked).values().filter_map(Weak::upgrade).collect();
        let logins = requester.logins.iter().filter_map(|(_, it)| it.as_ref().ok());
        for identity in logins.filter_map(|it| it.identity.as_ref()) {
            for tracked in &all {
                tracked.subscription.renew(identity);
            }
        }
        self.requester = requester;
    }

    /// Whether an include is polled less often than the spec says.
    pub fn is_any_slowed(&self) -> bool {
        let all = lock(&self.tracked);
        all.values().filter_map(Weak::upgrade).any(|tracked| tracked.subscription.is_slowed())
    }

    /// Tracks `include` with the present credentials and interval. The reason `Fetching` means that
    /// it is not known yet whether the namespace has room for it.
    pub fn track(&self, include: &Include, spec: &ComponentSpec) -> Result<Arc<Tracked>, Fault> {
        let Requester { component, source_id, trusted, logins, public_keys } = &self.requester;
        let login = include.login_in(spec).and_then(|named| logins.iter().find(|it| it.0 == named));
        let credentials = login.map(|it| it.1.clone()).transpose()?.unwrap_or_default();
        let keys = include
            .public_keys_in(spec)
            .and_then(|named| public_keys.iter().find(|(reference, _)| reference == named));
        let keys = keys.map(|(_, secret)| secret.clone()).transpose()?;
        let (id, mut source) = include.remote_source(spec, &credentials.name, *trusted, keys)?;
        source.credentials = credentials.keys;
        source.identity = credentials.identity;
        source.components = vec![component.clone()];
        source.included_by =
            source_id.iter().filter(|own| **own != id).map(ToString::to_string).collect();
        if include.is_immutable() {
            source.interval_millis = IMMUTABLE_INTERVAL_MILLIS;
        }

        let mut all = lock(&self.tracked);
        if let Some(tracked) = all.get(&id).and_then(Weak::upgrade) {
            tracked.subscription.update(source);
            return Ok(tracked);
        }
        let claim = self.account.as_ref().map(|it| it.claim(include.key(), &id)).transpose()?;
        let subscription =
            self.feed.subscribe(id.clone(), source, self.wake.clone(), &self.budgets);
        let tracked = Arc::new(Tracked { subscription, awaited: AtomicU64::new(0), _claim: claim });
        all.retain(|_, other| other.strong_count() > 0);
        all.insert(id, Arc::downgrade(&tracked));
        Ok(tracked)
    }
}
