//! Keeping each pod's record of its index, and restarting the receivers whose index lacks shards.

use crate::api::names;
use crate::plan::gates;
use crate::plan::output::{Action, Disruption, Kind, NeedsConsent, PlanBuilder, Purpose, Target};
use crate::plan::state::{ClusterState, index};
use crate::render::metadata::MarkChanges;

/// A shard that has left must leave the record too, or it would pass for indexed when it comes back.
/// Returns whether a record has yet to be written.
pub fn keep_records(state: &ClusterState, out: &mut PlanBuilder) -> bool {
    if state.placement.is_none() {
        return false;
    }
    let mut is_recording = false;
    for slot in state.slots().filter(|slot| !slot.is_lost) {
        let Some(pod) = slot.live_pod().filter(|pod| pod.identity().is_some()) else { continue };
        let have = index::record(pod);
        let wanted =
            index::shards_at_start(slot.member, |id| slot.unindexed == 0 || have.is_some_and(|it| it.contains(id)));
        let is_doubtful = match have {
            None => slot.member.is_some_and(|member| member.held().next().is_some()),
            Some(_) => slot.unindexed == 0 && index::count_unrecorded(slot) > 0 && index::can_have_closed_blocks(state),
        };
        let mut changes = MarkChanges::default();
        if have.is_none_or(|have| have.0 != wanted) {
            changes = changes.annotate(names::INDEXED_SHARDS, Some(&wanted));
            is_recording = true;
        }
        let has_hidden_series = pod.restarts > 0 && index::start_would_hide_series(state);
        if (is_doubtful || has_hidden_series) && pod.meta.annotation(names::INDEX_SUSPECT).is_none() {
            changes = changes.annotate(names::INDEX_SUSPECT, Some("true"));
        }
        out.mark(Kind::Pod.target(&pod.meta), changes, Purpose::Identity, "record the shards in its index");
    }
    is_recording
}

/// All of a group's receivers restart together, as they were all unready together while they received.
pub fn plan(state: &ClusterState, out: &mut PlanBuilder) -> NeedsConsent {
    let mut consent = NeedsConsent::default();
    for group in &state.groups {
        let receivers = group.slots.iter().filter(|slot| slot.unindexed > 0 && !slot.needs_repair());
        let cures: Vec<_> = receivers.filter_map(|slot| Some((slot, index::cure(group, slot)?))).collect();
        let Some((first, _)) = cures.first() else { continue };
        out.block(gates::index_restart(group, first));
        let deleted = cures.iter().filter(|(_, action)| matches!(action, Action::Delete { .. }));
        let verdict = gates::no_shards_moving(state)
            .and_then(|()| gates::other_groups_healthy(state, group))
            .and_then(|()| gates::group_healthy(state, group))
            .and_then(|()| gates::data_can_be_refilled(state, deleted.map(|(slot, _)| *slot), &mut consent));
        out.propose(Disruption::Repair, group.name, verdict, cures.into_iter().map(|(_, action)| action).collect());
    }
    finish_reindex(state, out);
    consent
}

fn finish_reindex(state: &ClusterState, out: &mut PlanBuilder) {
    let cluster = &state.snapshot.cluster;
    let Some(request) = index::reindex_request(cluster.annotation(names::REINDEX)) else { return };
    let mut members = state.slots().filter(|slot| slot.member.is_some());
    if !members.all(|slot| slot.pod.is_some_and(|pod| pod.meta.annotation(names::REINDEX) == Some(request))) {
        out.notice("Each node rebuilds its index at its next restart.".into());
    } else if state.is_healthy() {
        let changes = MarkChanges::default().annotate(names::REINDEX, None);
        out.mark(Target::cluster(cluster), changes, Purpose::Progress, "note that every index has been rebuilt");
    }
}
