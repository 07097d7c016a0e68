//! `/metrics`, and the two probes.

mod clusters;
mod pods;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use rustix::time::{ClockId, clock_gettime};

use crate::api::Status;
use crate::clients::{Result, calls};
use crate::observe::ClusterKey;
use crate::plan::{Disk, Objects};
use clusters::{ClusterGauges, escaped};
use pods::PodGauges;

type Labels = Vec<(&'static str, String)>;

pub(super) struct Metrics {
    registry: Registry,
    /// A gauge, as is the next, only so that it keeps the Go operator's name without `_total`.
    pub enqueued: Gauge,
    dequeued: Gauge,
    leader: Gauge,
    reconciles: Family<[(&'static str, &'static str); 1], Counter>,
    reconcile_seconds: Histogram,
    plan_seconds: Histogram,
    actions: Family<[(&'static str, &'static str); 2], Counter>,
    clusters: Arc<ClusterGauges>,
    pods: Arc<PodGauges>,
}

/// While this lives, the process reports that it leads.
pub(super) struct Leading<'a>(&'a Metrics);

impl Drop for Leading<'_> {
    fn drop(&mut self) {
        self.0.leader.set(0);
        self.0.clusters.clear();
        self.0.pods.clear();
    }
}

impl Metrics {
    pub fn new(environment: &str) -> Self {
        let label = (!environment.is_empty()).then(|| ("environment".into(), escaped(environment).into()));
        let mut registry = Registry::with_prefix_and_labels("m3db_operator", label.into_iter());
        macro_rules! register {
            ($name:literal, $help:literal, $metric:expr) => {{
                let metric = $metric;
                registry.register($name, $help, Clone::clone(&metric));
                metric
            }};
        }
        let build = register!("build_information", "Always 1", Family::<Labels, Gauge>::default());
        build.get_or_create(&vec![("build_version", env!("CARGO_PKG_VERSION").into())]).set(1);
        let reconciles = register!("reconciles", "Rounds of planning, by result", Family::<_, Counter>::default());
        // A series that starts at 1 hides its first round from rate().
        for result in ["ok", "failed"] {
            drop(reconciles.get_or_create(&[("result", result)]));
        }
        calls::register(&mut registry);
        let clusters = Arc::new(ClusterGauges::default());
        registry.register_collector(Box::new(clusters.clone()));
        let pods = Arc::new(PodGauges::default());
        registry.register_collector(Box::new(pods.clone()));
        Self {
            enqueued: register!("enqueued_event", "Changes seen since the start", Gauge::default()),
            dequeued: register!("dequeued_event", "Rounds of planning since the start", Gauge::default()),
            leader: register!("leader", "1 while this process does the work", Gauge::default()),
            reconciles,
            reconcile_seconds: register!(
                "reconcile_duration_seconds",
                "The time that a round takes",
                Histogram::new(exponential_buckets(0.001, 4.0, 8))
            ),
            plan_seconds: register!(
                "plan_duration_seconds",
                "The processor time that the planner takes",
                Histogram::new([0.0001, 0.0003, 0.001, 0.003, 0.005, 0.01, 0.03, 0.1])
            ),
            actions: register!("actions", "Writes, by action and result", Family::default()),
            clusters,
            pods,
            registry,
        }
    }

    pub fn leading(&self) -> Leading<'_> {
        self.leader.set(1);
        Leading(self)
    }

    pub fn reconciled(&self, took: Duration, succeeded: bool) {
        self.dequeued.inc();
        self.reconcile_seconds.observe(took.as_secs_f64());
        self.reconciles.get_or_create(&[("result", if succeeded { "ok" } else { "failed" })]).inc();
    }

    pub fn planning<T>(&self, plan: impl FnOnce() -> T) -> T {
        // The clock on the wall would count whatever else the machine ran meanwhile.
        let spent = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
        let (before, outcome) = (spent(), plan());
        self.plan_seconds.observe(spent().saturating_sub(before).as_secs_f64());
        outcome
    }

    pub fn acted(&self, action: &'static str, outcome: &Result<()>) {
        self.actions.get_or_create(&[("action", action), ("result", calls::result_label(outcome))]).inc();
    }

    pub fn observe(&self, key: &ClusterKey, status: &Status) {
        self.clusters.observe(key, status);
    }

    pub fn observe_pods(&self, key: &ClusterKey, (objects, disks): (Objects, BTreeMap<String, Disk>)) {
        self.pods.observe(key, &objects, &disks);
    }

    pub fn forget(&self, key: &ClusterKey) {
        self.clusters.forget(key);
        self.pods.forget(key);
    }
}

/// A standby is ready too: an upgrade of the operator could otherwise never replace the leader.
pub(super) async fn serve(listener: tokio::net::TcpListener, metrics: Arc<Metrics>) {
    let expose = async move || {
        let mut text = String::new();
        let _writes_to_a_string = prometheus_client::encoding::text::encode(&mut text, &metrics.registry);
        ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
    };
    let routes = Router::new().route("/metrics", get(expose)).route("/healthz", get("ok")).route("/readyz", get("ok"));
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!(%error, "the metrics server stopped");
    }
}
