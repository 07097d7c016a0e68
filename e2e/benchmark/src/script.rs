//! The limit: a script that runs bare M3 pods, with no volume check, hook, budget or live read.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use e2e::{Blocks, IMAGE, Kind, LAB_ETCD, Lab, Pod, items, text};
use futures::future::join_all;
use kube::api::Patch;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::follower::{http, reaches_all};

const GROUPS: [&str; 3] = ["a", "b", "c"];
/// The ID is that of the first pod on a volume.
const START: &str =
    "[ -s /var/lib/m3db/id ] || printf %s $POD_UID >/var/lib/m3db/id; exec m3dbnode -f /etc/m3db/m3.yml";

pub struct Script {
    pub lab: Lab,
}

/// The caller sets the limit.
async fn soon<T>(mut attempt: impl AsyncFnMut() -> Result<T>) -> T {
    let mut failures = 0;
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) if failures % 400 == 399 => println!("  still waiting: {error:#}"),
            Err(_) => {}
        }
        failures += 1;
        sleep(Duration::from_millis(50)).await;
    }
}

fn name(group: usize, ordinal: u32) -> String {
    format!("metrics-rep{group}-{ordinal}")
}

impl Script {
    fn environment(&self) -> String {
        self.lab.cluster("metrics").environment()
    }

    /// M3's settings are those that the operator gives it.
    fn config(&self) -> Value {
        let etcd = json!([{"zone": "embedded", "endpoints": [LAB_ETCD]}]);
        let service = json!({"env": self.environment(), "zone": "embedded", "service": "m3db", "etcdClusters": etcd});
        let client = json!({"writeConsistencyLevel": "majority", "readConsistencyLevel": "unstrict_majority", "connectConsistencyLevel": "none"});
        let id = json!({"resolver": "file", "file": {"path": "/var/lib/m3db/id"}});
        let config = json!({"coordinator": {}, "db": {"hostID": id, "client": client, "discovery": {"config": {"service": service}}}});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "m3"}, "data": {"m3.yml": config.to_string()}})
    }

    pub fn set(cluster: &str, index: usize, size: u32) -> Value {
        let set = format!("{cluster}-rep{index}");
        let labels = json!({"app": "m3", e2e::key("cluster"): cluster, e2e::key("stateful-set"): set});
        let probe = json!({"httpGet": {"path": "/bootstrappedinplacementornoplacement", "port": 9002}, "periodSeconds": 1, "failureThreshold": 10_000});
        let container = json!({
            "name": set, "image": IMAGE, "command": ["/bin/sh", "-c", START], "readinessProbe": probe,
            "env": [{"name": "POD_UID", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}}],
            "volumeMounts": [{"name": "data", "mountPath": "/var/lib/m3db"}, {"name": "config", "mountPath": "/etc/m3db"}],
        });
        let pod = json!({
            "containers": [container], "volumes": [{"name": "config", "configMap": {"name": "m3"}}],
            "nodeSelector": {"topology.kubernetes.io/zone": format!("zone-{}", GROUPS[index])},
        });
        let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        let spec = json!({
            "replicas": size, "serviceName": "nodes", "podManagementPolicy": "Parallel", "updateStrategy": {"type": "OnDelete"},
            "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod},
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
        });
        json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": set}, "spec": spec})
    }

    async fn pod(&self, name: &str, is_meant: impl Fn(&Pod) -> bool) -> Pod {
        soon(async || Some(Pod(self.lab.get(Kind::Pod, name).await?)).filter(&is_meant).context("not yet")).await
    }

    async fn admin(&self, path: &str, body: Option<Value>) -> Result<Value> {
        let url =
            format!("http://{}:7201/api/v1/services/m3db/{path}", self.pod(&name(2, 0), Pod::is_running).await.ip());
        let http = http()?;
        let request = body.map_or(http.get(&url), |body| http.post(&url).json(&body));
        let reply = request.header("Cluster-Environment-Name", self.environment()).send().await?;
        ensure!(reply.status().is_success(), "{path}: {}", reply.text().await?);
        Ok(reply.json().await?)
    }

    async fn instance(&self, group: usize, ordinal: u32) -> Value {
        let pod = self.pod(&name(group, ordinal), Pod::is_running).await;
        let host = format!("{}.nodes", pod.name());
        json!({"id": pod.uid(), "isolationGroup": GROUPS[group], "zone": "embedded", "weight": 100, "endpoint": format!("{host}:9000"), "hostname": host, "port": 9000})
    }

    async fn until_settled(&self) -> Result<()> {
        let (etcd, environment) = (self.lab.etcd().await?, self.environment());
        soon(async || etcd.placement(&environment).await?.filter(|it| it.0.is_settled()).context("not yet")).await;
        Ok(())
    }

    pub async fn create(&self, size: u32, blocks: Blocks) -> Result<()> {
        let service = |name: &str, spec: Value| json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec});
        let nodes = json!({"selector": {"app": "m3"}, "clusterIP": "None", "publishNotReadyAddresses": true});
        let coordinators = json!({"selector": {"app": "m3"}, "ports": [{"port": 7201}]});
        let objects = [
            (Kind::ConfigMap, self.config()),
            (Kind::Service, service("nodes", nodes)),
            (Kind::Service, service("m3coordinator-metrics", coordinators)),
        ];
        for (kind, object) in
            objects.into_iter().chain((0..3).map(|index| (Kind::StatefulSet, Self::set("metrics", index, size))))
        {
            self.lab.api(kind).create(&Default::default(), &serde_json::from_value(object)?).await?;
        }
        let nanos = |seconds: u64| seconds * 1_000_000_000;
        let options = json!({
            "bootstrapEnabled": true, "flushEnabled": true, "writesToCommitLog": true, "cleanupEnabled": true,
            "snapshotEnabled": true, "coldWritesEnabled": true, "indexOptions": {"enabled": true, "blockSizeNanos": nanos(blocks.size)},
            "retentionOptions": {
                "retentionPeriodNanos": nanos(2 * blocks.size), "blockSizeNanos": nanos(blocks.size),
                "bufferPastNanos": nanos(blocks.buffer_past), "bufferFutureNanos": nanos(blocks.buffer_past),
            },
            "aggregationOptions": {"aggregations": [{"aggregated": false}]},
        });
        soon(async || self.admin("namespace", Some(json!({"name": "default", "options": options}))).await).await;
        let instances = join_all((0..3).flat_map(|group| (0..size).map(move |it| self.instance(group, it)))).await;
        self.admin("placement/init", Some(json!({"instances": instances, "numShards": 12, "replicationFactor": 3})))
            .await?;
        self.until_settled().await?;
        self.admin("namespace/ready", Some(json!({"name": "default", "force": true}))).await.map(drop)
    }

    /// Returns the successor, once it is ready.
    async fn recreate(&self, name: &str) -> Result<Pod> {
        let old = self.pod(name, |_| true).await;
        self.lab.api(Kind::Pod).delete(name, &Default::default()).await?;
        Ok(self.pod(name, |it| it.uid() != old.uid() && it.is_ready()).await)
    }

    /// Without it, the next restart would cost writes.
    pub async fn until_connected(&self) -> Result<()> {
        let http = http()?;
        soon(async || {
            for pod in self.lab.list(Kind::Pod, "app=m3").await?.into_iter().map(Pod) {
                ensure!(pod.is_ready() && reaches_all(&http, pod.ip()).await, "not yet");
            }
            Ok(())
        })
        .await;
        Ok(())
    }

    /// It deletes each pod and waits until its successor is ready, and that is all.
    pub async fn upgrade(&self, image: &str) -> Result<()> {
        for index in 0..3 {
            let (sets, set) = (self.lab.api(Kind::StatefulSet), format!("metrics-rep{index}"));
            let container = json!({"spec": {"template": {"spec": {"containers": [{"name": set, "image": image}]}}}});
            sets.patch(&set, &Default::default(), &Patch::Strategic(&container)).await?;
        }
        for pod in self.lab.names(Kind::Pod, "app=m3").await? {
            ensure!(self.recreate(&pod).await?.0["spec"]["containers"][0]["image"] == image, "{pod} is not updated");
        }
        Ok(())
    }

    pub async fn restart(&self) -> Result<()> {
        for pod in self.lab.names(Kind::Pod, "app=m3").await? {
            self.recreate(&pod).await?;
            self.until_connected().await?;
        }
        Ok(())
    }

    /// A receiver's index lacks the closed blocks until it restarts.
    async fn finish_move(&self, receiver: &str) -> Result<()> {
        self.until_settled().await?;
        self.recreate(receiver).await?;
        self.until_connected().await
    }

    async fn scale(&self, size: u32) -> Result<()> {
        let patch = Patch::Merge(json!({"spec": {"replicas": size}}));
        Ok(self.lab.api(Kind::StatefulSet).patch("metrics-rep0", &Default::default(), &patch).await.map(drop)?)
    }

    pub async fn grow(&self) -> Result<()> {
        self.scale(2).await?;
        self.admin("placement", Some(json!({"instances": [self.instance(0, 1).await]}))).await?;
        self.finish_move(&name(0, 1)).await
    }

    /// The placement, and the ID that the second node of the first group has in it.
    async fn placement(&self) -> Result<(Value, String)> {
        let placement = self.admin("placement", None).await?["placement"].take();
        let mut instances = placement["instances"].as_object().into_iter().flatten();
        let id =
            instances.find(|it| text(&it.1["hostname"]).starts_with(&name(0, 1))).context("no such node")?.0.clone();
        Ok((placement, id))
    }

    /// As the operator does it, since M3's own call would send the new node to itself for its data.
    pub async fn replace(&self) -> Result<()> {
        let (pod, (mut placement, dead)) = (name(0, 1), self.placement().await?);
        self.lab.api(Kind::Claim).delete(&format!("data-{pod}"), &Default::default()).await?;
        let old = self.pod(&pod, |_| true).await;
        self.lab.api(Kind::Pod).delete(&pod, &Default::default()).await?;
        self.pod(&pod, |it| it.uid() != old.uid() && it.is_running()).await;
        let (mut new, gone) = (self.instance(0, 1).await, &mut placement["instances"][&dead]);
        let shards = |state: &str, source: &str| {
            Value::from_iter(
                items(&gone["shards"]).iter().map(|it| json!({"id": it["id"], "state": state, "sourceId": source})),
            )
        };
        (new["shards"], gone["shards"]) = (shards("INITIALIZING", &dead), shards("LEAVING", ""));
        gone["endpoint"] = "127.0.0.1:1".into();
        let id = text(&new["id"]).to_owned();
        placement["instances"][id] = new;
        self.admin("placement/set", Some(json!({"placement": placement, "confirm": true}))).await?;
        self.finish_move(&pod).await
    }

    pub async fn shrink(&self) -> Result<()> {
        self.admin("placement/remove", Some(json!({"instanceIds": [self.placement().await?.1]}))).await?;
        self.until_settled().await?;
        self.scale(1).await?;
        self.finish_move(&name(0, 0)).await
    }
}
