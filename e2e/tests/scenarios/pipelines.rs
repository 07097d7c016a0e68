//! What the users of other deploy tools look for in `kubectl m3db`.

use e2e::plugin;
use e2e::prelude::*;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::faults::A0;
use crate::plugin::{expect, m3db};
use crate::tools::Folder;

fn labelled(name: &str, team: &str) -> Value {
    let mut cluster = Manifest::new(name).sizes(&[1]).json().clone();
    cluster["metadata"]["labels"] = json!({"team": team});
    cluster
}

/// Its node selector is deprecated, and draws a warning.
fn deployment(script: &str) -> Value {
    let labels = json!({"team": "a"});
    let container = json!({"name": "app", "image": IMAGE, "command": ["sh", "-c", script], "readinessProbe": {"exec": {"command": ["test", "-e", "/tmp/up"]}, "periodSeconds": 1}});
    let pod = json!({"containers": [container], "terminationGracePeriodSeconds": 0, "nodeSelector": {"beta.kubernetes.io/os": "linux"}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "app", "labels": labels},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}})
}

#[test]
#[ignore = "needs the lab"]
fn a_deploy_selects_warns_and_waits_for_other_workloads() {
    scenario(async |lab| {
        let file = |script| {
            format!("{}\n---\n{}\n---\n{}", labelled("metrics", "a"), labelled("other", "b"), deployment(script))
        };
        let (bad, good) = (file("echo last words; exit 3"), file("touch /tmp/up; exec sleep 9999"));
        let (deploy, plan) = ("deploy -f - -l team=a --timeout 10m", "plan -f - -l team=a --exit-code");
        expect(lab, "deploy -f - -l team=c", &bad, 1, &["no object of the input has team=c"]).await?;
        expect(lab, plan, &bad, 3, &["m3dbcluster/metrics, deployment/app would change"]).await?;

        let printed = m3db(lab, deploy, &bad, 1).await?;
        assert!(printed.contains("deployment/app has failed") && printed.contains("  last words"));
        assert_eq!(printed.matches("warning: deployment/app: ").count(), 1);
        expect(lab, deploy, &good, 0, &["deployment/app: ✔ ready", "metrics: ✔ ready"]).await?;
        assert_eq!(lab.names(Kind::Cluster, "").await?, ["metrics"]);

        m3db(lab, plan, &good, 0).await?;
        expect(lab, plan, &bad, 3, &["\ndeployment/app would change"]).await?;
        expect(lab, "wait metrics --for pause", "", 1, &["will not pause"]).await
    });
}

#[test]
#[ignore = "needs the lab"]
fn clusters_are_edited_steered_together_and_their_logs_followed() {
    scenario(async |lab| {
        let [cluster, other] = ["metrics", "other"].map(|name| lab.cluster(name));
        for name in ["metrics", "other"] {
            lab.apply_object(&labelled(name, "a")).await?;
        }
        tokio::try_join!(cluster.wait_ready(), other.wait_ready())?;
        let mut follower = plugin(&["logs", "metrics", "--follow", "--tail=0", "-n", lab.namespace()])?;
        let mut followed = BufReader::new(follower.stdout.take().context("no stdout")?).lines();

        expect(lab, "scale metrics --nodes-per-group 2 --group z", "", 1, &["no group z; it has a"]).await?;
        expect(lab, "scale metrics --nodes-per-group 0", "", 1, &["numInstances"]).await?;
        expect(lab, "scale metrics --coordinators 2", "", 1, &["runs no coordinators"]).await?;
        expect(lab, "scale metrics --nodes-per-group 2 --dry-run", "", 0, &["1 → 2", "6 shards would move"]).await?;
        assert_eq!(cluster.get().await?["metadata"]["generation"], 1);
        expect(lab, "scale metrics --nodes-per-group 2 --wait", "", 0, &["ready, with 2/2 nodes"]).await?;
        while !followed.next_line().await?.context("it has ended")?.starts_with("[metrics-rep0-1] ") {}
        drop(follower);

        let tails = m3db(lab, "logs metrics --group a --tail 1 --since 1h", "", 0).await?;
        assert_eq!(
            Vec::from_iter(tails.lines().flat_map(|it| it.split(' ').next())),
            ["[metrics-rep0-0]", "[metrics-rep0-1]"]
        );
        expect(lab, "logs metrics --follow -c none", "", 1, &["container none is not valid"]).await?;
        expect(lab, "logs metrics --tier etcd", "", 1, &["has no pod of etcd"]).await?;
        expect(lab, "logs other --previous", "", 1, &["none of these pods has restarted"]).await?;
        lab.kill_container(&other.pod("other-rep0-0").await?).await?;
        eventually("its earlier log", async || expect(lab, "logs other -p", "", 0, &["[other-rep0-0] "]).await).await?;

        let folder = Folder::new()?;
        m3db(lab, &format!("export -l team=a --to {}", folder.path()), "", 0).await?;
        let written = std::fs::read_to_string(format!("{}/{}.other.yaml", folder.path(), lab.namespace()))?;
        assert_eq!(written, m3db(lab, "export other", "", 0).await?);
        expect(lab, "abort -l team=a", "", 1, &["it failed for 2 of 2 clusters"]).await?;
        expect(lab, "pause -l team=b", "", 1, &["no M3DBCluster with team=b"]).await?;

        cluster.patch(json!({"image": "quay.io/m3db/m3dbnode:absent"})).await?;
        other.patch(json!({"image": NEXT_IMAGE})).await?;
        expect(lab, "update -l team=a", "", 1, &["metrics cannot become ready", "Left as they were", "/other"]).await?;
        assert_eq!(other.each_pod(Pod::image).await?, [IMAGE]);
        expect(lab, &format!("set image metrics {NEXT_IMAGE} --wait"), "", 0, &["absent → ", "✔ ready"]).await?;
        assert_eq!(cluster.pod(A0).await?.image(), NEXT_IMAGE);

        // The edit before it is somebody else's.
        expect(lab, &format!("set image other {IMAGE}-absent"), "", 0, &["An update waits for approval"]).await?;
        other.patch(json!({"image": NEXT_IMAGE})).await?;
        expect(lab, "update -l team=a", "", 0, &["metrics: no update waits", "other: ✔ ready"]).await?;
        assert_eq!(other.each_pod(Pod::image).await?, [NEXT_IMAGE]);
        Ok(())
    });
}
