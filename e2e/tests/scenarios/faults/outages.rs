//! etcd and coordinators that hang, go away, or lose a reply.

use e2e::prelude::*;
use e2e::{Link, OwnEtcd, Proxy};

use super::{A0, A1, B0, C0, audit_moves, joins, leaves, replaced, with_own_config};

const DETOUR: &str = "through a coordinator";

/// A coordinator may answer from its cache, or not at all.
async fn wait_until_etcd_is_missed(cluster: &Cluster, is_missed: bool) -> Result<()> {
    let misses = |status: &Value| {
        !find(&status["blockers"], "gate", "TopologyKnown").is_null() || status["notices"].to_string().contains(DETOUR)
    };
    let what = if is_missed { "etcd is missed" } else { "etcd is back" };
    cluster.wait_status(what, |status| (misses(status) == is_missed).then_some(())).await
}

#[test]
#[ignore = "needs the lab"]
fn etcd() {
    scenario(async |lab| {
        // The nodes reach etcd directly, and the operator through the proxy.
        let mut etcd = OwnEtcd::new(lab).await?;
        let proxy = Proxy::start(&etcd.address().to_string()).await?;
        let manifest = with_own_config(lab, &etcd.url()).await?;
        let cluster =
            lab.create(&manifest.spec(json!({"etcdEndpoints": [format!("http://{}", proxy.address())]}))).await?;
        let mut monitor = cluster.monitor().await?;

        // Unknown counts as disturbed, so a restart waits.
        let held = cluster.pod(B0).await?;
        etcd.pause().await?;
        lab.kubectl(&["rollout", "restart", "statefulset/metrics-rep1"]).await?;
        cluster.wait_blocker("TopologyKnown").await?;
        cluster.wait_blocker_naming("PodsUpdated", &["metrics-rep1"]).await?;
        let now = cluster.pod(B0).await?;
        assert!(now.uid() == held.uid() && !now.is_terminating(), "a pod was restarted while etcd hung");
        etcd.resume().await?;
        cluster.wait_restarted(&held).await?;
        audit_moves(&mut monitor, B0, &[]).await?;

        cluster.resize(&[2, 1, 1]).await?;
        cluster.wait_receiving(A1).await?;
        etcd.kill().await?;
        wait_until_etcd_is_missed(&cluster, true).await?;
        etcd.start().await?;
        wait_until_etcd_is_missed(&cluster, false).await?;
        cluster.wait_settled().await?;
        audit_moves(&mut monitor, A1, &[joins(A1)]).await?;

        // A whole move passes while the operator's watch is cut, and its history is gone when the watch returns.
        proxy.set(Link::Down);
        cluster.wait_notice(DETOUR, true).await?;
        cluster.resize(&[1, 1, 1]).await?;
        cluster.wait_settled().await?;
        audit_moves(&mut monitor, A1, &[leaves(A1)]).await?;
        etcd.compact().await?;
        proxy.set(Link::Up);
        wait_until_etcd_is_missed(&cluster, false).await?;

        // Only a replace names this endpoint.
        proxy.lose_reply_to("127.0.0.1:1");
        let [lost] = cluster.lose_volumes([C0]).await?;
        cluster.wait_refilled(&lost).await?;
        assert!(proxy.has_lost_the_reply(), "the replace did not go through etcd");
        audit_moves(&mut monitor, C0, &[replaced(C0)]).await?;
        monitor.finish().await.map(drop)
    });
}

#[test]
#[ignore = "needs the lab"]
fn coordinators() {
    scenario(async |lab| {
        let proxy = Proxy::start(&format!("{C0}.m3dbnode-metrics.{}.svc.cluster.local.:7201", lab.namespace())).await?;
        let external = json!({"externalCoordinator": {"serviceEndpoint": proxy.address().to_string()}});
        proxy.lose_reply_to("POST /api/v1/services/m3db/placement/init ");
        let cluster = lab.create(&Manifest::new("metrics").spec(external)).await?;
        assert!(proxy.has_lost_the_reply(), "the placement was not made through the external coordinator");
        let mut monitor = cluster.monitor().await?;

        proxy.set(Link::Hanging);
        cluster.resize(&[2, 1, 1]).await?;
        proxy.wait_abandoned().await?;
        proxy.set(Link::Down);
        cluster.wait_blocker("WriteAccepted").await?;
        assert!(monitor.audit().await?.is_quiet());

        proxy.lose_reply_to("POST /api/v1/services/m3db/placement ");
        proxy.set(Link::Up);
        cluster.wait_settled().await?;
        assert!(proxy.has_lost_the_reply(), "the node was not added through the external coordinator");
        audit_moves(&mut monitor, A1, &[joins(A1)]).await?;
        monitor.finish().await.map(drop)
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_new_namespace_and_a_hanging_etcd_leave_every_node_in_the_service() {
    scenario(async |lab| {
        let etcd = OwnEtcd::new(lab).await?;
        // The probe's patience is cut to a few seconds.
        let probe = json!({"periodSeconds": 1, "timeoutSeconds": 2, "failureThreshold": 3});
        let tick = json!({"minimumInterval": "20s", "seriesBatchSize": 512, "perSeriesSleepDuration": "100us"});
        let anywhere = |manifest: Manifest, index| manifest.group(index, json!({"nodeAffinityTerms": null}));
        let manifest = (0..3).fold(Manifest::new("metrics"), anywhere).spec(json!({
            "etcdEndpoints": [etcd.url()],
            "configOverrides": {"db": {"tick": tick}},
            "podTemplate": {"spec": {"containers": [{"name": "m3dbnode", "readinessProbe": probe}]}},
        }));
        let cluster = lab.create(&manifest).await?;
        let mut machines = cluster.each_pod(|pod| text(&pod["spec"]["nodeName"])).await?;
        machines.sort();
        assert_eq!(machines, ["node-1", "node-2", "node-3"], "groups without an affinity were not kept apart");
        cluster.wait_notice("without a majority", false).await?;
        let monitor = cluster.monitor().await?;

        let namespaces = [&manifest.json()["spec"]["namespaces"][0], &json!({"name": "added", "preset": "10s:2d"})];
        cluster.patch(json!({"namespaces": namespaces})).await?;
        cluster.wait_settled().await?;

        // A probe of M3's usual route would have given up by the time that this ends.
        etcd.pause().await?;
        let usual = "http://127.0.0.1:9002/bootstrappedinplacementornoplacement";
        let keeps_failing = format!("for _ in 1 2 3 4 5; do ! timeout 2 wget -qO- {usual} || exit; done");
        lab.kubectl(&["exec", A0, "--", "sh", "-c", &keeps_failing]).await?;
        assert!(cluster.pods().await?.values().all(Pod::is_ready), "a pod left the Service");
        etcd.resume().await?;
        cluster.wait_settled().await?;
        assert!(monitor.finish().await?.is_quiet());
        Ok(())
    });
}
