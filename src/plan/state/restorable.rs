//! Whether the copy can be put back into etcd, and which pods have yet to restart after that.

use super::advice::Ask;
use super::cluster::ClusterState;
use super::group::Group;
use super::slot::Slot;
use super::{copy, departures};
use crate::api::names;
use crate::plan::input::view::VolumeState;
use crate::plan::output::Kind;
use crate::render::copy::TopologyCopy;

pub fn check<'a>(state: &ClusterState<'a>) -> Result<&'a TopologyCopy, String> {
    let cluster = &state.snapshot.cluster;
    let object = Kind::Config.named(&names::copy(cluster.name()));
    let saved = copy::config(&state.snapshot.objects).ok_or(format!("{object} does not exist"))?.1;
    let saved = saved.as_ref().map_err(|why| format!("{object} {why}"))?;
    let (placement, spec) = (&saved.placement, &cluster.spec);
    let (shards, replicas) = (placement.num_shards, placement.replica_factor);
    if (i64::from(shards), i64::from(replicas)) != (spec.number_of_shards.into(), spec.replication_factor.into()) {
        return Err(format!("{object} has {shards} shards and {replicas} replicas, unlike the spec"));
    }
    let is_listed = |slot: &Slot| {
        let id = if slot.has_volume { slot.claim?.identity() } else { slot.pod?.identity() };
        Some(placement.instances.contains_key(id?))
    };
    let has_left = |group: &Group, slot: &Slot| match slot.has_volume {
        true => slot.claim.is_some_and(departures::is_noted),
        false => slot.ordinal >= group.size(),
    };
    for (group, slot) in state.groups.iter().flat_map(|group| group.slots.iter().map(move |slot| (group, slot))) {
        match (slot.state(), is_listed(slot)) {
            (Some(VolumeState::Member), Some(false)) if !has_left(group, slot) => {
                return Err(format!("{} has the data of a node that {object} does not list", slot.name));
            }
            (Some(VolumeState::Retired), Some(true)) => {
                return Err(format!("{} has handed over shards that {object} still gives it", slot.name));
            }
            _ => {}
        }
    }
    match state.slots().any(|slot| is_listed(slot) == Some(true)) {
        true => Ok(saved),
        false => Err(format!("no volume has the data of a node in {object}")),
    }
}

/// A new etcd counts its revisions from the start, and a node ignores those below the last that it saw.
pub fn is_from_before_restore(state: &ClusterState, slot: &Slot) -> bool {
    let pod = slot.live_pod().filter(|pod| slot.member.is_some() || pod.identity().is_some());
    pod.zip(state.snapshot.cluster.restored_at()).is_some_and(|(pod, at)| pod.meta.created < at)
}

pub fn has_pods_from_before_restore(state: &ClusterState) -> bool {
    state.snapshot.cluster.restored_at().is_some() && state.slots().any(|slot| is_from_before_restore(state, slot))
}

/// For the advice when the placement has vanished.
pub fn restore_advice(state: &ClusterState) -> String {
    match check(state) {
        Ok(_) => format!("put the operator's copy back: {}", state.command(Ask::Restore)),
        Err(why) => format!("restore etcd from a backup of your own, since {why}"),
    }
}
