//! The placement: which node holds which shard, and in what state.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use super::wire::Unknown;
use super::wire::{DecodeError, each_field, put_bytes, put_number, put_text};

/// Copies of shards, and the like. Each takes forty times as much memory as it can in a reply.
pub const MOST_ENTRIES: usize = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Placement {
    pub instances: BTreeMap<String, Instance>,
    pub replica_factor: u32,
    pub num_shards: u32,
    /// Without it no node ever marks a shard available.
    pub is_sharded: bool,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Instance {
    pub id: String,
    pub isolation_group: String,
    pub zone: String,
    pub weight: u32,
    pub endpoint: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shards: Vec<Shard>,
    pub hostname: String,
    pub port: u32,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Shard {
    pub id: u32,
    pub state: ShardState,
    /// The node that an initializing copy takes over from; empty in a new placement.
    pub source_id: String,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum ShardState {
    #[default]
    Initializing = 0,
    Available = 1,
    Leaving = 2,
}

impl Placement {
    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        let (mut placement, mut room) = (Self::default(), MOST_ENTRIES);
        each_field(bytes, |field| {
            match field.tag {
                1 => each_field(field.bytes()?, |entry| {
                    if entry.tag == 2 {
                        let instance = Instance::decode(entry.bytes()?, &mut room)?;
                        placement.instances.insert(instance.id.clone(), instance);
                    }
                    Ok(())
                })?,
                2 => placement.replica_factor = field.number()?,
                3 => placement.num_shards = field.number()?,
                4 => placement.is_sharded = field.number()? != 0,
                _ => placement.unknown.wire.extend(field.raw),
            }
            Ok(())
        })?;
        Ok(placement)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for (id, instance) in &self.instances {
            let mut entry = Vec::new();
            put_text(&mut entry, 1, id);
            put_bytes(&mut entry, 2, &instance.encode());
            put_bytes(&mut out, 1, &entry);
        }
        put_number(&mut out, 2, self.replica_factor);
        put_number(&mut out, 3, self.num_shards);
        put_number(&mut out, 4, self.is_sharded.into());
        out.extend(&self.unknown.wire);
        out
    }

    pub fn majority(&self) -> u32 {
        self.replica_factor / 2 + 1
    }

    /// Whether it is `earlier`, or what nodes make of that by finishing their moves.
    pub fn follows(&self, earlier: &Self) -> bool {
        let (now, before) = (self.staying_copies(), earlier.staying_copies());
        let has_not_regressed =
            |(now, before): (&ShardState, &ShardState)| now == before || *now == ShardState::Available;
        now.keys().eq(before.keys()) && now.values().zip(before.values()).all(has_not_regressed)
    }

    fn staying_copies(&self) -> BTreeMap<(&str, u32), ShardState> {
        let copies = self.instances.iter().flat_map(|(id, it)| it.shards.iter().map(move |shard| (id, shard)));
        let staying = copies.filter(|(_, shard)| shard.state != ShardState::Leaving);
        staying.map(|(id, shard)| ((id.as_str(), shard.id), shard.state)).collect()
    }

    /// Whether some node has yet to finish the bootstrap that follows initialisation.
    pub fn in_first_bootstrap(&self) -> bool {
        self.instances.values().flat_map(|instance| &instance.shards).any(Shard::is_first_copy)
    }

    /// Whether none of its copies has been available yet, so that it has not led to an acknowledged write.
    pub fn is_unused(&self) -> bool {
        self.instances.values().flat_map(|instance| &instance.shards).all(Shard::is_first_copy)
    }
}

impl Instance {
    /// Whether each of its shards is still with a donor, so that calling its move off loses nothing.
    pub fn is_only_receiving(&self) -> bool {
        self.shards.iter().all(|shard| !shard.source_id.is_empty())
    }

    fn decode(bytes: &[u8], room: &mut usize) -> Result<Self, DecodeError> {
        let mut instance = Self::default();
        each_field(bytes, |field| {
            *room = room.checked_sub(1).ok_or(DecodeError::TooLarge)?;
            match field.tag {
                1 => instance.id = field.text()?,
                2 => instance.isolation_group = field.text()?,
                3 => instance.zone = field.text()?,
                4 => instance.weight = field.number()?,
                5 => instance.endpoint = field.text()?,
                6 => instance.shards.push(Shard::decode(field.bytes()?)?),
                8 => instance.hostname = field.text()?,
                9 => instance.port = field.number()?,
                _ => instance.unknown.wire.extend(field.raw),
            }
            Ok(())
        })?;
        instance.shards.shrink_to_fit();
        Ok(instance)
    }

    fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        put_text(&mut out, 1, &self.id);
        put_text(&mut out, 2, &self.isolation_group);
        put_text(&mut out, 3, &self.zone);
        put_number(&mut out, 4, self.weight);
        put_text(&mut out, 5, &self.endpoint);
        for shard in &self.shards {
            put_bytes(&mut out, 6, &shard.encode());
        }
        put_text(&mut out, 8, &self.hostname);
        put_number(&mut out, 9, self.port);
        out.extend(&self.unknown.wire);
        out
    }

    pub fn all(&self, state: ShardState) -> bool {
        self.shards.iter().all(|shard| shard.state == state)
    }

    pub fn count(&self, state: ShardState) -> u32 {
        self.shards.iter().map(|shard| u32::from(shard.state == state)).sum()
    }

    /// The shards of which it has a whole copy.
    pub fn held(&self) -> impl Iterator<Item = u32> {
        self.shards.iter().filter(|shard| shard.state != ShardState::Initializing).map(|shard| shard.id)
    }
}

impl Shard {
    fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        let mut shard = Self::default();
        each_field(bytes, |field| {
            match field.tag {
                1 => shard.id = field.number()?,
                2 => {
                    shard.state = match field.number()? {
                        0 => ShardState::Initializing,
                        1 => ShardState::Available,
                        2 => ShardState::Leaving,
                        _ => return Err(DecodeError::Field(2)),
                    }
                }
                3 => shard.source_id = field.text()?,
                _ => shard.unknown.wire.extend(field.raw),
            }
            Ok(())
        })?;
        Ok(shard)
    }

    fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        put_number(&mut out, 1, self.id);
        put_number(&mut out, 2, self.state as u32);
        put_text(&mut out, 3, &self.source_id);
        out.extend(&self.unknown.wire);
        out
    }

    pub fn is_first_copy(&self) -> bool {
        self.state == ShardState::Initializing && self.source_id.is_empty()
    }
}
