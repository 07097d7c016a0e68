//! Which nodes still have the files of a deleted namespace.

use super::cluster::ClusterState;
use super::slot::Slot;
use crate::api::names;
use crate::plan::input::view::{PodView, VolumeCheck};
use crate::render::metadata::MarkChanges;

/// Seconds.
const LEAST_WAIT: i64 = 60;
const LONGEST_WAIT: i64 = 600;

pub fn listed<'a>(slot: &Slot<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    slot.data_holder().into_iter().flat_map(|(_, holder)| holder.lines(names::DELETED_NAMESPACES))
}

pub fn has_erased(slot: &Slot, name: &str) -> bool {
    let pod = slot.live_pod().filter(|pod| pod.check == VolumeCheck::Passed);
    pod.is_some_and(|pod| pod.meta.lines(names::ERASE_NAMESPACES).any(|erased| erased == name))
}

pub fn still_holds(slot: &Slot, name: &str) -> bool {
    let may_start_again = slot.member.is_some() || slot.live_pod().is_some_and(|pod| pod.identity().is_some());
    may_start_again && listed(slot).any(|it| it == name) && !has_erased(slot, name)
}

/// While a member may have the commit logs that it found at its start: by when they should be gone. It is ready after
/// its first snapshot, and deletes them one round of flushing later.
pub fn commit_logs_last_until(state: &ClusterState, slot: &Slot) -> Option<i64> {
    let pod = slot.live_pod().filter(|_| slot.member.is_some())?;
    let start_took = pod.since.saturating_sub(pod.meta.created);
    let gone_at = pod.since.saturating_add(start_took.saturating_mul(2).clamp(LEAST_WAIT, LONGEST_WAIT));
    let is_starting = !pod.is_ready && slot.health.is_some();
    (state.snapshot.now < gone_at || is_starting).then_some(gone_at)
}

/// What a pod is told along with its host ID. A name that M3 has is never erased.
pub fn orders(state: &ClusterState, slot: &Slot, pod: &PodView, changes: MarkChanges) -> MarkChanges {
    let topology = state.topology.filter(|_| state.placement.is_some() && pod.has_current_defaults());
    let is_gone = |name: &&str| topology.is_some_and(|it| !it.registry.namespaces.contains_key(*name));
    match listed(slot).any(|name| is_gone(&name)) {
        true => changes.annotate_lines(names::ERASE_NAMESPACES, listed(slot).filter(is_gone)),
        false => changes,
    }
}
