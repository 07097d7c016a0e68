//! Replacing a node whose data is gone. M3's own call moves other nodes' shards too, and leaves the dead ID's
//! endpoint leading to its successor, which then spends ten seconds on every block asking itself for data.

use std::collections::BTreeSet;

use super::placement::{Instance, Placement, Shard, ShardState};
use super::wire::{each_field, put_bytes, put_text};

/// Peers skip a closed port at once.
pub const CLOSED_ENDPOINT: &str = "127.0.0.1:1";

/// Where a successor's shards come from.
#[derive(Clone, Copy)]
pub enum Refill<'a> {
    /// From the other replicas, except for these shards, which have none and start empty.
    FromPeers { except: &'a BTreeSet<u32> },
    /// From nowhere, as in a new placement: nothing was written yet.
    Nothing,
}

/// Gives `new` exactly the shards that `old` holds or is receiving. Those that `old` was handing over stay on course.
pub fn replace(placement: &mut Placement, old: &str, new: &str, refill: Refill) {
    let Some(mut dead) = placement.instances.remove(old) else { return };
    let mut successor = Instance { id: new.into(), ..dead.clone() };
    successor.shards.retain(|shard| shard.state != ShardState::Leaving);
    for shard in successor.shards.iter_mut().filter(|shard| shard.state == ShardState::Available) {
        shard.state = ShardState::Initializing;
        if let Refill::FromPeers { .. } = refill {
            shard.source_id = old.into();
        }
    }
    dead.shards.retain(|shard| match shard.state {
        ShardState::Initializing => false,
        ShardState::Available => matches!(refill, Refill::FromPeers { .. }),
        ShardState::Leaving => true,
    });
    dead.shards.iter_mut().for_each(|shard| shard.state = ShardState::Leaving);
    dead.endpoint = CLOSED_ENDPOINT.into();
    for instance in [dead, successor] {
        placement.instances.insert(instance.id.clone(), instance);
    }
    if let Refill::FromPeers { except } = refill
        && !except.is_empty()
    {
        start_empty(placement, except);
    }
    placement.instances.retain(|_, instance| !instance.shards.is_empty());
}

/// Ends every move of these shards where it was heading. With no copy to read, a receiver would wait for ever.
pub fn start_empty(placement: &mut Placement, shards: &BTreeSet<u32>) {
    for instance in placement.instances.values_mut() {
        instance.shards.retain(|shard| shard.state != ShardState::Leaving || !shards.contains(&shard.id));
        for shard in instance.shards.iter_mut().filter(|shard| shards.contains(&shard.id)) {
            *shard = Shard { id: shard.id, state: ShardState::Available, ..Default::default() };
        }
    }
    placement.instances.retain(|_, instance| !instance.shards.is_empty());
}

/// The value of the key that says how many peers a bootstrap needs.
///
/// When we lower it, the earlier value rides along in a field that M3 ignores. The key alone then says that it is
/// ours to restore, and to what.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BootstrapLevel(pub Vec<u8>);

const EARLIER_VALUE: u32 = 1000;

impl BootstrapLevel {
    /// One peer is enough.
    pub fn lowered(&self) -> Self {
        let mut earlier = self.restored().unwrap_or_else(|| self.clone()).0;
        if earlier.is_empty() {
            // Nodes keep the last value of a deleted key, so the default has to be spelt out.
            put_text(&mut earlier, 1, "majority");
        }
        let mut value = Vec::new();
        put_text(&mut value, 1, "one");
        put_bytes(&mut value, EARLIER_VALUE, &earlier);
        Self(value)
    }

    /// The value from before we lowered it, if we did.
    pub fn restored(&self) -> Option<Self> {
        let mut earlier = None;
        let read = each_field(&self.0, |field| {
            if field.tag == EARLIER_VALUE {
                earlier = Some(Self(field.bytes()?.to_vec()));
            }
            Ok(())
        });
        read.ok().and(earlier)
    }
}
