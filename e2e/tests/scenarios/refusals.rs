//! Specs that cannot work.

use e2e::prelude::*;

fn assert_refused<T>(outcome: Result<T>, words: &str) {
    let Err(error) = outcome else { panic!("accepted, where {words:?} was expected") };
    let complaint = error.root_cause().to_string();
    assert!(complaint.contains(words), "{words:?} is not in: {complaint}");
}

#[test]
#[ignore = "needs the lab"]
fn at_apply_time_naming_the_field() {
    scenario(async |lab| {
        let valid = || Manifest::new("metrics");
        let namespaces = |list: Value| valid().spec(json!({"namespaces": list}));
        let retention = |options: Value| namespaces(json!([{"name": "a", "options": {"retentionOptions": options}}]));
        let no_size = json!({"dataDirVolumeClaimTemplate": {"spec": {"resources": null}}});
        for (manifest, words) in [
            (valid().spec(json!({"image": null})), "spec.image"),
            (valid().spec(json!({"replicationFactor": 2})), "spec.isolationGroups"),
            (valid().spec(json!({"numberOfShards": 0})), "spec.numberOfShards"),
            (valid().with_managed_etcd().spec(json!({"etcd": {"replicas": 2}})), "spec.etcd.replicas"),
            (valid().spec(no_size), "spec.dataDirVolumeClaimTemplate"),
            (valid().sizes(&[1, 0, 1]), "spec.isolationGroups[1].numInstances"),
            (valid().sizes(&[13, 1, 1]), "numInstances"),
            (valid().group(1, json!({"name": "a"})), "spec.isolationGroups"),
            (namespaces(json!([{"name": "a"}])), "spec.namespaces[0]"),
            (namespaces(json!([{"name": "a", "preset": "5s:1d"}])), "10s:2d"),
            (retention(json!({"retentionPeriod": "2d", "blockSize": "1h", "bufferPast": "2h"})), "bufferPast"),
            (retention(json!({"retentionPeriod": "soon"})), "retentionPeriod"),
            (valid().spec(json!({"nodeEndpointFormat": "{{ .Nonsense }}:9000"})), "must give host:port"),
            (valid().spec(json!({"zone": "eu 1"})), "spec.zone"),
            (valid().group(0, json!({"name": "a b"})), "spec.isolationGroups[0].name"),
            (Manifest::new("with.dot"), "metadata.name"),
        ] {
            assert_refused(lab.apply(&manifest).await, words);
        }
        assert!(lab.names(Kind::Cluster, "").await?.is_empty());

        // Frozen, so that it starts no pods.
        let cluster = lab.apply(&valid().spec(json!({"frozen": true}))).await?;
        assert_refused(cluster.patch(json!({"numberOfShards": 24})).await, "spec.numberOfShards");
        assert_refused(lab.apply(&valid().sizes(&[1, 1])).await, "spec.replicationFactor");
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn in_status_with_nothing_created() {
    scenario(async |lab| {
        let too_much = json!({"requests": {"memory": "2Gi"}, "limits": {"memory": "1Gi"}});
        let mount = |path: &str| {
            let database = json!({"name": "m3dbnode", "volumeMounts": [{"name": "scratch", "mountPath": path}]});
            json!({"spec": {"containers": [database], "volumes": [{"name": "scratch", "emptyDir": {}}]}})
        };
        for (name, field, value) in [
            ("same-mount", "podTemplate", mount("/var/lib/m3db")),
            ("mount-over", "podTemplate", mount("/var/lib")),
            ("mount-under", "podTemplate", mount("/var/lib/m3db/data")),
            ("resources", "containerResources", too_much),
            ("labels", "labels", json!({"team": "not a label value"})),
        ] {
            let cluster = lab.apply(&Manifest::new(name).spec(json!({field: value}))).await?;
            let stalled = cluster.wait_reason("Stalled", "InvalidSpec").await?;
            assert!(text(&stalled["message"]).contains(&format!("spec.{field}")), "{stalled}");
            assert_eq!(cluster.wait_reason("Ready", "InvalidSpec").await?["status"], "False");
        }
        for kind in [Kind::StatefulSet, Kind::Service, Kind::ConfigMap, Kind::Budget] {
            let mut names = lab.names(kind, "").await?;
            names.retain(|name| name != "kube-root-ca.crt");
            assert!(names.is_empty(), "created {kind:?} {names:?}");
        }
        assert_eq!(lab.etcd().await?.keys(lab.namespace()).await?, [].into());
        lab.cluster("resources").delete().await
    });
}

#[test]
#[ignore = "needs the lab"]
fn an_invalid_edit_changes_nothing() {
    scenario(async |lab| {
        let manifest = Manifest::new("metrics").sizes(&[1]);
        let cluster = lab.create(&manifest).await?;
        let monitor = cluster.monitor().await?;
        let before = lab.get(Kind::StatefulSet, "metrics-rep0").await?;

        lab.apply(&manifest.clone().sizes(&[2]).spec(json!({"labels": {"team": "not a label value"}}))).await?;
        let blocker = cluster.wait_blocker("SpecValid").await?;
        assert!(blocker.to_string().contains("spec.labels"), "{blocker}");

        lab.apply(&manifest).await?;
        cluster.wait_ready().await?;
        let after = lab.get(Kind::StatefulSet, "metrics-rep0").await?;
        assert_eq!(after["metadata"]["generation"], before["metadata"]["generation"], "the set's spec was written");
        assert!(monitor.finish().await?.is_quiet());
        Ok(())
    });
}
