//! The gauges that mirror each cluster's status.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::{Labels, escaped};
use crate::api::{Phase, Status, condition};
use crate::observe::ClusterKey;

/// A series' labels, other than the cluster's own, and its value. Equal labels add up.
type Samples = Vec<(Labels, u32)>;
type Sampler = fn(&Status) -> Samples;

const GAUGES: &[(&str, &str, Sampler)] = &[
    ("cluster_condition", "1 if the condition is true", |status| {
        let shown = [condition::READY, condition::AVAILABLE, condition::RECONCILING, condition::STALLED];
        shown.map(|name| sample("condition", name, status.is_true(name).into())).into()
    }),
    ("cluster_state", "1 for the cluster's state: green, yellow or red", |status| {
        vec![sample("state", &status.state, 1)]
    }),
    ("cluster_blockers", "Objects that wait at the gate", |status| {
        status.blockers.iter().map(|blocker| sample("gate", &blocker.gate, 1)).collect()
    }),
    ("cluster_desired_nodes", "Nodes in the spec", |status| {
        status.groups.iter().map(|group| sample("group", &group.name, group.desired)).collect()
    }),
    ("cluster_healthy_nodes", "Members that serve all their shards", |status| {
        status.groups.iter().map(|group| sample("group", &group.name, group.healthy)).collect()
    }),
    ("cluster_updated_nodes", "Pods that run the current spec", |status| {
        status.groups.iter().map(|group| sample("group", &group.name, group.updated)).collect()
    }),
    ("cluster_moving_shards", "Shards on their way to a node of the group", |status| {
        status.groups.iter().map(|group| sample("group", &group.name, group.moving_shards)).collect()
    }),
    ("cluster_rollout_phase", "1 for the phase of the rollout, if there is one", |status| {
        let current = status.rollout.as_ref().map(|rollout| rollout.phase);
        let phases = [Phase::Progressing, Phase::Paused, Phase::Failed, Phase::RollingBack, Phase::RolledBack];
        phases.map(|phase| sample("phase", &format!("{phase:?}"), (current == Some(phase)).into())).into()
    }),
    ("cluster_rollout_pods", "Pods that the rollout changes", |status| {
        single(status.rollout.as_ref().map(|rollout| rollout.total_pods))
    }),
    ("cluster_rollout_updated_pods", "Pods of the rollout that are updated and up", |status| {
        single(status.rollout.as_ref().map(|rollout| rollout.updated_pods))
    }),
    ("cluster_rollout_steps", "Steps of the rollout", |status| {
        single(status.rollout.as_ref().map(|rollout| rollout.steps))
    }),
    ("cluster_rollout_completed_steps", "Steps of the rollout that are done", |status| {
        single(status.rollout.as_ref().map(|rollout| rollout.step))
    }),
    ("cluster_rollout_failed_measurements", "Measurements of the current step that did not pass", |status| {
        single(status.rollout.as_ref().map(|rollout| rollout.failed))
    }),
];

fn sample(label: &'static str, value: &str, amount: u32) -> (Labels, u32) {
    (vec![(label, escaped(value))], amount)
}

fn single(amount: Option<u32>) -> Samples {
    vec![(vec![], amount.unwrap_or(0))]
}

pub(super) struct ClusterGauges {
    /// In the order of `GAUGES`.
    families: Vec<Family<Labels, Gauge>>,
    /// The series that each cluster has in those, to remove them again.
    series: Mutex<BTreeMap<ClusterKey, Vec<(usize, Labels)>>>,
}

impl ClusterGauges {
    pub fn new(registry: &mut Registry) -> Self {
        let families = GAUGES.iter().map(|(name, help, _)| {
            let family = Family::<Labels, Gauge>::default();
            registry.register(*name, *help, family.clone());
            family
        });
        Self { families: families.collect(), series: Mutex::default() }
    }

    pub fn observe(&self, key: &ClusterKey, status: &Status) {
        self.forget(key);
        let mut series = Vec::new();
        for (index, (_, _, samples)) in GAUGES.iter().enumerate() {
            for (own, amount) in samples(status) {
                let labels = [vec![("namespace", key.namespace.clone()), ("cluster", key.name.clone())], own].concat();
                self.families[index].get_or_create(&labels).inc_by(amount.into());
                series.push((index, labels));
            }
        }
        self.series.lock().insert(key.clone(), series);
    }

    pub fn forget(&self, key: &ClusterKey) {
        for (index, labels) in self.series.lock().remove(key).unwrap_or_default() {
            self.families[index].remove(&labels);
        }
    }

    pub fn clear(&self) {
        self.series.lock().clear();
        self.families.iter().for_each(Family::clear);
    }
}
