//! Restarting the pods whose revision is behind their set's, or that are older than `restartAt`.

use super::progress::RolloutLimits;
use crate::api::{Gate, names};
use crate::plan::gates;
use crate::plan::input::Health;
use crate::plan::input::view::{PodView, SetView};
use crate::plan::output::{Action, Blocked, Disruption, Exemption, Kind, NeedsConsent, PlanBuilder, Purpose, delete};
use crate::plan::state::{ClusterState, Group, Slot, restorable, updates};
use crate::plan::storage::migrate;
use crate::render::metadata::MarkChanges;

pub fn plan(state: &ClusterState, limits: &RolloutLimits, out: &mut PlanBuilder) -> NeedsConsent {
    let mut consent = NeedsConsent::default();
    for (group, set) in state.sets().filter(|(_, set)| set.is_adopted() && set.is_on_delete && !set.meta.is_deleting) {
        // Nobody approved an edit by hand, and the next template undoes it.
        if set.was_edited_by_hand() || !set.has_approved_class() {
            continue;
        }
        if group.is_rolling() || group.slots.iter().any(|slot| slot.is_overdue) {
            roll(state, group, set, limits, &mut consent, out);
        }
        if !group.is_rolling() && set.is_updating() {
            finish(state, group, set, out);
        }
    }
    consent
}

fn restart(pod: &PodView, why: &'static str) -> Action {
    delete(Kind::Pod.target(&pod.meta), why)
}

fn roll(
    state: &ClusterState,
    group: &Group,
    set: &SetView,
    limits: &RolloutLimits,
    consent: &mut NeedsConsent,
    out: &mut PlanBuilder,
) {
    let is_stale = updates::is_held_as_stale(state, group);
    // One restart serves for both an update and `restartAt`.
    let awaits_template =
        set.update_revision.is_none() || (group.has_update_pending() && updates::is_approved(state, group));
    let is_behind = |slot: &&Slot| slot.is_outdated || (slot.is_overdue && !awaits_template);
    // Until it restarts, a node hears of no change. That is a repair where nobody asked for the restore.
    let is_repair = state.etcd_in_use().is_some_and(|etcd| !etcd.is_moving())
        && !limits.is_known_bad
        && !matches!(state.snapshot.certificate, Some(Err(_)))
        && group.slots.iter().any(|slot| restorable::is_from_before_restore(state, slot));
    let allowed = limits.may_restart().and_then(|()| gates::restart_may_go_on(state, group));
    let is_held = is_stale || (allowed.is_err() && !is_repair);
    match group.slots.iter().filter(is_behind).count() {
        _ if set.update_revision.is_none() => {
            let message = format!("Kubernetes has yet to catch up with {}", group.object());
            out.block(Blocked::waiting(Gate::ChangesApplied, group.object(), message));
        }
        0 => {}
        _ if is_stale => {}
        _ if is_held => out.block_all(allowed.err()),
        behind => {
            let message = format!("{behind} of {} pods in group {} have yet to restart", set.replicas, group.name);
            out.block(Blocked::waiting(Gate::PodsUpdated, group.object(), message));
            if state.replicas() < 3 {
                out.notice("With fewer than three replicas, writes fail while a pod restarts.".into());
            }
        }
    }

    let most = state.max_unavailable(set);
    let is_going = |slot: &Slot| slot.pod.is_some_and(PodView::has_replace_consent);
    let mut room =
        (most as usize).saturating_sub(group.slots.iter().filter(|it| it.is_disturbed() || is_going(it)).count());
    let turn = gates::no_shards_moving(state).and_then(|()| gates::other_groups_healthy(state, group));
    // The copies that are missing now come back before its turn does, so asking for a consent would only hide that wait.
    let awaits_copies = turn.is_err() && state.replicas() >= 3;
    let (mut in_turn, mut updated) = (Vec::new(), 0);
    for slot in group.slots.iter().rev().filter(is_behind) {
        let Some(pod) = slot.live_pod().filter(|_| !(slot.is_misplaced && is_going(slot))) else { continue };
        let restart = |pod, why| if slot.is_misplaced { migrate::replace(pod) } else { restart(pod, why) };
        let is_superseded = !pod.was_ever_ready && set.superseded().any(|revision| revision == pod.revision);
        let is_broken_and_outdated = slot.is_outdated && (pod.fault.is_some() || is_superseded);
        let holds_nothing = (state.knows_members() && !slot.is_in_placement()) || slot.is_in_first_bootstrap();
        // One that is down already takes no room, but a bootstrap is progress that a restart would throw away.
        let is_on_its_way = slot.health == Some(Health::Bootstrapping) || pod.identity().is_none() || slot.is_up();
        let has_room = || {
            state.gate((room == 0 && !slot.is_disturbed()).then(|| too_many_down(group, most)))?;
            if slot.is_outdated && !is_repair { limits.may_update_pod(state, updated) } else { Ok(()) }
        };
        if slot.is_outdated && holds_nothing {
            out.act_out_of_turn(restart(pod, "it is outdated, and holds no shards"), Exemption::HoldsNoShards);
        } else if !is_broken_and_outdated && (is_held || (slot.is_disturbed() && is_on_its_way)) {
            continue;
        } else if let Err(blocked) =
            gates::data_can_be_refilled(state, (is_broken_and_outdated || !awaits_copies).then_some(slot), consent)
        {
            out.block(if is_broken_and_outdated { blocked.stalled_if(true) } else { blocked });
        } else if is_broken_and_outdated {
            out.act_out_of_turn(restart(pod, "it is broken, and has an update"), Exemption::BrokenPod);
        } else if let Err(blocked) = has_room() {
            out.block(blocked);
        } else {
            room = room.saturating_sub(usize::from(!slot.is_disturbed()));
            updated += u32::from(slot.is_outdated);
            in_turn.push(restart(pod, if slot.is_outdated { "it is outdated" } else { why_overdue(state) }));
        }
    }
    if !in_turn.is_empty() {
        out.propose(
            if is_repair { Disruption::Repair } else { Disruption::Update },
            group.name,
            turn.and_then(|()| gates::other_indexes_loaded(state, group)),
            in_turn,
        );
    }
}

fn why_overdue(state: &ClusterState) -> &'static str {
    let cluster = &state.snapshot.cluster;
    match (cluster.annotation(names::REINDEX), cluster.restored_at()) {
        (Some(_), _) => "its index is to be rebuilt",
        (None, Some(_)) => "it started before etcd was restored",
        (None, None) => "it is older than restartAt",
    }
}

fn too_many_down(group: &Group, most: u32) -> Blocked {
    let message = format!("group {} has {most} pods down at most; the next waits for them", group.name);
    Blocked::waiting(Gate::MaxUnavailable, group.object(), message)
}

fn finish(state: &ClusterState, group: &Group, set: &SetView, out: &mut PlanBuilder) {
    let spec = &state.snapshot.cluster.spec;
    let is_refused_shrink = spec.prevent_scale_down && group.replicas() > group.size();
    let awaits_resize =
        spec.on_delete_update_strategy && state.placement.is_some() && !group.has_its_size() && !is_refused_shrink;
    if state.topology.is_some() && !state.is_disturbed(group) && !awaits_resize {
        let keys = [names::UPDATE_IN_PROGRESS, names::SUPERSEDED, names::MOVE_TO_CLASS, names::MOVE_TO_MACHINES];
        let changes = keys.into_iter().fold(MarkChanges::default(), |changes, key| changes.annotate(key, None));
        out.mark(Kind::Set.target(&set.meta), changes, Purpose::Progress, "its update is complete");
    }
}
