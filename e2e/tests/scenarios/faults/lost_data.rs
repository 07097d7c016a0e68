//! Pods and volumes that are lost, at rest and in mid-move.

use e2e::prelude::*;

use super::{A0, A1, B0, C0, WRITES, audit_moves, joins, leaves, replaced, with_slow_moves};

#[test]
#[ignore = "needs the lab"]
fn a_pod_a_volume_and_a_disk() {
    scenario(async |lab| {
        // With the name alone as its ID, an empty pod looks just like the full one.
        let cluster = lab.create(&Manifest::new("metrics").spec(json!({"podIdentityConfig": {"sources": []}}))).await?;
        let mut monitor = cluster.monitor().await?;

        cluster.wait_restarted(&cluster.delete_pod(A0).await?).await?;
        let phase = monitor.audit().await?;
        assert_eq!(phase.went_down, [A0]);
        assert!(phase.placements.is_empty(), "shards moved for a pod that kept its volume");

        let [lost] = cluster.lose_volumes([B0]).await?;
        cluster.wait_refilled(&lost).await?;
        audit_moves(&mut monitor, B0, &[replaced(B0)]).await?;

        let claim_uid =
            async || anyhow::Ok(lab.get(Kind::Claim, "m3db-data-metrics-rep2-0").await?["metadata"]["uid"].take());
        let claim = claim_uid().await?;
        let wiped = cluster.wipe_disk(C0).await?;
        cluster.delete_pod(C0).await?;
        cluster.wait_refilled(&wiped).await?;
        audit_moves(&mut monitor, C0, &[replaced(C0)]).await?;
        assert_eq!(claim_uid().await?, claim);

        // Init containers do not run again here. The Service sends writes to the dead process until Kubernetes notices.
        let wiped = cluster.wipe_disk(A0).await?;
        monitor.suspend(WRITES)?;
        lab.kill_container(&wiped).await?;
        let is_noticed = |pod: &Value| pod["metadata"]["uid"] != wiped.uid() || !Pod(pod.clone()).is_ready();
        lab.wait_object(Kind::Pod, A0, "to be unready", is_noticed).await?;
        monitor.resume().await?;
        cluster.wait_refilled(&wiped).await?;
        audit_moves(&mut monitor, A0, &[replaced(A0)]).await?;
        monitor.finish().await.map(drop)
    });
}

#[test]
#[ignore = "needs the lab"]
fn pods_without_volumes_in_mid_bootstrap() {
    scenario(async |lab| {
        let cluster = lab.apply(&with_slow_moves().without_volumes()).await?;
        let first = cluster.wait_receiving(B0).await?;
        cluster.delete_pod(B0).await?;
        assert!(cluster.is_receiving(&first).await?, "the first bootstrap was over too soon");
        cluster.wait_refilled(&first).await?;
        let mut monitor = cluster.monitor().await?;

        let lost = cluster.delete_pod(C0).await?;
        let replacement = cluster.wait_receiving(C0).await?;
        cluster.delete_pod(C0).await?;
        cluster.wait_refilled(&replacement).await?;
        assert!(![lost.host_id(), replacement.host_id()].contains(&cluster.pod(C0).await?.host_id()));
        // The first replacement never held a shard, so it has none to hand over.
        audit_moves(&mut monitor, C0, &[replaced(C0), joins(C0)]).await?;
        monitor.finish().await.map(drop)
    });
}

#[test]
#[ignore = "needs the lab"]
fn receivers_and_donors_die_in_mid_move() {
    scenario(async |lab| {
        let cluster = lab.create(&with_slow_moves()).await?;
        let mut monitor = cluster.monitor().await?;

        cluster.resize(&[2, 1, 1]).await?;
        let receiver = cluster.wait_receiving(A1).await?;
        cluster.wait_successor(&cluster.delete_pod(A1).await?).await?;
        assert_eq!(cluster.wait_receiving(A1).await?.host_id(), receiver.host_id());

        cluster.lose_volumes([A1]).await?;
        cluster.wait_refilled(&receiver).await?;
        audit_moves(&mut monitor, A1, &[joins(A1), joins(A1)]).await?;

        // Now it is the donor, and keeps its data.
        cluster.resize(&[1, 1, 1]).await?;
        cluster.wait_receiving(A0).await?;
        cluster.wait_refilled(&cluster.delete_pod(A1).await?).await?;
        audit_moves(&mut monitor, A1, &[leaves(A1)]).await?;

        cluster.resize(&[2, 1, 1]).await?;
        let receiver = cluster.wait_receiving(A1).await?;
        let [donor] = cluster.lose_volumes([A0]).await?;
        assert!(cluster.is_receiving(&receiver).await?, "the move was over too soon");
        cluster.wait_refilled(&donor).await?;
        audit_moves(&mut monitor, A0, &[joins(A1), replaced(A0)]).await?;
        let placement = cluster.placement().await?;
        let mut group = placement.instances.values().filter(|member| member.group == "a");
        assert!(group.all(|member| member.shards.len() == 6), "the replacement took other shards:\n{placement}");
        monitor.finish().await.map(drop)
    });
}
