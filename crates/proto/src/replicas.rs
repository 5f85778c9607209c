//! The replicas of a service: each of several URLs, at each address that its name has now.

use std::time::Duration;

use freshet_service::Host;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::Endpoint;

const LOOKUP_INTERVAL: Duration = Duration::from_secs(2);

/// Never empty, given a URL: a name that has no address stands for itself, so that a call says why.
#[derive(Clone)]
pub struct Replicas(watch::Receiver<Vec<Endpoint>>);

impl Replicas {
    pub fn only(endpoint: Endpoint) -> Self {
        Self(watch::channel(vec![endpoint]).1)
    }

    pub async fn follow(urls: Vec<Endpoint>, host: &Host) -> Self {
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

    pub(crate) fn now(&self) -> Vec<Endpoint> {
        self.0.borrow().clone()
    }

    /// Runs a task for each, for as long as it is one. It never returns.
    pub async fn run_each<F>(mut self, task: impl Fn(Endpoint) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let mut running = Vec::<(Endpoint, AbortOnDropHandle<()>)>::new();
        loop {
            let now = self.0.borrow_and_update().clone();
            running.retain(|(replica, _)| now.contains(replica));
            for replica in now {
                if running.iter().all(|(known, _)| *known != replica) {
                    running.push((
                        replica.clone(),
                        AbortOnDropHandle::new(tokio::spawn(task(replica))),
                    ));
                }
            }
            if self.0.changed().await.is_err() {
                return std::future::pending().await;
            }
        }
    }
}

/// While a lookup fails, what it last gave stands.
async fn look_up(urls: &[Endpoint], known: &mut [Vec<Endpoint>]) {
    let answers = futures::future::join_all(urls.iter().map(Endpoint::resolve)).await;
    for (known, answer) in known.iter_mut().zip(answers) {
        if let Some(found) = answer.filter(|found| !found.is_empty()) {
            *known = found;
        }
    }
}
