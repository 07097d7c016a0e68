//! Counting how far a rollout has come.

use crate::api::RolloutStatus;
use crate::plan::state::{ClusterState, Group, Slot, updates};

/// Of the groups that the rollout changes.
#[derive(Default)]
pub struct RolloutCounts {
    pub pods: u32,
    /// Pods that have the new template, or will once they are back.
    pub taken: u32,
    pub up: u32,
    pub groups: u32,
    /// Groups that have the new template.
    pub started: u32,
    pub finished: u32,
}

/// Whether Kubernetes has told us which of its pods are outdated.
pub fn is_reported(group: &Group) -> bool {
    group.set.is_some_and(|set| set.update_revision.is_some() && !set.was_edited_by_hand())
}

pub fn has_restarts(state: &ClusterState, group: &Group) -> bool {
    !updates::is_held_as_stale(state, group) && group.slots.iter().any(|slot| slot.is_outdated || slot.is_overdue)
}

fn is_changed(state: &ClusterState, rollout: &RolloutStatus, group: &Group) -> bool {
    rollout.groups.iter().any(|name| name == group.name)
        || match rollout.revision.is_empty() {
            true => has_restarts(state, group),
            false => group.has_update_pending() || group.has_outdated_pods(),
        }
}

/// Whether the rollout waits for the group, and not for an approval.
pub fn has_work(state: &ClusterState, rollout: &RolloutStatus, group: &Group) -> bool {
    has_restarts(state, group)
        || match group.has_update_pending() && !rollout.revision.is_empty() {
            true => updates::is_approved(state, group),
            false => is_changed(state, rollout, group) && state.is_disturbed(group),
        }
}

impl RolloutCounts {
    pub fn of(state: &ClusterState, rollout: &RolloutStatus) -> Self {
        let mut counts = Self::default();
        let is_restart = rollout.revision.is_empty();
        for group in state.groups.iter().filter(|group| is_changed(state, rollout, group)) {
            let has_template = is_restart || !group.has_update_pending();
            let is_behind = |slot: &Slot| slot.is_outdated || (is_restart && slot.is_overdue);
            for slot in group.slots.iter().filter(|slot| slot.ordinal < group.replicas()) {
                counts.pods += 1;
                counts.taken += u32::from(
                    has_template && !(is_behind(slot) && slot.live_pod().is_some_and(|pod| !pod.has_replace_consent())),
                );
                counts.up += u32::from(has_template && is_reported(group) && !is_behind(slot) && slot.is_up());
            }
            counts.groups += 1;
            counts.started += u32::from(has_template);
            counts.finished += u32::from(has_template && is_reported(group) && !group.has_outdated_pods());
        }
        counts
    }
}

/// Brings the counts in status up to date.
pub fn show(state: &ClusterState, rollout: &mut RolloutStatus) -> RolloutCounts {
    let counts = RolloutCounts::of(state, rollout);
    // A rollback changes only the groups that the rollout had reached, which the next plan finds.
    let is_turning_back = rollout.phase.is_rollback() && !state.is_rolling_back;
    let changed = state.groups.iter().filter(|group| !is_turning_back && is_changed(state, rollout, group));
    rollout.groups = changed.map(|group| group.name.into()).collect();
    (rollout.updated_pods, rollout.total_pods) = (counts.up, counts.pods);
    let active = state.sets().find(|(group, set)| set.is_updating() || has_restarts(state, group));
    let is_updated = |slot: &&Slot| slot.pod.is_some() && !slot.is_outdated && !slot.is_overdue;
    (rollout.group, rollout.updated, rollout.total, rollout.max_unavailable) = active
        .map(|(group, set)| {
            let updated = group.slots.iter().filter(is_updated).count() as u32;
            (group.name.into(), updated, set.replicas, state.max_unavailable(set))
        })
        .unwrap_or_default();
    counts
}
