//! Replacing an installation of the Go operator with ours.

use std::path::Path;

use e2e::prelude::*;

use crate::recorded::{Recording, wait_serving};

const CRD: &str = "crd/m3dbclusters.operator.m3db.io";

async fn install_old_chart(lab: &Lab, chart: &str) -> Result<()> {
    lab.operator().remove().await?;
    // As Helm 3 did.
    lab.helm(&["install", "m3db-operator", chart, "--server-side=false", "--wait"]).await.map(drop)
}

async fn upgrade_to_ours(lab: &Lab) -> Result<()> {
    let crd_uid = async || lab.kubectl(&["get", CRD, "-o", "jsonpath={.metadata.uid}"]).await;
    let before = crd_uid().await?;
    lab.helm(&["upgrade", "m3db-operator", &lab.released_chart(), "--reuse-values", "--wait"]).await?;
    ensure!(crd_uid().await? == before, "the CRD was made anew");
    let sets = lab.names(Kind::StatefulSet, "").await?;
    ensure!(!sets.iter().any(|set| set == "m3db-operator"), "the old operator's StatefulSet is still there");
    Ok(())
}

#[test]
#[ignore = "needs the lab"]
fn a_helm_upgrade_keeps_the_crd_and_its_clusters() {
    scenario(async |lab| {
        install_old_chart(lab, "e2e/old-chart").await?;
        let manifest = Manifest::new("metrics").unschedulable();
        let cluster = eventually("the old CRD", async || lab.apply(&manifest).await).await?;
        let before = cluster.get().await?;

        upgrade_to_ours(lab).await?;
        cluster.wait_sets().await?;
        let after = cluster.get().await?;
        assert_eq!((&after["metadata"]["uid"], &after["spec"]), (&before["metadata"]["uid"], &before["spec"]));
        assert!(cluster.patch(json!({"numberOfShards": 24})).await.is_err(), "the CRD still has the old schema");
        Ok(())
    });
}

/// A checkout of the Go operator. `scripts/test` publishes its binary as the image that its chart and bundle name.
fn go_operator_repository() -> String {
    std::env::var("GO_OPERATOR_REPO").expect("GO_OPERATOR_REPO")
}

/// Has the Go operator build a cluster, and then makes the switch under the writer.
async fn switch_under_load(lab: &Lab, switch: impl AsyncFnOnce(&Cluster) -> Result<()>) -> Result<()> {
    let (manifest, cluster) = (Recording::load(lab)?.manifest()?, lab.cluster("metrics"));
    eventually("the old CRD", async || lab.apply_object(&manifest).await).await?;
    wait_serving(&cluster).await?;
    e2e::Sample::write(&cluster).await?;
    let monitor = cluster.monitor().await?;
    let uids = cluster.each_pod(Pod::uid).await?;

    switch(&cluster).await?;
    cluster.wait_ready().await?;
    let phase = monitor.finish().await?;
    ensure!(phase.is_quiet(), "the switch disturbed the cluster: {phase:?}");
    ensure!(cluster.each_pod(Pod::uid).await? == uids, "a pod was replaced");
    lab.apply_object(&manifest).await?;
    cluster.wait_ready().await.context("the user's own manifest, applied again").map(drop)
}

#[test]
#[ignore = "needs the lab, GO_OPERATOR and GO_OPERATOR_REPO"]
fn from_the_go_operators_chart() {
    let repository = go_operator_repository();
    scenario(async |lab| {
        install_old_chart(lab, &format!("{repository}/helm/m3db-operator")).await?;
        switch_under_load(lab, async |_| upgrade_to_ours(lab).await).await
    });
}

#[test]
#[ignore = "needs the lab, GO_OPERATOR and GO_OPERATOR_REPO"]
fn from_the_go_operators_bundle() {
    let repository = go_operator_repository();
    scenario(async |lab| {
        lab.operator().remove().await?;
        let default = lab.in_namespace("default");
        let bundle = Path::new(&repository).join("bundle.yaml");
        default.kubectl(&["apply", "-f", bundle.to_str().context("not UTF-8")?]).await?;
        let stop_it = async || default.kubectl(&["delete", "statefulset", "m3db-operator", "--ignore-not-found"]).await;

        let outcome = switch_under_load(lab, async |cluster| {
            default.kubectl(&["apply", "-f", &lab.released("bundle.yaml")]).await?;
            cluster.wait_blocker_naming("LegacyOperatorStopped", &["default/m3db-operator-0"]).await?;
            for set in cluster.wait_sets().await? {
                ensure!(set["metadata"]["annotations"][key("revision")].is_null(), "adopted beside the Go operator");
            }
            stop_it().await.map(drop)
        })
        .await;
        // Left running, it would hold up every later scenario.
        stop_it().await?;
        outcome
    });
}
