//! Whether a cluster has got where its spec says, may yet, or cannot. Status lags behind edits and approvals, so it
//! is believed only as far as the objects bear it out.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use crate::api::{Blocker, Gate, GroupStatus, M3DBCluster, Status, Steering, Tier, VolumeUse, condition, names};
use crate::plan::view::{FaultKind, PodView, SetView};
use crate::plan::{Kind, has_retention_consent, is_approval};
use crate::render::namespace::namespaces;

/// A database that has crashed this often is taken to do so for good.
const MOST_RESTARTS: i32 = 3;
/// Status lists no more, and approvals sort last.
const MOST_BLOCKERS: usize = 20;

/// A cluster, and its sets and pods as they were a moment later.
#[derive(Clone)]
pub struct Sight {
    pub cluster: Arc<M3DBCluster>,
    pub sets: Vec<SetView>,
    pub pods: Vec<Arc<PodView>>,
    pub coordinators: Vec<Arc<PodView>>,
    pub etcd: Vec<Arc<PodView>>,
    pub aggregators: Vec<Arc<PodView>>,
    /// By pod name.
    pub images: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Ready,
    /// Its pods are stopped, as the spec asks.
    Hibernating,
    /// What it waits for.
    Waiting(String),
    /// It waits for a promote.
    Paused(String),
    Unapproved,
    /// Why it cannot succeed.
    Failed(String),
}

fn is_approved(set: &SetView) -> bool {
    is_approval(|key| set.meta.annotation(key))
}

/// A pod that lacks only our newer defaults is not restarted for that.
fn follows(pod: &PodView, set: &SetView) -> bool {
    set.update_revision.as_ref() == Some(&pod.revision) || set.keeps(&pod.revision)
}

/// Why a pod that has restarted so often will not come up.
pub(super) fn why_hopeless(pod: &PodView, restarts: i32) -> Option<String> {
    let (name, fault) = (&pod.meta.name, pod.fault.as_ref()?);
    match fault.kind {
        FaultKind::ImagePull => Some(format!("{name} cannot pull its image {}", fault.message)),
        FaultKind::CrashLoop | FaultKind::OutOfMemory if restarts >= MOST_RESTARTS => {
            Some(format!("{name} keeps crashing: {}", fault.message))
        }
        _ => None,
    }
}

impl Sight {
    /// Each pod comes with its image.
    pub fn new(
        cluster: Arc<M3DBCluster>,
        sets: impl Iterator<Item = SetView>,
        pods: &[(Arc<PodView>, String)],
    ) -> Self {
        let of_tier = |tier| pods.iter().map(|it| &it.0).filter(|pod| pod.meta.tier() == Some(tier)).cloned().collect();
        Self {
            cluster,
            sets: sets.filter(|set| set.meta.tier() == Some(Tier::Nodes)).collect(),
            images: pods.iter().map(|(pod, image)| (pod.meta.name.clone(), image.clone())).collect(),
            pods: of_tier(Tier::Nodes),
            coordinators: of_tier(Tier::Coordinators),
            etcd: of_tier(Tier::Etcd),
            aggregators: of_tier(Tier::Aggregators),
        }
    }

    pub fn status(&self) -> &Status {
        static NONE: LazyLock<Status> = LazyLock::new(Status::default);
        self.cluster.status.as_ref().unwrap_or(&NONE)
    }

    /// Whether status describes this generation of the spec.
    pub fn is_observed(&self) -> bool {
        Some(self.status().observed_generation) == self.cluster.metadata.generation
    }

    pub fn has_approval(&self) -> bool {
        is_approval(|key| self.cluster.annotation(key))
    }

    /// Whether an approval is on its way to a rollout that status does not show yet.
    pub fn is_starting(&self) -> bool {
        let is_due = |(group, set)| is_approved(set) && Self::is_pending(group, set);
        self.status().rollout.is_none() && (self.has_approval() || self.groups().any(is_due))
    }

    pub fn is_being_steered(&self) -> bool {
        self.cluster.annotation(names::ROLLOUT).and_then(Steering::named).is_some()
            || self.cluster.annotation(names::ROLLOUT_TAKEN).is_some()
    }

    pub fn is_paused(&self) -> bool {
        self.cluster.annotation(names::PAUSED).is_some_and(|value| value != "false")
    }

    pub fn blocker(&self, gate: Gate) -> Option<&Blocker> {
        self.status().blockers.iter().find(|blocker| blocker.gate == gate.name())
    }

    fn groups(&self) -> impl Iterator<Item = (&GroupStatus, &SetView)> {
        let set = |group: &GroupStatus| self.sets.iter().find(|set| set.meta.name == group.stateful_set);
        self.status().groups.iter().filter_map(move |group| Some((group, set(group)?)))
    }

    fn group_of(&self, pod: &PodView) -> Option<(&GroupStatus, &SetView)> {
        let (name, _) = names::split_pod(&pod.meta.name)?;
        self.groups().find(|(_, set)| set.meta.name == name)
    }

    fn is_pending(group: &GroupStatus, set: &SetView) -> bool {
        set.meta.annotation(names::REVISION) != Some(&group.desired_revision)
            || set.approved_class().unwrap_or_default() != group.desired_storage_class
            || set.meta.annotation(names::RESTART_FOR).is_some()
    }

    /// The pods of every tier but the nodes.
    pub fn other_pods(&self) -> impl Iterator<Item = &Arc<PodView>> {
        self.coordinators.iter().chain(&self.etcd).chain(&self.aggregators)
    }

    /// Whether the pod runs what the spec asks for.
    pub fn is_current(&self, pod: &PodView) -> bool {
        if matches!(pod.meta.tier(), Some(Tier::Etcd | Tier::Aggregators)) {
            let of_etcd = self.status().etcd.iter().flat_map(|it| &it.outdated);
            return of_etcd
                .chain(self.status().aggregators.iter().flat_map(|it| &it.outdated))
                .all(|it| *it != pod.meta.name);
        }
        if let Some(tier) = self.status().coordinators.as_ref().filter(|_| pod.meta.group().is_none()) {
            let newest = self.coordinators.iter().max_by_key(|pod| pod.meta.created);
            let revision = |pod: &PodView| pod.meta.annotation(names::REVISION).map(String::from);
            return tier.updated > 0 && newest.is_some_and(|newest| revision(newest) == revision(pod));
        }
        self.group_of(pod).is_some_and(|(group, set)| !Self::is_pending(group, set) && follows(pod, set))
    }

    /// Whether some group waits for an approval that nobody has given.
    pub fn needs_approval(&self) -> bool {
        let status = self.status();
        let may_be_unlisted = status.blockers.len() >= MOST_BLOCKERS
            && !self.cluster.spec.rollout().is_automatic()
            && status.rollout.as_ref().is_none_or(|rollout| !rollout.phase.has_failed() && !rollout.approved);
        let waits = |(group, set): (&GroupStatus, &SetView)| {
            let object = Kind::Set.named(&set.meta.name);
            let is_closed = |gate: Gate| status.blockers.iter().any(|it| it.gate == gate.name() && it.object == object);
            let for_update = (is_closed(Gate::UpdateApproved) || may_be_unlisted) && Self::is_pending(group, set);
            !is_approved(set) && (for_update || (is_closed(Gate::ResizeApproved) && !set.is_updating()))
        };
        self.is_observed() && !self.has_approval() && !self.is_being_steered() && self.groups().any(waits)
    }

    fn is_about_to_go(&self, pod: &PodView) -> bool {
        let is_superseded = self
            .group_of(pod)
            .is_some_and(|(group, set)| (is_approved(set) && Self::is_pending(group, set)) || !follows(pod, set));
        pod.meta.is_deleting || is_superseded || (pod.meta.group().is_none() && !self.is_current(pod))
    }

    fn has_full_disk(&self, pod: &str) -> bool {
        let mut volumes = self.status().groups.iter().flat_map(|it| &it.disk).flat_map(|it| &it.volumes);
        volumes.any(|it| it.pod == pod && it.percent >= VolumeUse::FULL_PERCENT)
    }

    /// A pod of the spec's revision that will not come up.
    fn hopeless_pod(&self) -> Option<String> {
        // Status names a coordinator only if it has the current spec.
        let is_named =
            |pod: &&Arc<PodView>| self.status().blockers.iter().any(|it| it.object == Kind::Pod.named(&pod.meta.name));
        let pods = self.pods.iter().filter(|pod| self.is_current(pod)).chain(
            self.other_pods()
                .filter(is_named)
                .filter(|pod| pod.meta.tier() == Some(Tier::Coordinators) || self.is_current(pod)),
        );
        // One on a full disk recovers by itself once that has grown, and status stalls if it does not grow.
        let awaits_room = |pod: &PodView| {
            pod.fault.as_ref().is_some_and(|it| it.kind == FaultKind::CrashLoop) && self.has_full_disk(&pod.meta.name)
        };
        pods.filter(|pod| !pod.meta.is_deleting && !awaits_room(pod)).find_map(|pod| why_hopeless(pod, pod.restarts))
    }

    /// What has been asked of these pods, and status may not show yet.
    pub(super) fn unbegun_request(&self, pods: &[&Arc<PodView>], restart_at: Option<i64>) -> Option<&'static str> {
        let is_due = |pod: &&Arc<PodView>| {
            pod.meta.tier() == Some(Tier::Nodes) && restart_at.is_some_and(|at| pod.meta.created < at)
        };
        match () {
            () if pods.iter().any(|pod| pod.has_replace_consent()) => Some("the replacement has not begun yet"),
            () if self.cluster.annotation(names::REINDEX).is_some_and(|request| !request.is_empty()) => {
                Some("the indexes have not been rebuilt yet")
            }
            () => pods.iter().any(is_due).then_some("the restart has not begun yet"),
        }
    }

    /// `restart_at` is that of the spec, if its time has come.
    pub fn verdict(&self, restart_at: Option<i64>) -> Verdict {
        let (status, waiting) = (self.status(), |what: &str| Verdict::Waiting(what.into()));
        if self.cluster.metadata.deletion_timestamp.is_some() {
            return Verdict::Failed("it is being deleted".into());
        }
        if !self.is_observed() {
            return waiting("the operator has not seen this spec yet");
        }
        // With either of these, no approval or request is ever taken.
        if let Some(blocker) = self.blocker(Gate::SpecValid).or(self.blocker(Gate::NotFrozen)) {
            return Verdict::Failed(blocker.message.clone());
        }
        let is_untaken = self.has_approval() || self.is_being_steered();
        if is_untaken && !self.cluster.spec.frozen {
            return waiting("the operator has yet to take the request");
        }
        let first = status.blockers.first();
        let message = first.map_or("", |blocker| &blocker.message);
        if self.cluster.annotation(names::RESTORE) == Some("true") && self.blocker(Gate::CopyMatchesVolumes).is_none() {
            return waiting("the placement is being restored");
        }
        if status.is_true(condition::STALLED) {
            let pod =
                first.filter(|it| it.gate == Gate::PodNotBroken.name()).and_then(|it| it.object.strip_prefix("pod/"));
            let is_node = |name: &&str| !name.starts_with(&names::coordinator_service(self.cluster.name()));
            let is_history = pod.filter(is_node).is_some_and(|name| {
                let pod = self.pods.iter().chain(self.other_pods()).find(|pod| pod.meta.name == name);
                pod.is_none_or(|pod| pod.fault.is_none() || self.is_about_to_go(pod))
            });
            if !is_history {
                return Verdict::Failed(message.into());
            }
        }
        let failed_pull = || self.blocker(Gate::ImagePullable).map(|it| it.message.clone());
        if let Some(why) = self.hopeless_pod().or_else(failed_pull) {
            return Verdict::Failed(why);
        }
        if status.is_true(condition::READY) {
            if let Some(what) = self.unbegun_request(&Vec::from_iter(self.pods.iter().chain(&self.etcd)), restart_at) {
                return waiting(what);
            }
            let up = self.pods.iter().filter(|pod| pod.is_ready && !pod.meta.is_deleting).count();
            if up < self.sets.iter().map(|set| set.replicas as usize).sum() {
                return waiting("a pod has just gone down");
            }
            return Verdict::Ready;
        }
        match status.condition(condition::READY).map_or("", |ready| &ready.reason) {
            "UpdatePending" if self.needs_approval() => Verdict::Unapproved,
            "UpdatePending" => waiting("the approved update has not begun yet"),
            "RetentionHeld" if !first.is_some_and(|it| self.has_consent_for(&it.object)) => {
                Verdict::Failed(message.into())
            }
            "EtcdMoveHeld" if self.cluster.annotation(names::MOVE_ETCD).is_none() => Verdict::Failed(message.into()),
            "Hibernating" => Verdict::Hibernating,
            "RolloutPaused" => Verdict::Paused(message.into()),
            _ => waiting(message),
        }
    }

    /// Status takes a moment to show that a shorter retention has been consented to.
    fn has_consent_for(&self, object: &str) -> bool {
        let mut namespaces = namespaces(&self.cluster.spec).into_iter();
        let wanted = namespaces.find(|it| object.strip_prefix("namespace ") == Some(&it.name));
        wanted.is_some_and(|it| {
            it.settings.is_ok_and(|to| has_retention_consent(&self.cluster, &it.name, to.retention_nanos()))
        })
    }
}
