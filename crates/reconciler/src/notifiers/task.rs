//! The task of one Notifier: observe, save, send.
//!
//! A message is saved before it is sent, and is removed after the receiver has accepted it. So a crash
//! between those two can repeat one message, with the same id, and loses none.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use freshet_api::{NotifierSpec, Reference};
use freshet_apply::ApiError;
use freshet_notify::{
    Failure, Ledger, Reading, Receiver, Request, Rules, Sender, check_address, secret_of, send,
};
use freshet_reason::{Fault, Reason};
use freshet_service::address_guard::AddressGuard;
use freshet_service::sync::lock;
use freshet_service::{Backoff, DrainGuard};
use futures::future::OptionFuture;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::courier::Courier;
use super::notifier::ObservedNotifier;
use super::store::LedgerStore;
use crate::context::Context;
use crate::notifier_inbox::{Delivery, Report, Subscription};
use crate::notifier_metrics::NotifierReading;
use crate::references::Readers;
use crate::trust::Trust;

/// Changes that come within this time are saved in one write.
const BATCH: Duration = Duration::from_millis(250);
/// A shutdown waits this long for an answer, so that a planned restart repeats no message.
const DRAIN_PATIENCE: Duration = Duration::from_secs(2);

type Answer = (Result<(), Failure>, Option<DrainGuard>);

pub struct Task {
    context: Arc<Context>,
    updates: watch::Receiver<ObservedNotifier>,
    wake: Arc<Notify>,
    subscription: Subscription,
    guard: AddressGuard,
    secrets: Readers<Secret>,
    /// The last receiver that could be used, and the generation of its spec.
    receiver: Option<(i64, Receiver)>,
    ledger: Ledger,
    store: LedgerStore,
    save_retries: Backoff,
    courier: Courier,
    attempt: Option<AbortOnDropHandle<Answer>>,
    gauges: Arc<Mutex<Option<NotifierReading>>>,
    counted_drops: usize,
    logged: Option<Fault>,
}

impl Task {
    pub fn new(context: Arc<Context>, updates: watch::Receiver<ObservedNotifier>) -> Self {
        let notifier = updates.borrow().clone();
        let Context { args, cluster, .. } = &*context;
        let wake = Arc::new(Notify::new());
        let shard = format!("{}/{}", args.namespace, args.election.lease_name());
        let (store, ledger, fault) = LedgerStore::open(cluster.client().clone(), shard, &notifier);
        let is_trusted = Trust::of(&notifier.namespace, args).trusted;
        Self {
            subscription: context.notifier_inbox.subscribe(&notifier.namespace, wake.clone()),
            guard: AddressGuard::new(context.allowed.as_slice().into(), is_trusted),
            secrets: Readers::default(),
            receiver: None,
            counted_drops: ledger.dropped(),
            ledger,
            store,
            save_retries: Backoff::new(Duration::from_secs(1), Duration::from_secs(30)),
            courier: Courier::new(fault),
            attempt: None,
            gauges: context.notifier_metrics.gauges_of(notifier.full_name()),
            logged: None,
            wake,
            updates,
            context,
        }
    }

    pub async fn run(mut self) {
        let mut drain_guard = None;
        loop {
            let notifier = self.updates.borrow_and_update().clone();
            let wake_at = self.pass(&notifier).await;
            drop(drain_guard.take());
            let timer = OptionFuture::from(wake_at.map(sleep_until));
            let attempt = OptionFuture::from(self.attempt.as_mut());
            tokio::select! {
                biased;
                Some(answer) = attempt => {
                    self.attempt = None;
                    let (answer, guard) = answer.unwrap_or_else(|_| (Err(internal_error()), None));
                    drain_guard = guard;
                    let outcome = if answer.is_ok() { "Sent" } else { "Failed" };
                    self.context.notifier_metrics.notifications.count(outcome, 1);
                    self.courier.on_answer(answer, &mut self.ledger);
                }
                Some(()) = timer => {}
                () = self.wake.notified() => sleep(BATCH).await,
                changed = self.updates.changed() => if changed.is_err() {
                    return;
                },
            }
        }
    }

    /// Returns when to run the next pass if nothing else happens.
    async fn pass(&mut self, notifier: &ObservedNotifier) -> Option<Instant> {
        let delivery = self.subscription.take()?;
        let usable = notifier.spec().map(|spec| (spec, Rules::new(spec, notifier.created)));
        if let Ok((_, rules)) = &usable {
            self.observe(&delivery, rules);
        }
        let mut wake_at = vec![delivery.more_at];
        let (mut verdict, mut request) = (None, None);
        if !delivery.components.is_empty() || self.ledger.pending() > 0 {
            let configured = match usable {
                Ok((spec, rules)) => {
                    self.configure(notifier, spec).await.map(|it| (spec, rules, it))
                }
                Err(fault) => Err(fault),
            };
            verdict = Some(match configured {
                Ok((spec, rules, receiver)) => {
                    let cluster = spec.cluster_name.as_deref();
                    let sender =
                        Sender { namespace: &notifier.namespace, name: &notifier.name, cluster };
                    match self.next_request(&receiver, sender, &rules) {
                        Ok(next) => request = Some(next),
                        Err(at) => wake_at.push(at),
                    }
                    let fault = self.courier.fault.clone();
                    fault.unwrap_or_else(|| ready(&receiver, &rules, &delivery.components))
                }
                Err(fault) => fault,
            });
        }
        self.secrets.drop_unused();
        wake_at.push(self.secrets.retry_at());

        let saved = self.store.save(notifier, &mut self.ledger, verdict.as_ref()).await;
        self.show(notifier, verdict);
        let mut may_send = true;
        match saved {
            Ok(()) => self.save_retries.reset(),
            Err(error) => {
                // People most need the message when the cluster is in trouble. So only a sign that this
                // task is out of date stops it.
                may_send =
                    !matches!(error, ApiError::Fenced) && !matches!(error.code(), Some(404 | 409));
                if may_send {
                    let name = notifier.full_name();
                    tracing::warn!(notifier = name, "cannot write the status: {error}");
                }
                wake_at.push(Some(Instant::now() + self.save_retries.next_delay()));
            }
        }
        if let Some(request) = request.filter(|_| may_send) {
            self.start_attempt(request);
        }
        wake_at.into_iter().flatten().min()
    }

    fn observe(&mut self, delivery: &Delivery, rules: &Rules) {
        let Delivery { reports, components, has_all_sets, .. } = delivery;
        let queued = |ledger: &Ledger| ledger.pending().saturating_add(ledger.dropped());
        let (before, now) = (queued(&self.ledger), Timestamp::now());
        for Report { reading, event, trace_id } in reports {
            let trace_id = trace_id.as_deref();
            match event {
                Some(it) => {
                    self.ledger.observe_event(
                        reading,
                        (it.reason, &it.message),
                        trace_id,
                        rules,
                        now,
                    );
                }
                None => self.ledger.observe(reading, trace_id, rules, now),
            }
        }
        self.ledger.retain(components.iter().map(|it| &**it), *has_all_sets, rules);
        if queued(&self.ledger) > before && rules.has_summaries() {
            self.courier.on_change();
        }
    }

    /// Reads the Secret only if it may have changed, and with the rights that a Component would have.
    async fn configure(
        &mut self,
        notifier: &ObservedNotifier,
        spec: &NotifierSpec,
    ) -> Result<Receiver, Fault> {
        let Context { args, references, cluster, .. } = &*self.context;
        let mut data = BTreeMap::new();
        if let Some(secret) = secret_of(spec) {
            let trust = Trust::of(&notifier.namespace, args);
            let reference =
                Reference { name: secret.name.clone(), namespace: secret.namespace.clone() };
            let name = (trust.namespace_of(&reference)?, &*secret.name);
            let identity = trust.identity(spec.service_account_name.as_deref());
            let reader = self.secrets.reader(references, name, identity, &self.wake);
            let values = reader.read(cluster, false).await?.data.unwrap_or_default();
            data.extend(values.into_iter().map(|(key, value)| (key, value.0)));
        }
        let receiver = Receiver::new(spec, &data)?;
        check_address(&receiver, &self.guard)?;
        let present = (notifier.generation, receiver.clone());
        if self.receiver.replace(present.clone()).is_some_and(|earlier| earlier != present) {
            self.courier.on_new_receiver(&self.ledger);
        }
        Ok(receiver)
    }

    /// The request to make now, or else when there may be one.
    fn next_request(
        &mut self,
        receiver: &Receiver,
        sender: Sender<'_>,
        rules: &Rules,
    ) -> Result<Request, Option<Instant>> {
        while self.attempt.is_none() {
            if self.ledger.sealed().is_none() {
                if let Some(until) = self.courier.gathers_until(&self.ledger) {
                    return Err(Some(until));
                }
                self.ledger.seal(rules);
            }
            let Some(message) = self.ledger.sealed() else { break };
            if let Some(until) = self.courier.pauses_until() {
                return Err(Some(until));
            } else if let Some(request) = Request::new(receiver, sender, message) {
                return Ok(request);
            }
            self.ledger.finish();
            self.context.notifier_metrics.notifications.count("Skipped", 1);
        }
        Err(None)
    }

    fn start_attempt(&mut self, request: Request) {
        let Some(drain_guard) = self.context.host.drain_guard() else { return };
        let guard = self.guard.clone();
        self.attempt = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let mut attempt = pin!(send(&request, &guard));
            if let Ok(answer) = timeout(DRAIN_PATIENCE, &mut attempt).await {
                return (answer, Some(drain_guard));
            }
            drop(drain_guard);
            (attempt.await, None)
        })));
    }

    /// Brings the metrics and the log up to date.
    fn show(&mut self, notifier: &ObservedNotifier, verdict: Option<Fault>) {
        let pending = self.ledger.pending().try_into().unwrap_or(u32::MAX);
        let is_ready = verdict.as_ref().map(|it| it.reason == Reason::Ready);
        *lock(&self.gauges) = is_ready.map(|is_ready| NotifierReading { is_ready, pending });

        let name = notifier.full_name();
        let counted = std::mem::replace(&mut self.counted_drops, self.ledger.dropped());
        let dropped = self.ledger.dropped().saturating_sub(counted);
        if dropped > 0 {
            self.context.notifier_metrics.notifications.count("Dropped", dropped);
            tracing::warn!(notifier = name, dropped, "some changes will never be reported");
        }
        let fault = verdict.filter(|it| it.reason != Reason::Ready);
        if let Some(fault) = fault.as_ref().filter(|it| Some(*it) != self.logged.as_ref()) {
            tracing::warn!(notifier = name, reason = fault.reason.as_str(), "{fault}");
        }
        self.logged = fault;
    }
}

/// What `Ready` says when nothing has failed.
fn ready(receiver: &Receiver, rules: &Rules, components: &[Arc<Reading>]) -> Fault {
    let components = components.iter().filter(|it| !it.is_of_set());
    let left_out = components.filter(|it| rules.selects(it) && !receiver.can_report(it));
    let note = left_out.map(|it| it.name()).min().map(|name| {
        format!("; Components with no Git source on this host get no status, such as {name}")
    });
    Fault::new(Reason::Ready, format!("no delivery is failing{}", note.unwrap_or_default()))
}

fn internal_error() -> Failure {
    let message = "the reconciler had an internal error; please report this as a bug";
    Failure::new(Fault::new(Reason::DeliveryFailed, message), freshet_notify::Retry::AFewTimes)
}
