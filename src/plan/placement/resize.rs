//! Growing and shrinking. All the nodes that a group gains or loses move in one step, so no shard travels twice.

use super::handover;
use crate::api::{Gate, names};
use crate::m3::placement::{Instance, ShardState};
use crate::plan::gates;
use crate::plan::input::view::{SetView, VolumeState};
use crate::plan::output::{Action, Blocked, Disruption, Kind, PlanBuilder, Purpose, Verdict};
use crate::plan::state::{ClusterState, Group, Slot, restorable, updates};
use crate::render::copy;
use crate::render::metadata::MarkChanges;

/// A move waits for the pods' records of their indexes, which could afterwards not tell what was received.
pub fn plan(state: &ClusterState, is_recording_indexes: bool, out: &mut PlanBuilder) {
    if state.placement.is_none() {
        return;
    }
    for group in state.groups.iter().filter(|group| !group.has_its_size()) {
        let (wanted, surplus): (Vec<_>, Vec<_>) = group.slots.iter().partition(|slot| slot.ordinal < group.size());
        let joining: Vec<_> = wanted.into_iter().filter(|slot| slot.member.is_none()).collect();
        let staying = |slot: &&Slot| slot.member.is_some_and(|member| !member.all(ShardState::Leaving));
        let leaving: Vec<_> = surplus.into_iter().filter(staying).collect();
        let (action, allowed) = if !joining.is_empty() {
            (
                joining
                    .iter()
                    .map(|slot| candidate(state, group, slot))
                    .collect::<Option<_>>()
                    .map(Action::AddInstances),
                Ok(()),
            )
        } else if !leaving.is_empty() {
            // Its record must say `member` first, or the volume could later be taken for an unused one.
            let is_recorded = |slot: &Slot| {
                slot.state() == Some(VolumeState::Member) || slot.claim.is_some_and(|claim| claim.meta.is_deleting)
            };
            let id = |slot: &&Slot| Some(slot.member.filter(|_| is_recorded(slot))?.id.clone());
            (
                leaving.iter().map(id).collect::<Option<_>>().map(Action::RemoveInstances),
                scale_down_allowed(state, group).and_then(|()| gates::room_after_shrink(state, group)),
            )
        } else {
            continue;
        };
        let verdict = allowed.and_then(|()| may_move(state, group)).and_then(|()| match action {
            Some(_) => Ok(()),
            None => Err(Blocked::waiting(
                Gate::PodsRunning,
                group.object(),
                format!("group {} is resized once all its pods run", group.name),
            )),
        });
        let is_add = matches!(action, Some(Action::AddInstances(_)));
        let verdict = verdict.and_then(|()| match () {
            () if is_add => claim_size(state, group, out),
            () if handover::note(leaving, out) => {
                Err(resized_once(group, "the claims of its leaving nodes are marked"))
            }
            () => Ok(()),
        });
        let verdict = verdict.and_then(|()| {
            if is_recording_indexes {
                Err(resized_once(group, "the pods have a record of their indexes"))
            } else {
                Ok(())
            }
        });
        out.propose(Disruption::Resize, group.name, verdict, action.into_iter().collect());
    }
}

/// Another process may be about to shrink the set, from a read of an earlier spec. This write makes that one fail.
fn claim_size(state: &ClusterState, group: &Group, out: &mut PlanBuilder) -> Verdict {
    let generation = state.snapshot.cluster.metadata.generation.unwrap_or(0).to_string();
    let Some(set) = group.set.filter(|set| set.meta.annotation(names::GROWN_FOR) != Some(&generation)) else {
        return Ok(());
    };
    let changes = MarkChanges::default().annotate(names::GROWN_FOR, Some(&generation));
    out.mark(Kind::Set.target(&set.meta), changes, Purpose::Progress, "keep its size for the new nodes");
    Err(resized_once(group, "its StatefulSet is marked to keep its size"))
}

fn resized_once(group: &Group, written: &str) -> Blocked {
    Blocked::waiting(Gate::ChangesApplied, group.object(), format!("group {} is resized once {written}", group.name))
}

fn may_move(state: &ClusterState, group: &Group) -> Verdict {
    gates::resize_approved(state, group)?;
    state.gate(restorable::has_pods_from_before_restore(state).then(|| {
        if let Some(held) = state.groups.iter().find(|it| holds_restarts_until_approved(state, it)) {
            return gates::unapproved(state, held);
        }
        let message = format!("group {} is resized once every node has restarted after the restore", group.name);
        Blocked::waiting(Gate::NoRolloutUnderWay, group.object(), message)
    }))?;
    gates::no_shards_moving(state)?;
    gates::other_groups_healthy(state, group)?;
    gates::group_healthy(state, group)?;
    gates::indexes_loaded(state)
}

/// An edit by hand is undone only with the update that is pending, and a half-way rollout goes before any other.
fn holds_restarts_until_approved(state: &ClusterState, group: &Group) -> bool {
    let is_edited = group.set.is_some_and(SetView::was_edited_by_hand) && group.has_update_pending();
    let is_due = group.slots.iter().any(|slot| slot.is_overdue);
    updates::holds_up_others(state, group) || (is_edited && is_due && !updates::is_approved(state, group))
}

fn scale_down_allowed(state: &ClusterState, group: &Group) -> Verdict {
    state.gate(state.snapshot.cluster.spec.prevent_scale_down.then(|| {
        let message =
            format!("group {} would shrink to {}, but spec.preventScaleDown is set", group.name, group.size());
        Blocked::new(
            Gate::ScaleDownAllowed,
            group.object(),
            message,
            "Raise numInstances again, or unset spec.preventScaleDown.",
        )
    }))
}

/// The slot's node as a new member, if it runs under its own ID and is not about to go.
pub fn candidate(state: &ClusterState, group: &Group, slot: &Slot) -> Option<Instance> {
    let pod = slot.live_pod().filter(|pod| slot.health.is_some() && !slot.is_outdated && !pod.has_replace_consent())?;
    let id = pod.identity()?;
    let has_its_claim = !slot.has_volume || slot.live_claim()?.identity() == Some(id);
    let is_unused = state.placement.is_none() || matches!(slot.state(), None | Some(VolumeState::New));
    let will_stay = slot.ordinal < group.replicas() && group.set?.update_revision.is_some();
    if !has_its_claim
        || !is_unused
        || !will_stay
        || slot.is_in_placement()
        || slot.state() == Some(VolumeState::Retired)
    {
        return None;
    }
    copy::member(&state.snapshot.cluster, group.name, &slot.name, id)
}
