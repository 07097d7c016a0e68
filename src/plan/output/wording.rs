//! What an action is called in events, logs, metrics and previews.

use std::fmt;

use super::action::{Action, Cleanup, CoordinatorChange};
use super::object::Object;
use super::target::Kind;
use crate::m3::HostId;
use crate::m3::placement::Instance;
use crate::render::budget::Budget;

impl Action {
    pub const FIRST_SHARDS: &str = "mark the new cluster's shards available, since every node has loaded";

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
            Self::Create(Object::Config { .. }) => "CreateConfig",
            Self::UpdateConfig { .. } => "UpdateConfig",
            Self::Create(Object::Service(_)) => "CreateService",
            Self::UpdateService { .. } => "UpdateService",
            Self::Create(Object::NetworkPolicy(_)) | Self::UpdateNetworkPolicy(..) => "WriteNetworkPolicy",
            Self::Create(Object::Budget(_)) => "CreateBudget",
            Self::UpdateBudget { .. } => "UpdateBudget",
            Self::Create(Object::Set(_)) => "CreateStatefulSet",
            Self::ScaleSet { .. } => "ScaleStatefulSet",
            Self::MakeOnDelete(_) => "MakeOnDelete",
            Self::WriteTemplate { .. } => "UpdateStatefulSet",
            Self::ExpandClaim { .. } => "ExpandClaim",
            Self::SaveSet { .. } => "SaveStatefulSet",
            Self::OrphanSet(_) => "OrphanStatefulSet",
            Self::Create(Object::SavedSet { .. }) => "RestoreStatefulSet",
            Self::Create(Object::Coordinators(_)) | Self::UpdateCoordinators(..) => "WriteCoordinators",
            Self::Create(Object::CoordinatorBudget(_)) => "CreateCoordinatorBudget",
            Self::SaveTopology { .. } => "SaveTopology",
            Self::RestoreTopology { .. } => "RestoreTopology",
            Self::ClaimKeys { .. } => "ClaimKeys",
            Self::SwitchColdWrites(_) => "SwitchColdWrites",
            Self::LeaveService(_) => "LeaveService",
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
            Self::WritePlacement { what, .. } if what == Self::FIRST_SHARDS => "MarkShardsAvailable",
            Self::WritePlacement { .. } => "ReplaceInstances",
            Self::SetBootstrapLevel { .. } => "SetBootstrapLevel",
            Self::Create(Object::OfTier(kind, _)) => match kind {
                Kind::Set => "CreateStatefulSet",
                Kind::Claim => "CreateClaim",
                Kind::Budget => "CreateBudget",
                Kind::Job => "CreateJob",
                Kind::Backup => "CreateBackup",
                _ => "CreateConfig",
            },
            Self::WriteBackupStatus(..) => "WriteBackupStatus",
            Self::Tier(action) => action.name(),
        }
    }

    /// What it writes to.
    pub fn object(&self) -> String {
        match self {
            Self::AddFinalizer | Self::Finalize(_) => "metadata.finalizers".into(),
            Self::Mark { target, .. }
            | Self::Own(target)
            | Self::LeaveService(target)
            | Self::Delete { target, .. }
            | Self::UpdateConfig { target, .. }
            | Self::UpdateService { target, .. }
            | Self::UpdateBudget { target, .. }
            | Self::ScaleSet { target, .. }
            | Self::MakeOnDelete(target)
            | Self::ExpandClaim { target, .. }
            | Self::SaveSet { target, .. }
            | Self::OrphanSet(target)
            | Self::WriteBackupStatus(target, _)
            | Self::WriteTemplate { target, .. } => target.to_string(),
            Self::Create(Object::Config { name, .. }) => Kind::Config.named(name),
            Self::Create(Object::Service(service)) => Kind::Service.named(&service.name),
            Self::Create(Object::Budget(_)) => "pdb".into(),
            Self::Create(Object::Set(set)) => Kind::Set.named(&set.name),
            Self::Create(Object::SavedSet { name, .. }) => Kind::Set.named(name),
            Self::Create(Object::Coordinators(_))
            | Self::UpdateCoordinators(..)
            | Self::Create(Object::CoordinatorBudget(_)) => "spec.coordinator".into(),
            Self::SaveTopology { .. } => "the copy of the placement".into(),
            Self::Create(Object::NetworkPolicy(_)) | Self::UpdateNetworkPolicy(..) => "spec.networkPolicy".into(),
            Self::RestoreTopology { .. } => "placement".into(),
            Self::ClaimKeys { .. } => "etcd".into(),
            Self::SwitchColdWrites(_) => "spec.namespaces".into(),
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
            Self::Create(object @ Object::OfTier(kind, _)) => kind.named(&object.identify("").1),
            Self::Tier(action) => action.object(),
        }
    }

    /// The same for each attempt at one thing.
    pub fn key(&self) -> String {
        match self {
            // One group's refusal must not hold up another's move.
            Self::AddInstances(_) | Self::RemoveInstances(_) | Self::WritePlacement { .. } => self.to_string(),
            // A policy may refuse only a budget that allows no eviction.
            Self::Create(Object::Budget(budget)) | Self::UpdateBudget { budget, .. } => budget_key(budget).into(),
            Self::Create(Object::CoordinatorBudget(_)) => "coordinator budget".into(),
            Self::WriteTemplate { target, .. } => template_key(&target.name),
            other => format!("{} {}", other.name(), other.object()),
        }
    }
}

pub fn budget_key(budget: &Budget) -> &'static str {
    if matches!(budget, Budget::Open(_)) { "open budget" } else { "closed budget" }
}

pub fn template_key(set: &str) -> String {
    format!("template of {set}")
}

pub fn is_budget_key(key: &str) -> bool {
    key.ends_with(" budget")
}

pub fn pod_names<'a>(ids: impl IntoIterator<Item = &'a String>) -> String {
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
            Self::Create(Object::Config { .. } | Object::Service(_) | Object::OfTier(..))
            | Self::CreateNamespace { .. } => {
                write!(f, "create {object}")
            }
            Self::UpdateConfig { .. } | Self::UpdateService { .. } | Self::UpdateNamespace { .. } => {
                write!(f, "bring {object} up to the spec")
            }
            Self::Create(Object::Budget(budget)) | Self::UpdateBudget { budget, .. } => match budget {
                Budget::Open(_) => write!(f, "allow one eviction"),
                Budget::Except(group) => write!(f, "allow evictions in group {group} alone"),
                Budget::Closed => write!(f, "allow no eviction"),
                Budget::Sealed => write!(f, "allow no eviction, even of a pod without a set"),
            },
            Self::Create(Object::Set(set)) => {
                write!(f, "create {object} for group {}, of size {}", set.template.group.spec.name, set.replicas)
            }
            Self::Create(Object::NetworkPolicy(_)) => write!(f, "create the NetworkPolicy"),
            Self::UpdateNetworkPolicy(..) => write!(f, "bring the NetworkPolicy up to the spec"),
            Self::ScaleSet { from, to, .. } => write!(f, "scale {object} from {from} to {to}"),
            Self::MakeOnDelete(_) => write!(f, "set the update strategy of {object} to OnDelete"),
            Self::WriteTemplate { .. } => write!(f, "bring the pod template of {object} up to the spec"),
            Self::ExpandClaim { size, .. } => write!(f, "expand {object} to {size}"),
            Self::SaveSet { .. } => write!(f, "save {object}, to make it again"),
            Self::OrphanSet(_) => write!(f, "delete {object}, and leave its pods running"),
            Self::Create(Object::SavedSet { .. }) => write!(f, "make {object} again around its pods"),
            Self::Create(Object::Coordinators(_)) => write!(f, "create the dedicated coordinators"),
            Self::UpdateCoordinators(_, change) => match change {
                CoordinatorChange::Template(_) => write!(f, "restart the coordinators with the spec, one at a time"),
                CoordinatorChange::Replicas(count) => write!(f, "scale the coordinators to {count}"),
                CoordinatorChange::Restart(_) => write!(f, "restart the coordinators, since etcd was restored"),
            },
            Self::Create(Object::CoordinatorBudget(_)) => write!(f, "create the coordinators' disruption budget"),
            Self::SaveTopology { .. } => write!(f, "save a copy of the placement and the namespaces"),
            Self::RestoreTopology { .. } => write!(f, "put the placement and the namespaces back into etcd"),
            Self::ClaimKeys { .. } => write!(f, "mark the keys in etcd as this cluster's"),
            Self::SwitchColdWrites(switches) => {
                let each =
                    switches.iter().map(|(name, is_on)| format!("{} in {name}", if *is_on { "on" } else { "off" }));
                write!(f, "switch cold writes {}", each.collect::<Vec<_>>().join(", "))
            }
            Self::LeaveService(_) => {
                write!(f, "mark {object} unready, so that it gets no writes while it cannot answer")
            }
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
            Self::WriteBackupStatus(_, status) => write!(f, "note on {object}: {}", status.message),
            Self::Tier(action) => action.fmt(f),
        }
    }
}
