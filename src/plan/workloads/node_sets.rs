//! Each group's StatefulSet: that it exists, and has room for the spec's nodes and for every member.

use crate::api::{Gate, M3DBCluster, names};
use crate::plan::gates;
use crate::plan::identity::adoption;
use crate::plan::input::view::{SetView, VolumeState};
use crate::plan::output::{Action, Blocked, Exemption, Kind, Object, PlanBuilder, Purpose, delete};
use crate::plan::state::{ClusterState, Group, Slot, sets};
use crate::plan::storage::recreate_set;
use crate::render::Desired;
use crate::render::metadata::set_labels;
use crate::render::stateful_set::stateful_set;

/// Why a pod goes for good.
pub const HAS_SHRUNK: &str = "its group has shrunk";

#[derive(Default)]
pub struct SetWork {
    /// A set is being made again around its pods, so the budget cannot count them.
    pub is_recreating: bool,
    /// A set cannot be created until the spec's config has its copy.
    pub awaits_config: bool,
}

pub fn plan(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) -> SetWork {
    let mut work = SetWork::default();
    for group in &state.groups {
        let Some(wanted) = group.wanted else { continue };
        if sets::is_between_sets(state, group) {
            recreate_set::restore(state, group, out);
            work.is_recreating = true;
            continue;
        }
        let Some(set) = group.set else {
            create(state, &state.snapshot.cluster, desired, group, out);
            work.awaits_config |= !sets::has_config(state, desired);
            continue;
        };
        if set.meta.is_deleting || set.meta.owner.as_ref().is_some_and(|owner| owner != state.snapshot.cluster.uid()) {
            let message = format!("{} is being deleted, or belongs to an earlier cluster of this name", group.object());
            out.block(Blocked::waiting(Gate::PodsRunning, group.object(), message));
        } else if !set.is_on_delete {
            out.act(Action::MakeOnDelete(Kind::Set.target(&set.meta)));
        } else if set.fixed != wanted.fixed && holds_nothing(state, group) {
            out.act(delete(Kind::Set.target(&set.meta), "it holds no data, and the spec has changed what it cannot"));
        } else if recreate_set::plan(state, group, set, wanted, out) {
            scale(state, group, set, out);
            follow_marks(state, desired, group, set, out);
        } else {
            work.is_recreating = true;
        }
    }
    work
}

/// For when nothing else may change: only the sets whose members would otherwise have no pod.
pub fn bring_back(state: &ClusterState, cluster: &M3DBCluster, desired: &Desired, out: &mut PlanBuilder) -> SetWork {
    let mut work = SetWork::default();
    // A spec that disagrees with the placement may be another cluster's, and must not start nodes in this one.
    let disagrees = gates::mismatch(state).is_some_and(|(object, _)| object != "placement");
    let has_run = |group: &Group| group.slots.iter().any(|slot| slot.pod.is_some() || slot.claim.is_some());
    let is_known = |group: &&Group| {
        desired.groups.iter().any(|wanted| wanted.spec.name == group.name) && (!disagrees || has_run(group))
    };
    let has_vanished = state.topology.is_some() && state.placement.is_none();
    for group in state.groups.iter().filter(is_known).filter(|group| !has_vanished && needed(state, group) > 0) {
        match group.set {
            _ if sets::is_between_sets(state, group) => {
                recreate_set::restore(state, group, out);
                work.is_recreating = true;
            }
            None => create(state, cluster, desired, group, out),
            Some(set) if set.replicas < needed(state, group) && !set.meta.is_deleting => scale(state, group, set, out),
            Some(_) => {}
        }
    }
    work
}

/// The size that has a pod for every member.
fn needed(state: &ClusterState, group: &Group) -> u32 {
    let is_needed = |slot: &&Slot| match state.knows_members() {
        true => slot.is_in_placement(),
        false => slot.state() == Some(VolumeState::Member),
    };
    group.slots.iter().rfind(is_needed).map_or(0, |slot| slot.ordinal + 1)
}

fn create(state: &ClusterState, cluster: &M3DBCluster, desired: &Desired, group: &Group, out: &mut PlanBuilder) {
    out.block(Blocked::waiting(Gate::PodsRunning, group.object(), format!("{} does not exist yet", group.object())));
    let needed = needed(state, group);
    // Pods that outlived their set stay until we know that they hold nothing.
    let orphans = group.slots.iter().rfind(|slot| slot.live_pod().is_some()).map_or(0, |slot| slot.ordinal + 1);
    let is_size_known =
        state.knows_members() || needed > 0 || !state.snapshot.objects.sets.iter().any(|set| set.replicas > 0);
    // Pods that still name the deleted set are about to go, and a new set could not take them over.
    let has_doomed_pods = group.slots.iter().filter_map(Slot::live_pod).any(|pod| pod.meta.owner.is_some());
    if !sets::has_config(state, desired) || !is_size_known || has_doomed_pods {
        return;
    }
    if needed == 0 && orphans == 0 && state.knows_members() {
        // They may have been made from a template that has since been corrected.
        let unused = group.slots.iter().filter(|slot| slot.state() == Some(VolumeState::New));
        let deletions: Vec<_> = unused
            .filter_map(Slot::live_claim)
            .map(|claim| delete(Kind::Claim.target(&claim.meta), "it was never used"))
            .collect();
        if !deletions.is_empty() {
            return out.act_all(deletions);
        }
    }
    let replicas = if needed > 0 { needed.max(orphans) } else { group.size().max(orphans) };
    if has_room(state, group, needed.max(orphans)..replicas, out) {
        let wanted = desired.groups.iter().find(|wanted| wanted.spec.name == group.name);
        let set = wanted.map(|wanted| stateful_set(cluster, desired, wanted, &group.set_name, replicas));
        out.act_all(set.map(|set| Action::Create(Object::Set(set.into()))));
    }
}

/// Such a set is simply made again, so that a typo in its volumes can be corrected.
fn holds_nothing(state: &ClusterState, group: &Group) -> bool {
    let is_unused = |slot: &Slot| slot.claim.is_none_or(|claim| !claim.is_bound || state.topology.is_some());
    !state.was_initialised && group.slots.iter().all(is_unused)
}

fn scale(state: &ClusterState, group: &Group, set: &SetView, out: &mut PlanBuilder) {
    let needed = needed(state, group);
    let mut to = group.size().max(needed);
    if set.replicas < needed {
        to = needed;
    } else if to > set.replicas {
        let allowed = gates::resize_approved(state, group)
            .and(state.gate(gates::topology_unknown(state).filter(|_| state.was_initialised)));
        if let Err(blocked) = allowed {
            return out.block(blocked);
        }
        if !has_room(state, group, set.replicas..to, out) {
            return;
        }
    } else if to < set.replicas {
        // A claim that is left behind must say whether it may be deleted.
        let is_recorded = |slot: &Slot| {
            slot.claim.is_none()
                || adoption::is_leftover(state, slot)
                || matches!(slot.state(), Some(VolumeState::New | VolumeState::Retired))
        };
        let surplus = || group.slots.iter().filter(|slot| slot.ordinal >= to && slot.pod.is_some());
        let may_go = state.knows_members() && surplus().all(is_recorded);
        // A budget counts every ready pod, but expects only its set's replicas: each pod beyond would admit an eviction.
        let started = || surplus().filter_map(Slot::live_pod).filter(|pod| pod.identity().is_some());
        for pod in started().filter(|_| may_go) {
            out.act_out_of_turn(delete(Kind::Pod.target(&pod.meta), HAS_SHRUNK), Exemption::HoldsNoShards);
        }
        if !may_go || started().next().is_some() {
            return out.block(Blocked::waiting(
                Gate::ChangesApplied,
                group.object(),
                format!("{} has yet to shrink", group.object()),
            ));
        }
    }
    if to != set.replicas {
        out.act(Action::ScaleSet { target: Kind::Set.target(&set.meta), from: set.replicas, to });
    }
}

/// A new pod must not start on data from an earlier life: M3 would erase it, or serve it.
fn has_room(state: &ClusterState, group: &Group, ordinals: std::ops::Range<u32>, out: &mut PlanBuilder) -> bool {
    let mut has_room = true;
    for slot in group.slots.iter().filter(|slot| ordinals.contains(&slot.ordinal)) {
        let Some(claim) = slot.claim else { continue };
        let object = Kind::Claim.named(&claim.meta.name);
        let objection = match slot.state() {
            Some(VolumeState::New) if !claim.meta.is_deleting => None,
            Some(VolumeState::Member) if state.placement.is_none() => None,
            None if !claim.meta.is_deleting => Some(gates::leftover(state, slot, claim)),
            _ => Some(Blocked::waiting(
                Gate::ChangesApplied,
                &object,
                format!("{object}, from an earlier size, goes first"),
            )),
        };
        if let Err(blocked) = state.gate(objection) {
            out.block(blocked);
            has_room = false;
        }
    }
    has_room
}

fn follow_marks(state: &ClusterState, desired: &Desired, group: &Group, set: &SetView, out: &mut PlanBuilder) {
    let mut changes = set.meta.marks.changes_towards(&desired.set_marks);
    if set.meta.marks.labels.get(names::STATEFUL_SET) != Some(&group.set_name) || set.meta.group().is_none() {
        let labels = set_labels(state.snapshot.cluster.name(), &group.set_name, group.name);
        changes.labels.extend(labels.iter().map(|(key, value)| (key.into(), Some(value.into()))));
    }
    if set.has_volume_check && set.meta.annotation(names::FINGERPRINT).is_none() {
        changes = changes.annotate(names::FINGERPRINT, Some(&set.fingerprint));
    }
    if !changes.is_empty() {
        out.mark(Kind::Set.target(&set.meta), changes, Purpose::Upkeep, "bring its labels and annotations up to date");
    }
}
