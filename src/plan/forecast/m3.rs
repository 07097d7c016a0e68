//! What M3 and etcd make of a write. M3 balances each group, so the counts are M3's, though not the shards' numbers.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::m3::keys;
use crate::m3::namespace::{Aggregations, Options, Registry, Staging, Update};
use crate::m3::placement::{Instance, Placement, Shard, ShardState};
use crate::m3::topic::Topic;
use crate::plan::{Stored, Topology};
use crate::render::copy::TopologyCopy;

pub(super) fn namespaces(topology: &mut Topology) -> &mut BTreeMap<String, Options> {
    &mut Arc::make_mut(&mut topology.registry).namespaces
}

pub(super) fn mark_ready(topology: &mut Topology, name: &str) {
    namespaces(topology).get_mut(name).into_iter().for_each(|it| it.staging_state = Some(Staging::READY));
}

pub(super) fn update_namespace(topology: &mut Topology, name: &str, update: &Update) {
    let Some(options) = namespaces(topology).get_mut(name) else { return };
    if let Some(nanos) = update.retention_period_nanos {
        options.retention_options.get_or_insert_default().retention_period_nanos = nanos;
    }
    if let Some(aggregations) = update.aggregations.clone() {
        options.aggregation_options = Some(Aggregations { aggregations });
    }
    if let Some(extended) = update.extended.clone() {
        options.extended_options = Some(extended);
    }
}

pub(super) fn switch_cold_writes(topology: &mut Topology, switches: &BTreeMap<String, bool>) {
    for (name, options) in namespaces(topology) {
        options.cold_writes_enabled = switches.get(name).copied().unwrap_or(options.cold_writes_enabled);
    }
}

pub(super) fn restore(topology: &mut Topology, saved: &TopologyCopy) {
    (topology.owner.token, topology.versions.epoch) = (saved.owner.clone(), saved.versions.epoch);
    topology.placement = Some(saved.placement.clone());
    topology.registry = Registry::from_bytes(&saved.registry).unwrap_or_default().into();
}

pub(super) fn put(topology: &mut Topology, key: String, value: Vec<u8>) {
    topology.settings.insert(key, Stored { version: 1, value });
}

pub(super) fn edit_topic(topology: &mut Topology, env: &str, name: &str, edit: impl FnOnce(&mut Topic)) {
    let key = keys::topic(env, name);
    let stored = topology.settings.get(&key).and_then(|it| Topic::from_bytes(&it.value).ok());
    let mut topic = stored.unwrap_or_else(|| Topic { name: name.into(), ..Topic::default() });
    edit(&mut topic);
    put(topology, key, topic.to_bytes());
}

/// Every node that runs receives its shards.
pub(super) fn finish_moves(topology: &mut Topology, runs: impl Fn(&str) -> bool) {
    let is_receiving = |it: &Instance| it.count(ShardState::Initializing) > 0 && runs(&it.id);
    let Some(placement) = topology.placement.as_mut().filter(|it| it.instances.values().any(is_receiving)) else {
        return;
    };
    let instances = &mut Arc::make_mut(placement).instances;
    let mut arrived = std::collections::BTreeSet::new();
    for shard in instances.values_mut().filter(|it| runs(&it.id)).flat_map(|it| &mut it.shards) {
        if shard.state == ShardState::Initializing {
            shard.state = ShardState::Available;
            arrived.insert((std::mem::take(&mut shard.source_id), shard.id));
        }
    }
    instances.retain(|id, instance| {
        instance.shards.retain(|it| it.state != ShardState::Leaving || !arrived.contains(&(id.clone(), it.id)));
        !instance.shards.is_empty()
    });
    topology.version += 1;
}

pub(super) fn initial(instances: &[Instance], num_shards: u32) -> Placement {
    let mut placement = Placement { num_shards, is_sharded: true, ..Default::default() };
    let mut sorted = instances.to_vec();
    sorted.sort_by(|a, b| a.isolation_group.cmp(&b.isolation_group));
    for group in sorted.chunk_by(|a, b| a.isolation_group == b.isolation_group) {
        placement.replica_factor += 1;
        for (instance, first) in group.iter().zip(0..) {
            let shards = (first..num_shards).step_by(group.len()).map(|id| Shard { id, ..Default::default() });
            placement.instances.insert(instance.id.clone(), Instance { shards: shards.collect(), ..instance.clone() });
        }
    }
    placement
}

fn give_up(donor: &mut Instance, most: usize) -> Vec<Shard> {
    let available = donor.shards.iter_mut().filter(|shard| shard.state == ShardState::Available);
    let leave = |shard: &mut Shard| {
        shard.state = ShardState::Leaving;
        Shard { id: shard.id, source_id: donor.id.clone(), ..Default::default() }
    };
    available.take(most).map(leave).collect()
}

fn deal(shards: Vec<Shard>, mut takers: Vec<&mut Instance>) {
    for shard in shards {
        if let Some(taker) = takers.iter_mut().min_by_key(|it| it.shards.len()) {
            taker.shards.push(shard);
        }
    }
}

pub(super) fn with_added(mut placement: Placement, added: &[Instance]) -> Placement {
    let mut added = added.to_vec();
    let is_donor = |it: &&mut Instance| added.iter().any(|new| new.isolation_group == it.isolation_group);
    let mut donors: Vec<_> = placement.instances.values_mut().filter(is_donor).collect();
    donors.sort_by_key(|it| std::cmp::Reverse(it.shards.len()));
    let (shards, nodes) = (placement.num_shards as usize, (donors.len() + added.len()).max(1));
    let mut freed = Vec::new();
    for (rank, donor) in donors.into_iter().enumerate() {
        let share = shards / nodes + usize::from(rank < shards % nodes);
        freed.extend(give_up(donor, donor.shards.len().saturating_sub(share)));
    }
    deal(freed, added.iter_mut().collect());
    placement.instances.extend(added.into_iter().map(|instance| (instance.id.clone(), instance)));
    placement
}

pub(super) fn with_removed(mut placement: Placement, ids: &[String]) -> Placement {
    for id in ids {
        let Some(donor) = placement.instances.get_mut(id) else { continue };
        let (freed, group) = (give_up(donor, usize::MAX), donor.isolation_group.clone());
        let stays = |it: &&mut Instance| it.isolation_group == group && !ids.contains(&it.id);
        deal(freed, placement.instances.values_mut().filter(stays).collect());
    }
    placement
}
