//! What status says of a managed etcd and of the aggregators.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct EtcdStatus {
    /// Members in the spec.
    pub desired: u32,
    /// Members that vote and answer.
    pub healthy: u32,
    /// The pod of the leader; empty without a quorum.
    pub leader: String,
    /// The pods that have yet to restart with the current spec.
    pub outdated: Vec<String>,
    /// When the first certificate ends that a pod relies on, in Unix seconds.
    pub certificates_end: i64,
    /// When the operator last set out to change the placement or the namespaces, in Unix seconds; 0 once its copy is
    /// known to have the result.
    pub writing_since: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AggregatorsStatus {
    /// Pods in the spec, two for each pair.
    pub desired: u32,
    /// Pods that lead, or could take over with no loss.
    pub healthy: u32,
    /// The pod of each pair's leader.
    pub leaders: Vec<String>,
    /// The pods that have yet to restart with the current spec.
    pub outdated: Vec<String>,
    /// Shards on their way to another pair.
    pub moving_shards: u32,
    /// Once they are removed from the spec: since when no coordinator sends to them, in Unix seconds.
    pub unused_since: i64,
}
