//! The manifests in docs/examples.

use e2e::prelude::*;

const MINIMAL: &str = "docs/examples/minimal.yaml";

#[test]
#[ignore = "needs the lab"]
fn production_works_at_the_size_of_the_lab() {
    scenario(async |lab| {
        let example = Manifest::from_file("docs/examples/production.yaml")?;
        lab.kubectl_with(&["apply", "--dry-run=server", "-f", "-"], &example.json().to_string()).await?;

        // A zone of the lab is one small machine, which the anti-affinity rule allows one node.
        let small = example.spec(json!({"numberOfShards": 12, "containerResources": null, "securityContext": {}}));
        let small = small.spec(json!({"aggregator": {"resources": null}}));
        let small = (0..3).fold(small, |manifest, index| manifest.group(index, json!({"numInstances": 1})));
        let cluster = lab.apply(&small).await?;

        let status = cluster.wait_ready().await?;
        assert_eq!([&status["etcd"]["healthy"], &status["aggregators"]["healthy"], &status["rules"]], [3, 2, 1]);
        for namespace in ["recent", "downsampled"] {
            assert_eq!(find(&status["namespaces"], "name", namespace)["ready"], true, "{namespace}");
        }
        assert_eq!(cluster.each_pod(|pod| text(&pod["spec"]["nodeName"])).await?, ["node-1", "node-2", "node-3"]);
        for pod in cluster.pods().await?.values() {
            let rules = &pod["spec"]["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
            assert_eq!(rules[0]["topologyKey"], "kubernetes.io/hostname");
        }
        assert!(cluster.monitor().await?.finish().await?.is_quiet());
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_cluster_goes_with_its_namespace_although_its_etcd_went_first() {
    scenario(async |lab| {
        let inner = lab.in_namespace(&format!("{:.50}-x", lab.namespace()));
        inner.kubectl(&["create", "namespace", inner.namespace()]).await?;
        // Together: the cluster must cope with an etcd that is still starting.
        inner.kubectl(&["apply", "-f", "docs/examples/etcd.yaml"]).await?;
        let endpoints = [0, 1, 2].map(|member| format!("http://etcd-{member}.etcd:2379"));
        inner.apply(&Manifest::from_file(MINIMAL)?.spec(json!({"etcdEndpoints": endpoints}))).await?;
        inner.cluster("metrics").kubectl_wait_ready().await?;
        inner.kubectl(&["delete", "statefulset/etcd", "--cascade=foreground"]).await?;
        inner.kubectl(&["delete", "namespace", inner.namespace(), "--timeout=5m"]).await.map(drop)
    });
}

#[test]
#[ignore = "needs the lab"]
fn the_manuals_edits_are_ones_that_kubernetes_takes() {
    scenario(async |lab| {
        lab.apply(&Manifest::new("metrics").unschedulable()).await?;
        let edits = "grep -rhE '^ *kubectl (annotate|patch|delete) (m3dbcluster|pvc)' docs";
        let edits = e2e::run("sh", &["-c", edits], "").await?;
        assert!(edits.lines().count() > 4, "{edits}");
        for line in edits.lines() {
            let (verb, rest) = line.trim().trim_start_matches("kubectl ").split_once(' ').context("no verb")?;
            let dry = format!("kubectl {verb} --namespace {} --dry-run=server {rest}", lab.namespace());
            e2e::run("sh", &["-c", &dry], "").await?;
        }
        Ok(())
    });
}
