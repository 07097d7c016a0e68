//! Machines that are drained, and one that is gone.

use e2e::Breakdown;
use e2e::prelude::*;
use futures::StreamExt;
use futures::future::try_join_all;

use crate::faults::{A0, B0, C0, WRITES, approve, audit_moves, replaced, wait_evictable, went_down};
use crate::plugin::expect;

const MACHINES: [&str; 3] = ["node-1", "node-2", "node-3"];

/// Drains the pods with this cluster label, all at once. Volumes are local, so each node is uncordoned when it is empty.
async fn drain(cluster: &Cluster, label: &str, nodes: &[&str]) -> Result<()> {
    let lab = cluster.lab();
    let pods = format!("--pod-selector={} in ({label})", key("cluster"));
    let drain = async |node: &str| {
        lab.kubectl(&["drain", node, &pods, "--delete-emptydir-data", "--timeout=10m"]).await?;
        lab.note(&format!("{node} is drained"));
        lab.kubectl(&["uncordon", node]).await
    };
    try_join_all(nodes.iter().map(|node| drain(node))).await?;
    cluster.wait_settled().await
}

/// Only ever fails.
async fn until_two_members_are_down(cluster: &Cluster) -> Result<()> {
    let members = format!("{}={}.etcd", key("cluster"), cluster.name());
    let config = kube::runtime::watcher::Config::default().labels(&members);
    let mut changes = std::pin::pin!(kube::runtime::watcher(cluster.lab().api(Kind::Pod), config));
    while changes.next().await.is_some() {
        // Not by the pod's own readiness, whose gate an election can close for a moment.
        let is_up = |pod: &Value| {
            pod["status"]["containerStatuses"][0]["ready"] == true && pod["metadata"]["deletionTimestamp"].is_null()
        };
        let up = cluster.lab().list(Kind::Pod, &members).await?.into_iter().filter(is_up);
        ensure!(up.count() >= 2, "etcd has lost its quorum");
    }
    anyhow::bail!("the watch has ended")
}

#[test]
#[ignore = "needs the lab"]
fn three_drains_at_once_take_one_zone_after_another() {
    scenario(async |lab| {
        // A drain selects pods in every namespace, so this name is no other scenario's.
        let cluster = lab.create(&Manifest::new("drained").with_managed_etcd()).await?;
        let etcd = cluster.etcd().await?;
        let mut monitor = cluster.monitor().await?;
        let (pods, ids) = (cluster.each_pod(Pod::name).await?, cluster.each_pod(Pod::host_id).await?);

        for is_rolling_out in [false, true] {
            if is_rolling_out {
                let first = cluster.pod(&pods[0]).await?;
                cluster.patch(json!({"image": NEXT_IMAGE})).await?;
                approve(&cluster).await?;
                cluster.wait_successor(&first).await?;
            }
            let member = cluster.pod("drained-etcd1-0").await?;
            // No zone has room for an evicted pod, so drains that run at once must keep to one budget.
            let drains = async {
                if is_rolling_out {
                    drain(&cluster, "drained", &MACHINES).await?;
                    return drain(&cluster, "drained.etcd", &MACHINES).await;
                }
                for machine in MACHINES {
                    drain(&cluster, "drained,drained.etcd", &[machine]).await?;
                }
                Ok(())
            };
            tokio::select! {
                outcome = drains => outcome?,
                outcome = until_two_members_are_down(&cluster) => outcome?,
            }
            assert_ne!(cluster.pod(member.name()).await?.uid(), member.uid());
            eventually("etcd to take a write", async || etcd.put("drained", b"").await).await?;
            let phase = monitor.audit().await?;
            assert_eq!(went_down(&phase), pods);
            assert_eq!(phase.most_down_at_once, 1, "{:?}", phase.went_down);
            assert!(phase.placements.is_empty(), "shards moved");
        }
        assert_eq!(cluster.each_pod(Pod::image).await?, [NEXT_IMAGE; 3]);
        assert_eq!(cluster.each_pod(Pod::host_id).await?, ids);
        monitor.finish().await.map(drop)
    });
}

#[test]
#[ignore = "needs the lab"]
fn one_replica_does_not_block_a_drain() {
    scenario(async |lab| {
        let cluster = lab.create(&Manifest::new("single").sizes(&[2])).await?;
        let mut monitor = cluster.monitor().await?;

        monitor.suspend(WRITES)?;
        drain(&cluster, "single", &["node-1"]).await?;
        monitor.resume().await?;
        let phase = monitor.finish().await?;
        assert_eq!(went_down(&phase), ["single-rep0-0", "single-rep0-1"]);
        assert!(phase.placements.is_empty(), "shards moved");
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_machine_is_gone_with_its_volume() {
    scenario(async |lab| {
        // Group c has two machines to itself.
        let zones =
            |zones: &[&str]| json!({"nodeAffinityTerms": [{"key": "topology.kubernetes.io/zone", "values": zones}]});
        let manifest = Manifest::new("metrics").group(1, zones(&["zone-a"])).group(2, zones(&["zone-b", "zone-c"]));
        let cluster = lab.create(&manifest).await?;
        let mut monitor = cluster.monitor().await?;
        let stranded = cluster.pod(C0).await?;
        let (machine, placement) = (text(&stranded["spec"]["nodeName"]), cluster.placement().await?);
        // Groups a and b share the first zone's only machine.
        cluster.wait_notice("node-1", true).await?;
        wait_evictable(lab, &[A0, B0], &[]).await?;

        // The Service sends writes to the dead pod until the operator has noticed.
        monitor.suspend(WRITES)?;
        let breakdown = Breakdown::begin(lab, "stop", machine).await?;
        let names_it = |status: &Value| status["state"] == "yellow" && status["blockers"].to_string().contains(machine);
        cluster.wait_status("yellow, with the machine named", |status| names_it(status).then_some(())).await?;
        wait_evictable(lab, &[], &[A0, B0]).await?;
        lab.wait_object(Kind::Pod, C0, "to be unready", |pod| !Pod(pod.clone()).is_ready()).await?;
        monitor.resume().await?;
        expect(lab, "status metrics", "", 0, &[C0, machine]).await?;
        let ready = r#"--output=jsonpath={.status.conditions[?(@.type=="Ready")].status}"#;
        assert_eq!(lab.kubectl(&["get", "node", machine, ready]).await?, "True", "Kubernetes noticed it first");

        lab.kubectl(&["delete", "node", machine]).await?;
        cluster.wait_successor(&stranded).await?;

        let stalled = cluster.wait_reason("Stalled", "MachineGone").await?;
        for word in [C0, machine, &key("replace=true")] {
            assert!(text(&stalled["message"]).contains(word), "{word} is not named: {stalled}");
        }
        assert_eq!(cluster.placement().await?, placement);
        assert!(lab.get(Kind::Claim, "m3db-data-metrics-rep2-0").await?["metadata"]["deletionTimestamp"].is_null());

        lab.kubectl(&["annotate", "pod", C0, &key("replace=true")]).await?;
        cluster.wait_refilled(&stranded).await?;
        assert_ne!(cluster.pod(C0).await?["spec"]["nodeName"], machine);
        audit_moves(&mut monitor, C0, &[replaced(C0)]).await?;
        monitor.finish().await?;
        breakdown.end().await
    });
}
