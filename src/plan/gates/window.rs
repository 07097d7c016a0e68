//! Whether `spec.rollout.windows` lets a group begin to restart.

use crate::api::{Gate, Outcome, Windows, last_completed, time};
use crate::plan::output::{Blocked, Verdict};
use crate::plan::state::{ClusterState, Group, Slot, restorable};

/// In seconds. A pod that is deleted as a window closes is made again after it.
const STOPS_WITHIN: i64 = 60;

/// Whether the spec has returned to the last completed revision, from one that never got there.
fn is_undoing(state: &ClusterState) -> bool {
    let history = state.snapshot.cluster.status.as_ref().map_or(&[][..], |it| &it.history);
    let mut since = history.iter().rev().take_while(|it| it.outcome != Outcome::Completed);
    last_completed(history).is_some_and(|it| it.revision == state.revision)
        && since.any(|it| it.revision != state.revision)
}

/// A rollback is a correction, and so is the move from an etcd whose keys have left.
pub fn window_open(state: &ClusterState) -> Verdict {
    let (now, is_exempt) = (state.snapshot.now, state.is_rolling_back || is_undoing(state) || state.is_moving_etcd());
    let closed = Windows::of(&state.policy.windows).filter(|windows| !is_exempt && !windows.contain(now));
    state.gate(closed.map(|windows| {
        let start = windows.next_start(now).map(time::text).unwrap_or_default();
        let message = format!("the next group restarts in the window that opens at {start}");
        let advice = "It goes on by itself. To go on now, edit or remove spec.rollout.windows.";
        Blocked::new(Gate::WindowOpen, "spec.rollout.windows", message, advice)
    }))
}

/// No template marks the beginning of a plain restart, but a pod that was made again in a window does.
pub fn restart_may_go_on(state: &ClusterState, group: &Group) -> Verdict {
    let Err(closed) = window_open(state) else { return Ok(()) };
    let is_repair = group.slots.iter().any(|slot| restorable::is_from_before_restore(state, slot));
    let first_due = state.groups.iter().find(|it| it.slots.iter().any(|slot| slot.is_overdue));
    let began = state.stored_rollout().and_then(|rollout| time::seconds(&rollout.step_since));
    let windows = Windows::of(&state.policy.windows);
    let has_restarted = |slot: &Slot| {
        let made = slot.pod.filter(|_| !slot.is_overdue).map(|pod| pod.meta.created).filter(|at| Some(*at) >= began);
        made.zip(windows.as_ref()).is_some_and(|(at, it)| it.contain(at) || it.contain(at - STOPS_WITHIN))
    };
    let has_begun =
        began.is_some() && first_due.is_some_and(|it| it.name == group.name) && group.slots.iter().any(has_restarted);
    if group.has_outdated_pods() || has_begun || is_repair { Ok(()) } else { Err(closed) }
}
