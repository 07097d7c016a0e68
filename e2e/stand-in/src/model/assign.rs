//! Hands out shards by weight, never two replicas to one isolation group.

use std::{cmp::Reverse, collections::BTreeMap};

use anyhow::{Context, Result, ensure};

use super::placement::{Instance, Placement, Shard, State};

const TOO_FEW_GROUPS: &str = "not enough isolation groups to take shards, \
    please make sure RF is less than number of isolation groups";

/// How many more shards each instance that stays should hold; negative for too many.
type Room = BTreeMap<String, i64>;

/// Drops, without a word, the candidates in another zone and those that are members already.
pub fn eligible(placement: &Placement, mut candidates: Vec<Instance>, zone: &str) -> Result<Vec<Instance>> {
    candidates.retain(|candidate| {
        candidate.zone == zone && placement.instances.get(&candidate.id).is_none_or(Instance::is_leaving)
    });
    ensure!(!candidates.is_empty(), "no new instances found in the valid zone");
    Ok(candidates)
}

/// The one candidate that an add takes by default: from a new group, else from the lightest.
pub fn pick_one(placement: &Placement, candidates: Vec<Instance>) -> Vec<Instance> {
    let weights = group_weights(placement.instances.values());
    let weight = |candidate: &Instance| weights.get(candidate.isolation_group.as_str()).copied();
    candidates.into_iter().min_by_key(weight).into_iter().collect()
}

/// The candidates that a forced replace takes: just enough to cover the weight that leaves.
pub fn pick_to_cover(placement: &Placement, leaving: &[String], mut candidates: Vec<Instance>) -> Vec<Instance> {
    let leaving = leaving.iter().filter_map(|id| placement.instances.get(id));
    let mut uncovered: i64 = leaving.map(|instance| i64::from(instance.weight)).sum();
    candidates.retain(|candidate| {
        let needed = uncovered > 0;
        uncovered -= i64::from(candidate.weight);
        needed
    });
    candidates
}

pub fn init(instances: Vec<Instance>, num_shards: u32, replicas: u32) -> Result<Placement> {
    let mut placement = Placement { num_shards, is_sharded: true, ..Placement::default() };
    for instance in instances {
        join(&mut placement, instance);
    }
    // A replica at a time. An instance that the first one misses is out for good, as in M3.
    for replica in 1..=replicas.max(1) {
        placement.replica_factor = replica;
        let mut room = room(&placement, &[])?;
        for shard in 0..num_shards {
            let taker = roomiest(&room, |id| can_take(&placement, shard, None, id));
            move_shard(&mut placement, &mut room, shard, None, &taker.context(TOO_FEW_GROUPS)?);
        }
        drop_empty(&mut placement);
    }
    Ok(placement)
}

pub fn add(mut placement: Placement, candidates: Vec<Instance>) -> Result<Placement> {
    for candidate in candidates {
        let id = candidate.id.clone();
        join(&mut placement, candidate);
        for (holder, shard) in on_their_way_from(&placement, &id) {
            move_shard(&mut placement, &mut Room::new(), shard, Some(&holder), &id);
        }
        let mut room = room(&placement, &[])?;
        fill(&mut placement, &mut room, &id);
        drop_empty(&mut placement);
        ensure!(placement.instances.contains_key(&id), "unable to find added instance [{id}] in new placement");
    }
    Ok(placement)
}

pub fn remove(mut placement: Placement, ids: &[String]) -> Result<Placement> {
    for id in ids {
        check_member(&placement, id)?;
        let mut room = room(&placement, std::slice::from_ref(id))?;
        let left = drain(&mut placement, &mut room, id, |_| true);
        ensure!(left == 0, TOO_FEW_GROUPS);
        drop_empty(&mut placement);
    }
    Ok(placement)
}

/// With `allow_partial` it also rebalances, which can move shards in other groups.
pub fn replace(
    mut placement: Placement,
    leaving: &[String],
    candidates: Vec<Instance>,
    allow_partial: bool,
) -> Result<Placement> {
    leaving.iter().try_for_each(|id| check_member(&placement, id))?;
    let newcomers: Vec<_> = candidates.iter().map(|candidate| candidate.id.clone()).collect();
    for candidate in candidates {
        ensure!(!placement.instances.contains_key(&candidate.id), "the adding instance is already in the placement");
        join(&mut placement, candidate);
    }
    let mut room = room(&placement, leaving)?;
    for id in leaving {
        let left = drain(&mut placement, &mut room, id, |taker| newcomers.iter().any(|new| new == taker));
        ensure!(
            left == 0 || allow_partial,
            "could not fully replace all shards from {id}, {left} shards left unassigned"
        );
        ensure!(drain(&mut placement, &mut room, id, |_| true) == 0, TOO_FEW_GROUPS);
    }
    for id in room.clone().keys() {
        if allow_partial && room.values().any(|room| *room < 0) {
            fill(&mut placement, &mut room, id);
        }
    }
    drop_empty(&mut placement);
    Ok(placement)
}

fn check_member(placement: &Placement, id: &str) -> Result<()> {
    ensure!(placement.instances.contains_key(id), "instance {id} does not exist in placement");
    Ok(())
}

fn join(placement: &mut Placement, mut instance: Instance) {
    instance.shards.clear();
    instance.metadata.get_or_insert_default();
    placement.instances.entry(instance.id.clone()).or_insert(instance);
}

fn drop_empty(placement: &mut Placement) {
    placement.instances.retain(|_, instance| !instance.shards.is_empty());
}

fn group_weights<'a>(instances: impl Iterator<Item = &'a Instance>) -> BTreeMap<&'a str, u128> {
    let mut weights = BTreeMap::new();
    for instance in instances {
        *weights.entry(instance.isolation_group.as_str()).or_default() += u128::from(instance.weight);
    }
    weights
}

/// A group with a replica's share of the weight, or more, holds one full copy. The rest share what is left.
fn room(placement: &Placement, excluded: &[String]) -> Result<Room> {
    let staying =
        || placement.instances.values().filter(|instance| !instance.is_leaving() && !excluded.contains(&instance.id));
    let weights = group_weights(staying());
    let (shards, replicas) = (u128::from(placement.num_shards), u128::from(placement.replica_factor));
    let total: u128 = weights.values().sum();
    let is_full = |weight: u128| weight > 0 && weight * replicas >= total;
    let full_groups = weights.values().filter(|weight| is_full(**weight)).count() as u128;
    let shared_weight: u128 = weights.values().filter(|weight| !is_full(**weight)).sum();
    staying()
        .map(|instance| {
            let (share, group) = (shards * u128::from(instance.weight), weights[instance.isolation_group.as_str()]);
            let target = if is_full(group) {
                share.div_ceil(group)
            } else {
                let target = (share * replicas.saturating_sub(full_groups)).checked_div(shared_weight);
                target.context("caught panic: runtime error: integer divide by zero")?
            };
            Ok((instance.id.clone(), target as i64 - instance.load() as i64))
        })
        .collect()
}

fn roomiest(room: &Room, allowed: impl Fn(&str) -> bool) -> Option<String> {
    let best = room.iter().filter(|(id, _)| allowed(id)).min_by_key(|(_, room)| Reverse(**room));
    best.map(|(id, _)| id.clone())
}

fn can_take(placement: &Placement, shard: u32, from: Option<&str>, to: &str) -> bool {
    let Some(taker) = placement.instances.get(to) else {
        return false;
    };
    // Its own LEAVING copy is no obstacle when that very copy comes back.
    let comes_back = from.is_some_and(|from| source_of(placement, from, shard) == Some(to));
    (comes_back || taker.shard(shard).is_none())
        && !placement.copies(shard).any(|(holder, state)| {
            state != State::Leaving
                && Some(holder.id.as_str()) != from
                && holder.isolation_group == taker.isolation_group
        })
}

fn source_of<'a>(placement: &'a Placement, holder: &str, shard: u32) -> Option<&'a str> {
    let shard = placement.instances.get(holder)?.shard(shard)?;
    (shard.state() == State::Initializing).then_some(shard.source_id.as_str())
}

fn on_their_way_from(placement: &Placement, donor: &str) -> Vec<(String, u32)> {
    let copies = placement.instances.values().flat_map(|holder| holder.shards.iter().map(move |shard| (holder, shard)));
    copies
        .filter(|(_, shard)| shard.state() == State::Initializing && !donor.is_empty() && shard.source_id == donor)
        .map(|(holder, shard)| (holder.id.clone(), shard.id))
        .collect()
}

/// What has not arrived yet is passed on first; then the lowest IDs.
fn movable(placement: &Placement, holder: &str) -> Vec<u32> {
    let holder = placement.instances.get(holder).into_iter();
    holder.flat_map(|holder| holder.shards_in(State::Initializing).chain(holder.shards_in(State::Available))).collect()
}

fn move_shard(placement: &mut Placement, room: &mut Room, shard: u32, from: Option<&str>, to: &str) {
    let inherited = from.and_then(|from| source_of(placement, from, shard)).map(str::to_owned);
    if let Some(giver) = from.and_then(|from| placement.instances.get_mut(from)) {
        match inherited {
            Some(_) => giver.shards.retain(|held| held.id != shard),
            None => giver.put(Shard::new(shard, State::Leaving, "")),
        }
        room.entry(giver.id.clone()).and_modify(|room| *room += 1);
    }
    if let Some(taker) = placement.instances.get_mut(to) {
        taker.put(match inherited.as_deref().or(from) {
            Some(source) if source == to => Shard::new(shard, State::Available, ""),
            source => Shard::new(shard, State::Initializing, source.unwrap_or_default()),
        });
        room.entry(to.to_owned()).and_modify(|room| *room -= 1);
    }
}

/// Takes shards from the fullest instances until `taker` has its share.
fn fill(placement: &mut Placement, room: &mut Room, taker: &str) {
    let mut givers: Vec<_> = room.keys().filter(|id| *id != taker).cloned().collect();
    while room.get(taker).is_some_and(|room| *room > 0)
        && let Some(giver) = givers.iter().min_by_key(|id| room[*id]).cloned()
    {
        let mut shards = movable(placement, &giver).into_iter();
        match shards.find(|shard| can_take(placement, *shard, Some(&giver), taker)) {
            Some(shard) => move_shard(placement, room, shard, Some(&giver), taker),
            None => givers.retain(|id| *id != giver),
        }
    }
}

/// Moves `giver`'s shards away, back to their donors where it can. Returns how many found no taker.
fn drain(placement: &mut Placement, room: &mut Room, giver: &str, allowed: impl Fn(&str) -> bool) -> usize {
    for shard in movable(placement, giver) {
        let fits = |id: &str| allowed(id) && can_take(placement, shard, Some(giver), id);
        let donor = source_of(placement, giver, shard).filter(|id| room.contains_key(*id) && fits(id));
        if let Some(taker) = donor.map(str::to_owned).or_else(|| roomiest(room, fits)) {
            move_shard(placement, room, shard, Some(giver), &taker);
        }
    }
    movable(placement, giver).len()
}
