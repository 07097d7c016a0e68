//! Who holds which shards.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::api::names;
use crate::m3::HostId;
use crate::m3::placement::{Instance, Placement, ShardState};

#[derive(Serialize)]
pub struct Member {
    pub pod: String,
    pub group: String,
    pub id: String,
    pub available: Vec<u32>,
    pub initializing: Vec<u32>,
    pub leaving: Vec<u32>,
}

/// By group, and then by ordinal.
pub fn members(placement: &Placement) -> Vec<Member> {
    let member = |instance: &Instance| {
        let shards = |state| {
            let mut ids: Vec<_> = instance.shards.iter().filter(|it| it.state == state).map(|it| it.id).collect();
            ids.sort_unstable();
            ids
        };
        Member {
            pod: pod_of(&instance.id).into(),
            group: instance.isolation_group.clone(),
            id: instance.id.clone(),
            available: shards(ShardState::Available),
            initializing: shards(ShardState::Initializing),
            leaving: shards(ShardState::Leaving),
        }
    };
    let mut members: Vec<_> = placement.instances.values().map(member).collect();
    members.sort_by_key(|it| (it.group.clone(), names::split_pod(&it.pod).map(|(_, ordinal)| ordinal)));
    members
}

pub fn ranges(ids: &[u32]) -> String {
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run.iter().map(u32::to_string).collect(),
    };
    let runs: Vec<_> = ids.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(range).collect();
    if runs.is_empty() { "-".into() } else { runs.join(",") }
}

/// Shards on their way to one node.
#[derive(Serialize)]
pub struct Move<'a> {
    /// Empty if they come from whichever peers have them.
    from: &'a str,
    to: &'a str,
    count: usize,
    shards: String,
}

pub fn moves(placement: &Placement) -> Vec<Move<'_>> {
    let mut found = BTreeMap::<_, Vec<u32>>::new();
    for (id, instance) in &placement.instances {
        for shard in instance.shards.iter().filter(|it| it.state == ShardState::Initializing) {
            found.entry((pod_of(id), pod_of(&shard.source_id))).or_default().push(shard.id);
        }
    }
    found.values_mut().for_each(|ids| ids.sort_unstable());
    found.into_iter().map(|((to, from), ids)| Move { from, to, count: ids.len(), shards: ranges(&ids) }).collect()
}

fn pod_of(id: &str) -> &str {
    HostId::pod_name(id).unwrap_or(id)
}
