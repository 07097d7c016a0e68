//! Everything that can hide a series, one after another, while a real Prometheus writes.

use e2e::prelude::*;
use e2e::{Monitor, OwnEtcd, Phase, Prometheus};

use super::{closing_blocks, restart, wait_complete, wait_for_room};
use crate::faults::{B0, replaced};
use crate::plugin::m3db;

struct Life {
    cluster: Cluster,
    monitor: Monitor,
    prometheus: Prometheus,
}

impl Life {
    /// Waits for Ready, and asks for all that has been acknowledged.
    async fn check(&mut self, step: &str) -> Result<Phase> {
        self.cluster.wait_settled().await?;
        self.prometheus.wait_sent().await?;
        let phase = self.monitor.audit().await?;
        self.cluster.lab().note(&format!("== {step}: {} restarts", phase.went_down.len()));
        Ok(phase)
    }
}

#[test]
#[ignore = "needs the lab"]
fn every_sample_from_prometheus_is_found_at_every_ready() {
    scenario(async |lab| {
        let (mut etcd, blocks) = (OwnEtcd::new(lab).await?, closing_blocks());
        let manifest = Manifest::new("metrics").blocks(blocks).spec(json!({"etcdEndpoints": [etcd.url()]}));
        let cluster = lab.create(&manifest).await?;
        let (monitor, prometheus) = (cluster.monitor().await?, Prometheus::start(&cluster).await?);
        monitor.expect(prometheus.ledger())?;
        let mut life = Life { cluster: cluster.clone(), monitor, prometheus };
        cluster.wait_flushed(blocks).await?;
        life.check("created, and a block flushed").await?;

        restart(&cluster).await?;
        assert_eq!(life.check("restarted").await?.went_down.len(), 3);

        cluster.patch(json!({"image": NEXT_IMAGE})).await?;
        cluster.wait_reason("Ready", "UpdatePending").await?;
        cluster.annotate("update=enabled").await?;
        assert_eq!(life.check("upgraded").await?.went_down.len(), 3);

        wait_for_room(blocks, 3).await;
        cluster.resize(&[2, 2, 2]).await?;
        assert_eq!(life.check("grown to 6").await?.changes.len(), 3);
        etcd.save_snapshot().await?;

        wait_for_room(blocks, 1).await;
        let old = cluster.pod(B0).await?;
        lab.kubectl(&["annotate", "pod", B0, &key("replace=true")]).await?;
        cluster.wait_refilled(&old).await?;
        assert_eq!(life.check("a node replaced").await?.changes, [replaced(B0)]);

        wait_for_room(blocks, 3).await;
        cluster.resize(&[1, 1, 1]).await?;
        assert_eq!(life.check("shrunk to 3").await?.changes.len(), 3);

        // It has four nodes that are gone, and lacks one that now holds a whole replica.
        let (ids, placement) = (cluster.each_pod(Pod::host_id).await?, cluster.placement().await?);
        etcd.restore_snapshot().await?;
        cluster.wait_reason("Stalled", "EtcdWentBack").await?;
        m3db(lab, "restore metrics", "", 0).await?;
        cluster.wait_condition("Stalled", false).await?;
        life.check("an old etcd snapshot restored").await?;
        assert_eq!((cluster.each_pod(Pod::host_id).await?, cluster.placement().await?), (ids, placement));
        wait_complete(&cluster).await?;

        let readings = life.monitor.readings()?;
        let (owed, late) = life.prometheus.ledger().owed_and_late(blocks);
        lab.note(&format!("== Prometheus wrote {owed} samples, and {late} more that came too late to be owed"));
        lab.note(&format!("== in all: {readings}"));
        assert!(owed > late, "Prometheus did not keep up");
        assert!(readings.at_ready > 0 && readings.between_turns > 0, "the reader slept");
        assert!(readings.service.closed.owed > 0, "no closed block was read");
        life.monitor.finish().await.map(drop)
    });
}
