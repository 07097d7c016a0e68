//! The gauges that mirror each cluster's status.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::gauge::ConstGauge;

use crate::api::{BackupsStatus, Phase, Status, Tier, condition, time};
use crate::observe::ClusterKey;

/// A series' label besides the cluster's own, if it has one.
type Label = Option<(&'static str, String)>;
/// Those with equal labels add up.
type Samples = Vec<(Label, u32)>;
type Sampler = fn(&Status) -> Samples;
/// By the gauge's place in `GAUGES`, and the label.
type Series = Box<[((usize, Label), u32)]>;

const GAUGES: &[(&str, &str, Sampler)] = &[
    ("cluster_condition", "1 if the condition is true", |status| {
        let shown = [
            condition::READY,
            condition::AVAILABLE,
            condition::RECONCILING,
            condition::STALLED,
            condition::ANSWERS_COMPLETE,
        ];
        shown.map(|name| sample("condition", name, status.is_true(name).into())).into()
    }),
    ("cluster_state", "1 for the cluster's state: green, yellow, red or hibernating", |status| {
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
    ("cluster_desired_pods", "Pods of the tier in the spec: coordinators, etcd or aggregators", |status| {
        tiers(status).map(|(tier, desired, _)| sample("tier", tier.name(), desired)).collect()
    }),
    ("cluster_healthy_pods", "Pods of the tier that are up, and in step with their peers", |status| {
        tiers(status).map(|(tier, _, healthy)| sample("tier", tier.name(), healthy)).collect()
    }),
    ("cluster_etcd_has_leader", "1 if the managed etcd has a quorum", |status| {
        status.etcd.iter().map(|it| (None, u32::from(!it.leader.is_empty()))).collect()
    }),
    ("cluster_etcd_certificates_end_seconds", "When the first certificate in use ends, in Unix time", |status| {
        let ends = status.etcd.iter().filter_map(|it| u32::try_from(it.certificates_end).ok().filter(|end| *end > 0));
        ends.map(|end| (None, end)).collect()
    }),
    ("cluster_aggregator_leaders", "Pairs of aggregators that have a leader", |status| {
        status.aggregators.iter().map(|it| (None, it.leaders.len() as u32)).collect()
    }),
    ("cluster_last_backup_seconds", "The recorded time of the last backup, in Unix time", |status| {
        moment(status, |it| &it.last_time)
    }),
    ("cluster_last_verified_backup_seconds", "The same for the last verified backup", |status| {
        moment(status, |it| &it.last_verified_time)
    }),
    ("cluster_backup_due_seconds", "When the next backup is or was due, in Unix time", |status| {
        moment(status, |it| &it.due)
    }),
    ("cluster_backup_verification_due_seconds", "The same for the next verification", |status| {
        moment(status, |it| &it.verification_due)
    }),
    ("cluster_backup_problem", "1 if the latest backup or verification went wrong", |status| {
        let both =
            status.backup.iter().flat_map(|it| [("backup", &it.problem), ("verification", &it.verification_problem)]);
        both.map(|(work, problem)| sample("work", work, (!problem.is_empty()).into())).collect()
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

/// Each that the cluster has besides its nodes, with its desired and its healthy pods.
fn tiers(status: &Status) -> impl Iterator<Item = (Tier, u32, u32)> {
    let coordinators = status.coordinators.iter().map(|it| (Tier::Coordinators, it.desired, it.ready));
    let etcd = status.etcd.iter().map(|it| (Tier::Etcd, it.desired, it.healthy));
    coordinators.chain(etcd).chain(status.aggregators.iter().map(|it| (Tier::Aggregators, it.desired, it.healthy)))
}

fn sample(label: &'static str, value: &str, amount: u32) -> (Label, u32) {
    (Some((label, escaped(value))), amount)
}

fn moment(status: &Status, of: fn(&BackupsStatus) -> &String) -> Samples {
    status.backup.iter().filter_map(|it| Some((None, time::seconds(of(it))?.try_into().ok()?))).collect()
}

fn single(amount: Option<u32>) -> Samples {
    vec![(None, amount.unwrap_or(0))]
}

/// Labels are put together at each scrape, which takes a fraction of the memory that families of gauges do.
#[derive(Debug, Default)]
pub(super) struct ClusterGauges(Mutex<BTreeMap<ClusterKey, Series>>);

impl ClusterGauges {
    pub fn observe(&self, key: &ClusterKey, status: &Status) {
        let mut series = BTreeMap::new();
        for (index, (_, _, samples)) in GAUGES.iter().enumerate() {
            for (label, amount) in samples(status) {
                *series.entry((index, label)).or_default() += amount;
            }
        }
        self.0.lock().insert(key.clone(), series.into_iter().collect());
    }

    pub fn forget(&self, key: &ClusterKey) {
        self.0.lock().remove(key);
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}

impl Collector for ClusterGauges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        let clusters = self.0.lock();
        for (index, (name, help, _)) in GAUGES.iter().enumerate() {
            let mut gauge = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (key, series) in clusters.iter() {
                for ((_, label), amount) in series.iter().filter(|((gauge, _), _)| *gauge == index) {
                    let mut labels = vec![("namespace", key.namespace.as_str()), ("cluster", &key.name)];
                    labels.extend(label.as_ref().map(|(name, value)| (*name, value.as_str())));
                    ConstGauge::new(*amount).encode(gauge.encode_family(&labels)?)?;
                }
            }
        }
        Ok(())
    }
}

/// The encoder does not escape label values.
pub(super) fn escaped(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}
