//! The kinds of workload that a cluster has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::names;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    #[default]
    Nodes,
    Coordinators,
    Etcd,
    Aggregators,
}

impl Tier {
    pub const ALL: [Self; 4] = [Self::Nodes, Self::Coordinators, Self::Etcd, Self::Aggregators];

    /// By the label `component`, which a claim that a user made may lack. `None` for what is part of no tier.
    pub fn of(component: Option<&str>) -> Option<Self> {
        component.map_or(Some(Self::Nodes), |name| Self::ALL.into_iter().find(|tier| tier.component() == name))
    }

    pub fn component(self) -> &'static str {
        match self {
            Self::Nodes => names::COMPONENT_NODE,
            Self::Coordinators => names::COMPONENT_COORDINATOR,
            Self::Etcd => "etcd",
            Self::Aggregators => "aggregator",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Nodes => "nodes",
            Self::Coordinators => "coordinators",
            Self::Etcd => "etcd",
            Self::Aggregators => "aggregators",
        }
    }

    pub fn is_nodes(&self) -> bool {
        *self == Self::Nodes
    }

    /// The value of the label `cluster`. With the plain name, 0.15 would take these pods for nodes, and a user's own
    /// PodDisruptionBudget or Service would cover them.
    pub fn cluster_label(self, cluster: &str) -> String {
        match self {
            Self::Nodes | Self::Coordinators => cluster.into(),
            Self::Etcd | Self::Aggregators => format!("{cluster}.{}", self.component()),
        }
    }

    /// The cluster that such a value names.
    pub fn cluster_of(label: &str) -> &str {
        let components =
            [Self::Etcd.component(), Self::Aggregators.component(), names::COMPONENT_MOVER, names::COMPONENT_PULL];
        label.rsplit_once('.').filter(|(_, last)| components.contains(last)).map_or(label, |(cluster, _)| cluster)
    }

    /// The label selector for all that a cluster has.
    pub fn selector(cluster: &str) -> String {
        let has_room = cluster.len() <= names::LONGEST_WITH_TIERS;
        let tiers = [Self::Etcd, Self::Aggregators].into_iter().filter(|_| has_room);
        let labels: Vec<_> = [Self::Nodes].into_iter().chain(tiers).map(|it| it.cluster_label(cluster)).collect();
        format!("{} in ({})", names::CLUSTER, labels.join(","))
    }
}
