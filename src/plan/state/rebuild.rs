//! Whether the copy may go into an etcd that was rebuilt, with nobody asked. A stale one would erase shards.

use super::cluster::ClusterState;
use super::{erasure, restorable};
use crate::m3::namespace::Registry;
use crate::m3::placement::ShardState;
use crate::plan::output::pod_names;

pub fn awaits_keys(state: &ClusterState) -> bool {
    let record = state.etcd.as_ref().and_then(|etcd| etcd.record);
    record.is_some_and(|it| it.is_rebuilt && it.is_in_use) && state.topology.is_some() && state.placement.is_none()
}

/// An error says why not.
pub fn check(state: &ClusterState) -> Result<(), String> {
    let (snapshot, copy) = (state.snapshot, restorable::check(state)?);
    if !copy.placement.instances.values().all(|it| it.all(ShardState::Available)) {
        return Err("shards were moving".into());
    }
    if snapshot.cluster.status.as_ref().is_some_and(|it| it.writing_since() != 0) {
        return Err("the operator had just set out to change the placement or the namespaces".into());
    }
    let namespaces = Registry::from_bytes(&copy.registry).unwrap_or_default().namespaces;
    let namespaces: Vec<_> = namespaces.keys().map(String::as_str).collect();
    for id in copy.placement.instances.keys() {
        let slot = state.slots().find(|slot| slot.live_pod().is_some_and(|pod| pod.identity() == Some(id)));
        let objection = match slot.and_then(|it| Some((it, snapshot.tiers.holdings.get(&it.pod?.meta.uid)?))) {
            None => "cannot say which shards and namespaces it has",
            Some((_, it)) if !it.has_copied_shards => "has other shards than the copy gives it",
            Some((slot, it)) if !it.has_namespaces(&namespaces, &Vec::from_iter(erasure::listed(slot))) => {
                "has other namespaces than the copy"
            }
            Some(_) => continue,
        };
        return Err(format!("{} {objection}", pod_names([id])));
    }
    Ok(())
}
