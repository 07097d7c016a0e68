//! A backup that is under way holds nothing up, and outlives whatever happens to the nodes.

use e2e::prelude::*;
use e2e::{TimeSeries, now};

use super::{ask_for_backup, start_store, wait_backup, wait_no_movers};
use crate::faults::budget::evict;
use crate::faults::{A0, B0, C0};
use crate::plugin::expect;

/// The one that runs beside this node, other than `earlier`.
async fn mover_of(lab: &Lab, node: &str, earlier: Option<&Pod>) -> Result<Pod> {
    eventually(&format!("a mover beside {node}"), async || {
        let movers = lab.list(Kind::Pod, &format!("{}=mover", key("component"))).await?.into_iter().map(Pod);
        let is_new = |pod: &Pod| pod["status"]["phase"] == "Running" && earlier.is_none_or(|it| it.uid() != pod.uid());
        movers.filter(is_new).find(|pod| pod["spec"]["volumes"].to_string().contains(node)).context("none runs")
    })
    .await
}

async fn write_ballast(cluster: &Cluster) -> Result<()> {
    let series =
        |number| TimeSeries::new(&[("__name__", "ballast"), ("n", &format!("{number:0>20000}"))], now() * 1000, 1.0);
    cluster.database()?.remote_write((0..24).map(series).collect()).await
}

#[test]
#[ignore = "needs the lab"]
fn a_backup_survives_a_killed_mover_an_eviction_a_lost_volume_and_a_move() {
    scenario(async |lab| {
        let store = start_store(lab).await?;
        let cluster = lab.create(&Manifest::new("metrics").spec(json!({"backup": store.place("metrics")}))).await?;
        let monitor = cluster.monitor().await?;
        // At this rate a mover takes minutes over the ballast.
        cluster.patch(json!({"backup": {"rateLimit": "1Ki"}})).await?;
        write_ballast(&cluster).await?;
        ask_for_backup(&cluster, "slow").await?;
        ask_for_backup(&cluster, "then").await?;

        let killed = mover_of(lab, A0, None).await?;
        wait_backup(lab, "then", "Pending", "waits for slow").await?;
        assert_eq!(find(&killed["spec"]["containers"][0]["volumeMounts"], "name", "m3db-data")["readOnly"], true);
        lab.kill_container(&killed).await?;
        wait_backup(lab, "slow", "Running", "ended with 137").await?;
        mover_of(lab, A0, Some(&killed)).await?;
        cluster.wait_ready().await?;
        lab.api(Kind::Backup).delete("then", &Default::default()).await?;

        let (mover, node) = (mover_of(lab, B0, None).await?, cluster.pod(B0).await?);
        assert!(evict(lab, mover.name(), "").await?, "a budget holds the mover");
        eventually("the node's eviction", async || {
            evict(lab, B0, "").await?.then_some(()).context("a budget refuses it")
        })
        .await?;
        cluster.wait_restarted(&node).await?;

        mover_of(lab, C0, None).await?;
        let [lost] = cluster.lose_volumes([C0]).await?;
        cluster.wait_refilled(&lost).await?;

        cluster.resize(&[2, 1, 1]).await?;
        wait_backup(lab, "slow", "Running", "waits for shards").await?;
        cluster.patch(json!({"backup": {"rateLimit": null}})).await?;
        assert_eq!(wait_backup(lab, "slow", "Completed", "").await?["copiedNodes"], 4);
        cluster.wait_ready().await?;
        monitor.finish().await?;

        expect(lab, "backup verify metrics", "", 0, &["slow is verified", "sample series"]).await?;
        expect(lab, "status metrics", "", 0, &["Backup", "Verified", "slow, "]).await?;
        expect(lab, "backup list metrics", "", 0, &["verified"]).await?;
        wait_no_movers(lab).await?;
        lab.wait_for_none(Kind::Claim, &format!("!{}", key("cluster"))).await
    });
}
