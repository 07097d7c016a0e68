//! The writes that only a managed etcd and the aggregators need, and how each is treated and worded.

use std::fmt;

use serde_json::Value;

use super::target::{Kind, Target};
use crate::render::etcd_record::{Record, Terms};

#[derive(Clone, Debug, PartialEq)]
pub enum TierAction {
    /// The spec of a member's StatefulSet, or of a disruption budget.
    WriteSpec(Target, Value),
    /// Through the eviction API, so that a drain and a restart of ours cannot each take a pod.
    Evict {
        target: Target,
        why: &'static str,
    },
    /// Opens a pod's readiness gate for the run with this restart count, or closes it.
    SetInStep(Target, Option<i32>),
    Resign(Target),
    /// Creates etcd's record, or updates this one.
    Record {
        target: Option<Target>,
        record: Record,
        what: String,
    },
    /// Creates the Secret of this name, or updates this one.
    Issue {
        name: String,
        target: Option<Target>,
        terms: Terms,
    },
    /// A call to the member that runs in the pod `via`.
    Call {
        via: String,
        call: EtcdCall,
    },
    /// Copies the keys from the user's own etcd to the member in the pod `via`, and then writes the record.
    CopyKeys {
        via: String,
        epoch: i64,
        target: Target,
        record: Record,
    },
    /// `version` is 0 for a key that does not exist.
    WriteKey {
        key: String,
        version: i64,
        value: Vec<u8>,
        what: String,
    },
    DeleteAggregatorKeys,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EtcdCall {
    AddLearner {
        pod: String,
        member: u32,
    },
    Promote {
        pod: String,
        id: u64,
    },
    Remove {
        pod: String,
        id: u64,
        why: &'static str,
    },
    /// Compacts, defragments the member, and lifts its alarm.
    Reclaim,
}

impl TierAction {
    pub fn name(&self) -> &'static str {
        match self {
            Self::WriteSpec(target, _) if target.kind == Kind::Budget => "UpdateBudget",
            Self::WriteSpec(..) => "UpdateStatefulSet",
            Self::Evict { .. } => "EvictPod",
            Self::SetInStep(..) => "SetReadinessGate",
            Self::Resign(_) => "ResignAggregator",
            Self::Record { .. } => "RecordEtcd",
            Self::Issue { .. } => "IssueCertificates",
            Self::Call { call: EtcdCall::AddLearner { .. }, .. } => "AddEtcdLearner",
            Self::Call { call: EtcdCall::Promote { .. }, .. } => "PromoteEtcdLearner",
            Self::Call { call: EtcdCall::Remove { .. }, .. } => "RemoveEtcdMember",
            Self::Call { call: EtcdCall::Reclaim, .. } => "ReclaimEtcdSpace",
            Self::CopyKeys { .. } => "CopyKeys",
            Self::WriteKey { .. } => "WriteKey",
            Self::DeleteAggregatorKeys => "DeleteAggregatorKeys",
        }
    }

    pub fn object(&self) -> String {
        match self {
            Self::WriteSpec(target, _)
            | Self::Evict { target, .. }
            | Self::SetInStep(target, _)
            | Self::Resign(target) => target.to_string(),
            Self::Issue { name, .. } => Kind::Secret.named(name),
            Self::Call { via, call: EtcdCall::Reclaim } => Kind::Pod.named(via),
            Self::Record { .. } | Self::Call { .. } | Self::CopyKeys { .. } => "etcd".into(),
            Self::WriteKey { key, .. } => format!("key {key}"),
            Self::DeleteAggregatorKeys => "spec.aggregator".into(),
        }
    }
}

impl fmt::Display for TierAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let object = self.object();
        match self {
            Self::WriteSpec(..) => write!(f, "bring {object} up to the spec"),
            Self::Evict { why, .. } => write!(f, "evict {object}: {why}"),
            Self::SetInStep(_, Some(_)) => write!(f, "mark {object} as in step with its peers"),
            Self::SetInStep(_, None) => write!(f, "mark {object} as out of step, so that no peer is evicted"),
            Self::Resign(_) => write!(f, "have {object} hand the lead to its follower"),
            Self::Record { what, .. } | Self::WriteKey { what, .. } => f.write_str(what),
            Self::Issue { .. } => write!(f, "issue the certificates in {object}"),
            Self::Call { call: EtcdCall::AddLearner { pod, .. }, .. } => write!(f, "add {pod} to etcd as a learner"),
            Self::Call { call: EtcdCall::Promote { pod, .. }, .. } => write!(f, "give {pod} a vote in etcd"),
            Self::Call { call: EtcdCall::Remove { pod, why, .. }, .. } => write!(f, "remove {pod} from etcd: {why}"),
            Self::Call { call: EtcdCall::Reclaim, .. } => write!(f, "compact etcd, and defragment {object}"),
            Self::CopyKeys { .. } => write!(f, "copy the cluster's keys into the managed etcd"),
            Self::DeleteAggregatorKeys => write!(f, "delete the aggregators' placements and topics"),
        }
    }
}
