//! `placement`: who holds which shards.

use serde::Serialize;
use serde_json::json;

use crate::api::names;
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::output::{self, Format, Tone, count, plain};
use crate::cli::session::Session;
use crate::m3::HostId;
use crate::m3::placement::{Instance, Placement, ShardState};

#[derive(Serialize)]
pub(super) struct Member {
    pub pod: String,
    pub group: String,
    pub id: String,
    pub available: Vec<u32>,
    pub initializing: Vec<u32>,
    pub leaving: Vec<u32>,
}

/// By group, and then by ordinal.
pub(super) fn members(placement: &Placement) -> Vec<Member> {
    let member = |instance: &Instance| {
        let shards = |state| {
            let mut ids: Vec<_> = instance.shards.iter().filter(|it| it.state == state).map(|it| it.id).collect();
            ids.sort_unstable();
            ids
        };
        Member {
            pod: HostId::pod_name(&instance.id).unwrap_or(&instance.id).into(),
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

pub(super) async fn run(session: &Session, name: &str, format: Option<Format>) -> Result {
    let topology = session.topology(&session.look(name).await?).await;
    let topology = topology.map_err(|error| Failure::new(format!("cannot read the placement of {name}: {error}")))?;
    let Some(placement) = topology.placement else {
        return fail(format!("{name} has no placement; see: {}", session.command("status", name)));
    };
    let (members, shards, replicas) = (members(&placement), placement.num_shards, placement.replica_factor);
    if let Some(format) = format {
        let all = json!({"version": topology.version, "shards": shards, "replicas": replicas, "members": members});
        return output::print(&format.text(&all)?);
    }
    let row = |it: &Member| {
        let held = plain(it.available.len() + it.initializing.len() + it.leaving.len());
        let moving = |ids| (Tone::Busy, ranges(ids));
        vec![
            plain(&it.group),
            plain(&it.pod),
            held,
            moving(&it.initializing),
            moving(&it.leaving),
            plain(ranges(&it.available)),
        ]
    };
    let (shards, replicas) = (count(shards as usize, "shard"), count(replicas as usize, "replica"));
    output::say(&format!(
        "{shards} in {replicas} on {}; version {}\n",
        count(members.len(), "node"),
        topology.version
    ))?;
    let headings = ["GROUP", "POD", "SHARDS", "ARRIVING", "LEAVING", "AVAILABLE"];
    output::print(&output::table(&headings, members.iter().map(row).collect()))
}

fn ranges(ids: &[u32]) -> String {
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run.iter().map(u32::to_string).collect(),
    };
    let runs: Vec<_> = ids.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(range).collect();
    if runs.is_empty() { "-".into() } else { runs.join(",") }
}
