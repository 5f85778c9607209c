//! The reconciler: joins Components, the cache and the Kubernetes engine.
//!
//! The `controller` watches Components, and runs a `worker` for each. A worker sleeps until it is
//! woken, and then runs one pass, which is `reconcile.rs`: observe, decide, act, report. All decisions
//! are made by the `freshet-lifecycle` crate. The `executor` carries them out.
//!
//! What the workers share only ever wakes them to look again. So a missed or repeated signal costs
//! time, and never correctness.

#![warn(missing_docs)]

mod args;
mod budgets;
mod checked;
mod compat;
mod context;
mod controller;
mod core_providers;
mod dependencies;
mod dependents;
mod destination;
mod discard;
mod early_starts;
mod election;
mod events;
mod executor;
mod feed;
mod follow_ups;
mod followed;
mod includes;
mod local_content;
mod lookups;
mod metrics;
mod notifier_inbox;
mod notifier_metrics;
mod notifiers;
mod open_sources;
mod owners;
mod pass_memory;
mod prune_barrier;
mod read_set;
mod reconcile;
mod reconcile_trace;
mod record_watch;
mod references;
mod remote_clusters;
mod render_turns;
mod restores;
mod served;
mod sets;
mod source;
mod status;
mod storage_budget;
mod trust;
mod unheld_records;
mod worker;

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use freshet_apply::Cluster;
use freshet_record::sweep_shared_parts;
use freshet_service::ServiceHost;
use freshet_service::metrics::Sample;
use freshet_service::metrics::catalog::LEADER;
use futures::FutureExt;
use tokio_util::sync::CancellationToken;

pub use crate::args::{Args, Outside};
pub use crate::budgets::BudgetArgs;
pub use crate::compat::*;
use crate::context::Context;
use crate::election::Candidate;
use crate::restores::Restores;

/// Reconciles until the host shuts down, with the default budgets.
pub async fn run(args: Args, cluster: Cluster, outside: Outside, host: ServiceHost) {
    Box::pin(run_with_budgets(args, BudgetArgs::default(), cluster, outside, host)).await;
}

/// Reconciles until the host shuts down.
pub async fn run_with_budgets(
    args: Args,
    budgets: BudgetArgs,
    cluster: Cluster,
    outside: Outside,
    host: ServiceHost,
) {
    let watching = host.readiness_gate("Components");
    let is_leading = Arc::new(AtomicBool::new(false));
    let shown = is_leading.clone();
    let shard = args.election.shard.clone().unwrap_or_default();
    host.metrics().gauges(LEADER.name, LEADER.help, move || {
        vec![Sample::flag([("shard", &shard)], shown.load(Ordering::Relaxed))]
    });
    let shutdown = host.shutdown();
    let restores = Restores::follow(cluster.clone().with_watch_timeout(args.watch_timeout), &host);
    let start = Box::pin(Context::start(args, budgets, cluster, outside, &host));
    let Some(context) = shutdown.run_until_cancelled(start).await.map(Arc::new) else { return };
    let lead = async |end: Pin<&mut (dyn Future<Output = _> + Send)>| {
        is_leading.store(true, Ordering::Relaxed);
        let control = |stop: CancellationToken| {
            Box::pin(controller::run(context.clone(), watching.clone(), stop.cancelled_owned()))
        };
        let sweep = sweep_shared_parts(context.cluster.client().clone(), context.records.clone());
        tokio::select! {
            () = restores.run_afresh_after_each(control, end) => {}
            () = sweep => {}
        }
        is_leading.store(false, Ordering::Relaxed);
    };
    if !context.args.election.leader_elect {
        return lead(pin!(shutdown.cancelled())).await;
    }
    let mut candidate =
        Candidate::new(&context.args.election, &context.cluster, &context.args.namespace);
    while let Some(until) = host.draining().run_until_cancelled(candidate.campaign(&watching)).await
    {
        lead(pin!(shutdown.run_until_cancelled(candidate.hold(until)).map(drop))).await;
    }
    candidate.resign().await;
}
