//! A machine or a zone that has the nodes of several groups, so that its loss would take a majority.

use std::collections::{BTreeMap, BTreeSet};

use crate::m3::placement::ShardState;
use crate::plan::state::{ClusterState, Slot};

pub fn notice(state: &ClusterState) -> Option<String> {
    let zones = &state.snapshot.zones;
    let machine = |slot: &Slot| slot.pod?.machine.clone();
    let zone = |slot: &Slot| zones.get(slot.pod?.machine.as_ref()?).cloned();
    let (kind, (name, shards)) = match too_full(state, machine) {
        Some(found) => ("machine", found),
        None => ("zone", too_full(state, zone)?),
    };
    Some(format!(
        "The loss of {kind} {name} would leave {shards} shards without a majority. \
         Keep the groups apart with nodeAffinityTerms."
    ))
}

/// The first such place, and how many shards it endangers.
fn too_full(state: &ClusterState, place: impl Fn(&Slot) -> Option<String>) -> Option<(String, usize)> {
    let placement = state.placement?;
    let mut groups_at: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for group in &state.groups {
        for name in group.slots.iter().filter(|slot| slot.member.is_some()).filter_map(&place) {
            groups_at.entry(name).or_default().insert(group.name);
        }
    }
    let too_many = (placement.replica_factor.saturating_sub(placement.majority()) + 1).max(2);
    groups_at.into_iter().filter(|(_, groups)| groups.len() >= too_many as usize).find_map(|(name, _)| {
        let copies = state.copies(|slot| place(slot).as_ref() == Some(&name), |shard| shard != ShardState::Leaving);
        let shards = copies.into_iter().filter(|count| *count >= too_many).count();
        (shards > 0).then_some((name, shards))
    })
}
