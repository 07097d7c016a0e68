//! Work in the background.

use std::time::Duration;

use backon::ExponentialBuilder;
use kube::runtime::watcher::ExponentialBackoff;
use tokio_util::task::AbortOnDropHandle;

/// A task that ends with its owner.
pub type Task = AbortOnDropHandle<()>;

pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Task {
    Task::new(tokio::spawn(work))
}

/// Pauses that double from `first` up to five seconds, and never run out.
pub fn pauses(first: Duration) -> ExponentialBackoff {
    ExponentialBuilder::new().with_min_delay(first).with_max_delay(Duration::from_secs(5)).without_max_times().into()
}
