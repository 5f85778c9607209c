//! The tokens that sources share, and when each is renewed.
//!
//! A token is renewed by the first fetch that needs it after four fifths of its lifetime. One request
//! runs at a time for each token, and all that wait for it get its result.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use freshet_proto::Digest;
use freshet_reason::Fault;
use freshet_service::sync::lock;
use tokio::time::Instant;

use super::Validity;
use crate::error::Error;

/// A new token, and how long it is valid.
pub struct Expiring<T>(pub T, pub Duration);

#[derive(Default)]
pub struct TokenCache(Mutex<HashMap<Digest, Arc<tokio::sync::Mutex<Slot>>>>);

#[derive(Default)]
struct Slot {
    token: Option<Token>,
    /// The last request's failure, and the end of the issuer's pause. With no pause, that is when it
    /// failed.
    failure: Option<(Fault, Instant)>,
}

struct Token {
    value: Box<dyn Any + Send + Sync>,
    validity: Validity,
}

impl Slot {
    /// The token and when it was issued, unless it `is_too_old`.
    fn token<T: Clone + 'static>(
        &self,
        is_too_old: fn(Validity) -> bool,
        not_before: Option<Instant>,
    ) -> Option<(T, Instant)> {
        let token = self.token.as_ref().filter(|it| Some(it.validity.issued) >= not_before)?;
        let value = token.value.downcast_ref::<T>()?;
        (!is_too_old(token.validity)).then(|| (value.clone(), token.validity.issued))
    }

    fn is_spent(&self) -> bool {
        self.token.as_ref().is_none_or(|it| it.validity.has_expired())
            && self.failure.as_ref().is_none_or(|(_, until)| *until < Instant::now())
    }
}

impl TokenCache {
    /// Returns the token and when it was issued. While a renewal fails, the old token is used until it
    /// expires.
    pub async fn get<T: Clone + Send + Sync + 'static>(
        &self,
        key: Digest,
        not_before: Option<Instant>,
        request: impl Future<Output = Result<Expiring<T>, Error>>,
    ) -> Result<(T, Instant), Error> {
        let (asked, slot) = (Instant::now(), self.slot(key));
        let mut slot = slot.lock().await;
        if let Some(token) = slot.token(Validity::needs_renewal, not_before) {
            return Ok(token);
        }
        let (fault, until) = if let Some(shared) = slot.failure.clone().filter(|it| it.1 > asked) {
            shared
        } else {
            let issued = Instant::now();
            match request.await {
                Ok(Expiring(value, lifetime)) => {
                    let validity = Validity::new(issued, lifetime);
                    let token = Token { value: Box::new(value.clone()), validity };
                    *slot = Slot { token: Some(token), failure: None };
                    return Ok((value, issued));
                }
                Err(error) => {
                    let until = Instant::now() + error.retry_after().unwrap_or_default();
                    slot.failure
                        .insert((Fault::new(error.reason(), error.to_string()), until))
                        .clone()
                }
            }
        };
        let retry_after = until.checked_duration_since(Instant::now()).filter(|it| !it.is_zero());
        slot.token(Validity::has_expired, not_before).ok_or(Error::Login { fault, retry_after })
    }

    fn slot(&self, key: Digest) -> Arc<tokio::sync::Mutex<Slot>> {
        let mut slots = lock(&self.0);
        if !slots.contains_key(&key) {
            slots.retain(|_, it| {
                Arc::strong_count(it) > 1 || !it.try_lock().is_ok_and(|it| it.is_spent())
            });
        }
        slots.entry(key).or_default().clone()
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use tokio::time::{advance, sleep};

    use super::*;

    const MINUTE: Duration = Duration::from_mins(1);

    /// The issuer takes a second. An error is its pause in minutes.
    async fn get(cache: &TokenCache, answer: Result<u32, u32>) -> Result<u32, Option<Duration>> {
        let request = async {
            sleep(Duration::from_secs(1)).await;
            let throttled =
                |minutes| Error::RateLimited { host: "a".into(), wait: MINUTE * minutes };
            answer.map(|token| Expiring(token, MINUTE * 60)).map_err(throttled)
        };
        let got = cache.get(Digest::of(""), None, request).await;
        got.map(|(token, _)| token).map_err(|error| error.retry_after())
    }

    #[tokio::test(start_paused = true)]
    async fn a_token_is_requested_once_and_renewed_before_it_expires() {
        let cache = TokenCache::default();
        assert_eq!(join_all((1..=3).map(|token| get(&cache, Ok(token)))).await, [Ok(1); 3]);
        advance(MINUTE * 47).await;
        assert_eq!(get(&cache, Ok(2)).await, Ok(1));
        advance(MINUTE).await;
        assert_eq!(get(&cache, Ok(2)).await, Ok(2));
    }

    #[tokio::test(start_paused = true)]
    async fn a_throttled_issuer_is_left_alone_and_the_old_token_serves_until_it_expires() {
        let cache = TokenCache::default();
        get(&cache, Ok(1)).await.unwrap();
        advance(MINUTE * 50).await;
        assert_eq!(get(&cache, Err(20)).await, Ok(1));
        assert_eq!(get(&cache, Ok(2)).await, Ok(1));
        advance(MINUTE * 15).await;
        assert_eq!(get(&cache, Ok(2)).await, Err(Some(MINUTE * 5)));
        advance(MINUTE * 5).await;
        assert_eq!(get(&cache, Ok(2)).await, Ok(2));
    }

    #[tokio::test(start_paused = true)]
    async fn all_who_wait_for_a_request_share_its_failure() {
        let (cache, began) = (TokenCache::default(), Instant::now());
        assert_eq!(join_all([Err(0), Ok(1)].map(|it| get(&cache, it))).await, [Err(None); 2]);
        assert_eq!(began.elapsed(), Duration::from_secs(1));
        assert_eq!(get(&cache, Ok(1)).await, Ok(1));
    }
}
