//! Which groups have an approved update, and which need it as a correction.

use super::cluster::ClusterState;
use super::group::Group;
use super::hibernation;
use super::lost_refills;
use super::slot::Slot;
use crate::api::{Gate, Outcome, names};
use crate::plan::input::view::{FaultKind, SetView};
use crate::plan::output::{Blocked, Kind};

/// Whether a group is half-way to a template that the spec has left behind, and that no step or analysis now vouches
/// for. Its pods wait for the next template.
pub fn is_held_as_stale(state: &ClusterState, group: &Group) -> bool {
    let cluster = &state.snapshot.cluster;
    let has_failure = || {
        let latest = cluster.status.iter().flat_map(|status| status.history.iter().rev());
        let mut unproven = latest.map(|entry| entry.outcome).take_while(|outcome| *outcome != Outcome::Completed);
        unproven.any(|outcome| matches!(outcome, Outcome::Failed | Outcome::Aborted))
    };
    group.has_other_revision()
        && group.set.is_some_and(|set| set.is_updating())
        && (cluster.spec.rollout().has_checks() || has_failure())
}

/// A value that is mistyped holds too, and is reported.
pub fn is_paused(state: &ClusterState) -> bool {
    state.snapshot.cluster.annotation(names::PAUSED).is_some_and(|value| value != "false")
}

#[derive(Clone, Copy, PartialEq)]
pub enum Request {
    /// As many pods at once as the spec allows.
    Update,
    Parallel(u32),
}

fn request<'a>(
    object: impl Fn() -> String,
    annotation: impl Fn(&str) -> Option<&'a str>,
) -> Result<Option<Request>, Blocked> {
    let refuse = |key: &str, value: &str, expected: &str| {
        let message = format!("{key} on {} is {value:?}, and must be {expected}", object());
        Blocked::new(Gate::AnnotationValid, object(), message, "Correct the annotation, or remove it.")
    };
    match (annotation(names::PARALLEL_UPDATE), annotation(names::UPDATE)) {
        (Some(count), _) => match count.parse() {
            Ok(count @ 1..) => Ok(Some(Request::Parallel(count))),
            _ => Err(refuse(names::PARALLEL_UPDATE, count, "a number from 1 up")),
        },
        (None, Some("enabled")) => Ok(Some(Request::Update)),
        (None, None | Some("disabled")) => Ok(None),
        (None, Some(other)) => Err(refuse(names::UPDATE, other, "\"enabled\"")),
    }
}

/// Whether an object's annotations approve an update.
pub fn is_approval<'a>(annotation: impl Fn(&str) -> Option<&'a str>) -> bool {
    matches!(request(String::new, annotation), Ok(Some(_)))
}

pub fn set_request(set: &SetView) -> Result<Option<Request>, Blocked> {
    request(|| Kind::Set.named(&set.meta.name), |key| set.meta.annotation(key))
}

pub fn cluster_request(state: &ClusterState) -> Result<Option<Request>, Blocked> {
    let cluster = &state.snapshot.cluster;
    request(|| Kind::Cluster.named(cluster.name()), |key| cluster.annotation(key))
}

/// The set's own request, or what stands in for one: the automatic trigger, a rollback or a retry.
pub fn group_request(state: &ClusterState, group: &Group, set: &SetView) -> Result<Option<Request>, Blocked> {
    let is_retried = state.stored_rollout().is_some_and(|it| it.approved && it.revision == state.revision);
    let needs_none = (state.snapshot.cluster.spec.rollout().is_automatic() && group.has_update_pending())
        || ((state.is_rolling_back || is_retried || state.is_moving_etcd()) && group.has_other_revision());
    Ok(set_request(set)?.or(needs_none.then_some(Request::Update)))
}

pub fn is_approved(state: &ClusterState, group: &Group) -> bool {
    group.set.is_some_and(|set| matches!(group_request(state, group, set), Ok(Some(_))))
}

/// A group that is held half-way goes first, so until it is approved the others do not start.
pub fn holds_up_others(state: &ClusterState, group: &Group) -> bool {
    is_held_as_stale(state, group) && !is_approved(state, group)
}

/// Whether a broken pod is about to be replaced by one that differs.
pub fn is_being_corrected(state: &ClusterState, group: &Group, slot: &Slot) -> bool {
    let is_approved = || is_approved(state, group) || matches!(cluster_request(state), Ok(Some(_)));
    slot.is_outdated
        || (group.has_other_revision()
            && is_approved()
            && group.set.is_some_and(|set| needs_correction(state, group, set)))
}

/// The revisions of which the group has pods, and none that was ever ready.
pub fn unproven_revisions<'a>(group: &'a Group) -> impl Iterator<Item = &'a str> {
    let pods = || group.slots.iter().filter_map(Slot::live_pod);
    let revisions = pods().map(|pod| pod.revision.as_str());
    revisions.filter(move |revision| !pods().any(|pod| pod.was_ever_ready && pod.revision == *revision))
}

/// Whether the group has a pod that may be replaced out of turn.
pub fn needs_correction(state: &ClusterState, group: &Group, set: &SetView) -> bool {
    let faults = |group: &Group, of_the_spec: bool| -> Vec<FaultKind> {
        // No template helps a pod that waits for a claim; it is made again with one.
        let holds_claim = |slot: &Slot| slot.claim.is_some() && slot.pod.is_some_and(|pod| pod.machine.is_some());
        let slots = group.slots.iter().filter(|it| !it.has_volume || it.live_claim().is_some() || holds_claim(it));
        let slots = slots.filter(|slot| !hibernation::awaits_machine(state, slot));
        let faults = slots.filter_map(|slot| Some((slot, slot.live_pod()?.fault.as_ref()?.kind)));
        // A pod that lacks its data fails the volume check under any spec.
        let blames_spec = |slot: &Slot, kind: FaultKind| !slot.is_outdated && (!slot.is_lost || !kind.is_crash());
        faults.filter(|(slot, kind)| !of_the_spec || blames_spec(slot, *kind)).map(|(_, kind)| kind).collect()
    };
    let own = faults(group, false);
    // A pod that merely lacks a machine, as in a drain, is no reason to take a spec that has broken another group.
    let mut updated = state.groups.iter().filter(|other| !other.has_update_pending());
    let is_known_bad = updated.any(|other| faults(other, true).iter().any(|kind| *kind != FaultKind::Unschedulable));
    let never_came_up = |slot: &Slot| !slot.is_outdated && slot.live_pod().is_some_and(|pod| !pod.was_ever_ready);
    let cannot_make_pods = state.snapshot.warnings.contains_key(&set.meta.uid)
        && group.slots.iter().any(|slot| slot.ordinal < set.replicas && slot.pod.is_none());
    own.iter().any(|kind| *kind != FaultKind::Unschedulable || !is_known_bad)
        || (set.is_updating()
            && !hibernation::is_waking(state)
            && (group.slots.iter().any(never_came_up) || unproven_revisions(group).next().is_some()))
        || cannot_make_pods
        || lost_refills::failing(group).is_some()
        || group.slots.iter().any(Slot::is_in_first_bootstrap)
}
