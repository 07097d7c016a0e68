//! `spec.networkPolicy`: who may connect to the cluster's pods.

use k8s_openapi::api::networking::v1::NetworkPolicyPeer;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct NetworkPolicy {
    /// Peers that may reach the coordinators, to write and to query. M3's admin API is on the same port.
    pub clients: Vec<NetworkPolicyPeer>,
    /// Peers that may scrape the metrics.
    pub monitoring: Vec<NetworkPolicyPeer>,
}
