//! Evidence that a member left the placement with our knowledge. Without it, a claim that the placement lacks may
//! hold the only good copy, and etcd is what is wrong.

use super::copy;
use crate::api::names;
use crate::m3::placement::{Placement, ShardState};
use crate::plan::input::view::ClaimView;
use crate::plan::input::{Snapshot, Topology};
use crate::render::copy::Versions;

pub fn is_noted(claim: &ClaimView) -> bool {
    claim.meta.annotation(names::HANDING_OVER).is_some()
}

/// For a member's claim: whether the placement or its copy shows that it leaves, or has left.
pub fn is_seen(snapshot: &Snapshot, topology: &Topology, claim: &ClaimView) -> bool {
    let Some((placement, id)) = topology.placement.as_ref().zip(claim.identity()) else { return false };
    let is_leaving = |placement: &Placement| placement.instances.get(id).map(|it| it.all(ShardState::Leaving));
    if let Some(is_leaving) = is_leaving(placement) {
        return is_leaving;
    }
    let Some(earlier) = copy::readable_copy(&snapshot.objects) else { return false };
    let (now, then) = (copy::versions(topology, Some(earlier)), earlier.versions);
    match is_leaving(&earlier.placement) {
        Some(true) => true,
        // A coordinator does not tell the epoch, and an earlier one may have had more writes.
        Some(false) if topology.detour.is_some() && then.epoch != 0 => false,
        Some(false) => then != Versions::default() && now.epoch == then.epoch && now.placement > then.placement,
        // 0.15 noted nothing, and may have been stopped just before it retired the claim.
        None => then == Versions::default() && is_beyond_spec(snapshot, claim),
    }
}

fn is_beyond_spec(snapshot: &Snapshot, claim: &ClaimView) -> bool {
    let group = snapshot.cluster.spec.isolation_groups.iter().find(|it| Some(it.name.as_str()) == claim.meta.group());
    let ordinal = names::pod_of_claim(&claim.meta.name).and_then(names::split_pod).map(|(_, ordinal)| ordinal);
    group.zip(ordinal).is_some_and(|(group, ordinal)| ordinal >= group.size())
}
