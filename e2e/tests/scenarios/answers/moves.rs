//! Moves, after which a receiver's index lacks every closed block until it restarts.

use e2e::Monitor;
use e2e::prelude::*;

use super::{closing_blocks, wait_complete, wait_for_room};
use crate::faults::A1;
use crate::plugin::m3db;

const B1: &str = "metrics-rep1-1";

/// Returns once a block that has series in it has been flushed.
async fn with_a_closed_block(lab: &Lab, manifest: Manifest, groups: u64) -> Result<(Manifest, Cluster, Monitor)> {
    let blocks = closing_blocks();
    let manifest = manifest.blocks(blocks);
    let cluster = lab.create(&manifest).await?;
    let mut monitor = cluster.monitor().await?;
    cluster.wait_flushed(blocks).await?;
    monitor.audit().await?;
    assert!(monitor.readings()?.indexes.closed.owed > 0, "no closed block has series");
    wait_for_room(blocks, groups).await;
    Ok((manifest, cluster, monitor))
}

#[test]
#[ignore = "needs the lab"]
fn a_receiver_restarts_before_the_next_group_grows() {
    scenario(async |lab| {
        let (manifest, cluster, mut monitor) = with_a_closed_block(lab, Manifest::new("metrics"), 2).await?;
        let grown = manifest.sizes(&[2, 2, 1]);
        let plan = m3db(lab, "plan -f - -o json", &grown.json().to_string(), 0).await?;
        lab.apply(&grown).await?;
        cluster.wait_settled().await?;
        let mut phase = monitor.audit().await?;
        // The group whose new pod is up first goes first.
        phase.went_down.sort();
        assert_eq!(phase.went_down, [A1, B1]);
        assert!(monitor.readings()?.between_turns > 0, "the reader slept");

        let plan: Value = serde_json::from_str(&plan)?;
        let restarted = items(&plan["clusters"][0]["steps"]).iter().flat_map(|step| items(&step["pods"]));
        assert_eq!(restarted.map(text).collect::<Vec<_>>(), phase.went_down);
        wait_complete(&cluster).await?;
        assert!(monitor.finish().await?.is_quiet());
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_receiver_without_a_volume_restarts_in_place() {
    scenario(async |lab| {
        let (_, cluster, monitor) = with_a_closed_block(lab, Manifest::new("metrics").without_volumes(), 1).await?;
        cluster.resize(&[2, 1, 1]).await?;
        let receiver = eventually("the receiver to have a host ID", async || {
            let pod = cluster.pod(A1).await?;
            ensure!(!pod.host_id().is_empty(), "it has none");
            Ok(pod)
        })
        .await?;
        cluster.wait_settled().await?;
        let now = cluster.pod(A1).await?;
        assert_eq!((now.uid(), now.host_id(), now.restarts()), (receiver.uid(), receiver.host_id(), 1));
        let phase = monitor.finish().await?;
        assert_eq!((phase.changes.len(), phase.went_down), (1, vec![A1.to_owned()]));
        Ok(())
    });
}
