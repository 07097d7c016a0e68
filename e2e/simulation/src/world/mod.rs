//! The ground truth: what the API server stores, what runs, and what is on each disk.

mod budget;
mod controllers;
mod coordinators;
mod inherited;
mod kubelet;
mod m3;
mod node;
mod reads;
mod refusals;
mod remaking;
mod rewind;
mod tiers;
mod writes;

use std::fmt;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use m3db_operator::api::{Invalid, M3DBCluster, names};
use m3db_operator::plan::view::{ClaimView, ConfigView, Meta, PodView, ServiceView, SetView};
use m3db_operator::render::{self, Desired, metadata::Marks};

pub use budget::{Admission, DisruptionBudget};
pub use m3::{Etcd, Member, Shards, each, members_of};
pub use reads::Source;
pub use refusals::Refused;
pub use tiers::{Post, SETTLES_IN, TierFault, WINDOW};
pub use writes::Failure;

use crate::manifest::{CLUSTER, GROUPS, Manifest, Release};

/// Ordinals in each group: the largest size, and one more for a set that is scaled by hand.
pub const ORDINALS: usize = 4;

/// When the cluster is created, in Unix seconds. That is the start of a block.
const BEGINNING: i64 = 1_800_000_000;
/// A block closes once no write can be meant for it any more.
const BUFFER_PAST: i64 = 600;

/// One ordinal of one group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seat {
    pub group: usize,
    pub ordinal: usize,
}

/// How Kubernetes and M3 are set up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Platform {
    /// A volume stays on the machine that first had it.
    pub has_local_volumes: bool,
    /// As newer StatefulSet controllers do for a pending pod.
    pub remakes_claims: bool,
    /// As coordinators do without `addAllCandidates`.
    pub adds_one_candidate: bool,
}

#[derive(Clone)]
pub struct World {
    pub now: i64,
    pub platform: Platform,
    pub manifest: Manifest,
    pub cluster: Arc<M3DBCluster>,
    pub desired: Arc<Result<Desired, Vec<Invalid>>>,
    /// The resource has been deleted, and its finalizer removed.
    pub is_gone: bool,
    pub sets: Vec<Option<Set>>,
    places: Vec<Place>,
    pub services: Vec<Arc<ServiceView>>,
    pub configs: Vec<Arc<ConfigView>>,
    pub budget: Option<DisruptionBudget>,
    pub coordinators: coordinators::Coordinators,
    pub etcd: Etcd,
    pub tiers: tiers::Tiers,
    /// It was created on an etcd of the user's own.
    pub had_own_etcd: bool,
    /// The nodes reach etcd, and the operator does not.
    pub is_cut_off: bool,
    pub was_rewound: bool,
    pub refused: Option<Refused>,
    /// A policy has kept the budget from following the cluster.
    pub was_unguarded: bool,
    /// The shards that hold data.
    pub written: Shards,
    pub dead_machines: Vec<DeadMachine>,
    /// A group in which no pod can be scheduled.
    pub full_group: Option<usize>,
    pub is_legacy_operator_running: bool,
    pub is_provider_down: bool,
    /// Release 0.15 made it.
    pub is_inherited: bool,
    pub every_class_expands: bool,
    /// By group: the set that a ConfigMap holds.
    saved_sets: [Option<Set>; GROUPS.len()],
    last_version: u64,
    /// For each source, the version of its last change.
    changed: [u64; Source::ALL.len()],
}

#[derive(Clone, Default)]
pub struct Place {
    pub pod: Option<Pod>,
    pub claim: Option<Claim>,
    /// How often the machine that the scheduler prefers for this seat has changed.
    pub moves: u32,
}

#[derive(Clone)]
pub struct Set {
    pub view: Arc<SetView>,
    pub release: Release,
    /// What the controller will report as the update revision.
    pub revision: String,
    /// False for the template that it was created with.
    pub is_from_rollout: bool,
    pub is_scaled_by_hand: bool,
}

#[derive(Clone)]
pub struct Pod {
    pub view: Arc<PodView>,
    pub release: Release,
    pub is_from_rollout: bool,
    /// The emptyDir of a pod that has no claim.
    pub scratch: Option<Disk>,
    pub has_passed_init: bool,
    pub process: Option<Process>,
    /// It has run under an etcd that had gone back, which no operator can prevent.
    pub was_misled: bool,
    /// The eviction API has admitted it, and has yet to delete it.
    pub is_being_evicted: bool,
}

#[derive(Clone)]
pub struct Claim {
    pub view: Arc<ClaimView>,
    pub disk: Disk,
    /// The machine of a local volume.
    pub machine: Option<String>,
}

#[derive(Clone, Default)]
pub struct Disk {
    /// The host ID that the volume check left.
    pub mark: Option<Arc<str>>,
    pub has_files: bool,
    /// The shards of which it has a whole copy.
    pub shards: Shards,
    /// It holds somebody else's data.
    pub is_foreign: bool,
    /// The pod's user may not read it.
    pub is_locked: bool,
    pub has_deleted_namespace: bool,
}

#[derive(Clone)]
pub struct Process {
    pub id: Arc<str>,
    /// It has bootstrapped from its own disk, and answers for the shards that it holds.
    pub is_loaded: bool,
    /// `Etcd::namespaces_added` as of its last bootstrap.
    pub namespaces_seen: u32,
    /// A node reads it once.
    pub retention: Option<i64>,
    pub streamed: Shards,
    /// Shards of which it has data that its index lacks.
    pub unindexed: Shards,
    /// It started while etcd had gone back, and so follows the older placement.
    pub is_misled: bool,
    /// Shards of which it has found no copy to stream. It asks for ever, even once they are declared empty.
    pub asking: Shards,
    /// Whether the coordinators have found it.
    pub is_connected: bool,
}

#[derive(Clone)]
pub struct DeadMachine {
    pub name: String,
    pub since: i64,
    /// Its Node has been deleted too.
    pub is_absent: bool,
    /// Until Kubernetes notices, its pod stays ready.
    pub is_noticed: bool,
}

/// Something that Kubernetes or M3 does by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    ObserveSet(usize),
    Controller(Seat, controllers::Step),
    Kubelet(Seat, kubelet::Step),
    Node(Seat, node::Step),
    Tier(Post, tiers::Step),
    SyncBudget,
    RollCoordinators,
    FirstWrites,
}

impl Event {
    /// Whether it takes long enough that the operator is sure to plan meanwhile.
    pub fn is_slow(self) -> bool {
        matches!(self, Self::Node(_, node::Step::Load | node::Step::Stream))
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Controller(seat, step) => write!(f, "{seat}: {step:?}"),
            Self::Kubelet(seat, step) => write!(f, "{seat}: {step:?}"),
            Self::Node(seat, step) => write!(f, "{seat}: {step:?}"),
            Self::Tier(post, step) => write!(f, "{post}: {step:?}"),
            other => write!(f, "{other:?}"),
        }
    }
}

impl Seat {
    pub fn index(self) -> usize {
        self.group * ORDINALS + self.ordinal
    }

    /// From a pod's name.
    pub fn named(name: &str) -> Option<Self> {
        let (set, ordinal) = name.rsplit_once('-')?;
        Some(Self { group: group_of_set(set)?, ordinal: ordinal.parse().ok().filter(|it| *it < ORDINALS)? })
    }
}

impl fmt::Display for Seat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{CLUSTER}-rep{}-{}", self.group, self.ordinal)
    }
}

pub fn group_of_set(name: &str) -> Option<usize> {
    name.rsplit_once("-rep")?.1.parse().ok()
}

impl Pod {
    pub fn is_asked_to_restart(&self) -> bool {
        let request = self.view.meta.annotation(names::RESTART_PROCESS).filter(|_| self.view.restarts_on_request);
        request.is_some_and(|restarts| restarts.parse() == Ok(self.view.restarts))
    }
}

impl Place {
    pub fn disk(&self) -> Option<&Disk> {
        self.pod.as_ref().and_then(|pod| pod.scratch.as_ref()).or(self.claim.as_ref().map(|claim| &claim.disk))
    }

    pub fn disk_mut(&mut self) -> Option<&mut Disk> {
        self.pod.as_mut().and_then(|pod| pod.scratch.as_mut()).or(self.claim.as_mut().map(|claim| &mut claim.disk))
    }

    /// As far as the operator can tell.
    pub fn has_run_under_older_placement(&self) -> bool {
        let marks = [self.claim.as_ref().map(|it| &it.view.meta), self.pod.as_ref().map(|it| &it.view.meta)];
        marks.into_iter().flatten().any(|meta| meta.annotation(names::SHARDS_ERASED).is_some())
    }

    pub fn process(&self) -> Option<&Process> {
        self.pod.as_ref()?.process.as_ref()
    }
}

impl World {
    pub fn new(manifest: Manifest, platform: Platform) -> Self {
        let mut cluster = M3DBCluster::new(CLUSTER, Default::default());
        cluster.metadata.namespace = Some("m3".into());
        cluster.metadata.uid = Some("cluster".into());
        cluster.metadata.creation_timestamp = Timestamp::from_second(BEGINNING).ok().map(Time);
        let mut world = Self {
            now: BEGINNING,
            platform,
            manifest,
            cluster: cluster.into(),
            desired: Err(Vec::new()).into(),
            is_gone: false,
            sets: vec![None; manifest.replicas],
            places: vec![Place::default(); manifest.replicas * ORDINALS],
            services: Vec::new(),
            configs: Vec::new(),
            budget: None,
            coordinators: Default::default(),
            etcd: Etcd { is_down: manifest.etcd.is_some(), ..Default::default() },
            tiers: Default::default(),
            had_own_etcd: manifest.etcd.is_none(),
            is_cut_off: false,
            was_rewound: false,
            refused: None,
            was_unguarded: false,
            written: 0,
            dead_machines: Vec::new(),
            full_group: None,
            is_legacy_operator_running: false,
            is_provider_down: false,
            is_inherited: false,
            every_class_expands: false,
            saved_sets: Default::default(),
            last_version: 0,
            changed: Default::default(),
        };
        world.apply_manifest();
        world
    }

    pub fn apply_manifest(&mut self) {
        let spec = self.manifest.spec();
        self.edit_cluster(|cluster| {
            cluster.spec = spec;
            *cluster.metadata.generation.get_or_insert(0) += 1;
        });
        self.desired = render::desired(&self.cluster, None).into();
    }

    pub fn seats(&self) -> impl Iterator<Item = Seat> + use<> {
        (0..self.places.len()).map(|index| Seat { group: index / ORDINALS, ordinal: index % ORDINALS })
    }

    pub fn at(&self, seat: Seat) -> &Place {
        &self.places[seat.index()]
    }

    pub fn at_mut(&mut self, seat: Seat) -> &mut Place {
        &mut self.places[seat.index()]
    }

    pub fn pod(&self, seat: Seat) -> Option<&Pod> {
        self.at(seat).pod.as_ref()
    }

    pub fn accepts_data_loss(&self) -> bool {
        self.cluster.annotation(names::ACCEPT_DATA_LOSS).is_some()
    }

    pub fn has_closed_block(&self) -> bool {
        self.now >= BEGINNING + BUFFER_PAST
    }

    pub fn has_unnoticed_machine(&self) -> bool {
        self.dead_machines.iter().any(|machine| !machine.is_noticed)
    }

    pub fn is_on_unnoticed_machine(&self, pod: &Pod) -> bool {
        pod.view.machine.as_ref().and_then(|name| self.dead_machine(name)).is_some_and(|machine| !machine.is_noticed)
    }

    pub fn is_deleting(&self) -> bool {
        self.cluster.metadata.deletion_timestamp.is_some()
    }

    /// Everything that could happen next without the operator.
    pub fn due(&self, events: &mut Vec<Event>) {
        events.clear();
        self.controllers_due(events);
        for seat in self.seats() {
            if let Some(pod) = self.pod(seat) {
                self.kubelet_due(seat, pod, events);
                self.node_due(seat, pod, events);
            }
        }
        self.tiers_due(events);
        if self.is_budget_stale() {
            events.push(Event::SyncBudget);
        }
        if self.coordinators.has_work() {
            events.push(Event::RollCoordinators);
        }
        if self.awaits_first_writes() {
            events.push(Event::FirstWrites);
        }
    }

    /// Whether the event is one by which others learn late of what has already happened.
    pub fn is_late_report(&self, event: Event) -> bool {
        match event {
            Event::Kubelet(seat, kubelet::Step::ReportReadiness | kubelet::Step::Start | kubelet::Step::FailCheck) => {
                self.pod(seat).is_some_and(|pod| pod.view.is_ready)
            }
            Event::Kubelet(_, kubelet::Step::FinishEviction) | Event::Node(_, node::Step::Connect) => true,
            _ => event == Event::SyncBudget,
        }
    }

    pub fn happen(&mut self, event: Event) {
        match event {
            Event::ObserveSet(group) => self.observe_set(group),
            Event::Controller(seat, step) => self.controller_step(seat, step),
            Event::Kubelet(seat, step) => self.kubelet_step(seat, step),
            Event::Node(seat, step) => self.node_step(seat, step),
            Event::Tier(post, step) => self.tier_step(post, step),
            Event::SyncBudget => self.sync_budget(),
            Event::RollCoordinators => self.roll_coordinators(),
            Event::FirstWrites => self.take_first_writes(),
        }
    }

    /// Records a change, and returns its resourceVersion.
    pub fn touch(&mut self, source: Source) -> u64 {
        self.last_version += 1;
        self.changed[source as usize] = self.last_version;
        self.last_version
    }

    pub fn new_meta(&mut self, source: Source, name: String, marks: Marks) -> Meta {
        let version = self.touch(source);
        let owner = (!matches!(source, Source::Pods | Source::Claims)).then(|| self.cluster.uid().into());
        Meta { name, uid: format!("u{version}"), version, created: self.now, is_deleting: false, owner, marks }
    }

    pub fn edit_cluster(&mut self, edit: impl FnOnce(&mut M3DBCluster)) {
        let version = self.touch(Source::Cluster);
        let cluster = Arc::make_mut(&mut self.cluster);
        cluster.metadata.resource_version = Some(version.to_string());
        edit(cluster);
    }

    pub fn edit_set(&mut self, group: usize, edit: impl FnOnce(&mut SetView)) {
        let version = self.touch(Source::Sets);
        if let Some(view) = self.sets[group].as_mut().map(|set| Arc::make_mut(&mut set.view)) {
            view.meta.version = version;
            edit(view);
        }
    }

    pub fn edit_pod(&mut self, seat: Seat, edit: impl FnOnce(&mut PodView)) {
        let version = self.touch(Source::Pods);
        if let Some(view) = self.at_mut(seat).pod.as_mut().map(|pod| Arc::make_mut(&mut pod.view)) {
            view.meta.version = version;
            edit(view);
        }
    }

    pub fn edit_claim(&mut self, seat: Seat, edit: impl FnOnce(&mut ClaimView)) {
        let version = self.touch(Source::Claims);
        if let Some(view) = self.at_mut(seat).claim.as_mut().map(|claim| Arc::make_mut(&mut claim.view)) {
            view.meta.version = version;
            edit(view);
        }
    }

    pub fn delete_pod(&mut self, seat: Seat, at_once: bool) {
        self.excuse_unseen_erasure(seat);
        if at_once || self.pod(seat).is_some_and(|pod| pod.view.machine.is_none()) {
            self.touch(Source::Pods);
            self.at_mut(seat).pod = None;
        } else {
            self.edit_pod(seat, |pod| pod.meta.is_deleting = true);
        }
    }

    pub fn delete_claim(&mut self, seat: Seat) {
        self.edit_claim(seat, |claim| claim.meta.is_deleting = true);
    }

    /// Unless they are orphaned, the garbage collector then takes its pods.
    pub fn delete_set(&mut self, group: usize, orphan: bool) {
        self.touch(Source::Sets);
        self.sets[group] = None;
        for seat in self.seats().filter(|seat| seat.group == group && !orphan) {
            self.delete_pod(seat, false);
        }
    }

    pub fn dead_machine(&self, name: &str) -> Option<&DeadMachine> {
        self.dead_machines.iter().find(|machine| machine.name == name)
    }
}
