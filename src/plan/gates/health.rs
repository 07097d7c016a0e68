//! Whether the nodes and the coordinators are well enough for a group to be disturbed.

use super::placement;
use crate::api::Gate;
use crate::plan::input::Coordinators;
use crate::plan::output::{Blocked, Verdict};
use crate::plan::state::{ClusterState, Group};

fn disturbance(gate: Gate, group: &Group, waiting: &str) -> Option<Blocked> {
    let slot = group.slots.iter().find(|slot| slot.is_disturbed())?;
    let message = format!("group {waiting} waits for {} in group {}, which {}", slot.name, group.name, slot.trouble());
    Some(Blocked::new(gate, slot.object(), message, "See to that pod if it does not recover by itself."))
}

/// Unknown counts as disturbed.
pub fn other_groups_healthy(state: &ClusterState, group: &Group) -> Verdict {
    state.gate(placement::topology_unknown(state).filter(|_| !state.knows_members()))?;
    let mut others = state.groups.iter().filter(|other| other.name != group.name);
    state.gate(others.find_map(|other| disturbance(Gate::OtherGroupsHealthy, other, group.name)))
}

pub fn group_healthy(state: &ClusterState, group: &Group) -> Verdict {
    state.gate(disturbance(Gate::GroupHealthy, group, group.name))
}

pub fn shards_moving(group: &Group) -> Option<Blocked> {
    let count = Some(group.moving_shards()).filter(|count| *count > 0)?;
    let message = format!("{count} shards are on their way to nodes in group {}", group.name);
    Some(Blocked::waiting(Gate::NoShardsMoving, group.object(), message))
}

pub fn no_shards_moving(state: &ClusterState) -> Verdict {
    state.gate(state.groups.iter().find_map(shards_moving))
}

/// A node can be healthy for seconds before the coordinators have found its new address.
pub fn coordinators_connected(state: &ClusterState) -> Verdict {
    let why = match &state.snapshot.probes.coordinators {
        Coordinators::Lagging(why) => Some(why.as_str()),
        Coordinators::NotAsked => Some("the coordinators have not been asked yet"),
        Coordinators::Connected | Coordinators::Down(_) => None,
    };
    state.gate(why.filter(|_| state.is_healthy()).map(coordinator_trouble))
}

pub fn coordinator_trouble(why: &str) -> Blocked {
    let advice = "If it lasts, check the coordinator, and DNS and network policy between the pods.";
    Blocked::new(Gate::CoordinatorsConnected, "coordinator", why, advice)
}
