//! The aggregators' placement. Both instances of a pair have the same shards, and only a shard's times say who owns a
//! window: the donor before its cutover, and the receiver from then on.

use std::collections::BTreeMap;

use prost::Message;

use super::DecodeError;

const INITIALIZING: i32 = 0;
const AVAILABLE: i32 = 1;
const LEAVING: i32 = 2;

#[derive(Clone, PartialEq, Message)]
struct Staged {
    #[prost(message, repeated, tag = "1")]
    snapshots: Vec<Mirrored>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Mirrored {
    #[prost(btree_map = "string, message", tag = "1")]
    pub instances: BTreeMap<String, Instance>,
    #[prost(uint32, tag = "2")]
    replicas: u32,
    #[prost(uint32, tag = "3")]
    pub shards: u32,
    #[prost(bool, tag = "4")]
    is_sharded: bool,
    #[prost(int64, tag = "5")]
    written_nanos: i64,
    #[prost(bool, tag = "6")]
    is_mirrored: bool,
    #[prost(uint32, tag = "7")]
    last_shard_set: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Instance {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(string, tag = "2")]
    pub isolation_group: String,
    #[prost(string, tag = "3")]
    pub zone: String,
    #[prost(uint32, tag = "4")]
    pub weight: u32,
    #[prost(string, tag = "5")]
    pub endpoint: String,
    #[prost(message, repeated, tag = "6")]
    pub shards: Vec<Shard>,
    /// The pair's number in elections. One that was used before would inherit that pair's flush times.
    #[prost(uint32, tag = "7")]
    pub shard_set: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Shard {
    #[prost(uint32, tag = "1")]
    pub id: u32,
    #[prost(int32, tag = "2")]
    state: i32,
    #[prost(string, tag = "3")]
    source: String,
    #[prost(int64, tag = "4")]
    pub cutover_nanos: i64,
    #[prost(int64, tag = "5")]
    pub cutoff_nanos: i64,
}

/// For each shard, its pair. Each further pair takes its share from the fullest, so that a resize moves no more than it
/// must, and a placement that is made again after a loss of etcd is the one that the aggregators still have.
pub fn owners(shards: u32, pairs: usize) -> Vec<usize> {
    let mut held = vec![Vec::from_iter(0..shards as usize)];
    for count in 2..=pairs {
        let taken =
            (0..shards as usize / count).filter_map(|_| held.iter_mut().max_by_key(|it| it.len())?.pop()).collect();
        held.push(taken);
    }
    let mut owners = vec![0; shards as usize];
    held.iter().enumerate().for_each(|(pair, shards)| shards.iter().for_each(|shard| owners[*shard] = pair));
    owners
}

/// The placement of the coordinators, to whom results go: one instance, whose endpoint is a Service.
pub fn unsharded(instance: Instance) -> Vec<u8> {
    Mirrored { instances: [(instance.id.clone(), instance)].into(), replicas: 1, ..Default::default() }.encode_to_vec()
}

impl Mirrored {
    pub fn new(shards: u32, pairs: &[[Instance; 2]]) -> Self {
        let empty = Self { shards, replicas: 2, is_sharded: true, is_mirrored: true, ..Default::default() };
        empty.towards(pairs, 0).settled()
    }

    /// An empty one for a placement that M3's own API has compressed.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, DecodeError> {
        Ok(Staged::decode(bytes)?.snapshots.pop().unwrap_or_default())
    }

    pub fn to_bytes(&self, now_nanos: i64) -> Vec<u8> {
        let written_nanos = now_nanos.max(self.written_nanos.saturating_add(1));
        Staged { snapshots: vec![Self { written_nanos, ..self.clone() }] }.encode_to_vec()
    }

    fn arriving(&self) -> impl Iterator<Item = &Shard> {
        self.instances.values().flat_map(|it| &it.shards).filter(|shard| shard.state == INITIALIZING)
    }

    pub fn moving_shards(&self) -> u32 {
        self.arriving().count() as u32 / 2
    }

    /// Of the move that is under way.
    pub fn cutover_nanos(&self) -> Option<i64> {
        self.arriving().map(|shard| shard.cutover_nanos).max()
    }

    /// The start of a move that leaves these pairs, and no others.
    pub fn towards(&self, pairs: &[[Instance; 2]], cutover_nanos: i64) -> Self {
        let mut next = self.clone();
        for pair in pairs.iter().filter(|pair| !self.instances.contains_key(&pair[0].id)) {
            next.last_shard_set = next.last_shard_set.saturating_add(1);
            let numbered = pair.iter().map(|it| Instance { shard_set: next.last_shard_set, ..it.clone() });
            next.instances.extend(numbered.map(|it| (it.id.clone(), it)));
        }
        for (id, owner) in (0..).zip(owners(self.shards, pairs.len())) {
            let holders = next
                .instances
                .values_mut()
                .flat_map(|it| it.shards.iter_mut().filter(|shard| shard.id == id).map(|shard| (it.id.clone(), shard)));
            let mut donors = Vec::new();
            for (donor, shard) in holders.filter(|(holder, _)| pairs[owner].iter().all(|it| it.id != *holder)) {
                (shard.state, shard.cutoff_nanos) = (LEAVING, cutover_nanos);
                donors.push(donor);
            }
            for (side, receiver) in pairs[owner].iter().enumerate() {
                let shards = next.instances.get_mut(&receiver.id).map(|it| &mut it.shards);
                if let Some(shards) = shards.filter(|shards| shards.iter().all(|it| it.id != id)) {
                    let source = donors.get(side).cloned().unwrap_or_default();
                    shards.push(Shard { id, state: INITIALIZING, source, cutover_nanos, cutoff_nanos: 0 });
                }
            }
        }
        next
    }

    /// Until then, senders send a moving shard's samples to both pairs.
    pub fn settled(&self) -> Self {
        let mut next = self.clone();
        for instance in next.instances.values_mut() {
            instance.shards.retain(|shard| shard.state != LEAVING);
            instance.shards.iter_mut().for_each(|it| (it.state, it.source) = (AVAILABLE, String::new()));
            instance.shards.sort_by_key(|shard| shard.id);
        }
        next.instances.retain(|_, instance| !instance.shards.is_empty());
        next
    }
}
