//! How many clusters call the API server at once. Without a limit their requests would queue behind each other's,
//! until every plan was too old to act on.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::observe::{Task, spawn};

const CLUSTERS_AT_ONCE: usize = 8;
/// A round that takes longer may be waiting for a node or an etcd that hangs, which must hold up no other cluster.
const LONGEST_STAY: Duration = Duration::from_millis(500);
/// A queue comes and goes, and each cluster would take a gap in it for the time to write what can wait.
const BUSY_FOR: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(super) struct Admission {
    places: Arc<Semaphore>,
    last_queued: Arc<Mutex<Option<Instant>>>,
}

/// A place, until this is dropped or the stay is over.
pub(super) struct Pass {
    _holder: Task,
}

impl Pass {
    fn new(permit: OwnedSemaphorePermit) -> Self {
        let hold = async move {
            tokio::time::sleep(LONGEST_STAY).await;
            drop(permit);
        };
        Self { _holder: spawn(hold) }
    }
}

impl Admission {
    pub fn new() -> Self {
        Self { places: Arc::new(Semaphore::new(CLUSTERS_AT_ONCE)), last_queued: Arc::default() }
    }

    pub fn is_busy(&self) -> bool {
        self.places.available_permits() == 0 || self.last_queued.lock().is_some_and(|at| at.elapsed() < BUSY_FOR)
    }

    pub fn try_enter(&self) -> Option<Pass> {
        self.places.clone().try_acquire_owned().ok().map(Pass::new)
    }

    /// In the order of arrival.
    pub async fn enter(&self) -> Option<Pass> {
        let place = self.places.clone().acquire_owned().await;
        *self.last_queued.lock() = Some(Instant::now());
        place.ok().map(Pass::new)
    }
}
