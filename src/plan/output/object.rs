//! A Kubernetes object that an action creates.

use serde_json::Value;

use super::target::Kind;
use crate::api::{M3DBCluster, names};
use crate::render::budget::Budget;
use crate::render::config_map::{ConfigData, config_map};
use crate::render::coordinator::Deployment;
use crate::render::service::{WantedService, service};
use crate::render::stateful_set::NewSet;

#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    Config {
        name: String,
        content: ConfigData,
    },
    Service(WantedService),
    Budget(Budget),
    Set(Box<NewSet>),
    /// A set that was deleted to be made again, as it was stored.
    SavedSet {
        name: String,
        manifest: Value,
    },
    Coordinators(Box<Deployment>),
    CoordinatorBudget(Value),
    NetworkPolicy(Value),
    /// An object of etcd, of the aggregators, or of a backup or a restore.
    OfTier(Kind, Value),
}

impl Object {
    pub fn identify(&self, cluster: &str) -> (Kind, String) {
        match self {
            Self::Config { name, .. } => (Kind::Config, name.clone()),
            Self::Service(wanted) => (Kind::Service, wanted.name.clone()),
            Self::Budget(_) => (Kind::Budget, names::node_service(cluster)),
            Self::NetworkPolicy(_) => (Kind::NetworkPolicy, names::node_service(cluster)),
            Self::OfTier(kind, manifest) => (*kind, manifest["metadata"]["name"].as_str().unwrap_or_default().into()),
            Self::Set(set) => (Kind::Set, set.name.clone()),
            Self::SavedSet { name, .. } => (Kind::Set, name.clone()),
            Self::Coordinators(_) => (Kind::Deployment, names::coordinator_service(cluster)),
            Self::CoordinatorBudget(_) => (Kind::Budget, names::coordinator_service(cluster)),
        }
    }

    /// Only its name, namespace and UID are taken from `owner`, whose spec may be the one that is being rolled back.
    pub fn manifest(&self, owner: &M3DBCluster) -> Value {
        match self {
            Self::Config { name, content } => config_map(owner, name, content),
            Self::Service(wanted) => service(owner, wanted),
            Self::Budget(budget) => budget.object(owner),
            Self::Set(set) => set.manifest.clone(),
            Self::Coordinators(deployment) => deployment.manifest.clone(),
            Self::SavedSet { manifest, .. }
            | Self::CoordinatorBudget(manifest)
            | Self::NetworkPolicy(manifest)
            | Self::OfTier(_, manifest) => manifest.clone(),
        }
    }
}
