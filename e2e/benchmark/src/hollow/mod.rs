//! Pods that run nothing, so that two cores can hold thousands.

mod kubelet;
mod m3;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, bail};
use e2e::Lab;

pub use kubelet::{MACHINE, all_pods};

/// Where any cluster finds a coordinator, beside those at its pods' addresses.
pub const COORDINATOR: &str = "10.88.0.1:7201";

#[derive(Default)]
pub struct Hollow {
    /// To any node or coordinator.
    calls: Arc<AtomicUsize>,
}

impl Hollow {
    pub fn calls(&self) -> usize {
        self.calls.load(Ordering::Relaxed)
    }

    /// Plays the kubelet and M3 for as long as `work` takes.
    pub async fn host(&self, lab: &Lab, work: impl Future<Output = Result<()>>) -> Result<()> {
        kubelet::register(lab).await?;
        let play = async { tokio::try_join!(kubelet::run(lab), m3::serve(self.calls.clone()), m3::mark_shards(lab)) };
        tokio::select! {
            outcome = work => outcome,
            outcome = play => bail!("the hollow pods have stopped: {:?}", outcome.err()),
        }
    }
}
