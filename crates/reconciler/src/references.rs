//! The Secrets and ConfigMaps that Components name.
//!
//! One metadata watch of each kind says when one changes. Contents are read by each Component with
//! its own rights, and only then.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use freshet_apply::watch::News;
use freshet_apply::{Client, Cluster, Identity, Resource};
use freshet_service::sync::lock;
use freshet_service::{Backoff, Host};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde::de::DeserializeOwned;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

use crate::Problem;

pub trait Named: k8s_openapi::Resource + Clone + DeserializeOwned + Send + 'static {
    const RESOURCE: Resource;
}

impl Named for Secret {
    const RESOURCE: Resource = Resource::SECRETS;
}

impl Named for ConfigMap {
    const RESOURCE: Resource = Resource::CONFIG_MAPS;
}

/// Kind, namespace and name.
type Key = (&'static str, String, String);

#[derive(Clone, Default)]
pub struct References(Arc<Mutex<HashMap<Key, Vec<Weak<Signal>>>>>);

struct Signal {
    deletions_only: bool,
    changed: AtomicBool,
    wake: Arc<Notify>,
}

impl References {
    /// Returns once both watches run, so that no change falls between a read and its watch.
    pub async fn start(cluster: &Cluster, host: &Host) -> Self {
        let references = Self::default();
        let listed = [
            references.watch::<Secret>(cluster, host),
            references.watch::<ConfigMap>(cluster, host),
        ];
        futures::future::join_all(listed).await;
        references
    }

    fn watch<K: Named>(&self, cluster: &Cluster, host: &Host) -> oneshot::Receiver<()> {
        let (listed, first_list) = oneshot::channel::<()>();
        let (references, cluster, mut listed) = (self.clone(), cluster.clone(), Some(listed));
        host.spawn(async move {
            let on_news = |news: News<'_>| match news {
                News::Changed(object) => references.on_change(K::KIND, object, false),
                News::Deleted(object) => references.on_change(K::KIND, object, true),
                News::ListDone(_) => {
                    drop(listed.take());
                    let all = lock(&references.0);
                    let signals = all
                        .iter()
                        .filter(|(key, _)| key.0 == K::KIND)
                        .flat_map(|(_, signals)| signals);
                    signals.for_each(|signal| raise(signal, true));
                }
                News::Listing | News::Listed(_) | News::Failed(_) => {}
            };
            cluster.watch(&K::RESOURCE, "", true, on_news).await;
        });
        first_list
    }

    fn on_change(&self, kind: &'static str, object: &serde_json::Value, deleted: bool) {
        let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default().to_owned();
        let key = (kind, text("namespace"), text("name"));
        lock(&self.0).get(&key).into_iter().flatten().for_each(|signal| raise(signal, deleted));
    }

    pub fn deletion<K: Named>(&self, namespace: &str, name: &str, wake: Arc<Notify>) -> Interest {
        self.interest((K::KIND, namespace.into(), name.into()), true, wake)
    }

    fn interest(&self, key: Key, deletions_only: bool, wake: Arc<Notify>) -> Interest {
        let signal = Arc::new(Signal { deletions_only, changed: false.into(), wake });
        lock(&self.0).entry(key.clone()).or_default().push(Arc::downgrade(&signal));
        Interest { references: self.clone(), key, signal }
    }
}

fn raise(signal: &Weak<Signal>, maybe_deleted: bool) {
    if let Some(signal) = signal.upgrade().filter(|signal| maybe_deleted || !signal.deletions_only)
    {
        signal.changed.store(true, Ordering::SeqCst);
        signal.wake.notify_one();
    }
}

/// Wakes a worker when one object may have changed.
pub struct Interest {
    references: References,
    key: Key,
    signal: Arc<Signal>,
}

impl Interest {
    /// Whether it has done so since the last call.
    pub fn take(&self) -> bool {
        self.signal.changed.swap(false, Ordering::SeqCst)
    }
}

/// Each with whether it has been used since the last sweep.
#[derive(Default)]
pub struct Readers<K>(Vec<(Reader<K>, bool)>);

impl<K: Named> Readers<K> {
    pub fn reader(
        &mut self,
        references: &References,
        (namespace, name): (&str, &str),
        identity: Identity,
        wake: &Arc<Notify>,
    ) -> &mut Reader<K> {
        let key = (K::KIND, namespace.into(), name.into());
        let known =
            self.0.iter().position(|(it, _)| it.interest.key == key && it.identity == identity);
        let reader = match known {
            Some(index) => self.0.swap_remove(index).0,
            None => Reader {
                interest: references.interest(key, false, wake.clone()),
                identity,
                last: None,
                retry_at: None,
                backoff: Backoff::new(Duration::from_secs(1), Duration::from_secs(30)),
            },
        };
        &mut self.0.push_mut((reader, true)).0
    }

    pub fn sweep(&mut self) {
        self.0.retain_mut(|(_, is_used)| std::mem::take(is_used));
    }

    pub fn has_changed(&self) -> bool {
        self.0.iter().any(|(reader, _)| reader.interest.signal.changed.load(Ordering::SeqCst))
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.0.iter().filter_map(|(reader, _)| reader.retry_at).min()
    }

    pub fn hurry(&mut self) {
        self.0
            .iter_mut()
            .flat_map(|(reader, _)| &mut reader.retry_at)
            .for_each(|at| *at = Instant::now());
    }
}

/// One Component's view of one named object.
pub struct Reader<K> {
    interest: Interest,
    identity: Identity,
    last: Option<Result<K, Problem>>,
    retry_at: Option<Instant>,
    backoff: Backoff,
}

impl<K: Named> Reader<K> {
    /// Asks the server only if the object may have changed, or if `afresh`.
    pub async fn read(&mut self, cluster: &Cluster, afresh: bool) -> Result<K, Problem> {
        let changed = self.interest.take();
        let due = self.retry_at.is_some_and(|at| at <= Instant::now());
        let result = match self.last.take() {
            Some(last) if !(changed || due || afresh) => last,
            last => self.get(&cluster.client_as(self.identity.clone()), last).await,
        };
        self.last.insert(result).clone()
    }

    async fn get(
        &mut self,
        client: &Client,
        last: Option<Result<K, Problem>>,
    ) -> Result<K, Problem> {
        let (kind, namespace, name) = &self.interest.key;
        match client.get(&K::RESOURCE.object(Some(namespace), name)).await {
            Ok(found) => {
                self.retry_at = None;
                self.backoff.reset();
                found.ok_or_else(|| {
                    Problem::new("NotFound", format!("{kind} {namespace}/{name} does not exist"))
                })
            }
            // No event says that a right was granted, so this is asked again.
            Err(error) => {
                self.retry_at = Some(Instant::now() + self.backoff.next_delay());
                match last {
                    Some(Ok(known)) if error.reason() == "ServerError" => Ok(known),
                    _ => Err(Problem::new(
                        error.reason(),
                        format!("cannot read {kind} {namespace}/{name}: {error}"),
                    )),
                }
            }
        }
    }
}

impl Drop for Interest {
    fn drop(&mut self) {
        let mut all = lock(&self.references.0);
        if let Some(signals) = all.get_mut(&self.key) {
            signals.retain(|signal| signal.as_ptr() != Arc::as_ptr(&self.signal));
            if signals.is_empty() {
                all.remove(&self.key);
            }
        }
    }
}
