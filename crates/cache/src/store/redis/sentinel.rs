//! Tracks which server the Sentinels name as the primary.
//!
//! The Sentinels are polled all the time, because a primary that is cut off from them does not know
//! that it was replaced. The library's client is not used: it asks only when it connects, and
//! believes the first answer.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use redis::aio::MultiplexedConnection;
use redis::{RedisError, RedisResult};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::dialer::RedisDialer;
use crate::store::Error;

const INTERVAL: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Primary {
    pub address: (String, u16),
    pub replaced: CancellationToken,
}

pub struct Sentinels {
    latest: watch::Receiver<Option<Result<Primary, String>>>,
    _task: AbortOnDropHandle<()>,
}

impl Sentinels {
    /// Starts to ask `sentinels` for the primary called `name`, until this value is dropped.
    pub fn follow(name: String, sentinels: Vec<RedisDialer>) -> Self {
        let (sender, latest) = watch::channel(None);
        let sentinels =
            sentinels.into_iter().map(|dialer| Sentinel { dialer, connection: None }).collect();
        let mut poller = SentinelPoller { name, sentinels, last_failover: 0, sender };
        let task = tokio::spawn(async move {
            loop {
                // If this task ended, the cache would miss the next failover.
                if AssertUnwindSafe(poller.poll()).catch_unwind().await.is_err() {
                    tracing::error!(
                        "the task that queries the Sentinels panicked; please report this as a bug"
                    );
                }
                tokio::time::sleep(INTERVAL).await;
            }
        });
        Self { latest, _task: AbortOnDropHandle::new(task) }
    }

    pub async fn primary(&self) -> Result<Primary, Error> {
        let latest = self
            .latest
            .clone()
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|latest| latest.clone());
        latest
            .unwrap_or(Err(String::new()))
            .map_err(|why| Error::Unavailable(format!("no Sentinel reports a primary: {why}")))
    }
}

struct SentinelPoller {
    name: String,
    sentinels: Vec<Sentinel>,
    /// The `config-epoch` of the last answer that was believed.
    last_failover: u64,
    sender: watch::Sender<Option<Result<Primary, String>>>,
}

impl SentinelPoller {
    /// Asks every Sentinel once, and publishes the primary if it has changed.
    async fn poll(&mut self) {
        let answers = join_all(self.sentinels.iter_mut().map(|it| it.ask(&self.name))).await;
        // A minority with an older `config-epoch` has missed a failover. A majority is believed
        // even then, because all Sentinels may have been recreated.
        let is_majority = 2 * answers.iter().flatten().count() > answers.len();
        let newest = answers.iter().flatten().max();
        let newest = newest.filter(|it| is_majority || it.0 >= self.last_failover);
        let newest = newest.inspect(|it| self.last_failover = it.0).map(|it| it.1.clone());
        let known = self.sender.borrow().clone().and_then(Result::ok);
        match (newest, known) {
            (Some(address), known) if known.as_ref().is_none_or(|it| it.address != address) => {
                tracing::info!("the primary of Redis is {}:{}", address.0, address.1);
                let primary = Primary { address, replaced: CancellationToken::new() };
                self.sender.send_replace(Some(Ok(primary)));
                known.inspect(|known| known.replaced.cancel());
            }
            (None, None) => {
                self.sender.send_replace(answers.into_iter().find_map(Result::err).map(Err));
            }
            // While no Sentinel answers, the last primary stays in use.
            _ => {}
        }
    }
}

struct Sentinel {
    dialer: RedisDialer,
    connection: Option<MultiplexedConnection>,
}

impl Sentinel {
    /// Returns the Sentinel's `config-epoch`, which counts failovers, and the primary's address.
    async fn ask(&mut self, name: &str) -> Result<(u64, (String, u16)), String> {
        let ask = async {
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None => self.dialer.connect().await?,
            };
            let fields =
                redis::cmd("SENTINEL").arg(("MASTER", name)).query_async(&mut connection).await?;
            self.connection = Some(connection);
            RedisResult::<HashMap<String, String>>::Ok(fields)
        };
        let fields = tokio::time::timeout(TIMEOUT, ask)
            .await
            .map_err(|_| "the Sentinel did not respond")?
            .map_err(|error| explain(&error))?;
        let read = || {
            let address = (fields.get("ip")?.clone(), fields.get("port")?.parse().ok()?);
            Some((fields.get("config-epoch")?.parse().ok()?, address))
        };
        read().ok_or("the Sentinel's response has no address".into())
    }
}

fn explain(error: &RedisError) -> String {
    if error.code() == Some("NOAUTH") || error.kind() == redis::ErrorKind::AuthenticationFailed {
        "the Sentinel's password is missing or wrong (--redis-sentinel-password-file)".into()
    } else {
        error.to_string()
    }
}
