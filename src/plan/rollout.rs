//! Replacing the pods whose revision is behind their set's.

use super::action::{Action, Kind, Purpose};
use super::draft::{Blocked, Draft, delete};
use super::fleet::{Fleet, Group, Slot};
use super::gates::{self, Verdict};
use super::snapshot::Health;
use super::view::{PodView, SetView};
use crate::api::{Gate, names};
use crate::m3::placement::ShardState;
use crate::render::metadata::MarkChanges;

pub(super) fn plan(fleet: &Fleet, draft: &mut Draft) {
    for (group, set) in fleet.sets().filter(|(_, set)| set.is_adopted() && set.is_on_delete && !set.meta.is_deleting) {
        // Nobody approved an edit by hand, and the next template undoes it.
        if set.was_edited_by_hand() {
            continue;
        }
        if group.is_rolling() {
            roll(fleet, group, set, draft);
        } else if set.is_updating() {
            finish(fleet, group, set, draft);
        }
    }
}

fn restart(pod: &PodView, why: &'static str) -> Action {
    delete(Kind::Pod.target(&pod.meta), why)
}

fn roll(fleet: &Fleet, group: &Group, set: &SetView, draft: &mut Draft) {
    let behind = group.slots.iter().filter(|slot| slot.is_outdated).count();
    let message = match behind {
        0 => format!("Kubernetes has yet to catch up with {}", group.object()),
        _ => format!("{behind} of {} pods in group {} have yet to be replaced", set.replicas, group.name),
    };
    draft.block(Blocked::waiting(
        if behind == 0 { Gate::ChangesApplied } else { Gate::PodsUpdated },
        group.object(),
        message,
    ));
    if fleet.replicas() < 3 && behind > 0 {
        draft.notices.push("With fewer than three replicas, writes fail while a pod restarts.".into());
    }

    let mut room =
        (set.max_unavailable() as usize).saturating_sub(group.slots.iter().filter(|it| it.is_disturbed()).count());
    let mut in_turn = Vec::new();
    for slot in group.slots.iter().rev().filter(|slot| slot.is_outdated) {
        let Some(pod) = slot.live_pod() else { continue };
        let is_superseded = !pod.was_ever_ready && set.superseded().any(|revision| revision == pod.revision);
        let is_beyond_waiting = pod.fault.is_some() || is_superseded;
        if (fleet.knows_members() && !slot.is_in_placement()) || slot.is_in_first_bootstrap() {
            draft.act(restart(pod, "it is outdated, and holds no shards"));
        } else if let Err(blocked) = data_can_be_refilled(fleet, slot, draft) {
            draft.block(if is_beyond_waiting { blocked.stalled_if(true) } else { blocked });
        } else if is_beyond_waiting {
            draft.act(restart(pod, "it is broken, and has an update"));
        } else if slot.is_disturbed() {
            // It is down already, but a bootstrap is progress that a restart would throw away.
            let is_on_its_way = slot.health == Some(Health::Bootstrapping) || pod.identity().is_none();
            in_turn.extend((!is_on_its_way && !slot.is_up()).then(|| restart(pod, "it is outdated")));
        } else if let Err(blocked) = fleet.gate((room == 0).then(|| too_many_down(group, set))) {
            draft.block(blocked);
        } else {
            room = room.saturating_sub(1);
            in_turn.push(restart(pod, "it is outdated"));
        }
    }
    if !in_turn.is_empty() {
        let verdict = gates::no_shards_moving(fleet).and_then(|()| gates::other_groups_healthy(fleet, group));
        draft.propose(group.name, verdict, in_turn);
    }
}

fn too_many_down(group: &Group, set: &SetView) -> Blocked {
    let message =
        format!("group {} has {} pods down at most; the next waits for them", group.name, set.max_unavailable());
    Blocked::waiting(Gate::MaxUnavailable, group.object(), message)
}

/// A pod without a volume takes its data with it, so a majority must be serving elsewhere.
pub(super) fn data_can_be_refilled(fleet: &Fleet, slot: &Slot, draft: &mut Draft) -> Verdict {
    let might_hold_data =
        !fleet.knows_members() && slot.pod.is_some_and(|pod| pod.identity().is_some()) && slot.live_claim().is_none();
    if !slot.loses_data_on_restart() && !might_hold_data {
        return Ok(());
    }
    let elsewhere =
        fleet.copies(|other| other.name != slot.name && other.is_serving(), |state| state != ShardState::Initializing);
    let has_majority = |shard: u32| {
        elsewhere.get(shard as usize).zip(fleet.placement).is_some_and(|(copies, it)| *copies >= it.majority())
    };
    if slot.member.is_some_and(|member| member.held().all(has_majority)) {
        return Ok(());
    }
    draft.needs_consent = true;
    fleet.gate((!fleet.accepts_data_loss()).then(|| {
        let message =
            format!("{} has no volume to keep its data, and too few other copies are up to refill it", slot.name);
        let advice = format!(
            "Bring the other replicas back, or undo the change. To restart it anyway: {}",
            fleet.consent_command()
        );
        Blocked::new(Gate::DataCanBeRefilled, slot.object(), message, advice).stalled_if(fleet.replicas() < 3)
    }))
}

fn finish(fleet: &Fleet, group: &Group, set: &SetView, draft: &mut Draft) {
    let spec = &fleet.snapshot.cluster.spec;
    let is_refused_shrink = spec.prevent_scale_down && group.replicas() > group.size();
    let awaits_resize =
        spec.on_delete_update_strategy && fleet.placement.is_some() && !group.has_its_size() && !is_refused_shrink;
    if fleet.topology.is_some() && !fleet.is_disturbed(group) && !awaits_resize {
        let changes =
            MarkChanges::default().annotate(names::UPDATE_IN_PROGRESS, None).annotate(names::SUPERSEDED, None);
        draft.mark(Kind::Set.target(&set.meta), changes, Purpose::Progress, "its update is complete");
    }
}
