//! Upgrading the operator from 0.15, and going back to it. `scripts/test` builds that version from Git's history.

use e2e::prelude::*;
use e2e::release::PUSHED_CHART;

use crate::faults::{A0, A1, B0, C0, with_own_config};
use crate::plugin::{expect, m3db};

/// Runs Helm on the operator's release, and waits until no pod of the operator from before that is left.
async fn change_operator(lab: &Lab, verb: &str, arguments: &[&str]) -> Result<()> {
    let operator = lab.operator();
    let earlier = operator.lab().names(Kind::Pod, "").await?;
    operator.lab().helm(&[&[verb, "m3db-operator"], arguments].concat()).await?;
    eventually("the earlier operator to stop", async || {
        let running = operator.lab().names(Kind::Pod, "").await?;
        ensure!(earlier.iter().all(|pod| !running.contains(pod)), "{running:?} run");
        Ok(())
    })
    .await
}

async fn install_released(lab: &Lab) -> Result<()> {
    let chart = std::env::var("RELEASED_CHART").context("run this with scripts/test, which builds 0.15")?;
    change_operator(lab, "upgrade", &[&chart, "--set=image.tag=released,replicas=1", "--force-conflicts"]).await
}

async fn upgrade(lab: &Lab) -> Result<()> {
    change_operator(lab, "upgrade", &[&PUSHED_CHART[..], &["--reuse-values", "--set=image.tag="]].concat()).await?;
    assert_eq!(lab.operator().image().await?, lab.released_image().await?);
    Ok(())
}

/// An edit that asks for nothing. Status of its generation can only be from the operator that runs now.
async fn be_seen(cluster: &Cluster) -> Result<Value> {
    cluster.patch(json!({"preventScaleDown": true})).await?;
    cluster.wait_status("the operator has seen it", |status| Some(status.clone())).await
}

/// Each process in the Kubernetes namespace, by its pod's name. Any restart changes or adds one.
async fn processes(lab: &Lab) -> Result<Vec<(String, String, u64)>> {
    let pods = lab.list(Kind::Pod, "").await?.into_iter().map(Pod).filter(|pod| !pod.is_terminating());
    Ok(pods.map(|pod| (pod.name().to_owned(), pod.uid().to_owned(), pod.restarts())).collect())
}

fn condition<'a>(status: &'a Value, name: &str) -> &'a Value {
    find(&status["conditions"], "type", name)
}

fn automatic_with_coordinators() -> Value {
    json!({"rollout": {"trigger": "Automatic"}, "coordinator": {"image": IMAGE, "replicas": 1}})
}

/// One node with a generated config and no affinity, which is where our defaults show most.
fn plain() -> Manifest {
    let manifest = Manifest::new("plain").sizes(&[1]).group(0, json!({"nodeAffinityTerms": null}));
    manifest.spec(json!({"rollout": {"trigger": "Automatic"}}))
}

#[test]
#[ignore = "needs the lab, and 0.15 in Git's history"]
fn an_upgrade_in_mid_rollout_restarts_nothing_extra() {
    scenario(async |lab| {
        install_released(lab).await?;
        let canary = json!({"rollout": {"steps": [{"pods": 1}, {"pause": {}}]}});
        let manifest = with_own_config(lab, LAB_ETCD).await?.sizes(&[2, 1, 1]);
        // 0.15 has M3 read this as a variable, and today it would be text.
        let dollars = json!({"coordinator": {"configOverrides": {"logging": {"fields": {"host": "$HOSTNAME"}}}}});
        let manifest = manifest.spec(automatic_with_coordinators()).spec(canary).spec(dollars);
        let (cluster, plain) = tokio::try_join!(lab.create(&manifest), async { lab.create(&plain()).await })?;
        // By ID, since the restart under 0.15 leaves holes in that node's index.
        let mut monitor = cluster.monitor_by_id().await?;
        cluster.wait_snapshot(A0).await?;
        cluster.patch(json!({"image": NEXT_IMAGE})).await?;
        cluster.wait_blocker("Promoted").await?;
        let mut restarted = monitor.audit().await?.went_down;
        let (before, was) = (processes(lab).await?, cluster.get().await?["status"].take());
        let at_rest = plain.wait_ready().await?;
        assert!(condition(&at_rest, "AnswersComplete").is_null(), "this is not 0.15");
        expect(lab, "reindex plain", "", 1, &["upgrade it first"]).await?;

        upgrade(lab).await?;
        let (status, still_at_rest) = tokio::try_join!(be_seen(&cluster), be_seen(&plain))?;
        for field in ["revision", "phase", "step", "updatedPods"] {
            assert_eq!(status["rollout"][field], was["rollout"][field], "{field}");
        }
        for field in ["status", "lastTransitionTime"] {
            assert_eq!(condition(&still_at_rest, "Ready")[field], condition(&at_rest, "Ready")[field], "{field}");
        }
        assert_eq!(condition(&still_at_rest, "AnswersComplete")["status"], "False");

        m3db(lab, "promote metrics", "", 0).await?;
        cluster.wait_ready().await?;
        let phase = monitor.audit().await?;
        assert!(phase.placements.is_empty(), "the placement was written");
        assert_eq!(cluster.each_pod(Pod::image).await?, [NEXT_IMAGE; 4]);
        let after = processes(lab).await?;
        let gone: Vec<_> = before.iter().filter(|it| !after.contains(it)).map(|(name, ..)| name.clone()).collect();
        assert_eq!((phase.went_down.len(), after.len()), (gone.len(), before.len()), "{phase:?} {after:?}");
        restarted.extend(gone);
        restarted.sort();
        assert_eq!(restarted, [A0, A1, B0, C0], "each node restarts once for its image, and no other pod does");

        // The revision before this one is as 0.15 stored it, and has nothing to do with the fault.
        cluster.patch(json!({"coordinator": {"image": "quay.io/m3db/m3dbnode:absent"}})).await?;
        expect(lab, "undo metrics --tier nodes", "", 1, &[&format!("{NEXT_IMAGE} → {IMAGE}"), "--yes"]).await?;
        expect(lab, "undo metrics", "", 0, &["spec.coordinator.image"]).await?;
        assert_eq!(cluster.get().await?["spec"]["image"], NEXT_IMAGE);

        // The changelog's first step mends the index of the node that restarted under 0.15.
        cluster.patch(json!({"rollout": {"steps": null}})).await?;
        assert_eq!(cluster.wait_reason("AnswersComplete", "IndexSuspect").await?["status"], "False");
        m3db(lab, "restart metrics", "", 0).await?;
        cluster.wait_condition("AnswersComplete", true).await?;
        cluster.wait_settled().await?;
        monitor.start_reading().await?;
        monitor.finish().await?;

        expect(lab, "status plain", "", 0, &["IndexSuspect"]).await?;
        let pod = plain.pod("plain-rep0-0").await?;
        m3db(lab, "reindex plain", "", 0).await?;
        m3db(lab, "wait plain --timeout 10m", "", 0).await?;
        assert_ne!(plain.pod(pod.name()).await?.uid(), pod.uid());
        plain.wait_condition("AnswersComplete", true).await?;
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab, and 0.15 in Git's history"]
fn a_rollback_restarts_nothing_and_leaves_clusters_that_it_can_manage() {
    scenario(async |lab| {
        install_released(lab).await?;
        upgrade(lab).await?;
        let manifest = Manifest::new("metrics").spec(automatic_with_coordinators());
        let (cluster, plain) = tokio::try_join!(lab.create(&manifest), async { lab.create(&plain()).await })?;
        let mut monitor = cluster.monitor().await?;
        let before = processes(lab).await?;
        plain.wait_condition("AnswersComplete", true).await?;

        change_operator(lab, "rollback", &[]).await?;
        for status in <[_; 2]>::from(tokio::try_join!(be_seen(&cluster), be_seen(&plain))?) {
            assert!(condition(&status, "AnswersComplete").is_null(), "this is not 0.15");
        }
        tokio::try_join!(cluster.wait_ready(), plain.wait_ready())?;
        assert!(monitor.audit().await?.is_quiet());
        assert_eq!(processes(lab).await?, before);

        // Its successor has today's volume check, and gets its host ID from 0.15.
        let pod = cluster.delete_pod(A0).await?;
        cluster.wait_restarted(&pod).await?;
        let phase = monitor.finish().await?;
        assert_eq!((phase.went_down, phase.changes), (vec![A0.to_owned()], vec![]));
        Ok(())
    });
}
