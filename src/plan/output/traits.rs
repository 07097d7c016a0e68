//! How each action is treated. Nothing here has a default, so that a new action must be placed.

use super::action::{Action, CoordinatorChange, Purpose};
use super::object::Object;
use super::target::{Kind, Target};
use super::tier_action::{EtcdCall, TierAction};
use crate::api::names;
use crate::render::budget::Budget;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Kubernetes,
    /// Through a coordinator, or straight to etcd.
    M3,
}

#[derive(Clone, Copy, Debug)]
pub struct Traits {
    pub backend: Backend,
    /// It could do harm if the plan came from stale caches.
    pub needs_confirmation: bool,
    /// It can take a replica out of service.
    pub needs_turn: bool,
    /// The cluster is ready with or without it.
    pub is_upkeep: bool,
    /// If it is refused, drains are unguarded and nothing else is wrong.
    pub guards_drains: bool,
    /// It is for a backup, a restore or a pull, whose stage knows what to do if it is refused.
    pub is_for_jobs: bool,
    pub has_event: bool,
    /// It changes the placement or the namespaces, so that the copy of them is out of date for a moment.
    pub outdates_copy: bool,
}

const CHANGE: Traits = Traits {
    backend: Backend::Kubernetes,
    needs_confirmation: true,
    needs_turn: false,
    is_upkeep: false,
    guards_drains: false,
    is_for_jobs: false,
    has_event: true,
    outdates_copy: false,
};
const CHANGE_IN_M3: Traits = Traits { backend: Backend::M3, ..CHANGE };
const CHANGE_OF_TOPOLOGY: Traits = Traits { outdates_copy: true, ..CHANGE_IN_M3 };
const ROUTINE: Traits = Traits { needs_confirmation: false, is_upkeep: true, has_event: false, ..CHANGE };
const FOR_JOBS: Traits = Traits { is_for_jobs: true, ..ROUTINE };
const BUDGET: Traits = Traits { guards_drains: true, ..ROUTINE };

impl Action {
    pub fn traits(&self) -> Traits {
        match self {
            Self::Create(Object::OfTier(kind, _))
            | Self::Delete { target: Target { kind, .. }, .. }
            | Self::Mark { target: Target { kind, .. }, .. }
                if Kind::OF_BACKUPS.contains(kind) =>
            {
                FOR_JOBS
            }
            // A node's copy counts only if the placement has not changed meanwhile.
            Self::WriteBackupStatus(..) => Traits { needs_confirmation: true, ..FOR_JOBS },
            // The other marks are our own bookkeeping.
            Self::Mark { purpose: Purpose::Progress, changes, .. } => {
                let shown = [names::RESTART_PROCESS, names::REPLACE, names::ACCEPT_DATA_LOSS];
                Traits { has_event: changes.annotations.iter().any(|(key, _)| shown.contains(&key.as_str())), ..CHANGE }
            }
            Self::ExpandClaim { is_automatic: true, .. }
            | Self::UpdateCoordinators(_, CoordinatorChange::Replicas(_)) => Traits { is_upkeep: true, ..CHANGE },
            Self::Finalize(_)
            | Self::Create(Object::Set(_))
            | Self::ScaleSet { .. }
            | Self::WriteTemplate { .. }
            | Self::ExpandClaim { .. }
            | Self::OrphanSet(_)
            | Self::Create(Object::SavedSet { .. })
            | Self::Create(Object::Coordinators(_))
            | Self::UpdateCoordinators(..) => CHANGE,
            Self::Delete { target, .. } => Traits {
                needs_turn: target.kind == Kind::Pod,
                is_upkeep: matches!(target.kind, Kind::Config | Kind::Budget),
                has_event: target.kind != Kind::Config,
                ..CHANGE
            },
            Self::SaveSet { .. } => Traits { has_event: false, ..CHANGE },
            Self::LeaveService(_) => Traits { is_upkeep: true, ..CHANGE },
            Self::UpdateService { .. } | Self::Create(Object::NetworkPolicy(_)) | Self::UpdateNetworkPolicy(..) => {
                Traits { needs_confirmation: false, ..CHANGE }
            }

            Self::Mark { purpose: Purpose::Upkeep, .. }
            | Self::AddFinalizer
            | Self::Create(Object::Config { .. })
            | Self::UpdateConfig { .. }
            | Self::SaveTopology { .. } => ROUTINE,
            Self::Create(Object::CoordinatorBudget(_)) => BUDGET,
            Self::Mark { purpose: Purpose::Identity, .. } => Traits { needs_confirmation: true, ..ROUTINE },
            Self::Create(Object::Budget(budget)) => Traits { needs_confirmation: *budget != Budget::Closed, ..BUDGET },
            Self::UpdateBudget { loosens, .. } => Traits { needs_confirmation: *loosens, ..BUDGET },
            Self::Own(_) | Self::MakeOnDelete(_) => Traits { has_event: true, ..ROUTINE },
            Self::Create(Object::Service(_)) => Traits { is_upkeep: false, ..ROUTINE },

            Self::RestoreTopology { .. }
            | Self::InitTopic { .. }
            | Self::SetConsumers { .. }
            | Self::SetOption { .. }
            | Self::SetBootstrapLevel { .. } => CHANGE_IN_M3,
            Self::CreateNamespace { .. }
            | Self::UpdateNamespace { .. }
            | Self::DeleteNamespace(_)
            | Self::InitPlacement(_) => CHANGE_OF_TOPOLOGY,
            Self::AddInstances(_) | Self::RemoveInstances(_) | Self::WritePlacement { .. } => {
                Traits { needs_turn: true, ..CHANGE_OF_TOPOLOGY }
            }
            Self::ReadyNamespace(_) => Traits { needs_confirmation: false, ..CHANGE_OF_TOPOLOGY },
            Self::SwitchColdWrites(_) => Traits { is_upkeep: true, ..CHANGE_OF_TOPOLOGY },
            Self::Create(Object::OfTier(Kind::Budget, _)) => BUDGET,
            Self::Create(Object::OfTier(Kind::Config, _)) => ROUTINE,
            Self::Create(Object::OfTier(..)) => CHANGE,
            Self::Tier(action) => action.traits(),
            Self::ClaimKeys { .. } => Traits { is_upkeep: true, has_event: false, ..CHANGE_IN_M3 },
        }
    }
}

impl TierAction {
    fn traits(&self) -> Traits {
        match self {
            Self::WriteSpec(target, _) if target.kind == Kind::Budget => Traits { needs_confirmation: true, ..BUDGET },
            Self::WriteSpec(..) | Self::Record { .. } => CHANGE,
            Self::Evict { .. } => Traits { needs_turn: true, ..CHANGE },
            Self::SetInStep(_, run) => Traits { needs_confirmation: run.is_some(), ..ROUTINE },
            Self::Issue { .. } => Traits { is_upkeep: true, ..CHANGE },
            Self::Resign(_) | Self::CopyKeys { .. } => Traits { needs_turn: true, ..CHANGE_IN_M3 },
            Self::Call { call: EtcdCall::Reclaim, .. } => Traits { is_upkeep: true, ..CHANGE_IN_M3 },
            Self::Call { .. } | Self::WriteKey { .. } | Self::DeleteAggregatorKeys => CHANGE_IN_M3,
        }
    }
}
