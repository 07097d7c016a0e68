//! What `kubectl apply` refuses, and what it leaves behind. No database runs here.

use e2e::prelude::*;

fn valid() -> Manifest {
    Manifest::new("metrics").spec(json!({"frozen": true}))
}

fn with(spec: Value) -> Manifest {
    valid().spec(spec)
}

fn retention(options: Value) -> Manifest {
    with(json!({"namespaces": [{"name": "a", "options": {"retentionOptions": options}}]}))
}

fn presets(count: usize) -> Manifest {
    let namespaces: Value = (0..count).map(|n| json!({"name": format!("n{n}"), "preset": "10s:2d"})).collect();
    with(json!({"namespaces": namespaces}))
}

fn groups(count: usize) -> Manifest {
    let groups: Value = (0..count).map(|n| json!({"name": format!("g{n}"), "numInstances": 1})).collect();
    with(json!({"replicationFactor": count, "isolationGroups": groups}))
}

/// Each row's refusal must have all of its words. A row without words must be accepted.
async fn dry_run(lab: &Lab, rows: Vec<(Manifest, &[&str])>) -> Result<()> {
    let mut faults = Vec::new();
    for (index, (manifest, words)) in rows.into_iter().enumerate() {
        let outcome = lab.kubectl_with(&["apply", "--dry-run=server", "-f", "-"], &manifest.json().to_string()).await;
        let complaint = outcome.err().map(|error| error.root_cause().to_string());
        // A refused edit is quoted before the reason, and has every field's name in it.
        let reason = complaint.as_deref().map(|all| all.rsplit_once(" is invalid").map_or(all, |(_, reason)| reason));
        match reason {
            None if words.is_empty() => {}
            Some(reason) if !words.is_empty() && words.iter().all(|word| reason.contains(word)) => {}
            _ => faults.push(format!("row {index}, expecting {words:?}: {}", reason.unwrap_or("accepted"))),
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

#[test]
#[ignore = "needs the lab"]
fn refuses_what_cannot_work_and_states_its_limits() {
    scenario(async |lab| {
        let preset = |name: &str| json!({"name": "a", "preset": name});
        let both = json!({"name": "a", "preset": "10s:2d", "options": {}});
        let most_shards = || with(json!({"numberOfShards": 65_536}));
        let rows: Vec<(Manifest, &[&str])> = vec![
            (valid(), &[]),
            (with(json!({"replicationFactor": 0})), &["spec.replicationFactor"]),
            (with(json!({"replicationFactor": -1})), &["spec.replicationFactor"]),
            (with(json!({"numberOfShards": -1})), &["spec.numberOfShards"]),
            (valid().group(2, json!({"numInstances": -1})), &["spec.isolationGroups[2].numInstances"]),
            (with(json!({"isolationGroups": []})), &["spec.isolationGroups"]),
            (with(json!({"replicationFactor": 4})), &["spec.isolationGroups", "replicationFactor"]),
            (with(json!({"etcdEndpoints": []})), &[]),
            (with(json!({"etcdEndpoints": null, "configMapName": ""})), &[]),
            (with(json!({"etcdEndpoints": null, "configMapName": "mine"})), &[]),
            (with(json!({"namespaces": [preset("1m:4d")]})), &["spec.namespaces[0].preset", "10s:2d", "1m:40d"]),
            (with(json!({"namespaces": [both]})), &["spec.namespaces[0].preset", "options"]),
            (with(json!({"namespaces": [preset("10s:2d"), preset("1m:40d")]})), &["spec.namespaces", "same name"]),
            (with(json!({"deleteNamespaces": ["default"]})), &["spec.deleteNamespaces"]),
            (valid().group(2, json!({"name": "b"})), &["spec.isolationGroups", "same name"]),
            (valid().sizes(&[12, 12, 12]), &[]),
            (valid().sizes(&[1, 1, 13]), &["numInstances", "numberOfShards"]),
            (valid().group(0, json!({"usePodAntiAffinity": true})), &["podAffinityTopologyKey"]),
            (with(json!({"podIdentityConfig": {"sources": ["Hostname"]}})), &["sources[0]", "PodUID"]),
            (
                with(json!({"dataDirVolumeClaimTemplate": {"spec": {"resources": {"requests": {"storage": null}}}}})),
                &["spec.dataDirVolumeClaimTemplate", "storage"],
            ),
            (retention(json!({"retentionPeriod": "2d", "blockSize": "1d", "bufferPast": "23h"})), &[]),
            (retention(json!({"retentionPeriod": "2d", "blockSize": "1d", "bufferPast": "24h"})), &["bufferPast"]),
            (retention(json!({"retentionPeriod": "2d", "blockSize": "2h", "bufferFuture": "1d"})), &["bufferFuture"]),
            (retention(json!({"retentionPeriod": "1d12h", "blockSize": "36h"})), &[]),
            (retention(json!({"retentionPeriod": "1d12h", "blockSize": "37h"})), &["retentionPeriod", "blockSize"]),
            (Manifest::new(&"n".repeat(47)), &[]),
            (Manifest::new(&"n".repeat(48)), &["metadata.name", "47"]),
            (most_shards().sizes(&[1024, 1024, 1024]), &[]),
            (most_shards().sizes(&[1025, 1, 1]), &["spec.isolationGroups[0].numInstances", "1024"]),
            (with(json!({"numberOfShards": 65_537})), &["spec.numberOfShards", "65536"]),
            (groups(10), &[]),
            (groups(11), &["spec.isolationGroups", "10"]),
            (presets(128), &[]),
            (presets(129), &["spec.namespaces", "128"]),
        ];
        dry_run(lab, rows).await
    });
}

#[test]
#[ignore = "needs the lab"]
fn refuses_a_change_to_what_is_immutable() {
    scenario(async |lab| {
        lab.apply(&valid()).await?;
        let mut reordered = items(&valid().json()["spec"]["isolationGroups"]).to_vec();
        reordered.rotate_left(1);
        let rows: Vec<(Manifest, &[&str])> = vec![
            (valid().sizes(&[1]), &["spec.replicationFactor", "new cluster"]),
            (with(json!({"numberOfShards": 6})), &["spec.numberOfShards", "new cluster"]),
            (with(json!({"zone": "east"})), &["spec.zone"]),
            (with(json!({"nodeEndpointFormat": "{{ .PodName }}:{{ .Port }}"})), &["spec.nodeEndpointFormat"]),
            (with(json!({"parallelPodManagement": false})), &["spec.parallelPodManagement"]),
            (valid().without_volumes(), &["spec.dataDirVolumeClaimTemplate"]),
            (valid().group(0, json!({"name": "z"})), &["spec.isolationGroups", "name"]),
            (with(json!({"zone": "embedded", "parallelPodManagement": true})), &[]),
            (with(json!({"isolationGroups": reordered})), &[]),
            (with(json!({"labels": {"team": "blue"}})), &[]),
        ];
        dry_run(lab, rows).await
    });
}

#[test]
#[ignore = "needs the lab"]
fn leaves_no_diff_client_side_or_server_side() {
    scenario(async |lab| {
        for (name, side) in [("client", "--server-side=false"), ("server", "--server-side=true")] {
            let manifest = Manifest::new(name).unschedulable().spec(json!({
                "containerResources": {"requests": {"memory": "6.8Gi", "cpu": 1}},
                "dataDirVolumeClaimTemplate": {"metadata": {"name": "m3db-data"}},
                "podIdentityConfig": {"sources": []},
                "namespaces": [
                    {"name": "preset", "preset": "1m:40d"},
                    {"name": "own", "options": {"repairEnabled": false, "retentionOptions": {"retentionPeriod": "2d"}}},
                ],
            }));
            let kubectl = async |verb: &str, manifest: &Manifest| {
                lab.kubectl_with(&[verb, side, "-f", "-"], &manifest.json().to_string()).await
            };
            kubectl("apply", &manifest).await?;
            let cluster = lab.cluster(name);
            cluster.wait_blocker("PodNotBroken").await?;

            let stored = cluster.get().await?;
            assert_eq!(stored["spec"], manifest.json()["spec"]);
            assert_eq!(stored["metadata"]["generation"], 1);
            // The status may change between the two reads that a diff makes.
            eventually("an empty diff", async || kubectl("diff", &manifest).await).await?;
            assert!(kubectl("diff", &manifest.spec(json!({"image": NEXT_IMAGE}))).await.is_err(), "diff sees no edit");
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn the_crd_fits_a_client_side_apply() {
    scenario(async |lab| {
        let apply = ["apply", "--dry-run=server", "-f", "crd/m3dbclusters.yaml", "-o", "json"];
        let crd: Value = serde_json::from_str(&lab.kubectl(&apply).await?)?;
        let copy = text(&crd["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"]);
        assert!(copy.contains("isolationGroups") && copy.len() < 256 * 1024, "the copy has {} bytes", copy.len());
        Ok(())
    });
}
