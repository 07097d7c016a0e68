//! The operator as the chart installs it.

use e2e::prelude::*;
use kube::api::DeleteParams;

#[test]
#[ignore = "needs the lab"]
fn runs_confined_and_answers_its_probes() {
    scenario(async |lab| {
        let operator = lab.operator();
        let pods = operator.pods().await?;
        assert_eq!(pods.len(), 2);
        for pod in &pods {
            let process = operator.process(pod)?;
            assert!(std::fs::read_to_string(process.join("status"))?.contains("Uid:\t65534\t65534"));
            let refusal = std::fs::write(process.join("root/file"), "").expect_err("the root is writable");
            assert_eq!(refusal.kind(), std::io::ErrorKind::ReadOnlyFilesystem);

            assert!(pod.is_ready() && pod.restarts() == 0, "{}", pod["status"]);
            let container = &pod["spec"]["containers"][0];
            assert!(container["command"].is_null(), "the chart must run the image's entrypoint");
            for probe in ["livenessProbe", "readinessProbe"] {
                operator.get(pod, text(&container[probe]["httpGet"]["path"])).await?;
            }
        }

        let account = "--as=system:serviceaccount:m3db-system:m3db-operator";
        for (verb, resource, allowed) in [
            ("delete", "pods", true),
            ("create", "pods", false),
            ("get", "persistentvolumes", true),
            ("delete", "persistentvolumes", false),
            ("get", "secrets", true),
            ("update", "secrets", false),
            ("delete", "m3dbclusters", false),
            ("create", "leases", false),
            ("create", "events", false),
        ] {
            let answer = lab.kubectl(&["auth", "can-i", verb, resource, account]).await;
            assert_eq!(answer.is_ok(), allowed, "{verb} {resource}: {answer:?}");
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn reports_through_columns_metrics_and_json_logs() {
    scenario(async |lab| {
        lab.create(&Manifest::new("metrics").sizes(&[1])).await?;

        let table = lab.kubectl(&["get", "m3dbclusters"]).await?;
        let rows: Vec<Vec<&str>> = table.lines().map(|row| row.split_whitespace().collect()).collect();
        assert_eq!(rows[0], ["NAME", "READY", "STATE", "NODES", "REASON", "AGE"], "{table}");
        assert_eq!(rows[1][..3], ["metrics", "True", "green"], "{table}");

        let operator = lab.operator();
        let metrics = operator.get(&operator.leader().await?, "/metrics").await?;
        let ours: Vec<&str> = metrics.lines().filter(|line| line.starts_with("m3db_operator_")).collect();
        assert!(ours.iter().any(|line| line.contains(r#"environment="production""#)), "{metrics}");
        assert!(ours.iter().any(|line| line.contains(lab.namespace())), "no metric is about the cluster: {metrics}");

        let logs = operator.logs().await?;
        for line in logs.lines() {
            let entry: Value = serde_json::from_str(line).with_context(|| format!("not JSON: {line}"))?;
            assert!(entry["level"].is_string(), "{line}");
        }
        assert!(logs.contains(lab.namespace()), "nothing was logged about the cluster");
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn kubectl_explains_every_field() {
    scenario(async |lab| {
        for path in ["spec", "spec.isolationGroups", "spec.namespaces.options", "status"] {
            let explained = lab.kubectl(&["explain", &format!("m3dbcluster.{path}")]).await?;
            assert!(explained.contains("FIELDS:") && !explained.contains("<no description>"), "{explained}");
        }
        // Helm's templates must have left this alone.
        let explained = lab.kubectl(&["explain", "m3dbcluster.spec.nodeEndpointFormat"]).await?;
        assert!(explained.replace([' ', '\n'], "").contains("{{.PodName}}"), "{explained}");
        Ok(())
    });
}

/// A policy hears of a cluster's edits a moment late, so it is asked until it answers.
async fn wait_refused(lab: &Lab, deletion: &[&str], words: &str) -> Result<()> {
    eventually(&format!("a refusal to delete {deletion:?}"), async || {
        let outcome = lab.kubectl(&[&["delete", "--dry-run=server"], deletion].concat()).await;
        ensure!(outcome.as_ref().is_err_and(|error| error.root_cause().to_string().contains(words)), "{outcome:?}");
        Ok(())
    })
    .await
}

#[test]
#[ignore = "needs the lab"]
fn no_other_deletion_gets_round_prevent_delete_or_frozen() {
    scenario(async |lab| {
        let (one, namespace) = ("m3dbcluster/metrics", ["namespace", lab.namespace()]);
        lab.apply(&Manifest::new("bystander").unschedulable()).await?;
        let cluster = lab.apply(&Manifest::new("metrics").unschedulable().spec(json!({"preventDelete": true}))).await?;
        cluster.wait_sets().await?;
        wait_refused(lab, &[one], "spec.preventDelete is set").await?;
        wait_refused(lab, &namespace, "m3dbcluster/metrics has spec.preventDelete set").await?;
        let all =
            lab.api(Kind::Cluster).delete_collection(&DeleteParams::default().dry_run(), &Default::default()).await;
        assert!(format!("{all:?}").contains("spec.preventDelete is set"), "{all:?}");

        wait_refused(&lab.in_namespace("default"), &["-f", "bundle.yaml"], "every M3DBCluster would go").await?;

        cluster.patch(json!({"preventDelete": false, "frozen": true})).await?;
        wait_refused(lab, &namespace, "m3dbcluster/metrics has spec.frozen set").await?;
        wait_refused(lab, &[one, "--cascade=foreground"], "spec.frozen is set").await?;
        lab.kubectl(&["delete", "--dry-run=server", one]).await?;
        // A request that names no policy takes it from the finalizers.
        let finalizer = json!([{"op": "add", "path": "/metadata/finalizers/-", "value": "foregroundDeletion"}]);
        lab.kubectl(&["patch", one, "--type=json", "-p", &finalizer.to_string()]).await?;
        let unnamed = lab.api(Kind::Cluster).delete("metrics", &DeleteParams::default().dry_run()).await;
        assert!(format!("{unnamed:?}").contains("spec.frozen is set"), "{unnamed:?}");

        cluster.patch(json!({"frozen": false})).await?;
        lab.kubectl(&["delete", "--dry-run=server", one, "--cascade=foreground"]).await?;
        let delete = [&["delete", "--dry-run=server"], &namespace[..]].concat();
        eventually("the namespace to be free to go", async || lab.kubectl(&delete).await).await.map(drop)
    });
}
