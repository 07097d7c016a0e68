//! The gates that several concerns share.

use super::draft::Blocked;
use super::fleet::{ClusterState, Distrust, Group};
use super::snapshot::Coordinators;
use super::{ownership, rewind};
use crate::api::{Gate, Invalid};

pub(super) type Verdict = Result<(), Blocked>;

impl ClusterState<'_> {
    /// A gate is closed if there is something to say against it.
    pub(super) fn gate(&self, objection: Option<Blocked>) -> Verdict {
        objection.filter(|blocked| Some(blocked.gate) != self.ignored_gate).map_or(Ok(()), Err)
    }
}

pub(super) fn invalid(gate: Gate, invalid: &Invalid) -> Blocked {
    Blocked::new(gate, &invalid.field, invalid.to_string(), format!("Correct {}.", invalid.field))
}

pub(super) fn legacy_operator_stopped(state: &ClusterState) -> Verdict {
    state.gate(state.snapshot.legacy_operator.as_ref().map(|pod| {
        let (namespace, name) = pod.split_once('/').unwrap_or_default();
        let set = name.rsplit_once('-').map_or(name, |(set, _)| set);
        Blocked::new(
            Gate::LegacyOperatorStopped,
            format!("pod/{name}"),
            format!("m3db-operator 0.14 or older still runs as {pod}, so this operator changes nothing"),
            format!("Stop it: kubectl -n {namespace} delete statefulset {set}"),
        )
    }))
}

pub(super) fn topology_unknown(state: &ClusterState) -> Option<Blocked> {
    let why = match &state.distrust {
        Some(Distrust::Foreign) => return Some(ownership::foreign(state)),
        Some(Distrust::WentBack(evidence)) => return Some(rewind::went_back(state, evidence)),
        None => state.snapshot.topology.as_ref().err()?,
    };
    let advice = "Check spec.etcdEndpoints, and that the operator can reach etcd or a coordinator.";
    Some(Blocked::new(Gate::TopologyKnown, "etcd", format!("cannot read the placement: {why}"), advice))
}

/// The placement has not vanished, and describes the cluster in the spec.
pub(super) fn placement_is_ours(state: &ClusterState) -> Verdict {
    let has_vanished = state.topology.is_some() && !state.knows_members();
    state.gate(has_vanished.then(|| {
        let advice = format!(
            "Check spec.etcdEndpoints, or {}. A new placement may give nodes other shards, \
             and they erase the ones they lose. To make one anyway: {}",
            super::recovery::restore_advice(state),
            state.consent_command()
        );
        Blocked::new(Gate::PlacementExists, "placement", "this cluster had a placement, and etcd has none", advice)
    }))?;
    state.gate(mismatch(state).map(|(object, message)| {
        let advice = "Make the spec describe the cluster that exists, or give this cluster another name.";
        Blocked::new(Gate::PlacementMatchesSpec, object, message, advice)
    }))
}

pub(super) fn mismatch(state: &ClusterState) -> Option<(&'static str, String)> {
    let spec = &state.snapshot.cluster.spec;
    if let Some(placement) = state.placement {
        for (field, wanted, stored) in [
            ("spec.replicationFactor", spec.replication_factor, placement.replica_factor),
            ("spec.numberOfShards", spec.number_of_shards, placement.num_shards),
        ] {
            if i64::from(wanted) != i64::from(stored) {
                return Some((field, format!("{field} is {wanted}, but the placement in etcd has {stored}")));
            }
        }
        if let Some(other) = placement.instances.values().find(|instance| instance.zone != spec.zone()) {
            return Some(("spec.zone", format!("spec.zone is {}, but the placement has {}", spec.zone(), other.zone)));
        }
    }
    if let Some(stranger) = state.foreign_members.first() {
        let (id, group) = (&stranger.id, &stranger.isolation_group);
        return Some((
            "placement",
            format!("the placement has {id} in group {group}, which is no pod of this cluster"),
        ));
    }
    let dropped = state.groups.iter().find(|group| group.wanted.is_none() && state.snapshot.desired.is_ok())?;
    let message = format!("{} belongs to group {}, which spec.isolationGroups lacks", dropped.object(), dropped.name);
    Some(("spec.isolationGroups", message))
}

fn disturbance(gate: Gate, group: &Group, waiting: &str) -> Option<Blocked> {
    let slot = group.slots.iter().find(|slot| slot.is_disturbed())?;
    let message = format!("group {waiting} waits for {} in group {}, which {}", slot.name, group.name, slot.trouble());
    Some(Blocked::new(gate, slot.object(), message, "Wait, or see to that pod if it does not recover."))
}

/// Unknown counts as disturbed.
pub(super) fn other_groups_healthy(state: &ClusterState, group: &Group) -> Verdict {
    state.gate(topology_unknown(state).filter(|_| !state.knows_members()))?;
    let mut others = state.groups.iter().filter(|other| other.name != group.name);
    state.gate(others.find_map(|other| disturbance(Gate::OtherGroupsHealthy, other, group.name)))
}

pub(super) fn group_healthy(state: &ClusterState, group: &Group) -> Verdict {
    state.gate(disturbance(Gate::GroupHealthy, group, group.name))
}

pub(super) fn shards_moving(group: &Group) -> Option<Blocked> {
    let count = Some(group.moving_shards()).filter(|count| *count > 0)?;
    let message = format!("{count} shards are on their way to nodes in group {}", group.name);
    Some(Blocked::waiting(Gate::NoShardsMoving, group.object(), message))
}

pub(super) fn no_shards_moving(state: &ClusterState) -> Verdict {
    state.gate(state.groups.iter().find_map(shards_moving))
}

/// A node can be healthy for seconds before the coordinators have found its new address.
pub(super) fn coordinators_connected(state: &ClusterState) -> Verdict {
    let why = match &state.snapshot.probes.coordinators {
        Coordinators::Lagging(why) => Some(why.as_str()),
        Coordinators::NotAsked => Some("the coordinators have not been asked yet"),
        Coordinators::Connected | Coordinators::Down(_) => None,
    };
    state.gate(why.filter(|_| state.is_healthy()).map(coordinator_trouble))
}

pub(super) fn coordinator_trouble(why: &str) -> Blocked {
    let advice = "Wait. If it lasts, check the coordinator, and DNS and network policy between the pods.";
    Blocked::new(Gate::CoordinatorsConnected, "coordinator", why, advice)
}
