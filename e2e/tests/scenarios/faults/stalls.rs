//! Faults where the operator stops and says so, and the way out of each.

use std::path::Path;

use e2e::prelude::*;
use e2e::{Sample, Series};

use super::{A0, B0, C0, WRITES_AND_GROUPS, audit_moves, hold, release, replaced, wait_annotation_spent, with_holds};
use crate::plugin::expect;

const CONSENT: &str = "accept-data-loss=true";

async fn wait_stalled(cluster: &Cluster, reason: &str) -> Result<()> {
    let stalled = cluster.wait_reason("Stalled", reason).await?;
    assert_eq!(stalled["status"], "True");
    assert!(text(&stalled["message"]).contains(&key(CONSENT)), "no way out is named: {stalled}");
    Ok(())
}

async fn wait_consent_spent(cluster: &Cluster) -> Result<()> {
    wait_annotation_spent(cluster, "accept-data-loss").await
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
        assert_eq!(cluster.each_pod(Pod::uid).await?, uids);
        // The key's count of writes starts over, as in an etcd that was replaced, which running nodes would ignore.
        let last = cluster.pod(C0).await?;
        etcd.put(&placement, &backup).await?;
        cluster.wait_restarted(&last).await?;
        let phase = monitor.audit().await?;
        assert_eq!((phase.placements.len(), phase.most_down_at_once), (1, 1), "more happened than the restore");
        assert_eq!(phase.went_down, [A0, B0, C0]);
        let uids = cluster.each_pod(Pod::uid).await?;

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

async fn wait_losses(cluster: &Cluster, pods: &[&Pod]) -> Result<()> {
    let lists_all = |status: &Value| pods.iter().all(|pod| items(&status["losses"]).contains(&json!(pod.host_id())));
    cluster.wait_status("the losses are listed", |status| lists_all(status).then_some(())).await
}

#[test]
#[ignore = "needs the lab"]
fn a_consent_does_not_cover_a_later_loss() {
    scenario(async |lab| {
        let cluster = lab.create(&with_holds(lab, Manifest::new("metrics")).await?).await?;
        let sample = Sample::write(&cluster).await?;

        hold(lab, &[A0, B0]).await?;
        let [a, b] = cluster.lose_volumes([A0, B0]).await?;
        wait_losses(&cluster, &[&a, &b]).await?;
        assert_eq!(items(&cluster.get().await?["status"]["losses"]).len(), 2);
        expect(lab, "status metrics", "", 0, &[A0, B0, &key(CONSENT)]).await?;
        cluster.annotate(CONSENT).await?;
        eventually("a refill to begin", async || {
            let placement = cluster.placement().await?;
            ensure!(!placement.is_settled(), "no shard moves");
            Ok(())
        })
        .await?;

        // The last copy's disk fails to mount, and its pod comes up on the empty folder beneath.
        let folder = super::folder_of(lab, C0).await?;
        let (aside, placement) = (folder.with_extension(lab.namespace()), cluster.placement().await?);
        hold(lab, &[A0, B0, C0]).await?;
        let c = cluster.delete_pod(C0).await?;
        cluster.wait_successor(&c).await?;
        move_contents(&folder, &aside)?;
        release(lab, C0).await?;

        wait_losses(&cluster, &[&c]).await?;
        wait_consent_spent(&cluster).await?;
        wait_stalled(&cluster, "MajorityLost").await?;
        expect(lab, "status metrics", "", 0, &[C0, &key(CONSENT)]).await?;
        assert_eq!(cluster.placement().await?, placement, "the earlier consent gave up the last copy");

        // With the disk back, the first question is open again, and no data goes.
        move_contents(&aside, &folder)?;
        hold(lab, &[]).await?;
        cluster.wait_successor(&cluster.delete_pod(C0).await?).await?;
        let is_back = |status: &Value| (!items(&status["losses"]).contains(&json!(c.host_id()))).then_some(());
        cluster.wait_status("the last copy is back", is_back).await?;
        cluster.annotate(CONSENT).await?;
        release(lab, A0).await?;
        release(lab, B0).await?;
        cluster.wait_refilled(&a).await?;
        cluster.wait_refilled(&b).await?;
        assert_eq!(cluster.pod(C0).await?.host_id(), c.host_id());
        sample.is_whole().await
    });
}

/// The folders themselves stay, since a pod may have one mounted.
fn move_contents(from: &Path, to: &Path) -> Result<()> {
    std::fs::create_dir_all(to)?;
    for entry in std::fs::read_dir(from)? {
        let entry = entry?;
        std::fs::rename(entry.path(), to.join(entry.file_name()))?;
    }
    Ok(())
}
