//! The first placement.

use super::{handover, keep_copy, resize};
use crate::api::Gate;
use crate::m3::placement::ShardState;
use crate::plan::output::{Action, Blocked, Exemption, PlanBuilder};
use crate::plan::state::{ClusterState, Group, index, keys};

pub fn plan(state: &ClusterState, out: &mut PlanBuilder) {
    finish(state, out);
    let Some(topology) = state.topology.filter(|topology| topology.placement.is_none()) else { return };
    // A placement without a namespace leaves every node unready, and its shards initializing for ever.
    if topology.registry.namespaces.is_empty() {
        let blocked = match state.snapshot.cluster.spec.namespaces.is_empty() {
            true => Blocked::new(
                Gate::NamespaceExists,
                "spec.namespaces",
                "M3 needs a namespace before it can start",
                "Add one to spec.namespaces.",
            ),
            false => Blocked::waiting(Gate::NamespaceExists, "placement", "the placement waits for a first namespace"),
        };
        return out.block(blocked);
    }
    let slots = state.groups.iter().flat_map(|group| group.slots.iter().map(move |slot| (group, slot)));
    let wanted = slots.filter(|(group, slot)| slot.ordinal < group.size());
    // Until there is a placement, a set that differs from the spec is made again, and its pods go with it.
    let will_stay = |group: &Group| {
        state.was_initialised || group.set.zip(group.wanted).is_some_and(|(set, wanted)| set.fixed == wanted.fixed)
    };
    match wanted.map(|(group, slot)| resize::candidate(state, group, slot).filter(|_| will_stay(group))).collect() {
        Some(instances) if clear_the_way(state, out) => out.act(Action::InitPlacement(instances)),
        Some(_) => out.block(Blocked::waiting(Gate::ChangesApplied, "placement", "the placement is about to be made")),
        None => out.block(Blocked::waiting(Gate::PodsRunning, "placement", "the placement waits for every pod to run")),
    }
}

/// A node marks its shards only after a snapshot, which a race between M3's timers puts 5 or 20 seconds after its start.
/// Here there is nothing for a snapshot to keep.
fn finish(state: &ClusterState, out: &mut PlanBuilder) {
    // Only etcd compares versions, and a node may be marking its own at this moment.
    let Some(topology) = state.topology.filter(|it| it.detour.is_none()) else { return };
    let Some(placement) = state.placement.filter(|it| it.is_unused()) else { return };
    // After a start over, a node may answer by the earlier placement.
    let is_new = index::started_empty(state) && state.snapshot.cluster.status.iter().all(|it| it.history.is_empty());
    // A pod without a volume that went next would take available shards with it.
    let will_stay = state.slots().all(|slot| !slot.needs_repair() && !slot.is_outdated);
    if state.snapshot.probes.have_all_loaded && is_new && will_stay {
        let mut placement = placement.clone();
        let shards = placement.instances.values_mut().flat_map(|instance| &mut instance.shards);
        shards.for_each(|shard| shard.state = ShardState::Available);
        let what = Action::FIRST_SHARDS.into();
        let write = Action::WritePlacement { version: topology.version, placement, what };
        out.act_out_of_turn(write, Exemption::FirstBootstrap);
    }
}

/// Returns whether the keys are ours, and nothing is left of an earlier placement that would make this one look older.
fn clear_the_way(state: &ClusterState, out: &mut PlanBuilder) -> bool {
    let is_claimed = keys::pending_claim(state).is_none_or(|it| state.is_refused(&it));
    let surplus = state.groups.iter().flat_map(|group| group.slots.iter().filter(|slot| slot.ordinal >= group.size()));
    is_claimed && !handover::note(surplus, out) && !keep_copy::discard(state, out)
}
