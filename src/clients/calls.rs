//! How many calls the clients make, and how long they take.

use std::sync::LazyLock;
use std::time::Instant;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::error::{Error, Result};

pub(super) const KUBERNETES: &str = "kubernetes";
pub(super) const ETCD: &str = "etcd";
pub(super) const HTTP: &str = "http";
pub(super) const KUBELET: &str = "kubelet";

const RESULTS: [&str; 4] = ["ok", "stale", "refused", "failed"];

type Label = (&'static str, &'static str);

struct Calls {
    count: Family<[Label; 2], Counter>,
    seconds: Family<[Label; 1], Histogram, fn() -> Histogram>,
}

/// One for the process, so that a client needs no handle on the metrics.
static CALLS: LazyLock<Calls> = LazyLock::new(|| Calls {
    count: Family::default(),
    seconds: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 3.0, 10))),
});

pub(crate) fn register(registry: &mut Registry) {
    // A series that starts at 1 hides its first call from rate().
    for client in [KUBERNETES, ETCD, HTTP, KUBELET] {
        drop(CALLS.seconds.get_or_create(&[("client", client)]));
        for result in RESULTS {
            drop(CALLS.count.get_or_create(&[("client", client), ("result", result)]));
        }
    }
    registry.register("client_calls", "Calls, by client and result", CALLS.count.clone());
    registry.register("client_call_duration_seconds", "The time that a call takes", CALLS.seconds.clone());
}

pub(crate) fn result_label<T>(outcome: &Result<T>) -> &'static str {
    let [ok, stale, refused, failed] = RESULTS;
    match outcome {
        Ok(_) => ok,
        Err(Error::Stale(_)) => stale,
        Err(Error::Refused(_)) => refused,
        Err(Error::Failed(_)) => failed,
    }
}

pub(super) async fn counted<T>(client: &'static str, call: impl Future<Output = Result<T>>) -> Result<T> {
    let began = Instant::now();
    let outcome = call.await;
    CALLS.seconds.get_or_create(&[("client", client)]).observe(began.elapsed().as_secs_f64());
    CALLS.count.get_or_create(&[("client", client), ("result", result_label(&outcome))]).inc();
    outcome
}
