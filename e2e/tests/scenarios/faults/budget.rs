//! The disruption budget, as the eviction API shows it.

use e2e::prelude::*;

use super::{A0, A1, B0, C0, WRITES_AND_GROUPS, went_down};

const BUDGET: &str = "m3dbnode-metrics";

/// Returns whether a budget let it through.
pub async fn evict(lab: &Lab, pod: &str, query: &str) -> Result<bool> {
    let path = format!("/api/v1/namespaces/{}/pods/{pod}/eviction{query}", lab.namespace());
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
    match lab.kubectl_with(&["create", "--raw", &path, "-f", "-"], &eviction.to_string()).await {
        Err(error) if error.root_cause().to_string().contains("disruption budget") => Ok(false),
        outcome => outcome.map(|_| true),
    }
}

async fn would_evict(lab: &Lab, pod: &str) -> Result<bool> {
    evict(lab, pod, "?dryRun=All").await
}

pub async fn wait_evictable(lab: &Lab, allowed: &[&str], refused: &[&str]) -> Result<()> {
    eventually(&format!("{allowed:?} to be evictable, and {refused:?} not"), async || {
        for pod in allowed.iter().chain(refused) {
            ensure!(would_evict(lab, pod).await? == allowed.contains(pod), "it is otherwise for {pod}");
        }
        Ok(())
    })
    .await
}

#[test]
#[ignore = "needs the lab"]
fn its_three_shapes_and_a_users_own() {
    scenario(async |lab| {
        let cluster = lab.create(&Manifest::new("metrics").sizes(&[2, 1, 1])).await?;
        let mut monitor = cluster.monitor().await?;
        let all = [A0, A1, B0, C0];
        wait_evictable(lab, &all, &[]).await?;

        let selector = format!("--selector={}", cluster.pod_selector());
        lab.kubectl(&["create", "poddisruptionbudget", "mine", &selector, "--max-unavailable=1"]).await?;
        cluster.wait_notice("budget mine", true).await?;
        // A pod under two budgets would be an error here.
        wait_evictable(lab, &all, &[]).await?;
        assert_eq!(lab.names(Kind::Budget, "").await?, ["mine"]);
        lab.kubectl(&["delete", "poddisruptionbudget", "mine"]).await?;
        lab.wait_object(Kind::Budget, BUDGET, "to come back", |it| it["status"]["disruptionsAllowed"] == 1).await?;
        cluster.wait_notice("budget mine", false).await?;

        // The quota keeps a pod away once it has gone.
        lab.kubectl(&["create", "quota", "no-pods", "--hard=pods=0"]).await?;
        lab.kubectl(&["wait", "--for=jsonpath={.status.used.pods}=4", "quota/no-pods", "--timeout=3m"]).await?;
        assert!(evict(lab, A0, "").await?, "a healthy cluster refused an eviction");
        assert!(!would_evict(lab, B0).await?, "a second group could be evicted");
        wait_evictable(lab, &[A1], &[B0, C0]).await?;

        monitor.suspend(WRITES_AND_GROUPS)?;
        let deleted = cluster.delete_pod(B0).await?;
        wait_evictable(lab, &[], &[A1, C0]).await?;
        let closed = lab.get(Kind::Budget, BUDGET).await?["spec"].take();
        assert!(closed["maxUnavailable"] == 0 && closed["selector"]["matchExpressions"].is_null(), "{closed}");
        lab.kubectl(&["delete", "quota", "no-pods"]).await?;
        cluster.wait_restarted(&deleted).await?;
        monitor.resume().await?;

        wait_evictable(lab, &all, &[]).await?;
        let phase = monitor.finish().await?;
        assert_eq!(went_down(&phase), [A0, B0]);
        assert!(phase.placements.is_empty(), "shards moved");
        Ok(())
    });
}
