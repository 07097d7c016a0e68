//! Kubernetes takes most of a minute to notice a dead machine, and sends its pod a share of the writes meanwhile.

use crate::api::names;
use crate::plan::input::view::PodView;
use crate::plan::output::{Action, Kind, PlanBuilder};
use crate::plan::state::{ClusterState, Group, Slot};

/// Seconds. A single answer can get lost.
const SILENT_FOR: i64 = 3;
/// A kubelet that is alive makes the pod ready again, and may know better.
const AGAIN_AFTER: i64 = 60;

/// Only while every other group answers and is in the Service, so that an operator which is itself cut off empties nothing.
pub fn plan(state: &ClusterState, out: &mut PlanBuilder) {
    let (now, probes) = (state.snapshot.now, &state.snapshot.probes);
    let is_silent = |slot: &Slot| slot.member.is_some() && (slot.health.is_none() || slot.is_restarting());
    let is_out =
        |slot: &Slot| is_silent(slot) || (slot.member.is_some() && slot.live_pod().is_none_or(|it| !it.is_ready));
    let mut affected = state.groups.iter().filter(|group| group.slots.iter().any(is_out));
    let (Some(group), None, 2..) = (affected.next(), affected.next(), state.groups.len()) else { return };
    let has_left = |pod: &PodView| pod.meta.annotation(names::LEFT_SERVICE).and_then(|time| time.parse::<i64>().ok());
    for (slot, pod) in ready_pods(group).filter(|(slot, _)| is_silent(slot)) {
        let is_sure = probes.silent_since.get(&pod.meta.uid).is_some_and(|since| now >= since + SILENT_FOR);
        if (is_sure || slot.is_restarting()) && has_left(pod).is_none_or(|at| now.saturating_sub(at) >= AGAIN_AFTER) {
            out.act(Action::LeaveService(Kind::Pod.target(&pod.meta)));
        }
    }
}

fn ready_pods<'a>(group: &'a Group) -> impl Iterator<Item = (&'a Slot<'a>, &'a PodView)> {
    group.slots.iter().filter_map(|slot| Some((slot, slot.live_pod().filter(|pod| pod.is_ready)?)))
}
