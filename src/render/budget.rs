//! The disruption budget, which lets drains take one isolation group at a time.

use serde_json::{Value, json};

use super::metadata::{Marks, cluster_labels, component_labels, object_meta};
use crate::api::{M3DBCluster, names};

#[derive(Clone, Debug, PartialEq)]
pub enum Budget {
    /// Covers every pod and allows one eviction.
    Open,
    /// Leaves this group free to drain, and allows no eviction in the others.
    Except(String),
    /// Covers every pod and allows no eviction.
    Closed,
    /// The same, for pods without a set: Kubernetes would count those as healthy, but not expect them.
    Sealed,
}

impl Budget {
    pub fn spec(&self, cluster: &str) -> Value {
        let mut selector = json!({"matchLabels": component_labels(cluster, names::COMPONENT_NODE)});
        if let Self::Except(group) = self {
            selector["matchExpressions"] =
                json!([{"key": names::ISOLATION_GROUP, "operator": "NotIn", "values": [group]}]);
        }
        if *self == Self::Sealed {
            return json!({"selector": selector, "minAvailable": 1_000_000});
        }
        json!({"selector": selector, "maxUnavailable": u8::from(*self == Self::Open)})
    }

    /// `None` for a spec that we would not have written.
    pub fn from_spec(spec: &Value, cluster: &str) -> Option<Self> {
        let spared =
            spec["selector"]["matchExpressions"][0]["values"][0].as_str().map(|group| Self::Except(group.into()));
        [Self::Open, Self::Closed, Self::Sealed].into_iter().chain(spared).find(|budget| budget.spec(cluster) == *spec)
    }

    pub fn object(&self, cluster: &M3DBCluster) -> Value {
        let marks = Marks { labels: cluster_labels(cluster.name()), ..Default::default() };
        json!({
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": object_meta(cluster, &names::node_service(cluster.name()), &marks),
            "spec": self.spec(cluster.name()),
        })
    }
}
