//! Finds the replicas of a service through DNS, as for a headless Service. Each IP address of each
//! configured URL is one replica.

use std::time::Duration;

use freshet_service::ServiceHost;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use crate::Endpoint;

const LOOKUP_INTERVAL: Duration = Duration::from_secs(2);

/// The current replicas of a service. A URL that has never resolved stays in the list as it is, so
/// that a call to it reports the DNS error.
#[derive(Clone)]
pub struct Replicas(watch::Receiver<Vec<Endpoint>>);

impl Replicas {
    /// A fixed list with one replica.
    pub fn single(endpoint: Endpoint) -> Self {
        Self(watch::channel(vec![endpoint]).1)
    }

    /// Resolves `urls` now, and again every two seconds until the host shuts down.
    pub async fn discover(urls: Vec<Endpoint>, host: &ServiceHost) -> Self {
        let mut known: Vec<_> = urls.iter().map(|url| vec![url.clone()]).collect();
        look_up(&urls, &mut known).await;
        let (sender, receiver) = watch::channel(known.concat());
        host.spawn(async move {
            loop {
                tokio::time::sleep(LOOKUP_INTERVAL).await;
                look_up(&urls, &mut known).await;
                let now = known.concat();
                sender.send_if_modified(|before| std::mem::replace(before, now.clone()) != now);
            }
        });
        Self(receiver)
    }

    pub(crate) fn current(&self) -> Vec<Endpoint> {
        self.0.borrow().clone()
    }

    /// Spawns `task` for each replica, and aborts it when the replica disappears. Never returns.
    ///
    /// # Panics
    ///
    /// Panics if a task panics, so that the caller's supervisor notices.
    pub async fn run_each<F>(mut self, task: impl Fn(Endpoint) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let mut tasks = JoinSet::new();
        let mut running = Vec::<(Endpoint, AbortHandle)>::new();
        let mut can_change = true;
        loop {
            let current = self.0.borrow_and_update().clone();
            for (_, task) in running.extract_if(.., |(replica, _)| !current.contains(replica)) {
                task.abort();
            }
            for replica in current {
                if running.iter().all(|(known, _)| *known != replica) {
                    running.push((replica.clone(), tasks.spawn(task(replica))));
                }
            }
            tokio::select! {
                changed = self.0.changed(), if can_change => can_change = changed.is_ok(),
                Some(ended) = tasks.join_next() => {
                    if let Some(panic) = ended.err().and_then(|error| error.try_into_panic().ok()) {
                        std::panic::resume_unwind(panic);
                    }
                }
                else => return std::future::pending().await,
            }
        }
    }
}

/// Updates `known`. A URL whose lookup fails keeps its last addresses.
async fn look_up(urls: &[Endpoint], known: &mut [Vec<Endpoint>]) {
    let answers = futures::future::join_all(urls.iter().map(Endpoint::resolve)).await;
    for (known, answer) in known.iter_mut().zip(answers) {
        if let Some(found) = answer.filter(|found| !found.is_empty()) {
            *known = found;
        }
    }
}

#[cfg(test)]
mod tests {
    use freshet_service::dial::Dialer;

    use super::*;
    use crate::ServiceUrl;

    #[tokio::test]
    async fn a_panic_in_the_task_of_a_replica_reaches_the_caller() {
        let url: ServiceUrl = "cache.invalid:1".parse().unwrap();
        let replicas = Replicas::single(url.with_dialer(Dialer::default()));
        let run = tokio::spawn(replicas.run_each(|_| async { panic!("a bug") }));
        let ended = tokio::time::timeout(Duration::from_secs(10), run).await.unwrap();
        assert!(ended.unwrap_err().is_panic());
    }
}
