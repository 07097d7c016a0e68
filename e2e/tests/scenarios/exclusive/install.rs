//! Installing from a release.

use e2e::prelude::*;
use e2e::release::{PUSHED_CHART, VERSION};
use e2e::{repository, run};

use crate::tools::Folder;

#[test]
#[ignore = "needs the lab"]
fn a_release_alone_takes_the_minimal_example_to_ready() {
    scenario(async |lab| {
        lab.operator().remove().await?;
        let folder = Folder::new()?;
        let outside =
            async |command: &[&str], input: &str| run("env", &[&["-C", &folder.path()], command].concat(), input).await;
        outside(&["cp", "-r", &lab.released("."), "."], "").await?;
        outside(&["sha256sum", "--check", "--strict", "SHA256SUMS"], "").await?;
        let crds = outside(&["kubectl", "create", "--dry-run=server", "-f", "crds.yaml", "-o", "name"], "").await?;
        assert_eq!(crds.lines().count(), 2, "{crds}");

        let install = ["helm", "install", "m3db-operator", "--namespace", "m3db-system", "--wait"];
        outside(&[&install[..], &PUSHED_CHART].concat(), "").await?;
        assert_eq!(lab.operator().image().await?, lab.released_image().await?);

        let krew: Value = serde_saphyr::from_str(&outside(&["cat", "m3db.yaml"], "").await?)?;
        let plugin = &krew["spec"]["platforms"][0];
        outside(&["sha256sum", "--check"], &format!("{}  {}", text(&plugin["sha256"]), text(&plugin["uri"]))).await?;
        outside(&["tar", "-xf", text(&plugin["uri"])], "").await?;
        let program = format!("./{}", text(&plugin["bin"]));
        assert!(outside(&[&program, "--version"], "").await?.contains(VERSION));

        outside(&["kubectl", "apply", "-f", "minimal.yaml", "-n", lab.namespace()], "").await?;
        let cluster = lab.cluster("metrics");
        cluster.kubectl_wait_ready().await?;
        assert!(outside(&[&program, "status", "metrics", "-n", lab.namespace()], "").await?.contains("3/3 healthy"));
        assert!(cluster.monitor().await?.finish().await?.is_quiet());

        cluster.delete().await?;
        let manual = std::fs::read_to_string(repository().join("docs/how-to/delete.md"))?;
        let erase = manual.lines().find(|line| line.starts_with("kubectl delete pvc")).context("no such command")?;
        outside(&["sh", "-c", &format!("{erase} --namespace {}", lab.namespace())], "").await?;
        let left = lab.kubectl(&["get", "pvc,secret,configmap", "-o", "name", "-l", &key("cluster")]).await?;
        assert_eq!(left, "");
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn the_bundle_takes_over_from_an_uninstalled_chart_and_takes_no_cluster_with_it() {
    scenario(async |lab| {
        let cluster = lab.create(&Manifest::new("metrics")).await?;
        let monitor = cluster.monitor().await?;

        lab.operator().uninstall().await?;
        assert!(cluster.get().await?["metadata"]["deletionTimestamp"].is_null(), "the CRD must outlive the chart");

        let default = lab.in_namespace("default");
        default.kubectl(&["apply", "-f", &lab.released("bundle.yaml")]).await?;
        default.kubectl(&["rollout", "status", "deployment/m3db-operator", "--timeout=3m"]).await?;
        cluster.resize(&[2, 1, 1]).await?;
        cluster.wait_ready().await?;

        let phase = monitor.finish().await?;
        assert_eq!(phase.changes, [Change::of(&["metrics-rep0-1"], &[])]);
        assert!(phase.went_down.iter().all(|pod| pod == "metrics-rep0-1"), "restarted: {:?}", phase.went_down);
        cluster.delete().await?;

        let survivor = lab.apply(&Manifest::new("survivor").unschedulable()).await?;
        let outcome = default.kubectl(&["delete", "-f", &lab.released("bundle.yaml"), "--timeout=1m"]).await;
        assert!(format!("{outcome:?}").contains("every M3DBCluster would go"), "{outcome:?}");
        assert!(survivor.get().await?["metadata"]["deletionTimestamp"].is_null());
        Ok(())
    });
}
