//! The status. Every field is optional on reading, since the Go operator stored less.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AggregatorsStatus, BackupsStatus, DiskStatus, EtcdStatus, Gate, HistoryEntry, Measurement, Remedy, RestoreStatus,
    RolloutStatus, Tier,
};

/// The `state` of a cluster whose pods are stopped on purpose.
pub const HIBERNATING: &str = "hibernating";

pub mod condition {
    pub const READY: &str = "Ready";
    pub const AVAILABLE: &str = "Available";
    pub const ANSWERS_COMPLETE: &str = "AnswersComplete";
    pub const RECONCILING: &str = "Reconciling";
    pub const STALLED: &str = "Stalled";
    pub const PLACEMENT_INITIALIZED: &str = "PlacementInitialized";
    pub const PODS_BOOTSTRAPPING: &str = "PodsBootstrapping";
}

/// What the operator last saw, and what it is waiting for.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    /// The generation of the spec that this status describes; -1 until the operator has seen one.
    pub observed_generation: i64,
    /// Health alone: `green`, `yellow` (a replica is down or moving), `red` (a shard lacks its majority) or `hibernating`.
    pub state: String,
    /// The state, in a sentence.
    pub message: String,
    /// Healthy nodes over desired nodes.
    pub nodes: String,
    /// Ready, Available, Reconciling, Stalled, PlacementInitialized, PodsBootstrapping and AnswersComplete.
    pub conditions: Vec<Condition>,
    /// What stands between the cluster and its spec, most serious first.
    pub blockers: Vec<Blocker>,
    /// Those that apply now, of `update`, `restart`, `pause`, `promote`, `promote-all`, `abort` and `retry`.
    pub requests: Vec<String>,
    /// Things worth knowing that block nothing.
    pub notices: Vec<String>,
    /// What `operator.m3db.io/accept-data-loss` would give up, and all that it covers: host IDs, or `placement`.
    pub losses: Vec<String>,
    /// Counts and revisions for each isolation group.
    pub groups: Vec<GroupStatus>,
    /// Every namespace in the spec or in M3.
    pub namespaces: Vec<NamespaceStatus>,
    /// The revision of the spec: a digest of the fields that make the pods what they are.
    pub revision: String,
    /// The latest rollouts, oldest first.
    pub history: Vec<HistoryEntry>,
    /// The latest measurements of the last rollout that had steps or an analysis, oldest first.
    pub measurements: Vec<Measurement>,
    /// How many times the annotation `operator.m3db.io/rollout` has been acted on.
    pub steered: u32,
    /// Whether the cluster began with no data when this resource was created, so that it has no older block.
    pub started_empty: bool,
    /// Whether the Service keeps each sender on one coordinator.
    pub keeps_senders: bool,
    /// Digests of the downsampling rules that the spec has had, and that are therefore never refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted_rules: Option<Vec<String>>,
    /// The dedicated coordinators, if the spec has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coordinators: Option<CoordinatorsStatus>,
    /// The managed etcd, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub etcd: Option<EtcdStatus>,
    /// The aggregators, if there are any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aggregators: Option<AggregatorsStatus>,
    /// How many rules of `spec.rules` etcd has. Absent unless the operator keeps the rules there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<u32>,
    /// The backups, if the spec has `backup`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<BackupsStatus>,
    /// The restore, if the cluster was created with `restoreFrom`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore: Option<RestoreStatus>,
    /// The rollout that is under way, or that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<RolloutStatus>,
    /// When the next of `spec.rollout.windows` begins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_window: Option<String>,
    /// When a hibernation may stop the pods, since the aggregators' open windows are out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stops_at: Option<String>,
    /// True from the start of a hibernation until every node is up again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub waking: bool,
    /// The one group that the operator may disturb just now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<Turn>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Condition {
    /// The condition's name.
    pub r#type: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    /// Why, in a word that scripts can match.
    pub reason: String,
    /// Why, for people.
    pub message: String,
    /// The generation of the spec that it was judged against.
    pub observed_generation: i64,
    /// When anything here last changed.
    pub last_update_time: String,
    /// When `status` last changed.
    pub last_transition_time: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Blocker {
    /// The rule that does not hold yet. The runbook has an entry for each.
    pub gate: String,
    /// The object or field concerned.
    pub object: String,
    /// What is the case.
    pub message: String,
    /// What a person can do.
    pub advice: String,
    /// The same for programs: `Wait`, the request or consent that would help, or `Other`.
    pub remedy: Remedy,
}

impl Blocker {
    /// What is wrong, in a word. A gate is named for what should hold, which people read as its opposite.
    pub fn reason(&self) -> &str {
        Gate::named(&self.gate).map_or(&self.gate, |gate| gate.reason())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct GroupStatus {
    /// The group's name.
    pub name: String,
    /// Its StatefulSet.
    pub stateful_set: String,
    /// Nodes in the spec.
    pub desired: u32,
    /// Nodes in the placement.
    pub members: u32,
    /// Members that serve all their shards.
    pub healthy: u32,
    /// Pods that run the current spec.
    pub updated: u32,
    /// Shards on their way to one of its nodes.
    pub moving_shards: u32,
    /// The revision of the spec that its StatefulSet has.
    pub revision: String,
    /// The revision of the current spec.
    pub desired_revision: String,
    /// The storage class that the current spec gives it; empty for the default.
    pub desired_storage_class: String,
    /// Its pods' volumes that have the size and the class of the current spec.
    pub current_volumes: u32,
    /// How full its volumes are, where the kubelets tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk: Option<DiskStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct CoordinatorsStatus {
    /// Pods in the spec.
    pub desired: u32,
    /// Pods that take requests.
    pub ready: u32,
    /// Pods that run the current spec.
    pub updated: u32,
    /// Whether only their number is changing, during which the cluster stays Ready.
    pub scaling: bool,
    /// The label selector of their pods, for an autoscaler.
    pub selector: String,
    /// The revision of `spec.coordinator`: a digest of its image, resources and config.
    pub revision: String,
    /// Its latest revisions, oldest first. The ConfigMap `m3db-coordinators-<cluster>-<revision>` holds each.
    pub history: Vec<HistoryEntry>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct NamespaceStatus {
    /// The namespace's name.
    pub name: String,
    /// Whether M3 has it and coordinators may use it.
    pub ready: bool,
    /// Why it is not ready, or how it differs from the spec.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Turn {
    /// `etcd` or `aggregators`; absent for the nodes.
    #[serde(skip_serializing_if = "Tier::is_nodes")]
    pub tier: Tier,
    /// The group's name, or in another tier the pod's.
    pub group: String,
    /// The operator process that took the turn.
    pub holder: String,
    /// When it did, in Unix seconds.
    pub since: i64,
    /// Until when an earlier holder might still act, in Unix seconds.
    pub shared_until: i64,
}

impl Status {
    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == name)
    }

    /// Whether it differs from `earlier` in something that the next plan acts on, and so must be stored first.
    pub fn moves_on_from(&self, earlier: &Self) -> bool {
        self.turn != earlier.turn
            || self.steered != earlier.steered
            || self.stops_at != earlier.stops_at
            || self.writing_since() != earlier.writing_since()
            || self.aggregators.as_ref().map(|it| it.unused_since)
                != earlier.aggregators.as_ref().map(|it| it.unused_since)
            || self.rules.is_some() != earlier.rules.is_some()
            || self.restore != earlier.restore
            || self.history != earlier.history
            || self.losses != earlier.losses
            || (earlier.started_empty && !self.started_empty)
            || self.accepted_rules.iter().flatten().ne(earlier.accepted_rules.iter().flatten())
            || self.rollout.as_ref().map(RolloutStatus::stage) != earlier.rollout.as_ref().map(RolloutStatus::stage)
    }

    pub fn writing_since(&self) -> i64 {
        self.etcd.as_ref().map_or(0, |it| it.writing_since)
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.condition(name).is_some_and(|condition| condition.status == "True")
    }
}
