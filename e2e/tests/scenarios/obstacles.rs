//! What keeps a valid cluster from starting shows in its status, by name. No database runs here.

use e2e::prelude::*;

use crate::recorded::Recording;

/// The quota `no-pods`.
pub async fn forbid_pods(lab: &Lab) -> Result<()> {
    lab.kubectl(&["create", "quota", "no-pods", "--hard=pods=0"]).await?;
    lab.kubectl(&["wait", "--for=jsonpath={.status.used.pods}=0", "quota/no-pods", "--timeout=3m"]).await.map(drop)
}

#[test]
#[ignore = "needs the lab"]
fn a_quota() {
    scenario(async |lab| {
        forbid_pods(lab).await?;
        let cluster = lab.apply(&Manifest::new("metrics").sizes(&[1])).await?;
        cluster.wait_blocker_naming("PodNotBroken", &["metrics-rep0-0", "quota", "no-pods"]).await.map(drop)
    });
}

#[test]
#[ignore = "needs the lab"]
fn pod_security() {
    scenario(async |lab| {
        lab.kubectl(&["label", "namespace", lab.namespace(), "pod-security.kubernetes.io/enforce=baseline"]).await?;
        let by_default = Manifest::new("metrics").unschedulable().spec(json!({"securityContext": null}));
        let cluster = lab.apply(&by_default).await?;
        cluster.wait_blocker_naming("PodNotBroken", &["metrics-rep0-0", "PodSecurity", "SYS_RESOURCE"]).await.map(drop)
    });
}

#[test]
#[ignore = "needs the lab"]
fn an_unschedulable_pod_and_an_unreachable_etcd() {
    scenario(async |lab| {
        let no_etcd = json!({"etcdEndpoints": ["http://no-such-etcd:2379"]});
        let cluster = lab.apply(&Manifest::new("metrics").unschedulable().spec(no_etcd)).await?;
        cluster.wait_blocker_naming("PodNotBroken", &["metrics-rep0-0", "node affinity"]).await?;
        cluster.wait_blocker_naming("TopologyKnown", &["no-such-etcd"]).await?;
        cluster.delete().await
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_placement_that_disagrees() {
    scenario(async |lab| {
        // Three replicas of 24 shards, in the zone `embedded`.
        Recording::load(lab)?.store_topology(&[]).await?;
        let (etcd, environment) = (lab.etcd().await?, lab.cluster("metrics").environment());
        let placement = etcd.placement(&environment).await?;
        let manifest = || Manifest::new("metrics").spec(json!({"keepEtcdDataOnDelete": true}));
        for (manifest, words) in [
            (manifest().sizes(&[1]), ["spec.replicationFactor", "3"]),
            (manifest(), ["spec.numberOfShards", "24"]),
            (manifest().spec(json!({"numberOfShards": 24, "zone": "east"})), ["spec.zone", "embedded"]),
        ] {
            let (keys, cluster) = (etcd.keys(&environment).await?, lab.apply(&manifest).await?);
            cluster.wait_reason("Stalled", "KeysForeign").await?;
            assert_eq!(etcd.keys(&environment).await?, keys);
            cluster.annotate("take-over-keys=true").await?;
            cluster.wait_blocker_naming("PlacementMatchesSpec", &words).await?;
            assert_eq!(cluster.wait_reason("Stalled", "PlacementMismatch").await?["status"], "True");
            assert_eq!(lab.names(Kind::StatefulSet, "").await?, [""; 0]);
            cluster.delete().await?;
        }
        assert!(etcd.placement(&environment).await? == placement, "the placement was written");
        Ok(())
    });
}
