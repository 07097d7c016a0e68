//! One M3DBCluster: editing it as a user does, and waiting on its status.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use crate::wait::patience;
use crate::{Database, Etcd, Kind, LAB_ETCD, Lab, Monitor, Placement, Pod, eventually, find, items, key, text};

#[derive(Clone)]
pub struct Cluster {
    lab: Lab,
    name: String,
}

impl Cluster {
    pub(crate) fn new(lab: &Lab, name: &str) -> Self {
        Self { lab: lab.clone(), name: name.to_owned() }
    }

    pub fn lab(&self) -> &Lab {
        &self.lab
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// M3's name for the cluster.
    pub fn environment(&self) -> String {
        format!("{}/{}", self.lab.namespace(), self.name)
    }

    /// Selects its pods, and their claims.
    pub fn pod_selector(&self) -> String {
        format!("{}={},{}=m3dbnode", key("cluster"), self.name, key("component"))
    }

    pub async fn get(&self) -> Result<Value> {
        self.lab.get(Kind::Cluster, &self.name).await
    }

    /// By name.
    pub async fn pods(&self) -> Result<BTreeMap<String, Pod>> {
        let pods = self.lab.list(Kind::Pod, &self.pod_selector()).await?;
        Ok(pods.into_iter().map(Pod).map(|pod| (pod.name().to_owned(), pod)).collect())
    }

    /// Something about each pod, in the order of their names: `cluster.each_pod(Pod::image)`.
    pub async fn each_pod(&self, read: impl Fn(&Pod) -> &str) -> Result<Vec<String>> {
        Ok(self.pods().await?.values().map(|pod| read(pod).to_owned()).collect())
    }

    /// The events about the resource itself.
    pub async fn events(&self) -> Result<Vec<Value>> {
        let mut events = self.lab.list(Kind::Event, "").await?;
        events.retain(|event| event["involvedObject"]["kind"] == "M3DBCluster");
        events.retain(|event| event["involvedObject"]["name"] == self.name);
        Ok(events)
    }

    /// The etcd that its annotation `e2e/etcd` or its spec names or asks for, else the lab's.
    pub async fn etcd(&self) -> Result<Etcd> {
        let cluster = self.get().await?;
        if let Some(url) = cluster["metadata"]["annotations"]["e2e/etcd"].as_str() {
            return Etcd::connect(&[url.to_owned()]).await;
        }
        if items(&cluster["spec"]["etcdEndpoints"]).is_empty() && cluster["spec"]["configMapName"].is_null() {
            let members = cluster["spec"]["etcd"]["replicas"].as_u64().unwrap_or(3) as u32;
            return Etcd::connect_managed(&self.lab, &self.name, &Vec::from_iter(0..members)).await;
        }
        let listed = items(&cluster["spec"]["etcdEndpoints"]).iter();
        let mut endpoints: Vec<String> = listed.map(|url| qualify(text(url), self.lab.namespace())).collect();
        if endpoints.is_empty() {
            endpoints.push(LAB_ETCD.to_owned());
        }
        Etcd::connect(&endpoints).await
    }

    pub async fn placement(&self) -> Result<Placement> {
        Ok(self.etcd().await?.placement(&self.environment()).await?.context("there is no placement")?.0)
    }

    pub fn database(&self) -> Result<Database> {
        Database::new(self.lab.namespace(), &self.name)
    }

    /// Starts the writer, the watcher and the reader on a healthy cluster.
    pub async fn monitor(&self) -> Result<Monitor> {
        let mut monitor = self.monitor_by_id().await?;
        monitor.start_reading().await?;
        Ok(monitor)
    }

    /// Without the reader, for as long as an index may rightly lack series: see `Monitor::start_reading`.
    pub async fn monitor_by_id(&self) -> Result<Monitor> {
        Monitor::start(self).await
    }

    /// A merge patch of the spec.
    pub async fn patch(&self, spec: Value) -> Result<()> {
        self.send(Patch::Merge(json!({"spec": spec}))).await
    }

    /// Sets `numInstances` of the groups, in their order.
    pub async fn resize(&self, sizes: &[u32]) -> Result<()> {
        let replace = |(index, size)| json!({"op": "replace", "path": format!("/spec/isolationGroups/{index}/numInstances"), "value": size});
        let patch: Value = sizes.iter().enumerate().map(replace).collect();
        self.send(Patch::Json(serde_json::from_value(patch)?)).await
    }

    /// Sets one of the operator's annotations, as in `annotate("parallel-update=3")`.
    pub async fn annotate(&self, annotation: &str) -> Result<()> {
        let (name, value) = annotation
            .split_once('=')
            .map_or((annotation.trim_end_matches('-'), None), |(name, value)| (name, Some(value)));
        self.send(Patch::Merge(json!({"metadata": {"annotations": {key(name): value}}}))).await
    }

    /// Likewise, on the StatefulSet of the group at `index`.
    pub async fn annotate_set(&self, index: usize, annotation: &str) -> Result<()> {
        let set = format!("statefulset/{}-rep{index}", self.name);
        self.lab.note(&format!("annotate {set} {annotation}"));
        self.lab.kubectl(&["annotate", "--overwrite", &set, &key(annotation)]).await?;
        Ok(())
    }

    /// Asks for the deletion without waiting for it.
    pub async fn begin_delete(&self) -> Result<()> {
        self.edit(&["delete", "--wait=false"]).await
    }

    pub async fn delete(&self) -> Result<()> {
        self.begin_delete().await?;
        self.wait_gone().await
    }

    /// Without kubectl, which is costly to start.
    async fn send(&self, patch: Patch<Value>) -> Result<()> {
        let shown = match &patch {
            Patch::Json(operations) => json!(operations),
            Patch::Apply(object) | Patch::Merge(object) | Patch::Strategic(object) => object.clone(),
            _ => Value::Null,
        };
        self.lab.note(&format!("{}: patch {shown}", self.name));
        self.lab.api(Kind::Cluster).patch(&self.name, &PatchParams::default(), &patch).await?;
        Ok(())
    }

    async fn edit(&self, arguments: &[&str]) -> Result<()> {
        self.lab.note(&format!("{}: {}", self.name, arguments.join(" ")));
        self.lab.kubectl(&[&[arguments[0], "m3dbcluster", &self.name], &arguments[1..]].concat()).await?;
        Ok(())
    }

    /// Waits until the resource and its pods are gone.
    pub async fn wait_gone(&self) -> Result<()> {
        eventually(&format!("{} to go", self.name), async || {
            ensure!(self.lab.api(Kind::Cluster).get_opt(&self.name).await?.is_none(), "it is still there");
            Ok(())
        })
        .await?;
        self.lab.wait_for_none(Kind::Pod, &self.pod_selector()).await
    }

    /// Waits for a status of the current generation that `pick` finds something in, and returns that.
    pub async fn wait_status<T>(&self, what: &str, pick: impl Fn(&Value) -> Option<T>) -> Result<T> {
        let what = format!("{}: {what}", self.name);
        let picked = eventually(&what, async || {
            let cluster = self.get().await?;
            let (status, generation) = (&cluster["status"], &cluster["metadata"]["generation"]);
            let observed = &status["observedGeneration"];
            ensure!(observed == generation, "status is of generation {observed}, not {generation}");
            let ready = find(&status["conditions"], "type", "Ready");
            pick(status)
                .with_context(|| format!("Ready is {}, {}: {}", ready["status"], ready["reason"], ready["message"]))
        })
        .await?;
        self.lab.note(&what);
        Ok(picked)
    }

    /// Returns the status.
    pub async fn wait_ready(&self) -> Result<Value> {
        self.wait_condition("Ready", true).await
    }

    /// Returns the status.
    pub async fn wait_condition(&self, condition: &str, holds: bool) -> Result<Value> {
        let wanted = if holds { "True" } else { "False" };
        self.wait_status(&format!("{condition}={wanted}"), |status| {
            (find(&status["conditions"], "type", condition)["status"] == wanted).then(|| status.clone())
        })
        .await
    }

    /// Waits for a condition to give this reason, and returns the condition.
    pub async fn wait_reason(&self, condition: &str, reason: &str) -> Result<Value> {
        self.wait_status(&format!("{condition} has the reason {reason}"), |status| {
            Some(find(&status["conditions"], "type", condition)).filter(|found| found["reason"] == reason).cloned()
        })
        .await
    }

    /// Waits for a blocker at this gate, and returns it.
    pub async fn wait_blocker(&self, gate: &str) -> Result<Value> {
        self.wait_status(&format!("blocked at {gate}"), |status| {
            Some(find(&status["blockers"], "gate", gate)).filter(|found| !found.is_null()).cloned()
        })
        .await
    }

    /// As a user's script waits, which returns sooner after the change than `wait_ready` does.
    pub async fn kubectl_wait_ready(&self) -> Result<()> {
        let timeout = format!("--timeout={}s", patience().as_secs());
        self.edit(&["wait", "--for=condition=Ready", &timeout]).await
    }
}

/// Makes a name such as `etcd-0.etcd`, which pods resolve in their own namespace, resolve from outside it.
fn qualify(url: &str, namespace: &str) -> String {
    match url.rsplit_once(':') {
        Some((host, port)) if host.matches('.').count() <= 1 => {
            format!("{host}.{namespace}.svc.cluster.local:{port}")
        }
        _ => url.to_owned(),
    }
}
