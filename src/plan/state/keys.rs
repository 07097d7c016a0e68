//! Whose the keys in etcd are. A cluster of the same name in another Kubernetes would use the very same ones.

use super::cluster::ClusterState;
use super::copy;
use crate::api::names;
use crate::plan::input::view::VolumeState;
use crate::plan::input::{Snapshot, Topology};
use crate::plan::output::Action;

/// An owner goes on to write a namespace at once, so after this long one that has no other key is gone.
const EMPTY_CLAIM_LASTS: i64 = 60;

pub fn is_taking_over(snapshot: &Snapshot) -> bool {
    snapshot.cluster.annotation(names::TAKE_OVER_KEYS) == Some("true")
}

pub fn belong_to_us(snapshot: &Snapshot, topology: &Topology) -> bool {
    let owner = topology.owner.token.as_str();
    if !owner.is_empty() {
        let is_abandoned = topology.placement.is_none()
            && topology.registry.namespaces.is_empty()
            && snapshot.now >= topology.versions.epoch.saturating_add(EMPTY_CLAIM_LASTS);
        // The copy names the resource that had them before this one was applied again.
        let is_inherited = copy::readable_copy(&snapshot.objects).is_some_and(|copy| copy.owner == owner);
        return owner == snapshot.cluster.uid() || is_inherited || is_abandoned;
    }
    let (Some(placement), objects) = (&topology.placement, &snapshot.objects) else { return true };
    // An import has the IDs of its original, which may be alive.
    if objects.claims.iter().any(|claim| claim.meta.annotation(names::COPY_OF).is_some()) {
        return false;
    }
    let used = objects.claims.iter().filter(|claim| VolumeState::of(&claim.meta) == Some(VolumeState::Member));
    let copied = copy::readable_copy(objects).into_iter().flat_map(|copy| copy.placement.instances.keys());
    let mut ids = used
        .filter_map(|claim| claim.identity())
        .chain(objects.pods.iter().filter_map(|pod| pod.identity()))
        .chain(copied.map(String::as_str));
    // The Go operator kept no record, and every pod may have restarted since it stopped.
    ids.any(|id| placement.instances.contains_key(id)) || objects.sets.iter().any(|set| !set.has_volume_check)
}

pub fn are_foreign(snapshot: &Snapshot, topology: &Topology) -> bool {
    !belong_to_us(snapshot, topology) && !is_taking_over(snapshot)
}

/// Later than that of any state that we have seen, whatever the clocks say.
pub fn next_epoch(snapshot: &Snapshot) -> i64 {
    let last = copy::readable_copy(&snapshot.objects).map_or(0, |copy| copy.versions.epoch);
    snapshot.now.max(last.saturating_add(1))
}

/// The write that would make the keys ours, unless they are, or it cannot be made.
pub fn pending_claim(state: &ClusterState) -> Option<Action> {
    let (snapshot, token) = (state.snapshot, state.snapshot.cluster.uid());
    let topology = state.topology.filter(|it| it.detour.is_none() && it.owner.token != token)?;
    Some(Action::ClaimKeys { version: topology.owner.version, token: token.into(), epoch: next_epoch(snapshot) })
}
