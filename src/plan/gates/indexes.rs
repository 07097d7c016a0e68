//! Whether every receiver has loaded the index of its shards.

use super::approval;
use crate::api::Gate;
use crate::plan::output::{Blocked, Verdict};
use crate::plan::state::{ClusterState, Group, Slot, index, updates};

pub fn index_restart(group: &Group, slot: &Slot) -> Blocked {
    let message =
        format!("{} restarts once, to load the index of {} shards that it received", slot.name, slot.unindexed);
    Blocked::waiting(Gate::IndexesLoaded, group.object(), message)
}

fn objection(state: &ClusterState, group: &Group) -> Option<Blocked> {
    let slot = group.slots.iter().find(|slot| slot.unindexed > 0)?;
    let needs_approval =
        index::cure(group, slot).is_none() && group.has_update_pending() && !updates::is_approved(state, group);
    Some(if needs_approval { approval::unapproved(state, group) } else { index_restart(group, slot) })
}

/// With two incomplete copies of a shard, a query can miss series.
pub fn indexes_loaded(state: &ClusterState) -> Verdict {
    state.gate(state.groups.iter().find_map(|group| objection(state, group)))
}

/// A group that is down or incomplete already may go on, and so may one that the other's rollout could be waiting for.
pub fn other_indexes_loaded(state: &ClusterState, group: &Group) -> Verdict {
    if state.is_disturbed(group) || group.lacks_indexes() {
        return Ok(());
    }
    let curable = |other: &Group| {
        other
            .slots
            .iter()
            .find(|slot| slot.unindexed > 0 && index::cure(other, slot).is_some())
            .map(|it| index_restart(other, it))
    };
    state.gate(state.groups.iter().find_map(curable))
}
