//! M3's own repair, which the stand-in lacks.

use e2e::Series;
use e2e::prelude::*;

use crate::faults::{C0, hold, release, with_holds};

#[test]
#[ignore = "needs the lab, and real M3"]
fn fills_in_a_write_that_a_node_missed() {
    scenario(async |lab| {
        let retention =
            json!({"retentionPeriod": "30m", "blockSize": "2m", "bufferPast": "20s", "bufferFuture": "20s"});
        let manifest = Manifest::new("metrics").spec(json!({
            "namespaces": [{"name": "default", "options": {"retentionOptions": retention}}],
        }));
        let cluster = lab.create(&with_holds(lab, manifest).await?).await?;
        let database = cluster.database()?;

        hold(lab, &[C0]).await?;
        let absent = cluster.delete_pod(C0).await?;
        cluster.wait_successor(&absent).await?;
        let missed = Series::fresh();
        eventually("a write", async || database.write(missed).await).await?;
        release(lab, C0).await?;
        hold(lab, &[]).await?;
        cluster.wait_restarted(&absent).await?;
        let is_healed = async || database.node_holds(cluster.pod(C0).await?.ip(), "default", missed).await;
        assert!(!is_healed().await?, "the node has the write without any repair");

        cluster.patch(json!({"repair": {"enabled": true, "throttle": "1s", "checkInterval": "2s"}})).await?;
        crate::faults::approve(&cluster).await?;
        cluster.wait_settled().await?;
        eventually("the repair", async || is_healed().await?.then_some(()).context("the node lacks the write")).await
    });
}
