//! Evidence that a member left the placement with our knowledge. Without it, a claim that the placement lacks may
//! hold the only good copy, and etcd is what is wrong.

use super::action::{Kind, Purpose};
use super::copy::{self, readable_copy};
use super::draft::PlanBuilder;
use super::fleet::{ClusterState, Slot};
use super::snapshot::{Snapshot, Topology};
use super::view::{ClaimView, VolumeState};
use crate::api::names;
use crate::m3::placement::{Placement, ShardState};
use crate::render::backup::Versions;
use crate::render::metadata::MarkChanges;

pub(super) fn is_noted(claim: &ClaimView) -> bool {
    claim.meta.annotation(names::HANDING_OVER).is_some()
}

/// For a member's claim: whether the placement or its copy shows that it leaves, or has left.
pub(super) fn is_seen(snapshot: &Snapshot, topology: &Topology, claim: &ClaimView) -> bool {
    let Some((placement, id)) = topology.placement.as_ref().zip(claim.identity()) else { return false };
    let is_leaving = |placement: &Placement| placement.instances.get(id).map(|it| it.all(ShardState::Leaving));
    if let Some(is_leaving) = is_leaving(placement) {
        return is_leaving;
    }
    let Some(earlier) = readable_copy(&snapshot.objects) else { return false };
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

/// Returns whether any of them has yet to say that it is leaving.
pub(super) fn note<'a>(slots: impl IntoIterator<Item = &'a Slot<'a>>, out: &mut PlanBuilder) -> bool {
    let used = slots.into_iter().filter(|slot| slot.state() == Some(VolumeState::Member));
    let mut is_pending = false;
    for claim in used.filter_map(Slot::live_claim).filter(|claim| !is_noted(claim)) {
        let changes = MarkChanges::default().annotate(names::HANDING_OVER, Some("true"));
        out.mark(Kind::Claim.target(&claim.meta), changes, Purpose::Progress, "note that its node leaves");
        is_pending = true;
    }
    is_pending
}

/// Likewise, for nodes that somebody else has removed. It also takes the note from those that stay after all.
pub(super) fn note_what_is_seen(state: &ClusterState, out: &mut PlanBuilder) -> bool {
    let Some(topology) = state.topology else { return false };
    for group in state.groups.iter() {
        let stays = |slot: &&Slot| {
            slot.ordinal < group.size()
                && !slot.is_lost
                && slot.member.is_some_and(|member| member.count(ShardState::Available) > 0)
        };
        for claim in group.slots.iter().filter(stays).filter_map(Slot::live_claim).filter(|claim| is_noted(claim)) {
            let changes = MarkChanges::default().annotate(names::HANDING_OVER, None);
            out.mark(Kind::Claim.target(&claim.meta), changes, Purpose::Identity, "note that its node stays");
        }
    }
    let leaves = |slot: &&Slot| !slot.is_lost && slot.claim.is_some_and(|it| is_seen(state.snapshot, topology, it));
    note(state.slots().filter(leaves), out)
}
