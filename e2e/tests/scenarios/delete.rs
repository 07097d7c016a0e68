//! Deleting a cluster, and what that leaves in etcd.

use e2e::prelude::*;

use crate::faults::wait_annotation_spent;
use crate::plugin::m3db;

fn one_node(name: &str) -> Manifest {
    Manifest::new(name).sizes(&[1])
}

#[test]
#[ignore = "needs the lab"]
fn removes_its_own_keys_and_nobody_elses() {
    scenario(async |lab| {
        let neighbour = lab.apply(&one_node("metrics-2")).await?;
        let cluster = lab.create(&one_node("metrics")).await?;
        neighbour.wait_ready().await?;
        let monitor = neighbour.monitor().await?;
        let etcd = lab.etcd().await?;
        let theirs = etcd.keys(&neighbour.environment()).await?;
        assert!(theirs.len() >= 2 && etcd.keys(&cluster.environment()).await?.len() >= 2);

        cluster.delete().await?;
        assert_eq!(etcd.keys(&cluster.environment()).await?, [].into());
        assert_eq!(etcd.keys(&neighbour.environment()).await?, theirs);
        lab.kubectl(&["delete", "configmap", "m3db-backup-metrics"]).await?;
        for kind in [Kind::StatefulSet, Kind::Service, Kind::ConfigMap, Kind::Budget] {
            lab.wait_for_none(kind, &format!("{}=metrics", key("cluster"))).await?;
        }
        let claim = lab.get(Kind::Claim, "m3db-data-metrics-rep0-0").await?;
        assert!(claim["metadata"]["deletionTimestamp"].is_null(), "the data went without consent");
        assert!(monitor.finish().await?.is_quiet());
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn keep_etcd_data_on_delete_leaves_the_keys_and_a_namesake_does_not_touch_them() {
    scenario(async |lab| {
        let cluster = lab.create(&one_node("metrics").spec(json!({"keepEtcdDataOnDelete": true}))).await?;
        let etcd = lab.etcd().await?;
        let keys = etcd.keys(&cluster.environment()).await?;
        assert!(keys.len() >= 2, "{keys:?}");

        cluster.delete().await?;
        assert_eq!(etcd.keys(&cluster.environment()).await?, keys);

        // Without the claims and the copy, this is what a second Kubernetes on the same etcd sees.
        lab.kubectl(&["delete", "configmap/m3db-backup-metrics", "pvc/m3db-data-metrics-rep0-0"]).await?;
        for has_owner in [true, false] {
            if !has_owner {
                let owner = format!("_kv/{}/m3db-operator.owner", cluster.environment());
                assert_eq!(etcd.client().delete(owner, None).await?.deleted(), 1);
            }
            let keys = etcd.keys(&cluster.environment()).await?;
            lab.apply(&one_node("metrics")).await?;
            assert_eq!(cluster.wait_reason("Stalled", "KeysForeign").await?["status"], "True");
            let status = m3db(lab, "status metrics", "", 0).await?;
            assert!(status.contains(&key("take-over-keys=true")) && !status.contains("accept-data-loss"), "{status}");
            cluster.delete().await?;
            assert_eq!(etcd.keys(&cluster.environment()).await?, keys);
        }

        lab.apply(&one_node("metrics")).await?;
        cluster.wait_reason("Stalled", "KeysForeign").await?;
        cluster.annotate("take-over-keys=true").await?;
        wait_annotation_spent(&cluster, "take-over-keys").await?;
        cluster.delete().await?;
        assert_eq!(etcd.keys(&cluster.environment()).await?, [].into());
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn works_when_no_pod_ever_started() {
    scenario(async |lab| {
        let nowhere = json!({"nodeAffinityTerms": [{"key": "topology.kubernetes.io/zone", "values": ["nowhere"]}]});
        let cluster = lab.apply(&one_node("metrics").group(0, nowhere)).await?;
        let blocker = cluster.wait_blocker("PodNotBroken").await?;
        assert!(blocker.to_string().contains("metrics-rep0-0"), "{blocker}");

        // As a coordinator of the user's own would leave.
        let etcd = lab.etcd().await?;
        etcd.put(&format!("_kv/{}//namespaces", cluster.environment()), b"").await?;
        cluster.delete().await?;
        assert_eq!(etcd.keys(&cluster.environment()).await?, [].into());
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn frozen_holds_a_deletion() {
    scenario(async |lab| {
        let cluster = lab.create(&one_node("metrics")).await?;
        let monitor = cluster.monitor().await?;
        let etcd = lab.etcd().await?;
        let keys = etcd.keys(&cluster.environment()).await?;

        cluster.patch(json!({"frozen": true})).await?;
        cluster.begin_delete().await?;
        cluster.wait_blocker("NotFrozen").await?;
        assert!(monitor.finish().await?.is_quiet());
        assert_eq!(etcd.keys(&cluster.environment()).await?, keys);

        cluster.patch(json!({"frozen": false})).await?;
        cluster.wait_gone().await?;
        assert_eq!(etcd.keys(&cluster.environment()).await?, [].into());
        Ok(())
    });
}
