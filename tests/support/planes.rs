//! The control planes of the tests.
//!
//! A test leaves its objects behind, and every later reconciler would list them. So the shared control
//! planes are replaced after some tests, and stop when the last of those has ended.

use std::sync::{Arc, Mutex};

use freshet_testbed::ControlPlane;
use tokio::sync::OnceCell;

/// The id of the shared control plane. The records in `tests/upgrades` name it.
pub const CLUSTER_ID: &str = "00000000-0000-4000-8000-000000000001";
const TESTS_PER_PLANE: usize = 80;

#[derive(Default)]
struct Shared {
    near: OnceCell<Arc<ControlPlane>>,
    far: OnceCell<Arc<ControlPlane>>,
}

thread_local! {
    /// Each test has a thread of its own, and so gets the same planes each time that it asks.
    static OF_THIS_TEST: Arc<Shared> = {
        static PRESENT: Mutex<(usize, Option<Arc<Shared>>)> = Mutex::new((0, None));
        let (tests, shared) = &mut *PRESENT.lock().unwrap();
        shared.take_if(|_| *tests % TESTS_PER_PLANE == 0);
        *tests += 1;
        shared.get_or_insert_default().clone()
    };
}

pub async fn shared_plane() -> Arc<ControlPlane> {
    let start = async || {
        let plane = new_plane().await;
        plane.set_cluster_id(CLUSTER_ID).await.unwrap();
        Arc::new(plane)
    };
    OF_THIS_TEST.with(Arc::clone).near.get_or_init(start).await.clone()
}

/// A second shared cluster.
pub async fn far_plane() -> Arc<ControlPlane> {
    let start = async || Arc::new(ControlPlane::start().await.unwrap());
    OF_THIS_TEST.with(Arc::clone).far.get_or_init(start).await.clone()
}

pub async fn new_plane() -> ControlPlane {
    let plane = ControlPlane::start().await.unwrap();
    plane.install_crd().await.unwrap();
    plane
}
