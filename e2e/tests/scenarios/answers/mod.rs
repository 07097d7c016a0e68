//! Right answers: a query finds every sample that was acknowledged, whatever has been done to the cluster.

mod downsampling;
mod moves;
mod restarts;
mod whole_life;

use e2e::prelude::*;
use e2e::{Blocks, on_real_m3};

use crate::faults::C0;
use crate::plugin::m3db;

const COMPLETE: &str = "AnswersComplete";

/// Real M3 mends its index when a bootstrap crosses the end of a block, so there the first ends soon and the next lasts.
fn closing_blocks() -> Blocks {
    match on_real_m3() {
        true => Blocks { size: 600, buffer_past: 30 }.ending_in(120),
        false => Blocks { size: 15, buffer_past: 12 },
    }
}

/// Waits until no block ends while `groups` groups move shards, one after another.
async fn wait_for_room(blocks: Blocks, groups: u64) {
    if on_real_m3() {
        blocks.wait_for_room(60 * groups).await;
    }
}

/// The command names the next second, until which the cluster stays Ready.
async fn restart(cluster: &Cluster) -> Result<()> {
    let last = cluster.pod(C0).await?;
    m3db(cluster.lab(), "restart metrics", "", 0).await?;
    cluster.wait_restarted(&last).await
}

async fn wait_complete(cluster: &Cluster) -> Result<()> {
    assert_eq!(cluster.wait_reason(COMPLETE, "Complete").await?["status"], "True");
    Ok(())
}
