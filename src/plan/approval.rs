//! The update annotations: a changed spec reaches a set's template only once approved, and only when its turn has come.

use std::collections::BTreeSet;

use super::action::{Action, Kind, Purpose, Target};
use super::children::has_config;
use super::course::{RolloutLimits, is_held_as_stale};
use super::draft::{Blocked, Disruption, NeedsConsent, PlanBuilder, RetentionChange};
use super::fleet::{ClusterState, Group, Slot};
use super::gates::{self, Verdict};
use super::view::{FaultKind, SetView};
use super::{defaults, index, refills, relocation, reshape, rollout};
use crate::api::{Gate, names};
use crate::render::Desired;
use crate::render::metadata::MarkChanges;

#[derive(Clone, Copy, PartialEq)]
enum Request {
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

fn set_request(set: &SetView) -> Result<Option<Request>, Blocked> {
    request(|| Kind::Set.named(&set.meta.name), |key| set.meta.annotation(key))
}

fn cluster_request(state: &ClusterState) -> Result<Option<Request>, Blocked> {
    let cluster = &state.snapshot.cluster;
    request(|| Kind::Cluster.named(cluster.name()), |key| cluster.annotation(key))
}

/// The set's own request, or what stands in for one: the automatic trigger, a rollback or a retry.
fn group_request(state: &ClusterState, group: &Group, set: &SetView) -> Result<Option<Request>, Blocked> {
    let is_retried = state.stored_rollout().is_some_and(|it| it.approved && it.revision == state.revision);
    let needs_none = (state.snapshot.cluster.spec.rollout().is_automatic() && group.has_update_pending())
        || ((state.is_rolling_back || is_retried) && group.has_other_revision());
    Ok(set_request(set)?.or(needs_none.then_some(Request::Update)))
}

pub(super) fn is_approved(state: &ClusterState, group: &Group) -> bool {
    group.set.is_some_and(|set| matches!(group_request(state, group, set), Ok(Some(_))))
}

/// A group that is held half-way goes first, so until it is approved the others do not start.
pub(super) fn holds_up_others(state: &ClusterState, group: &Group) -> bool {
    is_held_as_stale(state, group) && !is_approved(state, group)
}

/// Whether a broken pod is about to be replaced by one that differs.
pub(super) fn is_being_corrected(state: &ClusterState, group: &Group, slot: &Slot) -> bool {
    let is_approved = || is_approved(state, group) || matches!(cluster_request(state), Ok(Some(_)));
    slot.is_outdated
        || (group.has_other_revision()
            && is_approved()
            && group.set.is_some_and(|set| needs_correction(state, group, set)))
}

fn without_request() -> MarkChanges {
    MarkChanges::default().annotate(names::UPDATE, None).annotate(names::PARALLEL_UPDATE, None)
}

pub(super) fn approve_advice(state: &ClusterState) -> String {
    let cluster = Kind::Cluster.named(state.snapshot.cluster.name());
    format!("Approve it: {}", state.annotate_command(&cluster, names::UPDATE, "enabled"))
}

fn is_move_refused(state: &ClusterState, group: &Group, set: &SetView) -> bool {
    group.has_other_class() && group.wanted.is_some_and(|it| reshape::is_possible(state, group, set, it).is_err())
}

pub(super) fn unapproved(state: &ClusterState, group: &Group) -> Blocked {
    let why = group.set.and_then(|set| set.meta.annotation(names::RESTART_FOR)).unwrap_or("a changed spec");
    let message = match group.has_other_class() {
        true => format!("group {} needs new volumes for a changed storage class", group.name),
        false => format!("group {} needs a restart for {why}", group.name),
    };
    Blocked::new(Gate::UpdateApproved, group.object(), message, approve_advice(state))
}

#[derive(Default)]
pub(super) struct TemplateWork {
    /// A template cannot be written until the spec's config has its copy.
    pub awaits_config: bool,
}

pub(super) fn plan(
    state: &ClusterState,
    desired: &Desired,
    limits: &RolloutLimits,
    retention: RetentionChange,
    out: &mut PlanBuilder,
) -> (TemplateWork, NeedsConsent) {
    let (mut work, mut consent) = (TemplateWork::default(), NeedsConsent::default());
    if hand_down(state, out) {
        return (work, consent);
    }
    let has_failed = state.stored_rollout().is_some_and(|rollout| rollout.phase.has_failed());
    for (group, set) in
        state.sets().filter(|(group, set)| group.wanted.is_some() && set.is_adopted() && !set.meta.is_deleting)
    {
        let write = |changes, restarts| Action::WriteTemplate {
            target: Kind::Set.target(&set.meta),
            group: group.name.into(),
            changes,
            restarts,
        };
        let is_pending = group.has_update_pending();
        let (target, is_failed_spec) = (|| Kind::Set.target(&set.meta), limits.is_known_bad && is_pending);
        match group_request(state, group, set) {
            Err(blocked) => out.block(blocked),
            _ if is_failed_spec && has_failed && set_request(set) != Ok(None) => out.mark(
                target(),
                without_request(),
                Purpose::Progress,
                "withdraw its approval, since the rollout failed",
            ),
            // Its own blocker says why, and the approval keeps.
            _ if is_failed_spec || is_move_refused(state, group, set) => {}
            Ok(None) if is_pending => out.block(unapproved(state, group)),
            Ok(request) if !has_config(state, desired) => {
                work.awaits_config |= request.is_some() || set.was_edited_by_hand()
            }
            Ok(_) if !is_pending && set.was_edited_by_hand() => {
                out.act(write(defaults::when_undoing_an_edit(group, set), None))
            }
            Ok(None) => {}
            Ok(Some(_)) if is_pending && retention.is_next && !group.has_other_revision() => {}
            Ok(Some(request)) => {
                let count = match request {
                    Request::Update => state.snapshot.cluster.spec.rollout().max_unavailable(set.replicas),
                    Request::Parallel(count) => count,
                };
                let mut changes = without_request().annotate(names::UPDATE_IN_PROGRESS, Some(&count.to_string()));
                if !is_pending {
                    if !retention.is_waiting {
                        out.mark(
                            target(),
                            changes,
                            Purpose::Progress,
                            "take the update request; its template is current",
                        );
                    }
                    continue;
                }
                if set.is_updating() {
                    // Pods may have this template before the set reports its revision.
                    let Some(latest) = set.update_revision.as_deref() else { continue };
                    let revisions: BTreeSet<_> = unproven_revisions(group).chain([latest]).collect();
                    changes = changes.annotate(names::SUPERSEDED, Some(&Vec::from_iter(revisions).join(",")));
                }
                let restarts = set.needs_restart().then(|| set.generation.to_string());
                let changes = changes.annotate(names::RESTART_FOR, None).annotate(names::KEPT_REVISION, None);
                let action = write(relocation::approve(group, set, changes), restarts);
                if !state.was_initialised || (!limits.is_unbegun && needs_correction(state, group, set)) {
                    out.act(action);
                } else {
                    let verdict =
                        limits.may_start_group(state).and_then(|()| turn_has_come(state, group, &mut consent));
                    out.propose(Disruption::Update, group.name, verdict, vec![action]);
                }
            }
        }
    }
    (work, consent)
}

/// Copies the cluster's request to every set, and then removes it. Returns whether that is under way: a set that
/// took its copy meanwhile would be given another.
fn hand_down(state: &ClusterState, out: &mut PlanBuilder) -> bool {
    let cluster = &state.snapshot.cluster;
    let request = match cluster_request(state) {
        Ok(Some(request)) => request,
        Ok(None) => return false,
        Err(blocked) => {
            out.block(blocked);
            return false;
        }
    };
    let mut is_handed_down = !state.groups.iter().any(|group| reshape::is_between_sets(state, group));
    for (_, set) in state.sets().filter(|(_, set)| set_request(set) != Ok(Some(request))) {
        let changes = match request {
            Request::Update => {
                MarkChanges::default().annotate(names::UPDATE, Some("enabled")).annotate(names::PARALLEL_UPDATE, None)
            }
            Request::Parallel(count) => {
                MarkChanges::default().annotate(names::PARALLEL_UPDATE, Some(&count.to_string()))
            }
        };
        out.mark(Kind::Set.target(&set.meta), changes, Purpose::Progress, "approve its update");
        is_handed_down = false;
    }
    if is_handed_down {
        out.mark(Target::cluster(cluster), without_request(), Purpose::Progress, "take the update request");
    }
    true
}

/// The revisions of which the group has pods, and none that was ever ready.
fn unproven_revisions<'a>(group: &'a Group) -> impl Iterator<Item = &'a str> {
    let pods = || group.slots.iter().filter_map(Slot::live_pod);
    let revisions = pods().map(|pod| pod.revision.as_str());
    revisions.filter(move |revision| !pods().any(|pod| pod.was_ever_ready && pod.revision == *revision))
}

/// Whether the group has a pod that may be replaced out of turn.
fn needs_correction(state: &ClusterState, group: &Group, set: &SetView) -> bool {
    let faults = |group: &Group, of_the_spec: bool| -> Vec<FaultKind> {
        // No template helps a pod that waits for a claim; it is made again with one.
        let holds_claim = |slot: &Slot| slot.claim.is_some() && slot.pod.is_some_and(|pod| pod.machine.is_some());
        let slots = group.slots.iter().filter(|it| !it.has_volume || it.live_claim().is_some() || holds_claim(it));
        let faults = slots.filter_map(|slot| Some((slot, slot.live_pod()?.fault.as_ref()?.kind)));
        // A pod that lacks its data fails the volume check under any spec.
        let blames_spec = |slot: &Slot, kind| !slot.is_outdated && (!slot.is_lost || kind != FaultKind::CrashLoop);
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
        || (set.is_updating() && (group.slots.iter().any(never_came_up) || unproven_revisions(group).next().is_some()))
        || cannot_make_pods
        || refills::failing(group).is_some()
        || group.slots.iter().any(Slot::is_in_first_bootstrap)
}

fn turn_has_come(state: &ClusterState, group: &Group, consent: &mut NeedsConsent) -> Verdict {
    let goes_first = |other: &Group| {
        let is_corrected =
            |set| other.has_update_pending() && is_approved(state, other) && needs_correction(state, other, set);
        // A group that is left half-way goes before any that has not begun, and two such do not wait for each other.
        (other.is_rolling() && !(is_held_as_stale(state, other) && is_held_as_stale(state, group)))
            || other.set.is_some_and(is_corrected)
    };
    let rolling = state.groups.iter().find(|other| other.name != group.name && goes_first(other));
    state.gate(rolling.map(|other| {
        if holds_up_others(state, other) {
            return unapproved(state, other);
        }
        let message = format!("group {} is updated after group {}", group.name, other.name);
        Blocked::waiting(Gate::NoRolloutUnderWay, group.object(), message)
    }))?;
    gates::no_shards_moving(state)?;
    gates::other_groups_healthy(state, group)?;
    index::others_loaded(state, group)?;
    rollout::data_can_be_refilled(state, &group.slots, consent)
}

pub(super) fn resize_approved(state: &ClusterState, group: &Group) -> Verdict {
    let needs_approval = state.snapshot.cluster.spec.on_delete_update_strategy && state.placement.is_some();
    state.gate((needs_approval && !group.set.is_some_and(SetView::is_updating)).then(|| {
        let message = format!("with spec.onDeleteUpdateStrategy, group {} is resized only once approved", group.name);
        Blocked::new(Gate::ResizeApproved, group.object(), message, approve_advice(state))
    }))
}
