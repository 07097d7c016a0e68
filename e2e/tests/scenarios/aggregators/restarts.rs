//! The whole stack from one manifest, with embedded coordinators, through every kind of restart.

use e2e::NEXT_AGGREGATOR_IMAGE;
use e2e::prelude::*;
use futures::future::try_join_all;

use super::{aggregating, downsampling, start_judging};
use crate::faults::budget::evict;

/// As `kubectl drain` does, but only for this scenario's pods, and with no cordon.
async fn drain(cluster: &Cluster, machine: &Value) -> Result<()> {
    let lab = cluster.lab();
    let mut pods = Vec::from_iter(lab.list(Kind::Pod, "").await?.into_iter().map(Pod));
    pods.retain(|pod| pod["spec"]["nodeName"] == *machine);
    let remove = async |pod: &Pod| {
        let what = format!("the eviction of {}", pod.name());
        eventually(&what, async || evict(lab, pod.name(), "").await?.then_some(()).context("a budget refuses it"))
            .await?;
        lab.note(&format!("evicted {}", pod.name()));
        cluster.wait_successor(pod).await
    };
    try_join_all(pods.iter().map(remove)).await.map(drop)
}

#[test]
#[ignore = "needs the lab"]
fn no_window_is_lost_to_upgrades_a_killed_leader_or_a_drain() {
    scenario(async |lab| {
        let automatic = json!({"rollout": {"trigger": "Automatic"}});
        let cluster = lab.create(&downsampling().spec(aggregating()).spec(automatic).with_managed_etcd()).await?;
        let mut feed = start_judging(&cluster).await?;

        cluster.patch(json!({"aggregator": {"image": NEXT_AGGREGATOR_IMAGE}})).await?;
        cluster.wait_ready().await?;
        let pair = cluster.wait_pairs(1).await?.remove(0);
        for pod in [&pair.leader, &pair.follower] {
            assert_eq!(pod["spec"]["containers"][0]["image"], NEXT_AGGREGATOR_IMAGE);
        }
        assert_ne!(pair.leader["spec"]["nodeName"], pair.follower["spec"]["nodeName"]);
        feed.mark("an upgrade of the aggregators");

        feed.between_results().await;
        lab.kill_container(&pair.leader).await?;
        let successor = json!([pair.follower.name()]);
        cluster
            .wait_status("the follower leads", |it| (it["aggregators"]["leaders"] == successor).then_some(()))
            .await?;
        let pair = cluster.wait_pairs(1).await?.remove(0);
        feed.mark("a killed leader");

        cluster.patch(json!({"image": NEXT_IMAGE})).await?;
        cluster.wait_ready().await?;
        assert_eq!(cluster.each_pod(Pod::image).await?, [NEXT_IMAGE; 3]);
        feed.mark("an upgrade of the nodes");

        let hand_over = async {
            let successor = json!([pair.follower.name()]);
            cluster
                .wait_status("the follower leads", |it| (it["aggregators"]["leaders"] == successor).then_some(()))
                .await?;
            let stopping = cluster.pod(pair.leader.name()).await?;
            ensure!(stopping.uid() == pair.leader.uid(), "the evicted leader led until it was gone");
            Ok(())
        };
        tokio::try_join!(drain(&cluster, &pair.leader["spec"]["nodeName"]), hand_over)?;
        assert!(!evict(lab, pair.follower.name(), "").await?, "both of a pair could be evicted");
        drain(&cluster, &pair.follower["spec"]["nodeName"]).await?;
        feed.mark("a drain of two machines");
        feed.check().await?;
        cluster.wait_pairs(1).await?;
        cluster.wait_ready().await.map(drop)
    });
}
