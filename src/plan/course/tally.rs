//! Counting how far a rollout has come.

use super::is_held_as_stale;
use crate::api::RolloutStatus;
use crate::plan::approval;
use crate::plan::fleet::{Fleet, Group, Slot};

/// Of the groups that the rollout changes.
#[derive(Default)]
pub(super) struct Tally {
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
pub(super) fn is_reported(group: &Group) -> bool {
    group.set.is_some_and(|set| set.update_revision.is_some() && !set.was_edited_by_hand())
}

pub(super) fn has_restarts(fleet: &Fleet, group: &Group) -> bool {
    !is_held_as_stale(fleet, group) && group.slots.iter().any(|slot| slot.is_outdated || slot.is_overdue)
}

fn is_changed(fleet: &Fleet, state: &RolloutStatus, group: &Group) -> bool {
    state.groups.iter().any(|name| name == group.name)
        || match state.revision.is_empty() {
            true => has_restarts(fleet, group),
            false => group.has_update_pending() || group.has_outdated_pods(),
        }
}

/// Whether the rollout waits for the group, and not for an approval.
pub(super) fn has_work(fleet: &Fleet, state: &RolloutStatus, group: &Group) -> bool {
    has_restarts(fleet, group)
        || match group.has_update_pending() && !state.revision.is_empty() {
            true => approval::is_approved(fleet, group),
            false => is_changed(fleet, state, group) && fleet.is_disturbed(group),
        }
}

impl Tally {
    pub fn of(fleet: &Fleet, state: &RolloutStatus) -> Self {
        let mut tally = Self::default();
        let is_restart = state.revision.is_empty();
        for group in fleet.groups.iter().filter(|group| is_changed(fleet, state, group)) {
            let has_template = is_restart || !group.has_update_pending();
            let is_behind = |slot: &Slot| slot.is_outdated || (is_restart && slot.is_overdue);
            for slot in group.slots.iter().filter(|slot| slot.ordinal < group.replicas()) {
                tally.pods += 1;
                tally.taken += u32::from(
                    has_template && !(is_behind(slot) && slot.live_pod().is_some_and(|pod| !pod.has_replace_consent())),
                );
                tally.up += u32::from(has_template && is_reported(group) && !is_behind(slot) && slot.is_up());
            }
            tally.groups += 1;
            tally.started += u32::from(has_template);
            tally.finished += u32::from(has_template && is_reported(group) && !group.has_outdated_pods());
        }
        tally
    }
}

/// Brings the counts in status up to date.
pub(super) fn show(fleet: &Fleet, state: &mut RolloutStatus) -> Tally {
    let tally = Tally::of(fleet, state);
    let changed = fleet.groups.iter().filter(|group| is_changed(fleet, state, group));
    state.groups = changed.map(|group| group.name.into()).collect();
    (state.updated_pods, state.total_pods) = (tally.up, tally.pods);
    let active = fleet.sets().find(|(group, set)| set.is_updating() || has_restarts(fleet, group));
    let is_replaced = |slot: &&Slot| slot.pod.is_some() && !slot.is_outdated && !slot.is_overdue;
    (state.group, state.updated, state.total, state.max_unavailable) = active
        .map(|(group, set)| {
            let updated = group.slots.iter().filter(is_replaced).count() as u32;
            (group.name.into(), updated, set.replicas, fleet.max_unavailable(set))
        })
        .unwrap_or_default();
    tally
}
