//! Scaling the coordinators, and stopping everything.

use e2e::prelude::*;
use e2e::{Blocks, now, on_real_m3};

use crate::aggregators::quick_aggregator;
use crate::faults::WRITES_AND_GROUPS;
use crate::plugin::expect;

async fn wait_coordinators(cluster: &Cluster, count: u32) -> Result<Value> {
    let are_there = |status: &Value| {
        let tier = &status["coordinators"];
        (tier["desired"] == count && tier["ready"] == count && tier["scaling"] == false).then(|| status.clone())
    };
    cluster.wait_status(&format!("{count} coordinators"), are_there).await
}

#[test]
#[ignore = "needs the lab"]
fn an_autoscaler_drives_the_coordinators_and_the_cluster_stays_ready() {
    scenario(async |lab| {
        let cluster =
            lab.create(&Manifest::new("metrics").sizes(&[1]).spec(json!({"coordinator": {"image": IMAGE}}))).await?;
        let ready_since = |status: &Value| find(&status["conditions"], "type", "Ready")["lastTransitionTime"].clone();
        let before = ready_since(&wait_coordinators(&cluster, 2).await?);
        let monitor = cluster.monitor().await?;
        let scale = lab.kubectl(&["get", "m3dbcluster/metrics", "--subresource=scale", "-o=json"]).await?;
        let scale: Value = serde_json::from_str(&scale)?;
        assert_eq!([&scale["spec"]["replicas"], &scale["status"]["replicas"]], [2, 2]);
        assert_eq!(lab.names(Kind::Pod, text(&scale["status"]["selector"])).await?.len(), 2);

        lab.kubectl(&["scale", "m3dbcluster/metrics", "--replicas=1"]).await?;
        wait_coordinators(&cluster, 1).await?;
        // The lab has no metrics server, and an autoscaler keeps to its bounds without one.
        lab.kubectl(&["autoscale", "m3dbcluster/metrics", "--min=3", "--max=4"]).await?;
        assert_eq!(ready_since(&wait_coordinators(&cluster, 3).await?), before);
        assert!(monitor.finish().await?.is_quiet());
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn the_whole_stack_sleeps_past_the_end_of_a_block_and_wakes_with_every_id_and_sample() {
    scenario(async |lab| {
        let blocks = match on_real_m3() {
            true => Blocks { size: 600, buffer_past: 30 }.ending_in(120),
            false => Blocks { size: 15, buffer_past: 12 },
        };
        let stack = json!({"etcd": {"replicas": 1}, "coordinator": {"image": IMAGE, "replicas": 1}, "aggregator": quick_aggregator()});
        let manifest = Manifest::new("metrics").blocks(blocks).with_managed_etcd().spec(stack);
        let cluster = lab.create(&manifest).await?;
        let (ids, placement) = (cluster.each_pod(Pod::host_id).await?, cluster.placement().await?);
        let mut monitor = cluster.monitor().await?;

        monitor.suspend(WRITES_AND_GROUPS)?;
        let asleep = manifest.spec(json!({"hibernate": true})).json().to_string();
        expect(
            lab,
            "plan -f -",
            &asleep,
            0,
            &["open windows", "scale statefulset/metrics-rep0 from 1 to 0", "Hibernating"],
        )
        .await?;
        expect(lab, "deploy -f - --timeout 5m", &asleep, 0, &["hibernating"]).await?;
        assert_eq!(cluster.wait_condition("Available", false).await?["state"], "hibernating");
        assert_eq!(lab.names(Kind::Pod, "").await?, ["metrics-etcd0-0"]);
        expect(lab, "status metrics", "", 0, &["Hibernating", "spec.hibernate to false"]).await?;
        blocks.wait_closed(now()).await;

        cluster.patch(json!({"hibernate": false})).await?;
        cluster.wait_settled().await?;
        monitor.resume().await?;
        assert!(monitor.finish().await?.placements.is_empty(), "shards moved");
        assert_eq!((cluster.each_pod(Pod::host_id).await?, cluster.placement().await?), (ids, placement));

        // Until their update is approved, the nodes send to aggregators that the spec has dropped.
        cluster.patch(json!({"hibernate": true})).await?;
        cluster.wait_blocker("NotHibernating").await?;
        cluster.patch(json!({"hibernate": false, "aggregator": null})).await?;
        eventually("the dropped aggregators to wake", async || {
            (cluster.aggregators().await?.len() == 2).then_some(()).context("they have no pods")
        })
        .await
    });
}
