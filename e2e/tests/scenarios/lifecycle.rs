//! The whole ordinary life of a cluster, under one writer.

use std::time::Instant;

use e2e::on_real_m3;
use e2e::prelude::*;

/// For each group, the pods that a growth from one node to three adds.
const ADDED: [[&str; 2]; 3] =
    [["metrics-rep0-1", "metrics-rep0-2"], ["metrics-rep1-1", "metrics-rep1-2"], ["metrics-rep2-1", "metrics-rep2-2"]];

fn sorted<T: Ord>(mut list: Vec<T>) -> Vec<T> {
    list.sort();
    list
}

#[test]
#[ignore = "needs the lab"]
fn create_grow_upgrade_shrink_delete() {
    scenario(async |lab| {
        let mut times = Vec::new();

        let began = Instant::now();
        let cluster = lab.create(&Manifest::new("metrics").spec(json!({"retiredVolumes": "Delete"}))).await?;
        times.push(("create 3 nodes", began.elapsed()));
        let mut monitor = cluster.monitor().await?;
        let first_ids = cluster.each_pod(Pod::host_id).await?;

        let began = Instant::now();
        cluster.resize(&[3, 3, 3]).await?;
        cluster.wait_ready().await?;
        times.push(("grow to 9", began.elapsed()));
        assert_eq!(sorted(monitor.audit().await?.changes), ADDED.map(|pods| Change::of(&pods, &[])));
        let placement = cluster.placement().await?;
        assert!(placement.instances.values().all(|member| member.shards.len() == 4), "unbalanced:\n{placement}");
        let ids = cluster.each_pod(Pod::host_id).await?;

        cluster.patch(json!({"image": NEXT_IMAGE})).await?;
        cluster.wait_reason("Ready", "UpdatePending").await?;
        let began = Instant::now();
        cluster.annotate("parallel-update=3").await?;
        cluster.wait_ready().await?;
        times.push(("upgrade, 3 at once", began.elapsed()));
        let upgrade = monitor.audit().await?;
        assert_eq!(cluster.each_pod(Pod::image).await?, [NEXT_IMAGE; 9]);
        assert_eq!(cluster.each_pod(Pod::host_id).await?, ids);
        assert_eq!((upgrade.went_down.len(), upgrade.most_down_at_once), (9, 3), "{:?}", upgrade.went_down);
        assert!(upgrade.placements.is_empty(), "an upgrade must move no shard");

        let began = Instant::now();
        cluster.resize(&[1, 1, 1]).await?;
        cluster.wait_ready().await?;
        times.push(("shrink to 3", began.elapsed()));
        let shrink = monitor.finish().await?;
        assert_eq!(sorted(shrink.changes), ADDED.map(|pods| Change::of(&[], &pods)));
        assert!(shrink.went_down.is_empty(), "{:?} stopped while they held shards", shrink.went_down);
        eventually("only the first three pods to remain", async || {
            let ids = cluster.each_pod(Pod::host_id).await?;
            ensure!(ids == first_ids, "there are {ids:?}");
            ensure!(lab.names(Kind::Claim, "").await?.len() == 3, "a retired claim is still there");
            Ok(())
        })
        .await?;

        let began = Instant::now();
        cluster.delete().await?;
        times.push(("delete", began.elapsed()));
        let keys = lab.etcd().await?.keys(&cluster.environment()).await?;
        assert!(keys.is_empty(), "left in etcd: {keys:?}");

        println!("Times on {}:", if on_real_m3() { "real M3" } else { "the stand-in, which say nothing of M3" });
        for (phase, time) in times {
            println!("  {phase:<20}{:6.1} s", time.as_secs_f32());
        }
        Ok(())
    });
}
