//! Configs and coordinators that users bring themselves.

use e2e::prelude::*;
use e2e::{Sample, on_real_m3};

const IDENTITY_FILE: &str = "/etc/m3db/pod-identity/identity";

fn service(environment: &str, etcd: &str) -> Value {
    json!({"service": {
        "env": environment,
        "zone": "embedded",
        "service": "m3db",
        "cacheDir": "/var/lib/m3kv",
        "etcdClusters": [{"zone": "embedded", "endpoints": [etcd]}],
    }})
}

fn node_config(environment: &str, etcd: &str) -> Value {
    json!({
        "coordinator": {},
        "db": {
            "hostID": {"resolver": "file", "file": {"path": IDENTITY_FILE, "timeout": "5m"}},
            "discovery": {"config": service(environment, etcd)},
        },
    })
}

/// The ConfigMap `mine`.
async fn store(lab: &Lab, config: &Value) -> Result<()> {
    let data = json!({"m3.yml": serde_json::to_string_pretty(config)?, "etcd": LAB_ETCD});
    let metadata = json!({"name": "mine"});
    lab.apply_object(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})).await?;
    Ok(())
}

#[test]
#[ignore = "needs the lab"]
fn a_config_map_is_checked_followed_and_may_hide_its_etcd() {
    scenario(async |lab| {
        let cluster = lab
            .apply(&Manifest::new("metrics").sizes(&[1]).spec(json!({
                "configMapName": "mine",
                "etcdEndpoints": null,
                "envVars": [{"name": "ETCD", "valueFrom": {"configMapKeyRef": {"name": "mine", "key": "etcd"}}}],
            })))
            .await?;
        let environment = cluster.environment();
        cluster.wait_blocker_naming("SpecValid", &["spec.configMapName", "mine", "not exist"]).await?;

        store(lab, &node_config("default_env", LAB_ETCD)).await?;
        cluster.wait_blocker_naming("SpecValid", &["service.env", "default_env", &environment]).await?;

        let mut by_hostname = node_config(&environment, LAB_ETCD);
        by_hostname["db"]["hostID"] = json!({"resolver": "hostname"});
        store(lab, &by_hostname).await?;
        cluster.wait_blocker_naming("SpecValid", &["db.hostID.resolver", "hostname"]).await?;
        assert_eq!(lab.names(Kind::StatefulSet, "").await?, [""; 0]);

        // Only the pod knows this variable, so the operator cannot find etcd.
        let hidden = node_config("${M3CLUSTER_ENVIRONMENT}", "${ETCD}");
        store(lab, &hidden).await?;
        cluster.wait_ready().await?;
        cluster.wait_notice("through a coordinator", true).await?;
        let sample = Sample::write(&cluster).await?;
        let uids = cluster.each_pod(Pod::uid).await?;

        store(lab, &node_config(&environment, LAB_ETCD)).await?;
        cluster.wait_reason("Ready", "UpdatePending").await?;
        cluster.wait_notice("through a coordinator", false).await?;
        assert_eq!(cluster.each_pod(Pod::uid).await?, uids);
        let mounted = async || lab.kubectl(&["exec", "metrics-rep0-0", "--", "cat", "/etc/m3db/m3.yml"]).await;
        assert!(mounted().await?.contains("${ETCD}"), "the config changed under a running pod");

        cluster.annotate("update=enabled").await?;
        cluster.wait_ready().await?;
        assert!(mounted().await?.contains(LAB_ETCD), "the pod has the old config");
        sample.is_whole().await?;

        cluster.delete().await?;
        assert!(lab.etcd().await?.placement(&environment).await?.is_none());
        assert!(lab.get(Kind::ConfigMap, "mine").await?["metadata"]["ownerReferences"].is_null());
        Ok(())
    });
}

/// A pod labelled `app=query`, behind the Service `query`. With M3's defaults it adds one node to a placement at a time.
async fn start_coordinator(cluster: &Cluster) -> Result<()> {
    let lab = cluster.lab();
    let client = json!({"connectConsistencyLevel": "none", "config": service(&cluster.environment(), LAB_ETCD)});
    store(lab, &json!({"listenAddress": "0.0.0.0:7201", "clusters": [{"client": client}]})).await?;
    let container = json!({
        "name": "coordinator",
        "image": IMAGE,
        "command": ["m3coordinator", "-f", "/etc/m3/m3.yml"],
        "readinessProbe": {"httpGet": {"path": "/health", "port": 7201}, "periodSeconds": 1, "failureThreshold": 30},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/m3"}, {"name": "cache", "mountPath": "/var/lib/m3kv"}],
    });
    let volumes = json!([{"name": "config", "configMap": {"name": "mine"}}, {"name": "cache", "emptyDir": {}}]);
    lab.apply_object(&json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "query", "labels": {"app": "query"}},
        "spec": {"containers": [container], "volumes": volumes, "terminationGracePeriodSeconds": 1},
    }))
    .await?;
    lab.kubectl(&["expose", "pod/query", "--port=7201"]).await.map(drop)
}

#[test]
#[ignore = "needs the lab"]
fn an_external_coordinator_serves_by_endpoint_and_by_selector() {
    if on_real_m3() && std::env::var_os("M3COORDINATOR").is_none_or(|path| path.is_empty()) {
        return println!("skipped: on real M3 this needs M3COORDINATOR, an m3coordinator binary");
    }
    scenario(async |lab| {
        let by_endpoint = json!({"externalCoordinator": {"serviceEndpoint": "query:7201"}});
        let cluster = lab.apply(&Manifest::new("metrics").sizes(&[1]).spec(by_endpoint)).await?;
        // The node's own coordinator must not be used in its place.
        cluster.wait_blocker_naming("WriteAccepted", &["query:7201"]).await?;
        start_coordinator(&cluster).await?;
        let status = cluster.wait_ready().await?;
        assert_eq!(find(&status["namespaces"], "name", "default")["ready"], true);

        cluster.patch(json!({"externalCoordinator": {"serviceEndpoint": null, "selector": {"app": "query"}}})).await?;
        cluster.wait_ready().await?;
        lab.kubectl(&["delete", "service", "query"]).await?;
        let selector =
            async || anyhow::Ok(lab.get(Kind::Service, "m3coordinator-metrics").await?["spec"]["selector"].take());
        assert_eq!(selector().await?, json!({"app": "query"}));
        let sample = Sample::write(&cluster).await?;

        let mut namespaces = items(&cluster.get().await?["spec"]["namespaces"]).to_vec();
        namespaces.push(json!({"name": "second", "options": {"retentionOptions": {"retentionPeriod": "2h"}}}));
        cluster.patch(json!({"namespaces": namespaces})).await?;
        cluster.resize(&[3]).await?;
        cluster.wait_ready().await?;
        let registry = cluster.database()?.namespaces().await?;
        for name in ["default", "second"] {
            assert_eq!(registry[name]["stagingState"]["status"], "READY", "{name}");
        }
        assert_eq!(cluster.placement().await?.instances.len(), 3);
        sample.is_whole().await?;

        cluster.patch(json!({"externalCoordinator": null})).await?;
        cluster.wait_ready().await?;
        assert_eq!(selector().await?[key("component")], "m3dbnode");
        assert!(selector().await?["app"].is_null());
        Ok(())
    });
}
