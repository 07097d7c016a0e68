//! The writes that a plan can ask for. Each is safe to repeat, and names the version that it was planned against.

use std::fmt;

use serde_json::Value;

use super::view::Meta;
use crate::api::{M3DBCluster, StringMap};
use crate::m3::HostId;
use crate::m3::namespace::{Options, Update};
use crate::m3::placement::{Instance, Placement};
use crate::m3::replace::BootstrapLevel;
use crate::m3::topic::Consumer;
use crate::render::backup::Backup;
use crate::render::budget::Budget;
use crate::render::config::ConfigData;
use crate::render::metadata::MarkChanges;
use crate::render::service::WantedService;
use crate::render::stateful_set::FixedSettings;

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    AddFinalizer,
    /// Cleans up, and then lets the resource go.
    Finalize(Cleanup),
    Mark {
        target: Target,
        changes: MarkChanges,
        purpose: Purpose,
        what: &'static str,
    },
    /// Makes the cluster the owner of an object that has none.
    Own(Target),
    /// `at_once` does not wait for the pod's machine to confirm that it has stopped.
    Delete {
        target: Target,
        why: &'static str,
        at_once: bool,
    },

    CreateConfig {
        name: String,
        content: ConfigData,
    },
    UpdateConfig {
        target: Target,
        content: ConfigData,
    },
    CreateService(WantedService),
    UpdateService {
        target: Target,
        selector: StringMap,
        ports: Vec<Value>,
        publish_unready: bool,
    },
    CreateBudget(Budget),
    UpdateBudget {
        target: Target,
        budget: Budget,
        loosens: bool,
    },

    CreateSet {
        name: String,
        group: String,
        replicas: u32,
    },
    ScaleSet {
        target: Target,
        from: u32,
        to: u32,
    },
    MakeOnDelete(Target),
    /// Gives a set the spec's template. `restarts`, if given, goes into it so that it differs from the last.
    WriteTemplate {
        target: Target,
        group: String,
        changes: MarkChanges,
        restarts: Option<String>,
    },

    ExpandClaim {
        target: Target,
        size: String,
    },
    /// Stores the set as it is to be made again.
    SaveSet {
        target: Target,
        fixed: FixedSettings,
        size: String,
    },
    /// Deletes a set, and leaves its pods.
    OrphanSet(Target),
    /// Creates the set of this name from what was stored.
    RestoreSet(String),

    /// Creates their Deployment, or updates this one.
    WriteCoordinators(Option<Target>),
    CreateCoordinatorBudget,

    /// Creates the copy, or updates this one.
    SaveTopology {
        target: Option<Target>,
        backup: Backup,
    },
    /// Only where etcd has no placement.
    RestoreTopology(Backup),
    InitTopic {
        name: String,
        shards: u32,
    },
    SetConsumers {
        name: String,
        version: i64,
        consumers: Vec<Consumer>,
    },
    /// `version` is 0 for a key that does not exist.
    SetOption {
        field: &'static str,
        key: String,
        version: i64,
        value: Vec<u8>,
    },

    CreateNamespace {
        name: String,
        options: Box<Options>,
    },
    UpdateNamespace {
        name: String,
        update: Update,
    },
    ReadyNamespace(String),
    DeleteNamespace(String),

    InitPlacement(Vec<Instance>),
    AddInstances(Vec<Instance>),
    RemoveInstances(Vec<String>),
    /// Our own compare-and-set against `Topology::version`.
    WritePlacement {
        version: i64,
        placement: Placement,
        what: String,
    },
    SetBootstrapLevel {
        from: BootstrapLevel,
        to: BootstrapLevel,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cleanup {
    KeepKeys,
    DeleteKeys,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Ties a host ID to a pod or a claim. It goes on in a frozen cluster.
    Identity,
    /// Moves an operation along.
    Progress,
    /// Records or restores something that decides nothing by itself.
    Upkeep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Cluster,
    Set,
    Pod,
    Claim,
    Service,
    Config,
    Budget,
    Deployment,
}

/// One version of one object.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub kind: Kind,
    pub name: String,
    pub uid: String,
    pub version: u64,
}

impl Kind {
    pub fn target(self, meta: &Meta) -> Target {
        Target { kind: self, name: meta.name.clone(), uid: meta.uid.clone(), version: meta.version }
    }

    /// As kubectl takes it.
    pub fn named(self, name: &str) -> String {
        let kind = match self {
            Self::Cluster => "m3dbcluster",
            Self::Set => "statefulset",
            Self::Pod => "pod",
            Self::Claim => "pvc",
            Self::Service => "service",
            Self::Config => "configmap",
            Self::Budget => "pdb",
            Self::Deployment => "deployment",
        };
        format!("{kind}/{name}")
    }
}

impl Target {
    pub fn cluster(cluster: &M3DBCluster) -> Self {
        let version = cluster.metadata.resource_version.as_ref().and_then(|version| version.parse().ok());
        Self {
            kind: Kind::Cluster,
            name: cluster.name().into(),
            uid: cluster.uid().into(),
            version: version.unwrap_or(0),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind.named(&self.name))
    }
}

impl Action {
    /// Whether it could do harm if the plan came from stale caches.
    pub fn needs_confirmation(&self) -> bool {
        match self {
            Self::Mark { purpose, .. } => *purpose != Purpose::Upkeep,
            Self::UpdateBudget { loosens, .. } => *loosens,
            Self::CreateBudget(budget) => *budget != Budget::Closed,
            Self::AddFinalizer
            | Self::Own(_)
            | Self::CreateConfig { .. }
            | Self::UpdateConfig { .. }
            | Self::CreateService(_)
            | Self::UpdateService { .. }
            | Self::MakeOnDelete(_)
            | Self::CreateCoordinatorBudget
            | Self::SaveTopology { .. }
            | Self::ReadyNamespace(_) => false,
            _ => true,
        }
    }

    /// The reason of its event, and its label in metrics.
    pub fn name(&self) -> &'static str {
        match self {
            Self::AddFinalizer => "AddFinalizer",
            Self::Finalize(_) => "Finalize",
            Self::Mark { .. } => "Mark",
            Self::Own(_) => "Own",
            Self::Delete { target, .. } => match target.kind {
                Kind::Pod => "DeletePod",
                Kind::Claim => "DeleteClaim",
                Kind::Set => "DeleteStatefulSet",
                _ => "Delete",
            },
            Self::CreateConfig { .. } => "CreateConfig",
            Self::UpdateConfig { .. } => "UpdateConfig",
            Self::CreateService(_) => "CreateService",
            Self::UpdateService { .. } => "UpdateService",
            Self::CreateBudget(_) => "CreateBudget",
            Self::UpdateBudget { .. } => "UpdateBudget",
            Self::CreateSet { .. } => "CreateStatefulSet",
            Self::ScaleSet { .. } => "ScaleStatefulSet",
            Self::MakeOnDelete(_) => "MakeOnDelete",
            Self::WriteTemplate { .. } => "UpdateStatefulSet",
            Self::ExpandClaim { .. } => "ExpandClaim",
            Self::SaveSet { .. } => "SaveStatefulSet",
            Self::OrphanSet(_) => "OrphanStatefulSet",
            Self::RestoreSet(_) => "RestoreStatefulSet",
            Self::WriteCoordinators(_) => "WriteCoordinators",
            Self::CreateCoordinatorBudget => "CreateCoordinatorBudget",
            Self::SaveTopology { .. } => "SaveTopology",
            Self::RestoreTopology(_) => "RestoreTopology",
            Self::InitTopic { .. } => "InitTopic",
            Self::SetConsumers { .. } => "SetConsumers",
            Self::SetOption { .. } => "SetOption",
            Self::CreateNamespace { .. } => "CreateNamespace",
            Self::UpdateNamespace { .. } => "UpdateNamespace",
            Self::ReadyNamespace(_) => "ReadyNamespace",
            Self::DeleteNamespace(_) => "DeleteNamespace",
            Self::InitPlacement(_) => "InitPlacement",
            Self::AddInstances(_) => "AddInstances",
            Self::RemoveInstances(_) => "RemoveInstances",
            Self::WritePlacement { .. } => "ReplaceInstances",
            Self::SetBootstrapLevel { .. } => "SetBootstrapLevel",
        }
    }

    /// What it writes to.
    pub fn object(&self) -> String {
        match self {
            Self::AddFinalizer | Self::Finalize(_) => "metadata.finalizers".into(),
            Self::Mark { target, .. }
            | Self::Own(target)
            | Self::Delete { target, .. }
            | Self::UpdateConfig { target, .. }
            | Self::UpdateService { target, .. }
            | Self::UpdateBudget { target, .. }
            | Self::ScaleSet { target, .. }
            | Self::MakeOnDelete(target)
            | Self::ExpandClaim { target, .. }
            | Self::SaveSet { target, .. }
            | Self::OrphanSet(target)
            | Self::WriteTemplate { target, .. } => target.to_string(),
            Self::CreateConfig { name, .. } => Kind::Config.named(name),
            Self::CreateService(service) => Kind::Service.named(&service.name),
            Self::CreateBudget(_) => "pdb".into(),
            Self::CreateSet { name, .. } | Self::RestoreSet(name) => Kind::Set.named(name),
            Self::WriteCoordinators(_) | Self::CreateCoordinatorBudget => "spec.coordinator".into(),
            Self::SaveTopology { .. } => "the copy of the placement".into(),
            Self::RestoreTopology(_) => "placement".into(),
            Self::InitTopic { name, .. } | Self::SetConsumers { name, .. } => format!("topic {name}"),
            Self::SetOption { field, .. } => format!("spec.runtimeOptions.{field}"),
            Self::CreateNamespace { name, .. }
            | Self::UpdateNamespace { name, .. }
            | Self::ReadyNamespace(name)
            | Self::DeleteNamespace(name) => format!("namespace {name}"),
            Self::InitPlacement(_) | Self::AddInstances(_) | Self::RemoveInstances(_) | Self::WritePlacement { .. } => {
                "placement".into()
            }
            Self::SetBootstrapLevel { .. } => "bootstrap consistency level".into(),
        }
    }

    /// The same for each attempt at one thing.
    pub fn key(&self) -> String {
        format!("{} {}", self.name(), self.object())
    }
}

pub(super) fn pod_names<'a>(ids: impl IntoIterator<Item = &'a String>) -> String {
    ids.into_iter().map(|id| HostId::pod_name(id).unwrap_or(id)).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let object = self.object();
        let nodes = |instances: &[Instance]| pod_names(instances.iter().map(|instance| &instance.id));
        match self {
            Self::AddFinalizer => write!(f, "add the finalizer"),
            Self::Finalize(Cleanup::KeepKeys) => write!(f, "leave etcd as it is, and remove the finalizer"),
            Self::Finalize(Cleanup::DeleteKeys) => {
                write!(f, "delete the cluster's keys in etcd, and remove the finalizer")
            }
            Self::Mark { what, .. } => write!(f, "{object}: {what}"),
            Self::Own(_) => write!(f, "take ownership of {object}"),
            Self::Delete { why, .. } => write!(f, "delete {object}: {why}"),
            Self::CreateConfig { .. } | Self::CreateService(_) | Self::CreateNamespace { .. } => {
                write!(f, "create {object}")
            }
            Self::UpdateConfig { .. } | Self::UpdateService { .. } | Self::UpdateNamespace { .. } => {
                write!(f, "bring {object} up to the spec")
            }
            Self::CreateBudget(budget) | Self::UpdateBudget { budget, .. } => match budget {
                Budget::Open => write!(f, "allow one eviction"),
                Budget::Except(group) => write!(f, "allow evictions in group {group} alone"),
                Budget::Closed => write!(f, "allow no eviction"),
                Budget::Sealed => write!(f, "allow no eviction, even of a pod without a set"),
            },
            Self::CreateSet { group, replicas, .. } => {
                write!(f, "create {object} for group {group}, of size {replicas}")
            }
            Self::ScaleSet { from, to, .. } => write!(f, "scale {object} from {from} to {to}"),
            Self::MakeOnDelete(_) => write!(f, "set the update strategy of {object} to OnDelete"),
            Self::WriteTemplate { .. } => write!(f, "bring the pod template of {object} up to the spec"),
            Self::ExpandClaim { size, .. } => write!(f, "expand {object} to {size}"),
            Self::SaveSet { .. } => write!(f, "save {object}, to make it again"),
            Self::OrphanSet(_) => write!(f, "delete {object}, and leave its pods running"),
            Self::RestoreSet(_) => write!(f, "make {object} again around its pods"),
            Self::WriteCoordinators(None) => write!(f, "create the dedicated coordinators"),
            Self::WriteCoordinators(Some(target)) => write!(f, "bring {target} up to the spec"),
            Self::CreateCoordinatorBudget => write!(f, "create the coordinators' disruption budget"),
            Self::SaveTopology { .. } => write!(f, "save a copy of the placement and the namespaces"),
            Self::RestoreTopology(_) => write!(f, "put the placement and the namespaces back into etcd"),
            Self::InitTopic { shards, .. } => write!(f, "create {object} with {shards} shards"),
            Self::SetConsumers { .. } => write!(f, "bring the consumer services of {object} up to the spec"),
            Self::SetOption { .. } => write!(f, "write {object} to etcd"),
            Self::ReadyNamespace(_) => write!(f, "mark {object} ready"),
            Self::DeleteNamespace(_) => write!(f, "delete {object}"),
            Self::InitPlacement(instances) => write!(f, "create the placement with {} nodes", instances.len()),
            Self::AddInstances(instances) => write!(f, "add {} to the placement", nodes(instances)),
            Self::RemoveInstances(ids) => write!(f, "remove {} from the placement", pod_names(ids)),
            Self::WritePlacement { what, .. } => f.write_str(what),
            Self::SetBootstrapLevel { to, .. } if to.restored().is_some() => {
                write!(f, "let nodes bootstrap from one peer")
            }
            Self::SetBootstrapLevel { .. } => write!(f, "restore the {object}"),
        }
    }
}
