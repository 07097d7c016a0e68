//! How many clusters call the API server at once. Without a limit their requests would queue behind each other's,
//! until every plan was too old to act on.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::observe::{Task, spawn};

const CLUSTERS_AT_ONCE: usize = 8;
/// A round that takes longer may be waiting for a node or an etcd that hangs, which must hold up no other cluster.
const LONGEST_STAY: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(super) struct Admission(Arc<Semaphore>);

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
        Self(Arc::new(Semaphore::new(CLUSTERS_AT_ONCE)))
    }

    pub fn is_full(&self) -> bool {
        self.0.available_permits() == 0
    }

    pub fn try_enter(&self) -> Option<Pass> {
        self.0.clone().try_acquire_owned().ok().map(Pass::new)
    }

    /// In the order of arrival.
    pub async fn enter(&self) -> Option<Pass> {
        self.0.clone().acquire_owned().await.ok().map(Pass::new)
    }
}
