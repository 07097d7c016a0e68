//! Which nodes still have the files of a deleted namespace.

use super::cluster::ClusterState;
use super::slot::Slot;
use crate::api::names;
use crate::plan::input::view::{PodView, VolumeCheck};
use crate::render::metadata::MarkChanges;

pub fn listed<'a>(slot: &Slot<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    slot.data_holder().into_iter().flat_map(|(_, holder)| holder.lines(names::DELETED_NAMESPACES))
}

pub fn has_erased(slot: &Slot, name: &str) -> bool {
    let pod = slot.pod.filter(|pod| pod.check == VolumeCheck::Passed);
    pod.is_some_and(|pod| pod.meta.lines(names::ERASE_NAMESPACES).any(|erased| erased == name))
}

pub fn still_holds(slot: &Slot, name: &str) -> bool {
    let may_start_again = slot.member.is_some() || slot.live_pod().is_some_and(|pod| pod.identity().is_some());
    may_start_again && listed(slot).any(|it| it == name) && !has_erased(slot, name)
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
