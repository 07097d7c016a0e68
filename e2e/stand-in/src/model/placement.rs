//! The placement: which instance holds which shard. An instance's shards are kept sorted by ID.

use std::collections::BTreeMap;

use prost::{DecodeError, Enumeration, Message};
use serde::{Deserialize, Serialize};

use super::proto_json::{enum_names, int64, integer, messages};

#[derive(Clone, Deserialize, Message, PartialEq, Serialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Placement {
    #[prost(btree_map = "string, message", tag = "1")]
    pub instances: BTreeMap<String, Instance>,
    #[prost(uint32, tag = "2")]
    #[serde(deserialize_with = "integer")]
    pub replica_factor: u32,
    #[prost(uint32, tag = "3")]
    #[serde(deserialize_with = "integer")]
    pub num_shards: u32,
    #[prost(bool, tag = "4")]
    pub is_sharded: bool,
    #[prost(int64, tag = "5")]
    #[serde(with = "int64")]
    pub cutover_time: i64,
    #[prost(bool, tag = "6")]
    pub is_mirrored: bool,
    #[prost(uint32, tag = "7")]
    #[serde(deserialize_with = "integer")]
    pub max_shard_set_id: u32,
}

#[derive(Clone, Deserialize, Message, PartialEq, Serialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Instance {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(string, tag = "2")]
    pub isolation_group: String,
    #[prost(string, tag = "3")]
    pub zone: String,
    #[prost(uint32, tag = "4")]
    #[serde(deserialize_with = "integer")]
    pub weight: u32,
    #[prost(string, tag = "5")]
    pub endpoint: String,
    #[prost(message, repeated, tag = "6")]
    pub shards: Vec<Shard>,
    #[prost(uint32, tag = "7")]
    #[serde(deserialize_with = "integer")]
    pub shard_set_id: u32,
    #[prost(string, tag = "8")]
    pub hostname: String,
    #[prost(uint32, tag = "9")]
    #[serde(deserialize_with = "integer")]
    pub port: u32,
    #[prost(message, optional, tag = "10")]
    pub metadata: Option<Metadata>,
}

#[derive(Clone, Deserialize, Message, PartialEq, Serialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Metadata {
    #[prost(uint32, tag = "1")]
    #[serde(deserialize_with = "integer")]
    pub debug_port: u32,
}

#[derive(Clone, Deserialize, Message, PartialEq, Serialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Shard {
    #[prost(uint32, tag = "1")]
    #[serde(deserialize_with = "integer")]
    pub id: u32,
    #[prost(enumeration = "State", tag = "2")]
    #[serde(with = "state_names")]
    pub state: i32,
    #[prost(string, tag = "3")]
    pub source_id: String,
    #[prost(int64, tag = "4")]
    #[serde(with = "int64")]
    pub cutover_nanos: i64,
    #[prost(int64, tag = "5")]
    #[serde(with = "int64")]
    pub cutoff_nanos: i64,
    #[prost(message, optional, tag = "6")]
    pub redirect_to_shard_id: Option<u32>,
}

/// The form in which the aggregators' placement is stored.
#[derive(Clone, Message)]
pub struct Staged {
    #[prost(message, repeated, tag = "1")]
    pub snapshots: Vec<Placement>,
}

#[derive(Clone, Copy, Debug, Enumeration, Eq, PartialEq)]
pub enum State {
    Initializing = 0,
    Available = 1,
    Leaving = 2,
}

enum_names!(state_names: ["INITIALIZING", "AVAILABLE", "LEAVING"]);
messages! {
    Placement => "placementpb.Placement",
    Instance => "placementpb.Instance",
    Metadata => "placementpb.InstanceMetadata",
    Shard => "placementpb.Shard",
}

impl Placement {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, DecodeError> {
        Self::decode(bytes).map(Self::normalised)
    }

    /// As M3 would store it.
    pub fn normalised(mut self) -> Self {
        for instance in self.instances.values_mut() {
            instance.shards.sort_by_key(|shard| shard.id);
            instance.metadata.get_or_insert_default();
        }
        self
    }

    pub fn shard_of(&self, series_id: &str) -> u32 {
        let hash = murmur3::murmur3_32(&mut series_id.as_bytes(), 0).unwrap_or_default();
        hash.checked_rem(self.num_shards).unwrap_or_default()
    }

    pub fn copies(&self, shard: u32) -> impl Iterator<Item = (&Instance, State)> {
        self.instances.values().filter_map(move |instance| Some((instance, instance.shard(shard)?.state())))
    }

    pub fn count_copies(&self, shard: u32, state: State) -> usize {
        self.copies(shard).filter(|copy| copy.1 == state).count()
    }

    pub fn state_on(&self, host_id: &str, shard: u32) -> Option<State> {
        Some(self.instances.get(host_id)?.shard(shard)?.state())
    }

    /// Ends a shard's move, if it is still on its way here. A donor leaves with its last shard.
    pub fn mark_available(&mut self, host_id: &str, id: u32) {
        let Some(receiver) = self.instances.get_mut(host_id) else {
            return;
        };
        let Some(shard) = receiver.shard(id).filter(|shard| shard.state() == State::Initializing) else {
            return;
        };
        let source = shard.source_id.clone();
        receiver.put(Shard::new(id, State::Available, ""));
        if let Some(donor) = self.instances.get_mut(&source) {
            donor.shards.retain(|shard| shard.id != id);
            if donor.shards.is_empty() {
                self.instances.remove(&source);
            }
        }
    }
}

impl Instance {
    pub fn shard(&self, id: u32) -> Option<&Shard> {
        self.shards.get(self.shards.binary_search_by_key(&id, |shard| shard.id).ok()?)
    }

    pub fn put(&mut self, shard: Shard) {
        match self.shards.binary_search_by_key(&shard.id, |held| held.id) {
            Ok(index) => self.shards[index] = shard,
            Err(index) => self.shards.insert(index, shard),
        }
    }

    pub fn shards_in(&self, state: State) -> impl Iterator<Item = u32> {
        self.shards.iter().filter(move |shard| shard.state() == state).map(|shard| shard.id)
    }

    /// The shards that it will hold once every move has ended.
    pub fn load(&self) -> usize {
        self.shards.len() - self.shards_in(State::Leaving).count()
    }

    pub fn is_leaving(&self) -> bool {
        !self.shards.is_empty() && self.load() == 0
    }
}

impl Shard {
    pub fn new(id: u32, state: State, source_id: &str) -> Self {
        Self { id, state: state.into(), source_id: source_id.to_owned(), ..Self::default() }
    }

    /// In milliseconds, as is the next.
    pub fn cutover(&self) -> i64 {
        self.cutover_nanos / 1_000_000
    }

    pub fn cutoff(&self) -> Option<i64> {
        (self.cutoff_nanos != 0).then_some(self.cutoff_nanos / 1_000_000)
    }
}
