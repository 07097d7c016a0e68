//! Faults where the operator stops and says so, and the way out of each.

use e2e::Series;
use e2e::prelude::*;

use super::{A0, B0, C0, WRITES_AND_GROUPS, audit_moves, replaced};

const CONSENT: &str = "accept-data-loss=true";

async fn wait_stalled(cluster: &Cluster, reason: &str) -> Result<()> {
    let stalled = cluster.wait_reason("Stalled", reason).await?;
    assert_eq!(stalled["status"], "True");
    assert!(text(&stalled["message"]).contains(&key(CONSENT)), "no way out is named: {stalled}");
    Ok(())
}

async fn wait_consent_spent(cluster: &Cluster) -> Result<()> {
    let is_spent = |cluster: &Value| cluster["metadata"]["annotations"][key("accept-data-loss")].is_null();
    cluster.lab().wait_object(Kind::Cluster, cluster.name(), "to lose its consent", is_spent).await.map(drop)
}

#[test]
#[ignore = "needs the lab"]
fn the_placement_vanishes_and_a_healthy_pod_is_replaced() {
    scenario(async |lab| {
        let cluster = lab.create(&Manifest::new("metrics")).await?;
        let mut monitor = cluster.monitor().await?;
        let (etcd, environment) = (cluster.etcd().await?, cluster.environment());
        let placement = format!("_sd.placement/{environment}/m3db");
        let backup =
            etcd.client().get(&*placement, None).await?.kvs().first().context("no placement")?.value().to_vec();
        let uids = cluster.each_pod(Pod::uid).await?;

        etcd.client().delete(&*placement, None).await?;
        let keys = etcd.keys(&environment).await?;
        wait_stalled(&cluster, "PlacementMissing").await?;
        for sizes in [[2, 1, 1], [1, 1, 1]] {
            cluster.resize(&sizes).await?;
            wait_stalled(&cluster, "PlacementMissing").await?;
            assert_eq!(lab.get(Kind::StatefulSet, "metrics-rep0").await?["spec"]["replicas"], 1);
        }
        assert_eq!(etcd.keys(&environment).await?, keys);
        etcd.put(&placement, &backup).await?;
        cluster.wait_settled().await?;
        let phase = monitor.audit().await?;
        assert_eq!((phase.placements.len(), phase.went_down.len()), (1, 0), "more happened than the restore");

        // With one node in each group, a new placement gives each the shards that it had, at first INITIALIZING.
        etcd.client().delete(&*placement, None).await?;
        wait_stalled(&cluster, "PlacementMissing").await?;
        monitor.suspend(WRITES_AND_GROUPS)?;
        cluster.annotate(CONSENT).await?;
        cluster.wait_settled().await?;
        monitor.resume().await?;
        wait_consent_spent(&cluster).await?;
        assert_eq!(monitor.audit().await?.changes, []);
        assert_eq!(cluster.each_pod(Pod::uid).await?, uids);

        let claim_uid =
            async || anyhow::Ok(lab.get(Kind::Claim, "m3db-data-metrics-rep1-0").await?["metadata"]["uid"].take());
        let (healthy, claim) = (cluster.pod(B0).await?, claim_uid().await?);
        lab.kubectl(&["annotate", "pod", B0, &key("replace=true")]).await?;
        cluster.wait_refilled(&healthy).await?;
        assert_ne!(claim_uid().await?, claim, "the volume was kept");
        audit_moves(&mut monitor, B0, &[replaced(B0)]).await?;
        monitor.finish().await.map(drop)
    });
}

/// Loses the volumes at once, sees the operator stall and touch nothing, and then gives consent.
async fn lose_and_consent<const N: usize>(cluster: &Cluster, pods: [&str; N], without_a_copy: u32) -> Result<()> {
    let (etcd, environment) = (cluster.etcd().await?, cluster.environment());
    let keys = etcd.keys(&environment).await?;
    let lost = cluster.lose_volumes(pods).await?;
    for pod in &lost {
        cluster.wait_successor(pod).await?;
    }
    let counts = ["12 shards lack", &format!("and {without_a_copy} of those have none")];
    cluster.wait_blocker_naming("MajoritySurvives", &[&pods[..], &counts].concat()).await?;
    wait_stalled(cluster, "MajorityLost").await?;
    assert_eq!(etcd.keys(&environment).await?, keys);
    for pod in pods {
        assert_eq!(cluster.pod(pod).await?.host_id(), "", "{pod} was given a host ID for an empty volume");
    }

    cluster.annotate(CONSENT).await?;
    for pod in &lost {
        cluster.wait_refilled(pod).await?;
    }
    wait_consent_spent(cluster).await
}

#[test]
#[ignore = "needs the lab"]
fn a_majority_is_lost_and_then_every_copy() {
    scenario(async |lab| {
        let cluster = lab.create(&Manifest::new("metrics")).await?;
        let mut monitor = cluster.monitor().await?;
        let (database, early) = (cluster.database()?, Series::fresh());
        database.write(early).await?;

        monitor.suspend(WRITES_AND_GROUPS)?;
        lose_and_consent(&cluster, [A0, B0], 0).await?;
        monitor.resume().await?;
        let mut changes = monitor.finish().await?.changes;
        changes.sort();
        assert_eq!(changes, [replaced(A0), replaced(B0)]);
        assert!(database.finds(early).await?);
        let level_key = format!("_kv/{}/m3db.client.bootstrap-consistency-level", cluster.environment());
        let level = cluster.etcd().await?.client().get(level_key, None).await?;
        assert_eq!(level.kvs().first().context("the level was never lowered")?.value(), b"\n\x08majority");

        // Nothing of the earlier data is left to audit, so the monitor starts afresh.
        lose_and_consent(&cluster, [A0, B0, C0], 12).await?;
        let monitor = cluster.monitor().await?;
        assert!(!database.finds(early).await?, "a volume was not lost after all");
        assert!(monitor.finish().await?.is_quiet());
        Ok(())
    });
}
