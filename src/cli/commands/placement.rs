//! `placement`: who holds which shards.

use serde_json::json;

use crate::cli::failure::{Failure, Result, fail};
use crate::cli::output::{self, Format, Tone, count, plain};
use crate::cli::read::members::{Member, members, ranges};
use crate::cli::session::Session;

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
