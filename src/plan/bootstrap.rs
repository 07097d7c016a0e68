//! The first placement.

use super::action::Action;
use super::draft::{Blocked, Draft};
use super::fleet::{Fleet, Group};
use super::membership::candidate;
use super::{copy, handover, ownership};
use crate::api::Gate;

pub(super) fn plan(fleet: &Fleet, draft: &mut Draft) {
    let Some(topology) = fleet.topology.filter(|topology| topology.placement.is_none()) else { return };
    // A placement without a namespace leaves every node unready, and its shards initializing for ever.
    if topology.registry.namespaces.is_empty() {
        let blocked = match fleet.snapshot.cluster.spec.namespaces.is_empty() {
            true => Blocked::new(
                Gate::NamespaceExists,
                "spec.namespaces",
                "M3 needs a namespace before it can start",
                "Add one to spec.namespaces.",
            ),
            false => Blocked::waiting(Gate::NamespaceExists, "placement", "the placement waits for a first namespace"),
        };
        return draft.block(blocked);
    }
    let slots = fleet.groups.iter().flat_map(|group| group.slots.iter().map(move |slot| (group, slot)));
    let wanted = slots.filter(|(group, slot)| slot.ordinal < group.size());
    // Until there is a placement, a set that differs from the spec is made again, and its pods go with it.
    let will_stay = |group: &Group| {
        fleet.was_initialised || group.set.zip(group.wanted).is_some_and(|(set, wanted)| set.fixed == wanted.fixed)
    };
    match wanted.map(|(group, slot)| candidate(fleet, group, slot).filter(|_| will_stay(group))).collect() {
        Some(instances) if clear_the_way(fleet, draft) => draft.act(Action::InitPlacement(instances)),
        Some(_) => {
            draft.block(Blocked::waiting(Gate::ChangesApplied, "placement", "the placement is about to be made"))
        }
        None => {
            draft.block(Blocked::waiting(Gate::PodsRunning, "placement", "the placement waits for every pod to run"))
        }
    }
}

/// Returns whether the keys are ours, and nothing is left of an earlier placement that would make this one look older.
fn clear_the_way(fleet: &Fleet, draft: &mut Draft) -> bool {
    let is_claimed = ownership::pending_claim(fleet).is_none_or(|it| fleet.snapshot.refusals.contains_key(&it.key()));
    let surplus = fleet.groups.iter().flat_map(|group| group.slots.iter().filter(|slot| slot.ordinal >= group.size()));
    is_claimed && !handover::note(surplus, draft) && !copy::discard(fleet, draft)
}
