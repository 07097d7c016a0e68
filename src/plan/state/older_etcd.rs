//! Whether etcd has gone back in time, as when it is restored from a snapshot.

use super::cluster::ClusterState;
use super::copy::{self, Older};
use super::departures;
use crate::m3::namespace::Registry;
use crate::m3::placement::{Placement, ShardState};
use crate::plan::input::view::{ClaimView, VolumeState};
use crate::plan::input::{Snapshot, Topology};
use crate::plan::output::Kind;

/// What shows that it has gone back, if anything does.
pub fn evidence(snapshot: &Snapshot, topology: &Topology) -> Option<String> {
    let placement = topology.placement.as_deref()?;
    if let Some(copy) = copy::readable_copy(&snapshot.objects) {
        let older = Older::than(copy, topology);
        if older.placement && !placement.follows(&copy.placement) {
            return Some("its placement is older than the operator's copy".into());
        }
        if older.namespaces && Registry::from_bytes(&copy.registry).is_ok_and(|it| it != *topology.registry) {
            let evidence = match topology.registry.namespaces.is_empty() {
                true => "it has no namespaces, as it would also if somebody deleted the last through M3's API",
                false => "its namespaces are older than the operator's copy",
            };
            return Some(evidence.into());
        }
    }
    let claim = snapshot.objects.claims.iter().find(|claim| contradicts(snapshot, topology, placement, claim))?;
    Some(format!("its placement does not match the data in {}", Kind::Claim.named(&claim.meta.name)))
}

pub fn contradicts(snapshot: &Snapshot, topology: &Topology, placement: &Placement, claim: &ClaimView) -> bool {
    let Some(id) = claim.identity().filter(|_| !claim.meta.is_deleting) else { return false };
    match (VolumeState::of(&claim.meta), placement.instances.get(id)) {
        (Some(VolumeState::Member), None) => {
            !departures::is_noted(claim) && !departures::is_seen(snapshot, topology, claim)
        }
        (Some(VolumeState::Retired), Some(member)) => member.count(ShardState::Available) > 0,
        _ => false,
    }
}

/// Whether running nodes may be ignoring etcd, which counts its revisions from an earlier point again, and nothing
/// says so yet.
pub fn awaits_stamp(state: &ClusterState) -> bool {
    let stamp = state.snapshot.cluster.restored_at();
    state.placement.is_some() && ((stamp.is_none() && is_behind_copy(state)) || stamp < seen_under_a_pod(state))
}

/// When this process saw etcd go back, for as long as a pod from before that is left. Until then the stamp has to stay,
/// or it would be written again, and every node restarted again.
pub fn seen_under_a_pod(state: &ClusterState) -> Option<i64> {
    let mut pods = state.snapshot.objects.pods.iter().filter(|pod| !pod.meta.is_deleting);
    // A pod from before a managed etcd's authority cannot reach that, which comes to the same.
    let authority = state.etcd_in_use().and_then(|etcd| Some(etcd.secret?.created));
    state.topology?.rewound_at.max(authority).filter(|at| pods.any(|pod| pod.meta.created < *at))
}

/// Whether etcd went back and lost nothing of ours, and the stamp or the copy has yet to follow. No node would hear of a
/// move that began now, and its placement would look older than the copy.
pub fn is_unrecorded(state: &ClusterState) -> bool {
    awaits_stamp(state) || is_behind_copy(state)
}

fn is_behind_copy(state: &ClusterState) -> bool {
    let topology = state.topology.filter(|_| state.placement.is_some());
    let older = copy::readable_copy(&state.snapshot.objects).zip(topology).map(|(copy, it)| Older::than(copy, it));
    older.is_some_and(|older| older.placement || older.namespaces)
}

pub fn would_erase(state: &ClusterState, id: &str) -> bool {
    let stored = state.snapshot.topology.as_ref().ok();
    let Some((topology, copy)) = stored.zip(copy::readable_copy(&state.snapshot.objects)) else { return false };
    let owned = topology.placement.iter().filter_map(|it| it.instances.get(id)).flat_map(|it| &it.shards);
    let owned: std::collections::BTreeSet<_> = owned.map(|shard| shard.id).collect();
    copy.placement.instances.get(id).is_some_and(|member| member.held().any(|shard| !owned.contains(&shard)))
}
