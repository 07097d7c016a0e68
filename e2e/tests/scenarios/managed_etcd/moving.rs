//! From an etcd of one's own to the managed one, and leaving and coming back with that.

use e2e::prelude::*;
use e2e::{OwnEtcd, Sample, Series};

use crate::day_two::recovery::{copy_volume, wait_until_found};
use crate::faults::{joins, wait_annotation_spent};
use crate::plugin::{expect, m3db};

#[test]
#[ignore = "needs the lab"]
fn a_running_cluster_moves_to_it_with_consent_and_no_failed_write() {
    scenario(async |lab| {
        let mut own = OwnEtcd::new(lab).await?;
        let spec = json!({"etcdEndpoints": [own.url()], "rollout": {"trigger": "Automatic"}});
        expect(lab, "deploy -f -", &Manifest::new("metrics").spec(spec).json().to_string(), 0, &["ready"]).await?;
        let cluster = lab.cluster("metrics");
        let by_hand = format!("_kv/{}/set-by-hand", cluster.environment());
        cluster.etcd().await?.put(&by_hand, b"kept").await?;
        let (early, monitor) = (Sample::write(&cluster).await?, cluster.monitor().await?);
        let (placement, pods) = (cluster.placement().await?, cluster.each_pod(Pod::uid).await?);

        let managed = Manifest::new("metrics").with_managed_etcd().spec(json!({"rollout": {"trigger": "Automatic"}}));
        let steps =
            ["move-etcd=true", "create an etcd of 3 members", "copy the cluster's keys", "3 pods would restart"];
        expect(lab, "plan -f -", &managed.json().to_string(), 0, &steps).await?;
        expect(lab, "deploy -f -", &managed.json().to_string(), 1, &["move-etcd=true"]).await?;
        assert_eq!(cluster.wait_blocker("EtcdMoveConsented").await?["remedy"], "MoveEtcd");
        assert_eq!(cluster.each_pod(Pod::uid).await?, pods);
        assert_eq!(lab.names(Kind::Secret, "").await?, [""; 0]);

        cluster.annotate("move-etcd=true").await?;
        wait_annotation_spent(&cluster, "move-etcd").await?;
        cluster.wait_settled().await?;
        let phase = monitor.finish().await?;
        assert_eq!((phase.went_down.len(), phase.most_down_at_once), (3, 1), "{:?}", phase.went_down);
        assert_eq!(cluster.placement().await?, placement);
        assert!(cluster.etcd().await?.keys(&cluster.environment()).await?.contains_key(&by_hand));
        expect(lab, "undo metrics --yes", "", 1, &["another etcd"]).await?;

        own.kill().await?;
        let monitor = cluster.monitor().await?;
        cluster.resize(&[2, 1, 1]).await?;
        cluster.wait_settled().await?;
        assert_eq!(monitor.finish().await?.changes, [joins("metrics-rep0-1")]);
        early.is_whole().await
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_deleted_cluster_comes_back_with_it_in_place_and_under_another_name() {
    scenario(async |lab| {
        let manifest = Manifest::new("metrics").sizes(&[1]).with_managed_etcd().spec(json!({"etcd": {"replicas": 1}}));
        let (cluster, early) = (lab.create(&manifest).await?, Series::fresh());
        cluster.database()?.write(early).await?;
        wait_until_found(&cluster, early).await?;
        let (ids, export) = (cluster.each_pod(Pod::host_id).await?, m3db(lab, "export metrics", "", 0).await?);
        assert!(!export.contains("Secret"), "{export}");
        let secrets = lab.list(Kind::Secret, "").await?;

        cluster.delete().await?;
        lab.wait_for_none(Kind::Pod, "").await?;
        copy_volume(lab, "m3db-data-metrics-rep0-0", lab, "m3db-data-copy-rep0-0").await?;
        let cluster = lab.create(&manifest).await?;
        assert_eq!((cluster.each_pod(Pod::host_id).await?, lab.list(Kind::Secret, "").await?), (ids, secrets));
        assert!(cluster.database()?.finds(early).await?);

        expect(lab, "import -f - --name copy --timeout 10m", &export, 0, &["ready"]).await?;
        assert!(lab.cluster("copy").database()?.finds(early).await?);
        assert!(lab.cluster("copy").placement().await?.pods().contains("copy-rep0-0"));
        Ok(())
    });
}
