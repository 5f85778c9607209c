//! Lets work that reads the cluster be dropped while it waits, and be started again later.
//!
//! A read goes on after the work is dropped. The next attempt gets the answers that have come, with
//! no request, so each attempt gets further than the one before.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use freshet_service::sync::lock;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, join_all};
use http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::ApiError;

type Response = Result<(StatusCode, Bytes), ApiError>;
/// A response, and the room to keep it if there was any.
type Read = Shared<BoxFuture<'static, (Response, Option<Arc<OwnedSemaphorePermit>>)>>;

/// The reads of one piece of work, over all its attempts. Clones share them.
#[derive(Clone)]
pub struct Replay {
    reads: Arc<Mutex<HashMap<String, Read>>>,
    room: Arc<Semaphore>,
}

impl Replay {
    /// `room` has a permit for each byte that may be kept. An answer that does not fit is read again
    /// by the next attempt.
    pub fn new(room: Arc<Semaphore>) -> Self {
        Self { reads: Arc::default(), room }
    }

    /// Whether a read has no answer yet.
    pub fn is_waiting(&self) -> bool {
        lock(&self.reads).values().any(|read| read.peek().is_none())
    }

    /// Waits until each read has its answer, or has failed.
    pub async fn answered(&self) {
        let reads: Vec<_> = lock(&self.reads).values().cloned().collect();
        join_all(reads).await;
        lock(&self.reads).retain(|_, read| read.peek().is_some_and(|(_, room)| room.is_some()));
    }

    /// `request` is sent only if no read has this `key`.
    pub(super) async fn read(
        &self,
        key: String,
        request: impl Future<Output = Response> + Send + 'static,
    ) -> Response {
        let (room, key_size) = (self.room.clone(), key.len());
        let keep = move |response: Response| {
            let size = response.as_ref().map_or_else(|it| it.to_string().len(), |it| it.1.len());
            let size = u32::try_from(key_size + size).unwrap_or(u32::MAX);
            (response, room.try_acquire_many_owned(size).ok().map(Arc::new))
        };
        let start = || request.map(keep).boxed().shared();
        let read = lock(&self.reads).entry(key.clone()).or_insert_with(start).clone();
        let (response, room) = read.await;
        if room.is_none() {
            lock(&self.reads).remove(&key);
        }
        response
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn a_dropped_read_goes_on_and_its_answer_is_kept_if_it_fits() {
        for (room, expected) in [(100, "first"), (3, "second")] {
            let room = Arc::new(Semaphore::new(room));
            let (replay, (answer, answered)) = (Replay::new(room.clone()), oneshot::channel());
            let slow = answered.map(|text| Ok((StatusCode::OK, text.unwrap())));
            assert!(replay.read("a".into(), slow).now_or_never().is_none());
            assert!(replay.is_waiting());
            answer.send("first".into()).unwrap();
            replay.answered().await;
            assert!(!replay.is_waiting());

            let again = async { Ok((StatusCode::OK, "second".into())) };
            assert_eq!(replay.read("a".into(), again).await.unwrap().1, expected);
            drop(replay);
            assert!([100, 3].contains(&room.available_permits()));
        }
    }
}
