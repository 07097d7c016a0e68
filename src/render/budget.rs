//! The disruption budget, which lets drains take one isolation group at a time.

use serde_json::{Value, json};

use super::metadata::{Marks, cluster_labels, component_labels, object_meta};
use crate::api::{M3DBCluster, names};

#[derive(Clone, Debug, PartialEq)]
pub enum Budget {
    /// Covers every pod, and allows one eviction while this many are ready. With `maxUnavailable`, Kubernetes would
    /// not miss a group whose last pod has gone.
    Open(u32),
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
        match self {
            Self::Open(pods) => json!({"selector": selector, "minAvailable": pods.saturating_sub(1)}),
            Self::Except(_) | Self::Closed => json!({"selector": selector, "maxUnavailable": 0}),
            Self::Sealed => json!({"selector": selector, "minAvailable": 1_000_000}),
        }
    }

    /// `None` for a spec that we would not have written.
    pub fn from_spec(spec: &Value, cluster: &str) -> Option<Self> {
        let spared =
            spec["selector"]["matchExpressions"][0]["values"][0].as_str().map(|group| Self::Except(group.into()));
        let open = spec["minAvailable"].as_u64().and_then(|least| u32::try_from(least).ok()?.checked_add(1));
        let mut shapes = [Self::Closed, Self::Sealed].into_iter().chain(spared).chain(open.map(Self::Open));
        // Admission may add fields of its own.
        let is_same =
            |ours: Value| ["selector", "minAvailable", "maxUnavailable"].iter().all(|it| ours[it] == spec[it]);
        shapes.find(|budget| is_same(budget.spec(cluster)))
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
