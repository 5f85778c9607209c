//! Starts the controller afresh when the storage of Freshet's own cluster has gone back.
//!
//! The records, the statuses and this cluster's objects have gone back together. So nothing that a worker
//! remembers still holds, and the workers begin as they do after a restart of the process.

use std::sync::Arc;

use freshet_apply::Cluster;
use freshet_service::ServiceHost;
use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub struct Restores {
    must_stop: watch::Sender<bool>,
    /// Held while any worker runs.
    running: Mutex<()>,
}

impl Restores {
    /// A reconciler that does not lead looks for restores too, because it keeps some watches.
    pub fn follow(cluster: Cluster, host: &ServiceHost) -> Arc<Self> {
        let restores = Arc::<Self>::default();
        let shared = restores.clone();
        host.spawn(async move {
            let stop = || async {
                shared.must_stop.send_replace(true);
                let stopped = shared.running.lock().await;
                shared.must_stop.send_replace(false);
                stopped
            };
            match cluster.follow_restores(stop).await {}
        });
        restores
    }

    /// Runs `control` until `end`, and anew after each restore. `control` must return once its token is
    /// cancelled, and leave no work behind.
    pub async fn run_afresh_after_each<F: Future<Output = ()>>(
        &self,
        control: impl Fn(CancellationToken) -> F,
        end: impl Future<Output = ()>,
    ) {
        let ended = CancellationToken::new();
        let runs = async {
            while !ended.is_cancelled() {
                let _running = self.running.lock().await;
                let (stop, mut must_stop) = (ended.child_token(), self.must_stop.subscribe());
                let stop_for_restore = async {
                    stop.run_until_cancelled(must_stop.wait_for(|must| *must)).await;
                    stop.cancel();
                };
                tokio::join!(stop_for_restore, control(stop.clone()));
            }
        };
        // `end` renews the Lease, and so must go on while the workers stop and start.
        let end = async {
            end.await;
            ended.cancel();
        };
        tokio::join!(end, runs);
    }
}
