//! Whether the placement can be read, and is this cluster's.

use crate::api::{Gate, Remedy};
use crate::plan::output::{Blocked, Verdict};
use crate::plan::state::{Ask, ClusterState, Distrust, rebuild, restorable};

pub fn awaiting_quorum() -> Blocked {
    Blocked::waiting(Gate::EtcdHasQuorum, "etcd", "etcd has no quorum yet")
}

pub fn topology_unknown(state: &ClusterState) -> Option<Blocked> {
    let why = match &state.distrust {
        Some(Distrust::Foreign) => return Some(foreign_keys(state)),
        Some(Distrust::WentBack(evidence)) => return Some(went_back(state, evidence)),
        None => state.snapshot.topology.as_ref().err()?,
    };
    let advice = match state.snapshot.cluster.spec.manages_etcd() {
        true if state.etcd_in_use().is_none_or(|etcd| etcd.leader().is_none()) => return Some(awaiting_quorum()),
        true => "Check that the operator can resolve the members' names, and reach them on port 2379.",
        false => "Check spec.etcdEndpoints, and that the operator can reach etcd or a coordinator.",
    };
    Some(Blocked::new(Gate::TopologyKnown, "etcd", format!("cannot read the placement: {why}"), advice))
}

/// The placement has not vanished, and describes the cluster in the spec.
pub fn placement_is_ours(state: &ClusterState) -> Verdict {
    let has_vanished = state.topology.is_some() && !state.knows_members();
    state.gate(has_vanished.then(|| {
        let (message, first) = match rebuild::check(state).err().filter(|_| rebuild::awaits_keys(state)) {
            Some(why) => (
                format!("etcd was lost and is rebuilt, and the operator's copy may be out of date: {why}"),
                "If nothing has changed since the copy was made,",
            ),
            None => ("this cluster had a placement, and etcd has none".into(), "Check spec.etcdEndpoints, or"),
        };
        let advice = format!(
            "{first} {}. A new placement may give nodes other shards, and they erase the ones they lose. \
             To make one anyway: {}",
            restorable::restore_advice(state),
            state.command(Ask::AcceptDataLoss)
        );
        Blocked::new(Gate::PlacementExists, "placement", message, advice).remedied_by(restore_remedy(state))
    }))?;
    state.gate(mismatch(state).map(|(object, message)| {
        let blocked = |advice: &str| Blocked::new(Gate::PlacementMatchesSpec, object, message, advice);
        match state.foreign_members.first().filter(|_| object == "placement") {
            Some(it) if it.is_only_receiving() => state.asking(Ask::CancelMove(&it.id), blocked("Call its move off")),
            Some(_) => blocked("Remove it through M3's admin API, which hands its shards back to its group."),
            None => blocked("Make the spec describe the cluster that exists, or give this cluster another name."),
        }
    }))
}

pub fn mismatch(state: &ClusterState) -> Option<(&'static str, String)> {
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

fn foreign_keys(state: &ClusterState) -> Blocked {
    let cluster = &state.snapshot.cluster;
    let message = format!("the keys of {} in etcd belong to another cluster of this name", cluster.environment());
    let advice = "Give this cluster another name or another etcd. If the other is gone for good, take its keys over";
    state.asking(Ask::TakeOverKeys, Blocked::new(Gate::KeysAreOurs, "etcd", message, advice))
}

fn went_back(state: &ClusterState, evidence: &str) -> Blocked {
    let advice = format!(
        "No volume is touched meanwhile. Do not restart the nodes, and {}. To go on with what etcd has, \
         and lose what has moved since: {}",
        restorable::restore_advice(state),
        state.command(Ask::AcceptDataLoss)
    );
    Blocked::new(Gate::PlacementIsCurrent, "placement", format!("etcd has gone back in time: {evidence}"), advice)
        .remedied_by(restore_remedy(state))
}

fn restore_remedy(state: &ClusterState) -> Remedy {
    if restorable::check(state).is_ok() { Remedy::Restore } else { Remedy::Other }
}
