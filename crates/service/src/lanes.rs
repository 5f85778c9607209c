use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::sync::lock;

/// A limit on work under way, of which no one party can take the whole.
pub struct Lanes {
    all: Arc<Semaphore>,
    lanes: Mutex<HashMap<String, Weak<Semaphore>>>,
}

/// Leave to work, for as long as this lives.
pub struct Turn {
    _permits: [Option<OwnedSemaphorePermit>; 2],
}

impl Lanes {
    pub fn new(total: usize) -> Self {
        Self { all: Semaphore::new(total).into(), lanes: Mutex::default() }
    }

    /// At most `width` of `party` work, or wait among the others.
    pub async fn enter(&self, party: &str, width: usize) -> Turn {
        let own = self.lane(party, width).acquire_owned().await.ok();
        Turn { _permits: [own, self.all.clone().acquire_owned().await.ok()] }
    }

    fn lane(&self, party: &str, width: usize) -> Arc<Semaphore> {
        let mut lanes = lock(&self.lanes);
        lanes.get(party).and_then(Weak::upgrade).unwrap_or_else(|| {
            let lane = Arc::new(Semaphore::new(width));
            lanes.retain(|_, lane| lane.strong_count() > 0);
            lanes.insert(party.into(), Arc::downgrade(&lane));
            lane
        })
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_party_that_has_filled_its_lane_holds_up_no_other() {
        let lanes = Lanes::new(3);
        let enter = |party| lanes.enter(party, 2).now_or_never();
        let mut turns = vec![enter("a"), enter("a"), enter("a"), enter("b"), enter("c")];
        assert_eq!(
            turns.iter().map(Option::is_some).collect::<Vec<_>>(),
            [true, true, false, true, false]
        );
        turns.remove(0);
        assert!(enter("c").is_some());
    }
}
