//! Resources that were stored before the CRD had its rules.

use e2e::prelude::*;

#[test]
#[ignore = "needs the lab"]
fn bad_ones_stop_nothing_else_and_can_be_deleted() {
    scenario(async |lab| {
        lab.operator().uninstall().await?;
        let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let loosen = json!([{"op": "replace", "path": "/spec/versions/0/schema/openAPIV3Schema", "value": anything}]);
        lab.kubectl(&["patch", "crd/m3dbclusters.operator.m3db.io", "--type=json", "-p", &loosen.to_string()]).await?;

        let in_nanos =
            json!([{"name": "a", "options": {"retentionOptions": {"retentionPeriod": 7_200_000_000_000u64}}}]);
        let in_weeks = json!([{"options": {"retentionOptions": {"retentionPeriod": "1w", "blockSize": "2h"}}}]);
        let bad = [
            ("no-groups", json!({"isolationGroups": null, "replicationFactor": null}), "spec.replicationFactor"),
            ("nameless", json!({"isolationGroups": [{}, {}, {}], "namespaces": in_weeks}), "spec.isolationGroups[0]"),
            ("groups", json!({"replicationFactor": 2}), "spec.isolationGroups"),
            ("no-shards", json!({"numberOfShards": null}), "spec.numberOfShards"),
            ("no-etcd", json!({"etcdEndpoints": null, "etcd": {"tlsSecretName": "mine"}}), "spec.etcdEndpoints"),
            ("preset", json!({"namespaces": [{"name": "a", "preset": "1m:4d"}]}), "spec.namespaces[0].preset"),
            ("with.dot", json!({}), "metadata.name"),
            ("zone", json!({"zone": "eu 1"}), "spec.zone"),
            ("format", json!({"nodeEndpointFormat": "a:1"}), "spec.nodeEndpointFormat"),
            ("group", json!({"isolationGroups": [{"name": "a b", "numInstances": 1}]}), "spec.isolationGroups[0].name"),
            ("not-a-list", json!({"tolerations": "none"}), "spec.tolerations"),
            ("not-text", json!({"namespaces": in_nanos}), "retentionPeriod"),
        ];
        for (name, spec, _) in &bad {
            let mut resource = Manifest::new(name).unschedulable().spec(spec.clone()).json().clone();
            resource["metadata"]["finalizers"] = json!([key("etcd-deletion")]);
            eventually("the loose CRD", async || lab.apply_object(&resource).await).await?;
        }
        let sound = lab.apply(&Manifest::new("sound").unschedulable()).await?;

        lab.operator().install(&[]).await?;
        let invalid = Manifest::new("new").spec(json!({"replicationFactor": 2})).json().to_string();
        eventually("the rules to be back", async || {
            let outcome = lab.kubectl_with(&["create", "--dry-run=server", "-f", "-"], &invalid).await;
            ensure!(outcome.is_err(), "an invalid resource is accepted");
            Ok(())
        })
        .await?;
        sound.wait_sets().await?;
        let takes_status = lab.client().apiserver_version().await?.minor.parse::<u32>()? >= 33;
        for (name, _, field) in bad {
            let cluster = lab.cluster(name);
            eventually(&format!("{name} to be refused"), async || {
                let status = cluster.get().await?["status"].take();
                let is_warned = !find(&json!(cluster.events().await?), "reason", "InvalidSpec").is_null();
                let is_named = items(&status["blockers"])
                    .iter()
                    .any(|it| it["gate"] == "SpecValid" && it.to_string().contains(field));
                ensure!(is_warned && (is_named || !takes_status), "{status}");
                Ok(())
            })
            .await?;
        }
        assert_eq!(lab.names(Kind::StatefulSet, "").await?, ["sound-rep0"]);
        for (name, correction) in [
            ("zone", json!({"zone": "eu-1"})),
            ("format", json!({"nodeEndpointFormat": null})),
            ("group", json!({"isolationGroups": Manifest::new("a").unschedulable().json()["spec"]["isolationGroups"]})),
        ] {
            lab.cluster(name).patch(correction).await?;
            lab.cluster(name).wait_sets().await?;
        }
        for name in lab.names(Kind::Cluster, "").await? {
            lab.cluster(&name).delete().await?;
        }
        assert!(lab.operator().pods().await?.iter().all(|pod| pod.restarts() == 0), "the operator crashed");
        Ok(())
    });
}
