//! Creating a cluster.

use std::collections::BTreeMap;

use e2e::Series;
use e2e::prelude::*;

const PORTS: [(&str, u64); 7] = [
    ("client", 9000),
    ("cluster", 9001),
    ("http-node", 9002),
    ("http-cluster", 9003),
    ("debug", 9004),
    ("coordinator", 7201),
    ("coord-metrics", 7203),
];

fn ports<'a>(list: &'a Value, field: &str) -> BTreeMap<&'a str, u64> {
    items(list).iter().map(|port| (text(&port["name"]), port[field].as_u64().unwrap_or(0))).collect()
}

async fn assert_services(lab: &Lab) -> Result<()> {
    let nodes = lab.get(Kind::Service, "m3dbnode-metrics").await?;
    assert_eq!(nodes["spec"]["clusterIP"], "None");
    assert_eq!(nodes["spec"]["publishNotReadyAddresses"], true);
    assert_eq!(ports(&nodes["spec"]["ports"], "port"), PORTS.into());

    let coordinator = lab.get(Kind::Service, "m3coordinator-metrics").await?;
    assert_eq!(coordinator["metadata"]["labels"][key("component")], "coordinator");
    assert_eq!(ports(&coordinator["spec"]["ports"], "port"), [("coordinator", 7201), ("coord-metrics", 7203)].into());
    Ok(())
}

fn assert_database_container(cluster: &Cluster, pod: &Pod) {
    let database = pod.database();
    assert_eq!(database["args"], json!(["-f", "/etc/m3db/m3.yml"]));
    assert_eq!(ports(&database["ports"], "containerPort"), PORTS.into());
    assert_eq!(find(&database["env"], "name", "M3CLUSTER_ENVIRONMENT")["value"], cluster.environment());
    assert!(find(&database["env"], "name", "NAMESPACE").is_object());
    assert_eq!(database["readinessProbe"]["httpGet"]["path"], "/health");
    assert_eq!(database["startupProbe"]["httpGet"]["path"], "/bootstrappedinplacementornoplacement");
    assert!(database["livenessProbe"].is_null());
    for (volume, path) in [
        ("m3db-data", "/var/lib/m3db/"),
        ("cache", "/var/lib/m3kv/"),
        ("m3-configuration", "/etc/m3db/"),
        ("pod-identity", "/etc/m3db/pod-identity"),
    ] {
        assert_eq!(find(&database["volumeMounts"], "name", volume)["mountPath"], path);
    }
}

/// The database must be the process that gets the kubelet's signals, and may open all the files that it can.
async fn assert_database_process(lab: &Lab, pod: &Pod) -> Result<()> {
    let command = lab.kubectl(&["exec", pod.name(), "--", "cat", "/proc/1/cmdline"]).await?;
    let words: Vec<_> = command.split('\0').collect();
    assert!(words[0].contains("m3dbnode") && words[1..3] == ["-f", "/etc/m3db/m3.yml"], "{words:?}");

    // The lab's runtime raises the limit itself, so the pod's command runs again under that of containerd 2.
    let script = r#"cd "$(mktemp -d)"; printf '#!/bin/sh\nulimit -Sn' >m3dbnode; chmod +x m3dbnode
        ulimit -Sn 1024; ulimit -Hn 4096; PATH=$PWD:$PATH exec "$@""#;
    let mut arguments = vec!["exec", pod.name(), "--", "sh", "-c", script, "sh"];
    arguments.extend(items(&pod.database()["command"]).iter().map(text));
    assert_eq!(lab.kubectl(&arguments).await?.trim(), "4096");
    Ok(())
}

#[test]
#[ignore = "needs the lab"]
fn objects_have_the_names_that_users_rely_on() {
    scenario(async |lab| {
        let manifest = Manifest::new("metrics");
        let cluster = lab.create(&manifest).await?;
        let monitor = cluster.monitor().await?;
        let (pods, placement) = (cluster.pods().await?, cluster.placement().await?);
        assert_eq!((pods.len(), placement.instances.len(), placement.replicas, placement.shards), (3, 3, 3, 12));

        for (index, group) in ["a", "b", "c"].into_iter().enumerate() {
            let (set_name, pod_name) = (format!("metrics-rep{index}"), format!("metrics-rep{index}-0"));
            let set = lab.get(Kind::StatefulSet, &set_name).await?;
            let labels = json!({
                key("app"): "m3db",
                key("cluster"): "metrics",
                key("component"): "m3dbnode",
                key("isolation-group"): group,
                key("stateful-set"): set_name,
            });
            assert_eq!(set["spec"]["selector"]["matchLabels"], labels);
            assert_eq!(set["spec"]["serviceName"], "m3dbnode-metrics");
            assert_eq!(set["spec"]["updateStrategy"]["type"], "OnDelete");
            assert_eq!(set["spec"]["podManagementPolicy"], "Parallel");

            let pod = &pods[&pod_name];
            assert_database_container(&cluster, pod);
            assert_eq!(pod["spec"]["nodeName"], format!("node-{}", index + 1), "the node of its zone");
            assert_eq!(pod.host_id(), format!(r#"{{"name":"{pod_name}","uid":"{}"}}"#, pod.uid()));
            let claim = lab.get(Kind::Claim, &format!("m3db-data-{pod_name}")).await?;
            assert_eq!(claim["metadata"]["annotations"][key("host-id")], pod.host_id());
            assert_eq!(claim["metadata"]["annotations"][key("volume-state")], "member");

            let member = &placement.instances[pod.host_id()];
            assert_eq!((&*member.group, &*member.zone, member.weight, member.port), (group, "embedded", 100, 9000));
            assert_eq!(member.hostname, format!("{pod_name}.m3dbnode-metrics"));
            assert_eq!(member.endpoint, format!("{pod_name}.m3dbnode-metrics:9000"));
        }
        assert_services(lab).await?;
        assert_database_process(lab, &pods["metrics-rep0-0"]).await?;
        let config = lab.get(Kind::ConfigMap, "m3db-config-map-metrics").await?;
        assert!(text(&config["data"]["m3.yml"]).contains(&cluster.environment()));
        lab.get(Kind::Budget, "m3dbnode-metrics").await?;

        let stored = cluster.get().await?;
        assert_eq!(stored["metadata"]["finalizers"], json!([key("etcd-deletion")]));
        assert_eq!(stored["spec"], manifest.json()["spec"], "the operator must never write the spec");
        let status = &stored["status"];
        assert_eq!(status["state"], "green");
        for (condition, holds) in [
            ("Available", "True"),
            ("PlacementInitialized", "True"),
            ("PodsBootstrapping", "False"),
            ("Reconciling", "False"),
            ("Stalled", "False"),
        ] {
            assert_eq!(find(&status["conditions"], "type", condition)["status"], holds, "{condition}");
        }
        assert_eq!(find(&status["groups"], "name", "b")["healthy"], 1);
        assert_eq!(find(&status["namespaces"], "name", "default")["ready"], true);
        assert!(items(&status["blockers"]).is_empty(), "{status}");

        let events = cluster.events().await?;
        let tells_of_placement = |event: &Value| text(&event["message"]).to_lowercase().contains("placement");
        assert!(events.iter().any(tells_of_placement), "{events:?}");
        assert!(monitor.finish().await?.is_quiet());
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_preset_alone_takes_a_write_as_soon_as_it_is_ready() {
    scenario(async |lab| {
        let preset = json!({"namespaces": [{"name": "metrics-10s:2d", "preset": "10s:2d"}]});
        let cluster = lab.apply(&Manifest::new("metrics").spec(preset)).await?;
        let database = cluster.database()?;
        cluster.kubectl_wait_ready().await?;

        // No retries, and enough writes to meet every coordinator.
        for _ in 0..20 {
            database.write(Series::fresh()).await?;
        }
        let series = Series::fresh();
        database.write(series).await?;
        eventually("a query to find the series", async || {
            ensure!(database.finds(series).await?, "the result is empty");
            Ok(())
        })
        .await?;

        let retention = &database.namespaces().await?["metrics-10s:2d"]["retentionOptions"];
        let hours = |count: u64| (count * 3_600_000_000_000).to_string();
        assert_eq!(retention["retentionPeriodNanos"], hours(48));
        assert_eq!(retention["blockSizeNanos"], hours(2));
        assert!(cluster.monitor().await?.finish().await?.is_quiet());
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn pod_level_fields_take_effect() {
    scenario(async |lab| {
        lab.kubectl(&["create", "serviceaccount", "database"]).await?;
        let container = |name, volume, script| {
            let mounts = json!([{"name": volume, "mountPath": "/extra"}, {"name": "m3db-data", "mountPath": "/data"}]);
            json!({"name": name, "image": IMAGE, "command": ["sh", "-c", script], "volumeMounts": mounts})
        };
        let spec = json!({
            "containerResources": {"requests": {"cpu": "10m", "memory": "64Mi"}},
            "podSecurityContext": {"fsGroup": 4242},
            "securityContext": {"allowPrivilegeEscalation": false},
            "imagePullPolicy": "Always",
            "imagePullSecrets": [{"name": "registry"}],
            "envVars": [{"name": "GREETING", "value": "hello"}],
            "labels": {"team": "metrics"},
            "annotations": {"example.com/owner": "metrics"},
            "podMetadata": {"labels": {"tier": "storage"}, "annotations": {"example.com/scrape": "true"}},
            "tolerations": [{"key": "dedicated", "operator": "Exists"}],
            "priorityClassName": "system-cluster-critical",
            "dnsPolicy": "ClusterFirstWithHostNet",
            "serviceAccountName": "database",
            "initContainers": [container("prepare", "scratch", "echo prepared >/data/note")],
            "initVolumes": [{"name": "scratch", "emptyDir": {}}],
            "sidecarContainers": [container("sidecar", "spool", "trap exit TERM; sleep 86400 & wait")],
            "sidecarVolumes": [{"name": "spool", "emptyDir": {}}],
            "podIdentityConfig": {"sources": ["NodeName", "NodeSpecProviderID"]},
            "nodeEndpointFormat": "{{ .PodName }}.{{ .M3DBService }}.{{ .PodNamespace }}:{{ .Port }}",
            "parallelPodManagement": false,
            "enableCarbonIngester": true,
        });
        let manifest = Manifest::new("metrics").sizes(&[1]).spec(spec.clone());
        let cluster = lab.create(&manifest.group(0, json!({"storageClassName": "standard"}))).await?;
        let pod = &cluster.pods().await?["metrics-rep0-0"];

        for field in ["imagePullSecrets", "priorityClassName", "dnsPolicy", "serviceAccountName"] {
            assert_eq!(pod["spec"][field], spec[field], "{field}");
        }
        assert!(items(&pod["spec"]["tolerations"]).contains(&spec["tolerations"][0]));
        assert_eq!(pod.database()["resources"], spec["containerResources"]);
        assert_eq!(pod.database()["securityContext"], spec["securityContext"]);
        assert_eq!(pod.database()["imagePullPolicy"], "Always");
        assert_eq!(pod["metadata"]["labels"]["team"], "metrics");
        assert_eq!(pod["metadata"]["labels"]["tier"], "storage");
        assert_eq!(pod["metadata"]["annotations"]["example.com/owner"], "metrics");
        assert_eq!(pod["metadata"]["annotations"]["example.com/scrape"], "true");

        let inside = async |container, script| {
            lab.kubectl(&["exec", pod.name(), "-c", container, "--", "sh", "-c", script]).await
        };
        assert_eq!(inside("metrics-rep0", "echo $GREETING $(cat /var/lib/m3db/note)").await?.trim(), "hello prepared");
        assert_eq!(inside("sidecar", "stat -c %g /extra").await?.trim(), "4242");

        assert_eq!(pod.host_id(), r#"{"name":"metrics-rep0-0","nodeName":"node-1","nodeProviderID":"lab://node-1"}"#);
        let endpoint = format!("metrics-rep0-0.m3dbnode-metrics.{}:9000", lab.namespace());
        assert_eq!(cluster.placement().await?.instances[pod.host_id()].endpoint, endpoint);

        let set = lab.get(Kind::StatefulSet, "metrics-rep0").await?;
        assert_eq!(set["spec"]["podManagementPolicy"], "OrderedReady");
        assert_eq!(set["spec"]["volumeClaimTemplates"][0]["spec"]["storageClassName"], "standard");
        let coordinator = lab.get(Kind::Service, "m3coordinator-metrics").await?;
        assert_eq!(find(&coordinator["spec"]["ports"], "name", "coord-carbon")["port"], 7204);
        assert!(cluster.monitor().await?.finish().await?.is_quiet());
        Ok(())
    });
}
