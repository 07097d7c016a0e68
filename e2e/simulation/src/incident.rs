//! What people and bad luck do to the cluster.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use m3db_operator::api::{Steering, names};
use m3db_operator::plan::Target;
use m3db_operator::render::metadata::MarkChanges;

use crate::manifest::{Edit, FIRST_NAMESPACE, GROUPS, Release};
use crate::world::{DeadMachine, Disk, Post, Refused, Seat, Source, TierFault, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Incident {
    Edit(Edit),
    /// An update annotation for this many pods at once, on a group's set or on the cluster.
    Approve {
        group: Option<usize>,
        at_once: u32,
    },
    Steer(Steering),
    Pause,
    ConsentToReplace(Seat),
    AcceptDataLoss,
    /// To the retention that the manifest has.
    ConsentToShorten,
    RetryRefills(usize),
    Reindex,
    TakeOverKeys,
    Restore,
    /// Any annotation, so that what was refused is tried again at once.
    Touch,
    DeleteCluster,
    /// One request to the eviction API.
    Evict(Seat),
    EvictFromTier(Post),
    MoveEtcd,
    Fault(Fault),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    DeletePod(Seat),
    /// The pod is deleted, and its successor goes to another machine unless its volume is local.
    MovePod(Seat),
    CrashProcess(Seat),
    /// The process dies with its files.
    WipeDisk(Seat),
    /// The claim stays until its pod goes.
    DeleteClaim(Seat),
    LoseVolume(Seat),
    LoseMachine {
        seat: Seat,
        is_node_deleted: bool,
    },
    /// It stops, and Kubernetes does not notice.
    MachineFallsSilent(Seat),
    MachinesAreNoticed,
    /// The process dies, and the pod's user may no longer read the volume.
    LockVolume(Seat),
    UnlockVolumes,
    /// Those whose Node still exists.
    MachinesReturn,
    LeaveForeignClaim(Seat),
    FillGroup(Option<usize>),
    DeleteSet {
        group: usize,
        orphan: bool,
    },
    ScaleSet {
        group: usize,
        replicas: u32,
    },
    EditTemplate(usize),
    RolloutRestart(usize),
    DeleteServices,
    DeleteConfigs,
    DeleteBudget,
    EtcdDown(bool),
    EraseEtcd,
    /// It is restored from a snapshot that was taken so many writes ago.
    RewindEtcd(usize),
    LegacyOperator(bool),
    ProviderDown(bool),
    /// Somebody allows expansion in every class, and creates the one that is missing.
    ClassesExpand,
    /// The operator cannot reach etcd, and works through a coordinator.
    CutOffFromEtcd(bool),
    Refuse(Option<Refused>),
    RestartCoordinators,
    Tier(TierFault),
}

impl Fault {
    /// The group whose nodes it strikes.
    pub fn group(self) -> Option<usize> {
        match self {
            Self::DeletePod(seat)
            | Self::MovePod(seat)
            | Self::CrashProcess(seat)
            | Self::WipeDisk(seat)
            | Self::DeleteClaim(seat)
            | Self::LoseVolume(seat)
            | Self::LockVolume(seat)
            | Self::MachineFallsSilent(seat)
            | Self::LoseMachine { seat, .. } => Some(seat.group),
            Self::DeleteSet { group, .. } | Self::ScaleSet { group, .. } => Some(group),
            _ => None,
        }
    }
}

fn annotation(key: &str, value: &str) -> MarkChanges {
    MarkChanges::default().annotate(key, Some(value))
}

impl World {
    /// Evictions go through `admission` and `evict` instead.
    pub fn suffer(&mut self, incident: Incident) {
        let cluster = Target::cluster(&self.cluster);
        match incident {
            Incident::Edit(edit) => {
                self.manifest.apply(edit);
                self.apply_manifest();
            }
            Incident::Approve { group, at_once } => {
                let changes = match at_once {
                    1 => annotation(names::UPDATE, "enabled"),
                    count => annotation(names::PARALLEL_UPDATE, &count.to_string()),
                };
                match group {
                    Some(group) => self.edit_set(group, |set| set.meta.marks.apply(&changes)),
                    None => self.mark(&cluster, &changes),
                }
            }
            Incident::Steer(request) => self.mark(&cluster, &annotation(names::ROLLOUT, request.name())),
            Incident::Restore => self.mark(&cluster, &annotation(names::RESTORE, "true")),
            Incident::Touch => self.mark(&cluster, &annotation(names::TRY_AGAIN, &self.now.to_string())),
            Incident::Pause => self.mark(&cluster, &annotation(names::PAUSED, "true")),
            Incident::ConsentToReplace(seat) => {
                self.edit_pod(seat, |pod| pod.meta.marks.apply(&annotation(names::REPLACE, "true")));
            }
            Incident::AcceptDataLoss => self.mark(&cluster, &annotation(names::ACCEPT_DATA_LOSS, "true")),
            Incident::ConsentToShorten => {
                let consent = format!("{FIRST_NAMESPACE}={}d", self.manifest.retention_days.unwrap_or(2));
                self.mark(&cluster, &annotation(names::SHORTEN_RETENTION, &consent));
            }
            Incident::RetryRefills(group) => {
                self.edit_set(group, |set| set.meta.marks.annotations.remove(names::FAILED_REFILLS));
            }
            Incident::TakeOverKeys => self.mark(&cluster, &annotation(names::TAKE_OVER_KEYS, "true")),
            Incident::Reindex => self.mark(&cluster, &annotation(names::REINDEX, &self.now.to_string())),
            Incident::DeleteCluster => {
                let now = Time(Timestamp::from_second(self.now).unwrap_or_default());
                self.edit_cluster(|cluster| _ = cluster.metadata.deletion_timestamp.get_or_insert(now));
                if self.cluster.metadata.finalizers.is_none() {
                    self.remove_cluster();
                }
            }
            Incident::MoveEtcd => self.mark(&cluster, &annotation(names::MOVE_ETCD, "true")),
            Incident::Evict(_) | Incident::EvictFromTier(_) => {}
            Incident::Fault(fault) => self.strike(fault),
        }
    }

    fn strike(&mut self, fault: Fault) {
        match fault {
            Fault::DeletePod(seat) => self.delete_pod(seat, false),
            Fault::MovePod(seat) => {
                self.at_mut(seat).moves += 1;
                self.delete_pod(seat, false);
            }
            Fault::CrashProcess(seat) => self.at_mut(seat).pod.iter_mut().for_each(|pod| pod.process = None),
            Fault::WipeDisk(seat) => {
                self.strike(Fault::CrashProcess(seat));
                self.at_mut(seat).disk_mut().into_iter().for_each(|disk| *disk = Disk::default());
            }
            Fault::DeleteClaim(seat) => self.delete_claim(seat),
            Fault::LoseVolume(seat) => {
                self.delete_claim(seat);
                self.delete_pod(seat, false);
            }
            Fault::LoseMachine { seat, is_node_deleted } => self.stop_machine(seat, is_node_deleted, true),
            Fault::MachineFallsSilent(seat) => self.stop_machine(seat, false, false),
            Fault::MachinesAreNoticed => {
                self.touch(Source::Pods);
                self.dead_machines.iter_mut().for_each(|machine| machine.is_noticed = true);
            }
            Fault::LockVolume(seat) => {
                self.strike(Fault::CrashProcess(seat));
                self.at_mut(seat).claim.iter_mut().for_each(|claim| claim.disk.is_locked = true);
            }
            Fault::UnlockVolumes => {
                for seat in self.seats() {
                    self.at_mut(seat).claim.iter_mut().for_each(|claim| claim.disk.is_locked = false);
                }
            }
            Fault::RewindEtcd(writes) => self.rewind(writes),
            Fault::MachinesReturn => self.dead_machines.retain(|machine| machine.is_absent),
            Fault::LeaveForeignClaim(seat) => {
                let is_beyond_set =
                    self.sets[seat.group].as_ref().is_some_and(|it| seat.ordinal >= it.view.replicas as usize);
                let is_unused = self.pod(seat).is_none() && self.etcd.members.iter().all(|member| member.seat != seat);
                if self.manifest.has_volumes && is_beyond_set && is_unused && self.at(seat).claim.is_none() {
                    self.create_claim(seat, None, Disk { has_files: true, is_foreign: true, ..Default::default() });
                    self.edit_claim(seat, |claim| claim.meta.created -= 3600);
                }
            }
            Fault::FillGroup(group) => self.full_group = group,
            Fault::DeleteSet { group, orphan } => {
                // The record of its rollout goes with it.
                for seat in self.seats().filter(|seat| seat.group == group) {
                    self.at_mut(seat).pod.iter_mut().for_each(|pod| pod.is_from_rollout = false);
                }
                self.delete_set(group, orphan);
            }
            Fault::ScaleSet { group, replicas } => self.scale_set(group, replicas, true),
            Fault::EditTemplate(group) => {
                self.sets[group].iter_mut().for_each(|set| set.release = Release::Good(0));
                self.edit_set_spec(group, |set| set.fingerprint = "edited".into());
            }
            Fault::RolloutRestart(group) => self.edit_set_spec(group, |set| {
                set.template_marks.annotations.insert(names::RESTARTS, format!("kubectl {}", set.generation));
            }),
            Fault::DeleteServices => self.delete_all(Source::Services),
            Fault::DeleteConfigs => self.delete_all(Source::Configs),
            Fault::DeleteBudget => {
                self.delete_all(Source::Budgets);
                for seat in self.seats() {
                    if self.pod(seat).is_some_and(|pod| pod.is_being_evicted) {
                        self.delete_pod(seat, false);
                    }
                }
            }
            Fault::EtcdDown(is_down) => {
                self.touch(Source::Topology);
                self.etcd.is_down = is_down;
            }
            Fault::CutOffFromEtcd(is_cut_off) => {
                self.touch(Source::Topology);
                self.is_cut_off = is_cut_off;
            }
            Fault::Refuse(refused) => self.refused = refused,
            Fault::RestartCoordinators => {
                let stamp = Some(self.touch(Source::Services));
                self.edit_deployment(|view| view.is_rolled_out = false);
                self.coordinators.template.iter_mut().for_each(|template| template.restarted_by_hand = stamp);
            }
            Fault::Tier(fault) => self.strike_tier(fault),
            Fault::EraseEtcd => self.erase_keys(),
            Fault::ClassesExpand => self.every_class_expands = true,
            Fault::ProviderDown(is_down) => self.is_provider_down = is_down,
            Fault::LegacyOperator(is_running) => {
                self.touch(Source::Cluster);
                self.is_legacy_operator_running = is_running;
            }
        }
    }

    fn stop_machine(&mut self, seat: Seat, is_absent: bool, is_noticed: bool) {
        let Some(name) = self.pod(seat).and_then(|pod| pod.view.machine.clone()) else { return };
        self.strike(Fault::CrashProcess(seat));
        self.at_mut(seat).moves += 1;
        self.dead_machines.retain(|machine| machine.name != name);
        self.dead_machines.push(DeadMachine { name, since: self.now, is_absent, is_noticed });
    }

    fn delete_all(&mut self, source: Source) {
        self.touch(source);
        match source {
            Source::Services => self.services.clear(),
            // With the copy goes all that can show the operator what etcd has lost.
            Source::Configs if self.etcd.older_members.is_some() => {}
            Source::Configs => self.configs.clear(),
            _ => self.budget = None,
        }
    }
}

impl fmt::Display for Incident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Edit(edit) => write!(f, "user {edit}"),
            Self::Approve { group: Some(group), at_once } => {
                write!(f, "user approves the update of group {}, {at_once} at a time", GROUPS[*group])
            }
            Self::Approve { group: None, at_once } => write!(f, "user approves the update, {at_once} at a time"),
            Self::Steer(request) => write!(f, "user annotates the cluster with rollout={}", request.name()),
            Self::Restore => write!(f, "user annotates the cluster with restore=true"),
            Self::Touch => write!(f, "user has the refused write tried again"),
            Self::Pause => write!(f, "user annotates the cluster with paused=true"),
            Self::ConsentToReplace(seat) => write!(f, "user annotates {seat} with replace=true"),
            Self::AcceptDataLoss => write!(f, "user annotates the cluster with accept-data-loss=true"),
            Self::ConsentToShorten => write!(f, "user consents to the shorter retention"),
            Self::RetryRefills(group) => write!(f, "user has the refills of group {} tried again", GROUPS[*group]),
            Self::TakeOverKeys => write!(f, "user annotates the cluster with take-over-keys=true"),
            Self::Reindex => write!(f, "user annotates the cluster with reindex"),
            Self::DeleteCluster => write!(f, "user deletes the cluster"),
            Self::Evict(seat) => write!(f, "a drain evicts {seat}"),
            Self::EvictFromTier(post) => write!(f, "a drain evicts {post}"),
            Self::MoveEtcd => write!(f, "user annotates the cluster with move-etcd=true"),
            Self::Fault(fault) => fault.fmt(f),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::DeletePod(seat) => write!(f, "{seat} is deleted"),
            Self::MovePod(seat) => write!(f, "{seat} is deleted, and its machine cordoned"),
            Self::CrashProcess(seat) => write!(f, "the process of {seat} dies"),
            Self::WipeDisk(seat) => write!(f, "the disk of {seat} is wiped"),
            Self::DeleteClaim(seat) => write!(f, "the claim of {seat} is deleted"),
            Self::LoseVolume(seat) => write!(f, "{seat} and its claim are deleted"),
            Self::LoseMachine { seat, is_node_deleted: false } => write!(f, "the machine of {seat} stops"),
            Self::LoseMachine { seat, is_node_deleted: true } => write!(f, "the machine of {seat} is removed"),
            Self::MachineFallsSilent(seat) => write!(f, "the machine of {seat} stops unnoticed"),
            Self::MachinesAreNoticed => write!(f, "Kubernetes notices the stopped machines"),
            Self::LockVolume(seat) => write!(f, "the volume of {seat} becomes unreadable"),
            Self::UnlockVolumes => write!(f, "the volumes can be read again"),
            Self::RewindEtcd(writes) => write!(f, "etcd goes back by {writes} writes"),
            Self::MachinesReturn => write!(f, "the stopped machines start"),
            Self::LeaveForeignClaim(seat) => write!(f, "somebody leaves a claim with data in the way of {seat}"),
            Self::FillGroup(Some(group)) => write!(f, "no pod can be scheduled in group {}", GROUPS[group]),
            Self::FillGroup(None) => write!(f, "there is room for pods again"),
            Self::DeleteSet { group, orphan: false } => write!(f, "the set of group {} is deleted", GROUPS[group]),
            Self::DeleteSet { group, orphan: true } => {
                write!(f, "the set of group {} is deleted, and its pods are left", GROUPS[group])
            }
            Self::ScaleSet { group, replicas } => {
                write!(f, "the set of group {} is scaled to {replicas} by hand", GROUPS[group])
            }
            Self::EditTemplate(group) => write!(f, "the template of group {} is edited by hand", GROUPS[group]),
            Self::RolloutRestart(group) => write!(f, "group {} gets a kubectl rollout restart", GROUPS[group]),
            Self::DeleteServices => write!(f, "the Services are deleted"),
            Self::DeleteConfigs => write!(f, "the ConfigMaps are deleted"),
            Self::DeleteBudget => write!(f, "the budget is deleted"),
            Self::EtcdDown(true) => write!(f, "etcd goes away"),
            Self::EtcdDown(false) => write!(f, "etcd is back"),
            Self::CutOffFromEtcd(true) => write!(f, "the operator is cut off from etcd"),
            Self::CutOffFromEtcd(false) => write!(f, "the operator reaches etcd again"),
            Self::Refuse(Some(refused)) => write!(f, "{refused:?} are refused"),
            Self::Refuse(None) => write!(f, "nothing is refused any more"),
            Self::RestartCoordinators => write!(f, "the coordinators get a kubectl rollout restart"),
            Self::Tier(fault) => fault.fmt(f),
            Self::EraseEtcd => write!(f, "etcd loses its keys"),
            Self::ClassesExpand => write!(f, "every storage class is allowed to expand"),
            Self::ProviderDown(true) => write!(f, "Prometheus goes away"),
            Self::ProviderDown(false) => write!(f, "Prometheus is back"),
            Self::LegacyOperator(true) => write!(f, "the Go operator starts"),
            Self::LegacyOperator(false) => write!(f, "the Go operator stops"),
        }
    }
}
