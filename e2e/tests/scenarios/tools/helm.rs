//! Helm 4's `--wait`, on a chart that holds a cluster. Argo CD judges the same real statuses on the way.

use e2e::prelude::*;

use super::{Folder, argocd};

async fn deploy(lab: &Lab, manifest: &Manifest, timeout: &str) -> Result<String> {
    let folder = Folder::new()?;
    let values = folder.write("values.yaml", manifest.json())?;
    let chart = "integrations/helm/m3db-cluster";
    lab.helm(&["upgrade", "--install", manifest.name(), chart, "--values", &values, "--wait", "--timeout", timeout])
        .await
}

/// Without waiting, since Helm claims to have done that.
async fn assert_ready(cluster: &Cluster, image: &str) -> Result<()> {
    let found = cluster.get().await?;
    assert_eq!(found["status"]["observedGeneration"], found["metadata"]["generation"]);
    assert_eq!(find(&found["status"]["conditions"], "type", "Ready")["status"], "True");
    assert_eq!(cluster.each_pod(Pod::image).await?, [image; 2]);
    assert_eq!(argocd::health(&found).await?, "Healthy");
    Ok(())
}

#[test]
#[ignore = "needs the lab"]
fn wait_ends_with_ready_or_stalled() {
    scenario(async |lab| {
        let cluster = lab.cluster("metrics");
        let first = Manifest::new("metrics").sizes(&[2]).spec(json!({"preventScaleDown": true}));
        deploy(lab, &first, "10m").await?;
        assert_ready(&cluster, IMAGE).await?;

        let next = first.clone().spec(json!({"image": NEXT_IMAGE}));
        let unapproved = next.clone().spec(json!({"rollout": {"trigger": "Annotation"}}));
        let complaint = format!("{:#}", deploy(lab, &unapproved, "3s").await.err().context("Helm did not wait")?);
        assert!(complaint.contains("deadline exceeded"), "{complaint}");
        cluster.wait_reason("Ready", "UpdatePending").await?;
        let pending = cluster.get().await?;
        assert_eq!(argocd::health(&pending).await?, "Suspended");
        assert_eq!(argocd::offered(&pending).await?, "restart update");

        let complaint = format!("{:#}", deploy(lab, &first.sizes(&[1]), "2m").await.err().context("Helm succeeded")?);
        lab.note(&complaint);
        assert!(complaint.contains("Failed") && !complaint.contains("deadline exceeded"), "{complaint}");
        assert_eq!(argocd::health(&cluster.get().await?).await?, "Degraded");

        // The stall of the generation before must not fail this one.
        deploy(lab, &next, "10m").await?;
        assert_ready(&cluster, NEXT_IMAGE).await
    });
}
