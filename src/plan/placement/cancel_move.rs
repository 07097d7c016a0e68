//! Calling off a move that can never finish. Its shards stay with their donors, which have kept them.

use super::handover;
use crate::api::names;
use crate::m3::HostId;
use crate::m3::placement::{Instance, Placement, Shard, ShardState};
use crate::plan::input::view::VolumeState;
use crate::plan::output::{Action, Exemption, PlanBuilder, Purpose, Target, pod_names};
use crate::plan::state::{ClusterState, Group, Slot};
use crate::render::metadata::MarkChanges;

/// Returns whether it calls one off.
pub fn plan(state: &ClusterState, out: &mut PlanBuilder) -> bool {
    let Some((topology, placement)) = state.topology.zip(state.placement) else { return false };
    let mut ordered = state.sets().filter(|(_, set)| !set.fixed.parallel);
    let (placement, what) = if let Some(receiver) = asked_for(state, out) {
        (without_moves(placement, |to, _| to.id == receiver.id), format!("call off the move to {}", receiver.id))
    } else if let Some(receiver) = added_too_late(state) {
        let what = format!("call off the move to an earlier life of {}", pod_names([&receiver.id]));
        (without_moves(placement, |to, _| to.id == receiver.id), what)
    } else if let Some((slot, donor)) = ordered.find_map(|(group, _)| awaited_donor(state, placement, group)) {
        let what = format!("call off the move from {}, whose pod is not made until the receiver is ready", slot.name);
        (without_moves(placement, |_, shard| shard.source_id == donor.id), what)
    } else {
        return false;
    };
    let is_dropped = |slot: &&Slot| slot.member.is_some_and(|member| !placement.instances.contains_key(&member.id));
    if handover::note(state.slots().filter(is_dropped), out) {
        return true;
    }
    out.act_out_of_turn(Action::WritePlacement { version: topology.version, placement, what }, Exemption::StuckMove);
    true
}

/// The request is removed once no such node is left.
fn asked_for<'a>(state: &ClusterState<'a>, out: &mut PlanBuilder) -> Option<&'a Instance> {
    let cluster = &state.snapshot.cluster;
    let id = cluster.annotation(names::CANCEL_MOVE)?;
    let receiver = state.foreign_members.iter().copied().find(|it| it.id == id && it.is_only_receiving());
    if receiver.is_none() {
        let changes = MarkChanges::default().annotate(names::CANCEL_MOVE, None);
        out.mark(Target::cluster(cluster), changes, Purpose::Progress, "remove the request to call off a move");
    }
    receiver
}

/// M3's add names no version, so a slow one can bring back an ID that has since been replaced or retired.
fn added_too_late<'a>(state: &ClusterState<'a>) -> Option<&'a Instance> {
    let is_replaced = |it: &&Instance| {
        let seat = state.slots().find(|slot| Some(slot.name.as_str()) == HostId::pod_name(&it.id));
        seat.and_then(|slot| slot.member).is_some_and(|member| member.isolation_group == it.isolation_group)
    };
    let retired = state.slots().filter(|slot| !slot.is_lost && slot.state() == Some(VolumeState::Retired));
    let mut late =
        state.foreign_members.iter().copied().filter(is_replaced).chain(retired.flat_map(|slot| slot.member));
    late.find(|instance| instance.is_only_receiving())
}

/// Without `parallelPodManagement`, Kubernetes makes no pod while one before it is unready, and a receiver is unready
/// until it has its shards. Once it is relieved of them the donor comes back, and the move begins again.
fn awaited_donor<'a>(
    state: &ClusterState,
    placement: &Placement,
    group: &'a Group,
) -> Option<(&'a Slot<'a>, &'a Instance)> {
    let missing = group.slots.iter().filter(|slot| slot.pod.is_none() && !slot.is_lost);
    missing.filter_map(|slot| Some((slot, slot.member?))).find(|(slot, donor)| {
        let lacks_peers = |shard: u32| state.sources_of(shard).is_some_and(|count| count < placement.majority());
        let is_in_the_way = |it: &&Slot| it.ordinal < slot.ordinal && it.live_pod().is_some_and(|pod| !pod.is_ready);
        let mut shards = group.slots.iter().filter(is_in_the_way).flat_map(|it| it.member).flat_map(|it| &it.shards);
        shards.any(|shard| shard.source_id == donor.id && lacks_peers(shard.id))
    })
}

/// `is_off` is asked about each receiver and each shard that it is receiving.
fn without_moves(placement: &Placement, is_off: impl Fn(&Instance, &Shard) -> bool) -> Placement {
    let mut after = placement.clone();
    for receiver in placement.instances.values() {
        for shard in receiver.shards.iter().filter(|shard| !shard.source_id.is_empty() && is_off(receiver, shard)) {
            if let Some(receiver) = after.instances.get_mut(&receiver.id) {
                receiver.shards.retain(|it| it.id != shard.id);
            }
            let donated = after.instances.get_mut(&shard.source_id).into_iter().flat_map(|donor| &mut donor.shards);
            donated.filter(|it| it.id == shard.id).for_each(|it| it.state = ShardState::Available);
        }
    }
    after.instances.retain(|_, instance| !instance.shards.is_empty());
    after
}
