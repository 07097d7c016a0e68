//! Growing and shrinking, and the switches that hold them back.

use e2e::prelude::*;

const SECOND: &str = "metrics-rep0-1";
const SECOND_CLAIM: &str = "m3db-data-metrics-rep0-1";

#[test]
#[ignore = "needs the lab"]
fn growing_after_a_shrink_serves_whole_data() {
    scenario(async |lab| {
        // With the name alone as its ID, the returning pod looks just like the one that left.
        let manifest = Manifest::new("metrics").sizes(&[2, 1, 1]).spec(json!({"podIdentityConfig": {"sources": []}}));
        let cluster = lab.create(&manifest).await?;
        let mut monitor = cluster.monitor().await?;

        cluster.resize(&[1, 1, 1]).await?;
        cluster.wait_ready().await?;
        assert_eq!(monitor.audit().await?.changes, [Change::of(&[], &[SECOND])]);
        let retired = lab.get(Kind::Claim, SECOND_CLAIM).await?;
        assert_eq!(retired["metadata"]["annotations"][key("volume-state")], "retired");

        cluster.resize(&[2, 1, 1]).await?;
        cluster.wait_ready().await?;
        assert_eq!(monitor.finish().await?.changes, [Change::of(&[SECOND], &[])]);
        let fresh = lab.get(Kind::Claim, SECOND_CLAIM).await?;
        assert_ne!(fresh["metadata"]["uid"], retired["metadata"]["uid"], "the stale volume was used again");
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn frozen_holds_every_change_but_gives_pods_their_identity() {
    scenario(async |lab| {
        let cluster = lab.create(&Manifest::new("metrics")).await?;
        let mut monitor = cluster.monitor().await?;
        let ids = cluster.each_pod(Pod::host_id).await?;

        cluster.patch(json!({"frozen": true})).await?;
        cluster.resize(&[2, 1, 1]).await?;
        cluster.wait_reason("Ready", "Frozen").await?;

        // A pod's return also gives a growth that was wrongly begun the time to show.
        lab.kubectl(&["delete", "pod", "metrics-rep1-0"]).await?;
        eventually("the pod to return", async || {
            ensure!(Pod(lab.get(Kind::Pod, "metrics-rep1-0").await?).is_ready(), "it is not ready");
            Ok(())
        })
        .await?;
        assert!(monitor.audit().await?.placements.is_empty());
        assert_eq!(cluster.each_pod(Pod::host_id).await?, ids);

        cluster.patch(json!({"frozen": false})).await?;
        cluster.wait_ready().await?;
        assert_eq!(monitor.finish().await?.changes, [Change::of(&[SECOND], &[])]);
        Ok(())
    });
}
