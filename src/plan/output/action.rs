//! The writes that a plan can ask for. Each is safe to repeat, and names the version that it was planned against.

use std::collections::BTreeMap;

use serde_json::Value;

use super::object::Object;
use super::target::Target;
use super::tier_action::TierAction;
use crate::api::{BackupStatus, StringMap};
use crate::m3::namespace::{Options, Update};
use crate::m3::placement::{Instance, Placement};
use crate::m3::replace::BootstrapLevel;
use crate::m3::topic::Consumer;
use crate::render::budget::Budget;
use crate::render::config_map::ConfigData;
use crate::render::coordinator::Deployment;
use crate::render::copy::TopologyCopy;
use crate::render::group::FixedSettings;
use crate::render::metadata::MarkChanges;
use crate::render::stateful_set::Template;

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

    Create(Object),
    UpdateConfig {
        target: Target,
        content: ConfigData,
    },
    UpdateService {
        target: Target,
        selector: StringMap,
        ports: Vec<Value>,
        publish_unready: bool,
        keeps_senders: bool,
    },
    /// With its new spec.
    UpdateNetworkPolicy(Target, Value),
    /// Marks a pod unready, ahead of its kubelet.
    LeaveService(Target),
    UpdateBudget {
        target: Target,
        budget: Budget,
        loosens: bool,
    },

    ScaleSet {
        target: Target,
        from: u32,
        to: u32,
    },
    MakeOnDelete(Target),
    WriteTemplate {
        target: Target,
        template: Box<Template>,
    },

    /// `is_automatic` is for `spec.volumeGrowth`, which asks for nothing that Ready waits for.
    ExpandClaim {
        target: Target,
        size: String,
        is_automatic: bool,
    },
    /// Stores the set as it is to be made again.
    SaveSet {
        target: Target,
        fixed: FixedSettings,
        size: String,
    },
    /// Deletes a set, and leaves its pods.
    OrphanSet(Target),

    UpdateCoordinators(Target, CoordinatorChange),

    /// Creates the copy, or updates this one.
    SaveTopology {
        target: Option<Target>,
        saved: TopologyCopy,
    },
    /// Writes both keys and their owner, unless `Topology::version` or that of the namespaces has moved on.
    RestoreTopology {
        saved: TopologyCopy,
        version: i64,
        namespaces_version: i64,
    },
    /// `version` is that of the owner's key.
    ClaimKeys {
        version: i64,
        token: String,
        epoch: i64,
    },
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
    /// On or off, by namespace.
    SwitchColdWrites(BTreeMap<String, bool>),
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
    WriteBackupStatus(Target, Box<BackupStatus>),
    Tier(TierAction),
}

impl From<TierAction> for Action {
    fn from(action: TierAction) -> Self {
        Self::Tier(action)
    }
}

/// Each touches one part of the Deployment, so that what others have put in the rest restarts nothing.
#[derive(Clone, Debug, PartialEq)]
pub enum CoordinatorChange {
    Template(Box<Deployment>),
    /// An autoscaler may ask for this at any time, so Ready does not wait for it.
    Replicas(u32),
    /// For the restore at this time.
    Restart(i64),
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

pub fn delete(target: Target, why: &'static str) -> Action {
    Action::Delete { target, why, at_once: false }
}
