//! Everything that a plan may depend on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::backups::BackupObjects;
use super::disk::Disk;
use super::measurement::Reading;
use super::pulls::PullObjects;
use super::tiers::{TierObjects, TierProbes};
use super::view::{BudgetView, ClaimView, ConfigView, DeploymentView, Meta, PodView, PolicyView, ServiceView, SetView};
use crate::api::shared_analysis::ConfigMaps;
use crate::api::{Invalid, M3DBCluster};
use crate::m3::namespace::Registry;
use crate::m3::placement::Placement;
use crate::m3::replace::BootstrapLevel;
use crate::render::Desired;
use crate::render::copy::Versions;
use crate::render::network_policy::USUAL_OPERATOR_NAMESPACE;

#[derive(Clone, Debug)]
pub struct Snapshot {
    /// Unix seconds, from before anything else here was read.
    pub now: i64,
    /// This operator process, as distinct from any other that believes it leads.
    pub operator: Arc<str>,
    pub operator_namespace: Arc<str>,
    /// The operator's own ServiceAccount, if this cluster is in its namespace.
    pub operator_account: Option<String>,
    /// The operator's own image, if it was told.
    pub mover_image: Option<Arc<str>>,
    /// Whether it was read from the servers themselves, and not from caches.
    pub is_live: bool,
    pub cluster: Arc<M3DBCluster>,
    pub desired: Arc<Result<Desired, Vec<Invalid>>>,
    pub objects: Objects,
    /// What etcd holds, or why we cannot tell.
    pub topology: Result<Topology, String>,
    pub probes: Probes,
    pub tiers: TierProbes,
    /// For a look-ahead, which takes etcd, the aggregators and a restore to be as the spec has them.
    pub imagines_tiers: bool,
    /// By name; only those that a pod's identity or trouble calls for.
    pub machines: BTreeMap<String, Machine>,
    /// The zone of each machine that has one of its pods, and a zone.
    pub zones: BTreeMap<String, String>,
    /// The UIDs of claims whose volume no machine can mount that their pod may run on. Asked only during a move.
    pub stranded: BTreeSet<String>,
    /// Kubernetes' latest warning about an object, by its UID.
    pub warnings: BTreeMap<String, String>,
    /// Writes that keep failing, by `Action::key`.
    pub refusals: BTreeMap<String, Refusal>,
    /// A running pod of the Go operator that manages this cluster, as `namespace/name`.
    pub legacy_operator: Option<String>,
    /// Whether its Kubernetes namespace is being deleted. Asked only while the resource is.
    pub is_namespace_ending: bool,
    /// The answers to the last `Plan::measures`.
    pub readings: Vec<Reading>,
    /// Those that the spec's analyses refer to.
    pub analysis_configs: ConfigMaps,
    /// By pod name; `None` until the kubelets have been asked.
    pub disks: Option<BTreeMap<String, Disk>>,
    /// By name; only those that a change of volumes calls for.
    pub classes: BTreeMap<String, StorageClass>,
    /// Where etcd has TLS: a digest of the certificates, or the rest of a sentence that names the Secret.
    pub certificate: Option<Result<String, String>>,
}

impl Snapshot {
    /// Of a resource that has nothing yet: no object, and no key in etcd.
    pub fn empty(
        cluster: Arc<M3DBCluster>,
        desired: Arc<Result<Desired, Vec<Invalid>>>,
        operator: Arc<str>,
        now: i64,
    ) -> Self {
        Self {
            now,
            operator,
            operator_namespace: USUAL_OPERATOR_NAMESPACE.into(),
            operator_account: None,
            mover_image: None,
            is_live: true,
            cluster,
            desired,
            objects: Objects::default(),
            topology: Ok(Topology::default()),
            probes: Probes::default(),
            tiers: TierProbes::default(),
            imagines_tiers: false,
            machines: BTreeMap::new(),
            zones: BTreeMap::new(),
            stranded: BTreeSet::new(),
            warnings: BTreeMap::new(),
            refusals: BTreeMap::new(),
            legacy_operator: None,
            is_namespace_ending: false,
            readings: Vec::new(),
            analysis_configs: ConfigMaps::new(),
            disks: None,
            classes: BTreeMap::new(),
            certificate: None,
        }
    }

    pub fn certificate_digest(&self) -> Option<&str> {
        self.certificate.as_ref()?.as_deref().ok()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StorageClass {
    Absent,
    Fixed,
    Expandable,
}

#[derive(Clone, Debug, Default)]
pub struct Objects {
    pub sets: Vec<Arc<SetView>>,
    pub pods: Vec<Arc<PodView>>,
    /// The pods of dedicated coordinators.
    pub coordinators: Vec<Arc<PodView>>,
    pub etcd: TierObjects,
    pub aggregators: TierObjects,
    pub backups: BackupObjects,
    pub pulls: PullObjects,
    /// Those that we issue, without their content.
    pub secrets: Vec<Arc<Meta>>,
    pub deployments: Vec<Arc<DeploymentView>>,
    pub claims: Vec<Arc<ClaimView>>,
    pub services: Vec<Arc<ServiceView>>,
    pub configs: Vec<Arc<ConfigView>>,
    pub network_policies: Vec<Arc<PolicyView>>,
    /// All of the Kubernetes namespace's, since a user's own may cover our pods.
    pub budgets: Vec<Arc<BudgetView>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Topology {
    pub placement: Option<Arc<Placement>>,
    /// Changes with every write of the placement.
    pub version: i64,
    pub registry: Arc<Registry>,
    pub bootstrap_level: BootstrapLevel,
    /// Why this came from a coordinator and not from etcd, if it did.
    pub detour: Option<String>,
    /// The registry with the fields that we do not know, if it came from etcd.
    pub stored_registry: Option<Arc<[u8]>>,
    /// By key: the topics and runtime options that the spec names, and etcd has.
    pub settings: BTreeMap<String, Stored>,
    pub owner: Owner,
    /// A coordinator tells only that of the placement.
    pub versions: Versions,
    /// Whether etcd has reached its quota, and takes no write.
    pub is_full: bool,
    /// When this process saw etcd's revision fall, in Unix seconds.
    pub rewound_at: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Owner {
    /// Empty if the keys have no owner, or only etcd itself could tell.
    pub token: String,
    /// Counts the writes of its key.
    pub version: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    /// Counts the key's writes from 1.
    pub version: i64,
    pub value: Vec<u8>,
}

/// What the database processes say of themselves. Kubernetes' readiness lags behind it.
#[derive(Clone, Debug, Default)]
pub struct Probes {
    /// By pod UID. A pod that is not here did not answer.
    pub nodes: BTreeMap<String, Health>,
    /// By pod UID: since when a pod that runs has not answered, in Unix seconds.
    pub silent_since: BTreeMap<String, i64>,
    pub coordinators: Coordinators,
    /// Namespaces, not ready yet, that some node has not heard of.
    pub unknown_namespaces: BTreeSet<String>,
    /// Of a placement in which no shard has ever been available: whether every node has loaded every namespace.
    pub have_all_loaded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Bootstrapped,
    Bootstrapping,
}

/// Asked only while every member is healthy.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Coordinators {
    #[default]
    NotAsked,
    /// Each reaches every replica.
    Connected,
    /// One cannot reach some replica yet, so it has none to spare.
    Lagging(String),
    /// One takes no requests at all.
    Down(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Machine {
    Present { provider_id: String, unready_since: Option<i64> },
    Absent,
    Unreadable(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub message: String,
    /// The server said no, or has failed for minutes, so trying again is unlikely to help.
    pub is_final: bool,
    /// False while it backs off. The plan then leaves it out, and takes no turn for it.
    pub is_due: bool,
}
