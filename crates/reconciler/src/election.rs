//! One reconciler of a shard writes at a time: the holder of a Lease.
//!
//! Each change to the Lease is a compare-and-swap. The times in the Lease are not used, because clocks
//! may differ. A follower measures on its own clock how long the Lease has not changed. The leader
//! measures from before it sent its last renewal, and stops writing after two thirds of the duration.

mod observer;

use std::sync::Arc;
use std::time::Duration;

use freshet_apply::{ApiError, Client, Cluster, Resource};
use freshet_proto::Digest;
use freshet_service::{ReadinessGate, flag};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use self::observer::LeaseObserver;

const LEASES: Resource = Resource::from_static("coordination.k8s.io", "v1", "leases", true);
const SHARD_LABEL: &str = "freshet.dev/shard";
/// After a request for the Lease has failed.
const RETRY: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, clap::Args)]
#[group(id = "election")]
pub struct Args {
    /// Reconcile only the Components that this label selector matches
    #[arg(long, env = "FRESHET_SELECTOR")]
    pub selector: Option<String>,

    /// Reconcile only the Components whose freshet.dev/shard label has this value [default: the
    /// Components without that label]
    #[arg(long, env = "FRESHET_SHARD", value_name = "NAME", value_parser = shard)]
    pub shard: Option<String>,

    /// Elect a leader, so that several reconcilers can run. Only the reconciler that holds the
    /// shard's Lease writes
    #[arg(long, env = "FRESHET_LEADER_ELECT")]
    pub leader_elect: bool,

    /// How long the other reconcilers wait before they replace a leader that has stopped renewing
    /// its Lease, in whole seconds
    #[arg(long, env = "FRESHET_LEASE_DURATION", default_value = "15s", value_name = "DURATION", value_parser = lease_duration)]
    pub lease_duration: Duration,
}

fn shard(text: &str) -> Result<String, &'static str> {
    let is_valid = (1..=40).contains(&text.len())
        && text.trim_matches('-') == text
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    is_valid.then(|| text.into()).ok_or("expected up to 40 lower-case letters, digits and dashes")
}

fn lease_duration(text: &str) -> Result<Duration, String> {
    let is_valid = |it: &Duration| it.subsec_nanos() == 0 && it.as_secs() <= 3600;
    Some(flag::duration(text)?).filter(is_valid).ok_or("expected whole seconds, up to 1h".into())
}

impl Args {
    /// The label selector of the shard's Components.
    pub fn selector(&self) -> String {
        let shard = self
            .shard
            .as_ref()
            .map_or(format!("!{SHARD_LABEL}"), |name| format!("{SHARD_LABEL}={name}"));
        self.own_selector().map_or(shard.clone(), |own| format!("{own},{shard}"))
    }

    fn own_selector(&self) -> Option<&str> {
        self.selector.as_deref().filter(|it| !it.trim().is_empty())
    }

    /// Reconcilers with different selectors have different Components, and so different Leases.
    pub fn lease_name(&self) -> String {
        let selector = self.own_selector().map(|it| Digest::of(it).hex()[..8].to_owned());
        [Some("freshet-reconciler".to_owned()), self.shard.clone(), selector]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("-")
    }
}

pub struct Candidate {
    cluster: Cluster,
    client: Client,
    namespace: String,
    name: String,
    identity: String,
    duration: Duration,
    /// The Lease, as it was last read or written.
    lease: Option<Lease>,
    last_error: Option<String>,
}

impl Candidate {
    /// From now on, `cluster` refuses every write while this candidate does not lead.
    pub fn new(args: &Args, cluster: &Cluster, namespace: &str) -> Self {
        cluster.fence().set(Instant::now());
        let host = std::env::var("HOSTNAME").unwrap_or("freshet".into());
        Self {
            cluster: cluster.clone(),
            client: cluster.client().unfenced(),
            namespace: namespace.into(),
            name: args.lease_name(),
            identity: format!("{host}_{:08x}", rand::random::<u32>()),
            duration: args.lease_duration,
            lease: None,
            last_error: None,
        }
    }

    /// Waits until this candidate leads, and returns until when it may write. `following` opens when
    /// another reconciler is found to lead.
    pub async fn campaign(&mut self, following: &ReadinessGate) -> Instant {
        let changed = Arc::new(Notify::new());
        let mut observer = LeaseObserver::default();
        let notify = changed.clone();
        let collection = LEASES.collection(Some(&self.namespace));
        let watch = self.cluster.clone().watch_for_changes(
            collection,
            Some(self.name.clone()),
            move || notify.notify_one(),
        );
        let _watch = AbortOnDropHandle::new(tokio::spawn(watch));
        loop {
            let began = Instant::now();
            let attempt = async {
                self.read().await?;
                let free_at = observer.free_at(
                    self.lease.as_ref(),
                    &self.identity,
                    self.duration,
                    Instant::now(),
                );
                if free_at > Instant::now() {
                    following.set(true);
                    return Ok(Err(free_at));
                }
                self.write(true).await.map(Ok)
            };
            let outcome = attempt.await;
            let again = match self.log_failure(outcome) {
                Some(Ok(until)) => {
                    tracing::info!(lease = self.name, identity = self.identity, "leading");
                    return until;
                }
                Some(Err(free_at)) => free_at,
                None => began + RETRY,
            };
            let _ = timeout_at(again, changed.notified()).await;
        }
    }

    /// Renews the Lease, which is valid until `until`. Returns once the Lease is lost.
    pub async fn hold(&mut self, mut until: Instant) {
        let mut pause = self.duration / 5;
        loop {
            sleep_until(until.min(Instant::now() + pause)).await;
            if Instant::now() >= until {
                break;
            }
            match timeout_at(until, self.renew()).await.map(|renewed| self.log_failure(renewed)) {
                Ok(Some(Some(later))) => {
                    until = later;
                    pause = self.duration / 5;
                }
                Ok(None) => pause = RETRY.min(self.duration / 5),
                Ok(Some(None)) | Err(_) => break,
            }
        }
        self.cluster.fence().set(Instant::now());
        tracing::warn!(lease = self.name, "no longer leading");
    }

    /// Releases the Lease, so that another reconciler can lead at once.
    pub async fn resign(&mut self) {
        self.cluster.fence().set(Instant::now());
        if self.holder() == Some(&self.identity) {
            // A renewal that was cut short may have changed the Lease.
            let released = async {
                self.read().await?;
                if self.holder() == Some(&self.identity) {
                    self.write(false).await.map(drop)
                } else {
                    Ok(())
                }
            };
            let released = released.await;
            self.log_failure(released);
        }
    }

    /// `None` if another reconciler holds the Lease.
    async fn renew(&mut self) -> Result<Option<Instant>, ApiError> {
        match self.write(true).await {
            Err(error) if matches!(error.code(), Some(404 | 409)) => {
                // The Lease may have gone back with the rest of etcd. Another write would hide that.
                drop(timeout(RETRY, self.client.check_for_restore()).await);
                self.read().await?;
            }
            written => return written.map(Some),
        }
        // Someone has edited or deleted the Lease, or an earlier renewal got no answer.
        if self.lease.is_some() && self.holder() != Some(&self.identity) {
            return Ok(None);
        }
        self.write(true).await.map(Some)
    }

    fn holder(&self) -> Option<&String> {
        self.lease.as_ref()?.spec.as_ref()?.holder_identity.as_ref()
    }

    async fn read(&mut self) -> Result<(), ApiError> {
        self.lease = self
            .with_deadline(self.client.get(&LEASES.object(Some(&self.namespace), &self.name)))
            .await?;
        Ok(())
    }

    /// Takes, renews or releases the Lease, unless it has changed. Returns until when it is valid.
    async fn write(&mut self, holds: bool) -> Result<Instant, ApiError> {
        let mut lease = self.lease.clone().unwrap_or_default();
        let now = MicroTime(jiff::Timestamp::now());
        let began = Instant::now();
        let is_new_term = self.holder() != Some(&self.identity);
        lease.metadata.name = Some(self.name.clone());
        let spec = lease.spec.get_or_insert_default();
        if is_new_term {
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.holder_identity = holds.then(|| self.identity.clone());
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = self.duration.as_secs().try_into().ok();
        let namespace = Some(&*self.namespace);
        self.lease = Some(match self.lease {
            Some(_) => {
                self.with_deadline(
                    self.client.replace(&LEASES.object(namespace, &self.name), &lease),
                )
                .await?
            }
            None => {
                self.with_deadline(self.client.create(&LEASES.collection(namespace), &lease))
                    .await?
            }
        });
        let until = if holds { began + self.duration * 2 / 3 } else { began };
        self.cluster.fence().set(until);
        Ok(until)
    }

    /// Gives up early, so that a connection that hangs leaves time for a second try.
    async fn with_deadline<T>(
        &self,
        request: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        let limit = (self.duration / 5).max(Duration::from_secs(1));
        tokio::time::timeout(limit, request).await.map_err(|_| self.client.on_timeout(limit))?
    }

    /// Logs a failure once for as long as it lasts. A conflict only means that another won.
    fn log_failure<T>(&mut self, outcome: Result<T, ApiError>) -> Option<T> {
        let last_error = outcome
            .as_ref()
            .err()
            .filter(|error| error.code() != Some(409))
            .map(ToString::to_string);
        if let Some(error) = last_error.as_ref().filter(|_| last_error != self.last_error) {
            tracing::warn!("cannot use the Lease {}: {error}", self.name);
        }
        self.last_error = last_error;
        outcome.ok()
    }
}
