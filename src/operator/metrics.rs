//! `/metrics`, and the two probes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::api::{Status, condition};
use crate::clients::{Error, Result};
use crate::observe::ClusterKey;

type Labels = Vec<(&'static str, String)>;

pub(super) struct Metrics {
    registry: Registry,
    /// A gauge, as is the next, only so that it keeps the Go operator's name without `_total`.
    pub enqueued: Gauge,
    dequeued: Gauge,
    leader: Gauge,
    reconciles: Family<[(&'static str, &'static str); 1], Counter>,
    reconcile_seconds: Histogram,
    actions: Family<[(&'static str, &'static str); 2], Counter>,
    /// Conditions, states and blockers.
    of_clusters: [Family<Labels, Gauge>; 3],
    /// The series that each cluster has in those, to remove them again.
    series: Mutex<BTreeMap<ClusterKey, Vec<(usize, Labels)>>>,
}

/// While this lives, the process reports that it leads.
pub(super) struct Leading<'a>(&'a Metrics);

impl Drop for Leading<'_> {
    fn drop(&mut self) {
        self.0.leader.set(0);
        self.0.series.lock().clear();
        self.0.of_clusters.iter().for_each(Family::clear);
    }
}

impl Metrics {
    pub fn new(environment: &str) -> Self {
        // The encoder does not escape label values.
        let environment = environment.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let label = (!environment.is_empty()).then(|| ("environment".into(), environment.into()));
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
        Self {
            enqueued: register!("enqueued_event", "Changes seen since the start", Gauge::default()),
            dequeued: register!("dequeued_event", "Rounds of planning since the start", Gauge::default()),
            leader: register!("leader", "1 while this process does the work", Gauge::default()),
            reconciles: register!("reconciles", "Rounds of planning, by result", Family::default()),
            reconcile_seconds: register!(
                "reconcile_duration_seconds",
                "The time that a round takes",
                Histogram::new(exponential_buckets(0.001, 4.0, 8))
            ),
            actions: register!("actions", "Writes, by action and result", Family::default()),
            of_clusters: [
                register!("cluster_condition", "1 if the condition is true", Family::default()),
                register!("cluster_state", "1 for the cluster's state: green, yellow or red", Family::default()),
                register!("cluster_blockers", "Objects that wait at the gate", Family::default()),
            ],
            series: Mutex::default(),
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

    pub fn acted(&self, action: &'static str, outcome: &Result<()>) {
        let result = match outcome {
            Ok(()) => "ok",
            Err(Error::Stale(_)) => "stale",
            Err(Error::Refused(_)) => "refused",
            Err(Error::Failed(_)) => "failed",
        };
        self.actions.get_or_create(&[("action", action), ("result", result)]).inc();
    }

    pub fn observe(&self, key: &ClusterKey, status: &Status) {
        self.forget(key);
        let shown = [condition::READY, condition::AVAILABLE, condition::RECONCILING, condition::STALLED];
        let conditions = shown.map(|name| (0, "condition", name, i64::from(status.is_true(name))));
        let blockers = status.blockers.iter().map(|blocker| (2, "gate", blocker.gate.as_str(), 1));
        let all = conditions.into_iter().chain([(1, "state", status.state.as_str(), 1)]).chain(blockers);
        let series = all.map(|(family, label, value, amount)| {
            let labels =
                vec![("namespace", key.namespace.clone()), ("cluster", key.name.clone()), (label, value.to_owned())];
            self.of_clusters[family].get_or_create(&labels).inc_by(amount);
            (family, labels)
        });
        self.series.lock().insert(key.clone(), series.collect());
    }

    pub fn forget(&self, key: &ClusterKey) {
        for (family, labels) in self.series.lock().remove(key).unwrap_or_default() {
            self.of_clusters[family].remove(&labels);
        }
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
