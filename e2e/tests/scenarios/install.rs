//! The operator as the chart installs it.

use e2e::prelude::*;

#[test]
#[ignore = "needs the lab"]
fn runs_confined_and_answers_its_probes() {
    scenario(async |lab| {
        let operator = lab.operator();
        let pods = operator.pods().await?;
        assert_eq!(pods.len(), 2);
        for pod in &pods {
            let inside =
                async |command: &[&str]| operator.lab().kubectl(&[&["exec", pod.name(), "--"], command].concat()).await;
            assert_eq!(inside(&["id", "-u"]).await?.trim(), "65534");
            let refusal = inside(&["touch", "/tmp/file"]).await.expect_err("the root is writable");
            assert!(format!("{refusal:#}").contains("Read-only file system"), "{refusal:#}");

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
