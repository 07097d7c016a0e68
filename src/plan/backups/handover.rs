//! The volumes and the placement of a restored cluster. It ends with what a deleted cluster leaves behind, which is
//! member claims and a copy of the placement, and the rest of the planner brings that back as it would any other.

use crate::api::{IsolationGroup, names};
use crate::m3::HostId;
use crate::m3::namespace::{Options, Registry, Staging};
use crate::m3::placement::{Instance, Placement, Shard, ShardState};
use crate::plan::identity::host_ids::claim_record;
use crate::plan::input::view::{ClaimView, VolumeState};
use crate::plan::output::{Action, Kind, Object, PlanBuilder, Purpose, delete};
use crate::plan::placement::keep_copy;
use crate::plan::state::{ClusterState, Group, Slot, copy, downsampling};
use crate::render::copy::{TopologyCopy, member};
use crate::render::{Desired, volume};

/// Each group has every shard, dealt out in turn.
pub fn shards(state: &ClusterState, group: &Group, slot: &Slot) -> impl Iterator<Item = u32> + use<> {
    (slot.ordinal..state.snapshot.cluster.spec.number_of_shards.unsigned_abs()).step_by(group.size().max(1) as usize)
}

pub fn seats<'a>(state: &'a ClusterState) -> impl Iterator<Item = (&'a Group<'a>, &'a Slot<'a>)> {
    state
        .groups
        .iter()
        .flat_map(|group| group.slots.iter().filter(|it| it.ordinal < group.size()).map(move |it| (group, it)))
}

/// M3 erases the files of a namespace that it does not know at its start, so all are there from the first.
pub fn registry(desired: &Desired) -> Registry {
    let raw = downsampling::stand_in_for_raw(desired, &Registry::default(), &[]);
    let valid = desired.namespaces.iter().filter_map(|it| Some((&it.name, it.settings.as_ref().ok()?)));
    let ready = |options| Options { staging_state: Some(Staging::READY), ..options };
    Registry { namespaces: valid.map(|(name, it)| (name.clone(), ready(it.for_creation(raw == Some(name))))).collect() }
}

/// The seat's claim, once it is there and follows the spec. One that we made holds nothing that the bucket lacks.
pub fn claim<'a>(
    state: &ClusterState,
    group: &Group,
    spec: &IsolationGroup,
    slot: &Slot<'a>,
    out: &mut PlanBuilder,
) -> Option<&'a ClaimView> {
    let wanted = volume::claim(&state.snapshot.cluster, spec, &group.set_name, &slot.name);
    let Some(claim) = slot.claim else {
        out.act(Action::Create(Object::OfTier(Kind::Claim, wanted)));
        return None;
    };
    let made_from = claim.meta.annotation(names::CLAIM_DETAILS).filter(|_| claim.identity().is_none());
    if made_from.is_some_and(|it| wanted["metadata"]["annotations"][names::CLAIM_DETAILS] != it)
        && !claim.meta.is_deleting
    {
        out.act(delete(
            Kind::Claim.target(&claim.meta),
            "it holds only part of a restore, and the spec has changed it",
        ));
        return None;
    }
    slot.live_claim()
}

/// The copy of the placement, once it has been written. From then on no volume is filled again.
pub fn placement<'a>(state: &ClusterState<'a>) -> Option<&'a Placement> {
    let uid = state.snapshot.cluster.uid();
    // A copy that was inherited with an earlier cluster's keys has this owner too, and other host IDs.
    let ours = copy::readable_copy(&state.snapshot.objects).filter(|it| it.owner == uid);
    ours.map(|it| &*it.placement).filter(|it| it.instances.keys().any(|id| id.contains(uid)))
}

fn host_id(state: &ClusterState, slot: &Slot) -> String {
    HostId { name: slot.name.clone(), uid: state.snapshot.cluster.uid().into(), ..Default::default() }.to_string()
}

/// With every shard available, so that no node asks a peer.
pub fn write_placement(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) {
    let cluster = &state.snapshot.cluster;
    let instance = |(group, slot): (&Group, &Slot)| {
        let shards =
            shards(state, group, slot).map(|id| Shard { id, state: ShardState::Available, ..Default::default() });
        let instance = member(cluster, group.name, &slot.name, &host_id(state, slot))?;
        Some((instance.id.clone(), Instance { shards: shards.collect(), ..instance }))
    };
    let Some(instances) = seats(state).map(instance).collect() else { return };
    let (replica_factor, num_shards) =
        (cluster.spec.replication_factor.unsigned_abs(), cluster.spec.number_of_shards.unsigned_abs());
    let placement = Placement { instances, replica_factor, num_shards, is_sharded: true, ..Default::default() };
    let registry = registry(desired).to_bytes().into();
    out.act(keep_copy::save(
        state,
        TopologyCopy { placement: placement.into(), registry, owner: cluster.uid().into(), ..Default::default() },
    ));
}

/// Returns whether every claim says whose data it holds.
pub fn mark_claims(state: &ClusterState, placement: &Placement, out: &mut PlanBuilder) -> bool {
    let mut are_marked = true;
    for (group, slot) in state.groups.iter().flat_map(|group| group.slots.iter().map(move |slot| (group, slot))) {
        let id = host_id(state, slot);
        let unmarked = slot.live_claim().filter(|_| slot.state() != Some(VolumeState::Member));
        if let Some(claim) = unmarked.filter(|_| placement.instances.contains_key(&id)) {
            let changes = claim_record(state, group, claim, Some(&id), VolumeState::Member);
            out.mark(
                Kind::Claim.target(&claim.meta),
                changes,
                Purpose::Identity,
                "record that it holds a restored node's data",
            );
            are_marked = false;
        }
    }
    are_marked
}
