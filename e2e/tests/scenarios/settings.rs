//! Settings that take effect when they are added, edited and removed.

use e2e::Sample;
use e2e::prelude::*;

const SHARED: [(Kind, &str); 3] = [
    (Kind::StatefulSet, "metrics-rep0"),
    (Kind::Service, "m3dbnode-metrics"),
    (Kind::Service, "m3coordinator-metrics"),
];

fn names(list: &Value) -> Vec<&str> {
    items(list).iter().map(|item| text(&item["name"])).collect()
}

fn extras() -> Value {
    let notes = json!({"name": "notes", "mountPath": "/notes"});
    json!({
        "enableCarbonIngester": true,
        "repair": {"enabled": true, "throttle": "2m"},
        "labels": {"team": "red", "tier": "gold"},
        "annotations": {"example.com/owner": "red"},
        "envVars": [{"name": "EXTRA", "value": "1"}],
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        "initVolumes": [{"name": "notes", "emptyDir": {}}],
        "initContainers": [{
            "name": "prepare",
            "image": IMAGE,
            "command": ["sh", "-c", "echo prepared >/notes/note"],
            "volumeMounts": [notes],
        }],
        "sidecarVolumes": [{"name": "scratch", "emptyDir": {}}],
        "sidecarContainers": [{
            "name": "beside",
            "image": IMAGE,
            "command": ["sh", "-c", "trap exit TERM; sleep 86400 & wait"],
            "volumeMounts": [notes, {"name": "scratch", "mountPath": "/scratch"}],
        }],
    })
}

/// What other people and their tools do to our objects.
async fn meddle(lab: &Lab) -> Result<()> {
    let objects = ["statefulset/metrics-rep0", "service/m3dbnode-metrics", "service/m3coordinator-metrics"];
    for verb in ["label", "annotate"] {
        lab.kubectl(&[&[verb], &objects[..], &["example.com/foreign=kept"]].concat()).await?;
    }
    let port = json!({"spec": {"ports": [{"name": "foreign", "port": 8000}]}});
    lab.kubectl(&["patch", "service/m3coordinator-metrics", "-p", &port.to_string()]).await.map(drop)
}

#[test]
#[ignore = "needs the lab"]
fn take_effect_when_set_and_when_removed() {
    scenario(async |lab| {
        let plain = Manifest::new("metrics").sizes(&[2]).spec(json!({
            "zone": "east",
            "nodeEndpointFormat": "{{ .PodName }}.{{ .M3DBService }}.{{ .PodNamespace }}:{{ .Port }}",
            "parallelPodManagement": false,
            "podIdentityConfig": {"sources": ["ProviderID"]},
        }));
        let full = plain.clone().spec(extras());
        let cluster = lab.create(&full).await?;
        let sample = Sample::write(&cluster).await?;
        lab.kubectl_with(&["diff", "-f", "-"], &full.json().to_string()).await.context("the spec was written")?;

        assert_eq!(lab.get(Kind::StatefulSet, "metrics-rep0").await?["spec"]["podManagementPolicy"], "OrderedReady");
        for member in cluster.placement().await?.instances.values() {
            assert_eq!(member.zone, "east");
            assert_eq!(member.endpoint, format!("{}.m3dbnode-metrics.{}:9000", member.pod(), lab.namespace()));
            assert!(member.id.contains(r#""nodeProviderID":"lab://node-1""#), "{}", member.id);
        }
        let note = lab.kubectl(&["exec", "metrics-rep0-0", "-c", "beside", "--", "cat", "/notes/note"]).await?;
        assert_eq!(note.trim(), "prepared");
        let carbon = format!("m3coordinator-metrics.{}.svc.cluster.local.:7204", lab.namespace());
        eventually("the Carbon ingester", async || Ok(tokio::net::TcpStream::connect(&carbon).await?)).await?;
        assert_eq!(lab.names(Kind::Pod, "team=red,tier=gold").await?.len(), 2);
        assert_eq!(lab.names(Kind::Service, "team=red,tier=gold").await?.len(), 2);
        let config = async || lab.kubectl(&["exec", "metrics-rep0-0", "--", "cat", "/etc/m3db/m3.yml"]).await;
        let repair = serde_saphyr::from_str::<Value>(&config().await?)?["db"]["repair"].take();
        assert_eq!(repair, json!({"enabled": true, "force": true, "throttle": "120000000000ns"}));

        meddle(lab).await?;
        lab.apply(&plain.spec(json!({"labels": {"team": "blue"}}))).await?;
        cluster.wait_reason("Ready", "UpdatePending").await?;
        cluster.annotate("update=enabled").await?;
        cluster.wait_ready().await?;
        sample.is_whole().await?;

        assert!(!config().await?.contains("repair"));
        for pod in cluster.pods().await?.values() {
            assert_eq!(names(&pod["spec"]["containers"]), ["metrics-rep0"]);
            assert_eq!(names(&pod["spec"]["initContainers"]), ["volume-check"]);
            for (list, gone) in [
                (&pod["spec"]["volumes"], "notes"),
                (&pod["spec"]["volumes"], "scratch"),
                (&pod.database()["env"], "EXTRA"),
                (&pod.database()["ports"], "coord-carbon"),
            ] {
                assert!(!names(list).contains(&gone), "{} still has {gone}", pod.name());
            }
            assert!(find(&pod["spec"]["tolerations"], "key", "dedicated").is_null());
            assert!(pod["metadata"]["annotations"]["example.com/owner"].is_null());
        }
        assert_eq!(lab.names(Kind::Pod, "team=blue,!tier").await?.len(), 2);
        for (kind, name) in SHARED {
            let object = lab.get(kind, name).await?;
            let (labels, annotations) = (&object["metadata"]["labels"], &object["metadata"]["annotations"]);
            assert!(labels["team"] == "blue" && labels["tier"].is_null(), "{name}: {labels}");
            assert!(annotations["example.com/owner"].is_null(), "{name}: {annotations}");
            assert_eq!([&labels["example.com/foreign"], &annotations["example.com/foreign"]], ["kept"; 2], "{name}");
            assert!(!names(&object["spec"]["ports"]).contains(&"coord-carbon"), "{name}");
        }
        let service = lab.get(Kind::Service, "m3coordinator-metrics").await?;
        assert!(names(&service["spec"]["ports"]).contains(&"foreign"), "{service}");
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_groups_mistyped_storage_class_is_named_and_can_be_corrected() {
    scenario(async |lab| {
        let class = |name: &str| json!({"storageClassName": name});
        let manifest = Manifest::new("metrics")
            .sizes(&[1, 1])
            .spec(json!({"dataDirVolumeClaimTemplate": {"spec": class("unused")}}))
            .group(0, class("standard"));
        let cluster = lab.apply(&manifest.clone().group(1, class("standrad"))).await?;
        cluster.wait_blocker_naming("PodNotBroken", &["m3db-data-metrics-rep1-0", "standrad"]).await?;
        let sound = lab.get(Kind::Claim, "m3db-data-metrics-rep0-0").await?;

        let manifest = manifest.group(1, class("standard"));
        lab.create(&manifest).await?;
        let claims = lab.list(Kind::Claim, &cluster.pod_selector()).await?;
        let classes: Vec<_> = claims.iter().map(|claim| text(&claim["spec"]["storageClassName"])).collect();
        assert_eq!(classes, ["standard"; 2]);
        assert_eq!(claims[0]["metadata"]["uid"], sound["metadata"]["uid"]);

        // Now that it holds data, the same edit must delete nothing.
        let sample = Sample::write(&cluster).await?;
        lab.apply(&manifest.group(1, class("fast"))).await?;
        cluster.wait_blocker_naming("VolumesMatchSpec", &["storageClassName", "metrics-rep1"]).await?;
        sample.is_whole().await
    });
}

#[test]
#[ignore = "needs the lab"]
fn aliases_work_and_quantities_compare_by_value() {
    scenario(async |lab| {
        let apart = |field: &str| json!({"usePodAntiAffinity": true, field: "kubernetes.io/hostname"});
        let written = |field: &str, memory: &str, storage: &str| {
            Manifest::new("metrics").unschedulable().group(0, apart(field)).spec(json!({
                "containerResources": {"requests": {"memory": memory}},
                "dataDirVolumeClaimTemplate": {"spec": {"resources": {"requests": {"storage": storage}}}},
            }))
        };
        let cluster = lab.apply(&written("podAffinityTopologyKey", "6.8Gi", "1Gi")).await?;
        let before = cluster.wait_sets().await?.remove(0);
        let rules = &before["spec"]["template"]["spec"]["affinity"]["podAntiAffinity"];
        assert_eq!(rules["requiredDuringSchedulingIgnoredDuringExecution"][0]["topologyKey"], "kubernetes.io/hostname");

        lab.apply(&written("podAffinityToplogyKey", "6963.2Mi", "1024Mi")).await?;
        let group = cluster.wait_status("the edit is seen", |status| Some(status["groups"][0].clone())).await?;
        assert_eq!(group["desiredRevision"], before["metadata"]["annotations"][key("revision")]);
        let after = lab.get(Kind::StatefulSet, "metrics-rep0").await?;
        for field in ["uid", "generation"] {
            assert_eq!(after["metadata"][field], before["metadata"][field], "{field}");
        }

        lab.apply(&written("podAffinityToplogyKey", "6.9Gi", "1Gi")).await?;
        cluster.wait_blocker("UpdateApproved").await.map(drop)
    });
}
