//! Which server the Sentinels call the primary.
//!
//! They are asked all the time, since a primary that was cut off from them does not know that it
//! has been replaced. The library asks only when it connects, and believes the first that answers.

use std::collections::HashMap;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{RedisError, RedisResult};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::server::Dialer;
use crate::store::Error;

const INTERVAL: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Primary {
    pub address: (String, u16),
    pub replaced: CancellationToken,
}

pub struct Sentinels {
    said: watch::Receiver<Option<Result<Primary, String>>>,
    _task: AbortOnDropHandle<()>,
}

impl Sentinels {
    pub fn follow(name: String, sentinels: Vec<Dialer>) -> Self {
        let (sender, said) = watch::channel(None::<Result<Primary, String>>);
        let mut sentinels: Vec<_> =
            sentinels.into_iter().map(|dialer| Sentinel { dialer, connection: None }).collect();
        let task = tokio::spawn(async move {
            let mut last_failover = 0;
            loop {
                let answers =
                    futures::future::join_all(sentinels.iter_mut().map(|it| it.ask(&name))).await;
                // One that has missed a failover is not believed alone. All may have been made anew.
                let is_majority = 2 * answers.iter().flatten().count() > answers.len();
                let newest = answers
                    .iter()
                    .flatten()
                    .max()
                    .filter(|it| is_majority || it.0 >= last_failover);
                let newest =
                    newest.inspect(|it| last_failover = it.0).map(|(_, address)| address.clone());
                let known = sender.borrow().clone().and_then(Result::ok);
                match (newest, known) {
                    (Some(address), known)
                        if known.as_ref().is_none_or(|it| it.address != address) =>
                    {
                        tracing::info!("the primary of Redis is {}:{}", address.0, address.1);
                        sender.send_replace(Some(Ok(Primary {
                            address,
                            replaced: CancellationToken::new(),
                        })));
                        known.inspect(|known| known.replaced.cancel());
                    }
                    (None, None) => drop(
                        sender.send_replace(answers.into_iter().find_map(Result::err).map(Err)),
                    ),
                    // While none answers, the last primary stands.
                    _ => {}
                }
                tokio::time::sleep(INTERVAL).await;
            }
        });
        Self { said, _task: AbortOnDropHandle::new(task) }
    }

    pub async fn primary(&self) -> Result<Primary, Error> {
        let said =
            self.said.clone().wait_for(Option::is_some).await.ok().and_then(|said| said.clone());
        said.unwrap_or(Err(String::new()))
            .map_err(|why| Error::Unavailable(format!("no Sentinel names a primary: {why}")))
    }
}

struct Sentinel {
    dialer: Dialer,
    connection: Option<MultiplexedConnection>,
}

impl Sentinel {
    /// The number of the failover that it last knows of, and the primary since then.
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
            .map_err(|_| "it does not answer")?
            .map_err(|error| explain(&error))?;
        let read = || {
            let address = (fields.get("ip")?.clone(), fields.get("port")?.parse().ok()?);
            Some((fields.get("config-epoch")?.parse().ok()?, address))
        };
        read().ok_or("its answer has no address".into())
    }
}

fn explain(error: &RedisError) -> String {
    if error.code() == Some("NOAUTH") || error.kind() == redis::ErrorKind::AuthenticationFailed {
        "it wants another password (--redis-sentinel-password-file)".into()
    } else {
        error.to_string()
    }
}
