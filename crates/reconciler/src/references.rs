//! The Secrets, ConfigMaps and ServiceAccounts that Components name.
//!
//! One metadata watch of each kind says when one changes. Contents are read by each Component with
//! its own rights, and only then. Few Components name a ServiceAccount, so that watch begins with the
//! first that does.

mod shared_reads;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use freshet_apply::watch::WatchEvent;
use freshet_apply::{Cluster, Identity, Resource};
use freshet_reason::{Fault, Reason};
use freshet_record::RecordIndex;
use freshet_service::sync::lock;
use freshet_service::{Backoff, ServiceHost};
use k8s_openapi::api::core::v1::{ConfigMap, Secret, ServiceAccount};
use serde::de::DeserializeOwned;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

use self::shared_reads::SharedReads;
use crate::unheld_records::UnheldRecords;

/// A kind that a spec can refer to.
pub trait Referenced: k8s_openapi::Resource + Clone + DeserializeOwned + Send + 'static {
    const RESOURCE: Resource;
}

impl Referenced for Secret {
    const RESOURCE: Resource = Resource::SECRETS;
}

impl Referenced for ConfigMap {
    const RESOURCE: Resource = Resource::CONFIG_MAPS;
}

impl Referenced for ServiceAccount {
    const RESOURCE: Resource = Resource::SERVICE_ACCOUNTS;
}

/// Kind, namespace and name.
type Key = (&'static str, String, String);

#[derive(Clone, Default)]
pub struct References {
    flags: Arc<Mutex<HashMap<Key, Vec<Weak<ChangeFlag>>>>>,
    names_service_account: Arc<Notify>,
    reads: Arc<SharedReads>,
}

struct ChangeFlag {
    deletions_only: bool,
    changed: AtomicBool,
    wake: Arc<Notify>,
}

impl References {
    /// Returns once the first two watches run, so that no change falls between a read and its watch.
    pub async fn start(
        cluster: &Cluster,
        host: &ServiceHost,
        records: (UnheldRecords, RecordIndex),
    ) -> Self {
        let references = Self::default();
        let listed = [
            references.watch::<Secret>(cluster, host, Some(records)),
            references.watch::<ConfigMap>(cluster, host, None),
        ];
        // The end of its first list has every reader read again.
        drop(references.watch::<ServiceAccount>(cluster, host, None));
        futures::future::join_all(listed).await;
        references
    }

    fn watch<K: Referenced>(
        &self,
        cluster: &Cluster,
        host: &ServiceHost,
        records: Option<(UnheldRecords, RecordIndex)>,
    ) -> oneshot::Receiver<()> {
        let (listed, first_list) = oneshot::channel::<()>();
        let references = self.clone();
        let cluster = cluster.clone();
        let mut listed = Some(listed);
        host.spawn(async move {
            if K::RESOURCE == Resource::SERVICE_ACCOUNTS {
                references.names_service_account.notified().await;
            }
            let mut on_event = |event: WatchEvent<'_>| match event {
                WatchEvent::Changed(object) => references.on_change(K::KIND, object, false),
                WatchEvent::Deleted(object) => references.on_change(K::KIND, object, true),
                WatchEvent::ListDone(_) => {
                    drop(listed.take());
                    let all = lock(&references.flags);
                    let flags =
                        all.iter().filter(|(key, _)| key.0 == K::KIND).flat_map(|(_, flags)| flags);
                    flags.for_each(|flag| raise(flag, true));
                }
                WatchEvent::Listing | WatchEvent::Listed(_) | WatchEvent::Failed(_) => {}
            };
            let on_event = |event: WatchEvent<'_>| {
                if let Some((unheld, index)) = &records {
                    unheld.on_secret(&event);
                    index.on_event(&event);
                }
                on_event(event);
            };
            if records.is_some() {
                cluster.watch(&K::RESOURCE, "", true, on_event).await;
            } else {
                cluster.watch_changes(&K::RESOURCE, on_event).await;
            }
        });
        first_list
    }

    fn on_change(&self, kind: &'static str, object: &serde_json::Value, deleted: bool) {
        let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default().to_owned();
        let key = (kind, text("namespace"), text("name"));
        lock(&self.flags).get(&key).into_iter().flatten().for_each(|flag| raise(flag, deleted));
    }

    /// Notifies `wake` when the object may have been deleted.
    pub fn on_deletion<K: Referenced>(
        &self,
        namespace: &str,
        name: &str,
        wake: &Arc<Notify>,
    ) -> Interest {
        self.interest((K::KIND, namespace.into(), name.into()), true, wake.clone())
    }

    /// Notifies `wake` when the object may have been created, changed or deleted.
    pub fn on_change_of<K: Referenced>(
        &self,
        namespace: &str,
        name: &str,
        wake: &Arc<Notify>,
    ) -> Interest {
        self.interest((K::KIND, namespace.into(), name.into()), false, wake.clone())
    }

    fn interest(&self, key: Key, deletions_only: bool, wake: Arc<Notify>) -> Interest {
        if key.0 == <ServiceAccount as k8s_openapi::Resource>::KIND {
            self.names_service_account.notify_one();
        }
        let flag = Arc::new(ChangeFlag { deletions_only, changed: false.into(), wake });
        lock(&self.flags).entry(key.clone()).or_default().push(Arc::downgrade(&flag));
        Interest { references: self.clone(), key, flag }
    }
}

fn raise(flag: &Weak<ChangeFlag>, maybe_deleted: bool) {
    if let Some(flag) = flag.upgrade().filter(|flag| maybe_deleted || !flag.deletions_only) {
        flag.changed.store(true, Ordering::SeqCst);
        flag.wake.notify_one();
    }
}

/// Wakes a worker when one object may have changed.
pub struct Interest {
    references: References,
    key: Key,
    flag: Arc<ChangeFlag>,
}

impl Interest {
    /// Whether the object may have changed since the last call.
    pub fn take_change(&self) -> bool {
        self.flag.changed.swap(false, Ordering::SeqCst)
    }
}

/// One Component's readers of one kind, each with whether it was used since the last `drop_unused`.
#[derive(Default)]
pub struct Readers<K>(Vec<(Reader<K>, bool)>);

impl<K: Referenced> Readers<K> {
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

    pub fn drop_unused(&mut self) {
        self.0.retain_mut(|(_, is_used)| std::mem::take(is_used));
    }

    pub fn has_changed(&self) -> bool {
        self.0.iter().any(|(reader, _)| reader.interest.flag.changed.load(Ordering::SeqCst))
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.0.iter().filter_map(|(reader, _)| reader.retry_at).min()
    }

    pub fn retry_now(&mut self) {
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
    last: Option<Result<K, Fault>>,
    retry_at: Option<Instant>,
    backoff: Backoff,
}

impl<K: Referenced> Reader<K> {
    /// Asks the server only if the object may have changed, or if `is_refresh`.
    pub async fn read(&mut self, cluster: &Cluster, is_refresh: bool) -> Result<K, Fault> {
        let changed = self.interest.take_change();
        let due = self.retry_at.is_some_and(|at| at <= Instant::now());
        let result = match self.last.take() {
            Some(last) if !(changed || due || is_refresh) => last,
            last => Box::pin(self.get(cluster, last)).await,
        };
        self.last.insert(result).clone()
    }

    async fn get(&mut self, cluster: &Cluster, last: Option<Result<K, Fault>>) -> Result<K, Fault> {
        let (kind, namespace, name) = &self.interest.key;
        let path = K::RESOURCE.object(Some(namespace), name);
        match self.interest.references.reads.get(cluster, &self.identity, &path).await {
            Ok(found) => {
                self.retry_at = None;
                self.backoff.reset();
                found.ok_or_else(|| {
                    Fault::new(
                        Reason::NotFound,
                        format!("{kind} {namespace}/{name} does not exist"),
                    )
                })
            }
            // No watch tells when a right is granted, so a timer retries the read.
            Err(error) => {
                self.retry_at = Some(Instant::now() + self.backoff.next_delay());
                match last {
                    Some(Ok(known)) if error.typed_reason() == Reason::ServerError => Ok(known),
                    _ => Err(Fault::new(
                        error.typed_reason(),
                        format!("cannot read {kind} {namespace}/{name}: {error}"),
                    )),
                }
            }
        }
    }
}

impl Drop for Interest {
    fn drop(&mut self) {
        let mut all = lock(&self.references.flags);
        if let Some(flags) = all.get_mut(&self.key) {
            flags.retain(|flag| flag.as_ptr() != Arc::as_ptr(&self.flag));
            if flags.is_empty() {
                all.remove(&self.key);
            }
        }
    }
}
