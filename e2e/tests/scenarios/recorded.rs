//! The Go operator's part, played from the objects in `e2e/adoption`.

use e2e::prelude::*;
use e2e::repository;
use k8s_openapi::ByteString;

const ENVIRONMENT: &str = "m3/metrics";
pub const PODS: [&str; 3] = ["metrics-rep0-0", "metrics-rep1-0", "metrics-rep2-0"];

/// The recorded objects and etcd keys, moved to a scenario's namespace.
pub struct Recording {
    cluster: Cluster,
    objects: Vec<Value>,
    keys: Value,
}

impl Recording {
    pub fn load(lab: &Lab) -> Result<Self> {
        let cluster = lab.cluster("metrics");
        let read = |file: &str| -> Result<String> {
            let content = std::fs::read_to_string(repository().join("e2e/adoption").join(file))?;
            Ok(content.replace(ENVIRONMENT, &cluster.environment()))
        };
        let mut objects = Vec::new();
        for file in ["cluster.yaml", "objects.yaml"] {
            let list: Value = serde_saphyr::from_str(&read(file)?)?;
            objects.extend_from_slice(items(&list["items"]));
        }
        Ok(Self { keys: serde_json::from_str(&read("etcd.json")?)?, objects, cluster })
    }

    fn all(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(move |object| object["kind"] == kind)
    }

    fn first(&self, kind: &str) -> Result<&Value> {
        self.all(kind).next().with_context(|| format!("no {kind} was recorded"))
    }

    /// The M3DBCluster as its user wrote it.
    pub fn manifest(&self) -> Result<Value> {
        let annotations = &self.first("M3DBCluster")?["metadata"]["annotations"];
        let mut manifest: Value =
            serde_json::from_str(text(&annotations["kubectl.kubernetes.io/last-applied-configuration"]))?;
        manifest["metadata"] = json!({"name": self.cluster.name()});
        Ok(manifest)
    }

    /// Creates an object without what the API server had added to it.
    async fn create(&self, recorded: &Value, owner: &Value) -> Result<()> {
        let mut object = recorded.clone();
        object.as_object_mut().context("not an object")?.remove("status");
        let kept = ["name", "labels", "annotations", "finalizers", "ownerReferences"];
        object["metadata"].as_object_mut().context("no metadata")?.retain(|field, _| kept.contains(&field.as_str()));
        if let Some(uid) = object.pointer_mut("/metadata/ownerReferences/0/uid") {
            *uid = owner.clone();
        }
        if let Some(spec) = object.get_mut("spec").and_then(Value::as_object_mut) {
            spec.retain(|field, value| match field.as_str() {
                "clusterIP" => value == "None",
                "clusterIPs" | "volumeName" => false,
                _ => true,
            });
        }
        self.cluster.lab().kubectl_with(&["create", "-f", "-"], &object.to_string()).await?;
        Ok(())
    }

    /// Brings the cluster up while a pod that passes for the Go operator keeps ours away from this namespace.
    pub async fn play(&self) -> Result<Cluster> {
        let (cluster, lab) = (&self.cluster, self.cluster.lab());
        let container = json!({
            "name": "m3db-operator",
            "image": IMAGE,
            "command": ["sh", "-c", "trap exit TERM; sleep 86400 & wait"],
            "args": ["-namespace", lab.namespace()],
        });
        let look_alike = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "m3db-operator-0", "labels": {"name": "m3db-operator"}},
            "spec": {"containers": [container]},
        });
        let_default_account_create_sets(lab).await?;
        // A new namespace lacks its service account for a moment.
        eventually("the Go operator's look-alike", async || lab.apply_object(&look_alike).await).await?;
        lab.kubectl(&["wait", "--for=condition=Ready", "pod/m3db-operator-0", "--timeout=3m"]).await?;

        let resource = self.first("M3DBCluster")?;
        self.create(resource, &Value::Null).await?;
        let owner = cluster.get().await?["metadata"]["uid"].take();
        for kind in ["ConfigMap", "Service", "StatefulSet"] {
            for object in self.all(kind) {
                self.create(object, &owner).await?;
            }
        }
        let mut uids = Vec::new();
        for pod in self.all("Pod") {
            uids.push((text(&pod["metadata"]["uid"]), self.identify(text(&pod["metadata"]["name"])).await?));
        }
        self.store_topology(&uids).await?;
        let status = json!({"status": resource["status"]}).to_string();
        lab.kubectl(&["patch", "m3dbcluster/metrics", "--subresource=status", "--type=merge", "-p", &status]).await?;
        wait_serving(cluster).await?;
        Ok(cluster.clone())
    }

    /// Gives a pod the default identity as soon as it exists, and returns its UID.
    pub async fn identify(&self, name: &str) -> Result<String> {
        let lab = self.cluster.lab();
        let pod = Pod(eventually(name, async || lab.get(Kind::Pod, name).await).await?);
        let identity = format!(r#"{}={{"name":"{name}","uid":"{}"}}"#, key("pod-identity"), pod.uid());
        lab.kubectl(&["annotate", "pod", name, &identity]).await?;
        Ok(pod.uid().to_owned())
    }

    /// Stores the namespaces and the placement, with new pod UIDs for the recorded ones.
    pub async fn store_topology(&self, uids: &[(&str, String)]) -> Result<()> {
        let etcd = self.cluster.lab().etcd().await?;
        for (name, encoded) in self.keys.as_object().context("no keys were recorded")? {
            let ByteString(mut value) = serde_json::from_value(encoded.clone())?;
            // UIDs are all of one length, so the protobuf around them stays valid.
            for (old, new) in uids {
                while let Some(at) = value.windows(old.len()).position(|bytes| bytes == old.as_bytes()) {
                    value[at..at + old.len()].copy_from_slice(new.as_bytes());
                }
            }
            etcd.put(name, &value).await?;
        }
        Ok(())
    }

    /// The claim that a shrink of the first group would have left behind at this ordinal.
    pub async fn leave_claim(&self, ordinal: u32) -> Result<String> {
        let name = format!("m3db-data-metrics-rep0-{ordinal}");
        let mut claim = self.first("PersistentVolumeClaim")?.clone();
        claim["metadata"] = json!({"name": name, "labels": claim["metadata"]["labels"]});
        self.create(&claim, &Value::Null).await?;
        Ok(name)
    }

    pub async fn stop_playing(&self) -> Result<()> {
        self.cluster.lab().kubectl(&["delete", "pod", "m3db-operator-0"]).await.map(drop)
    }
}

/// Waits until every member serves its shards, which the Go operator's status does not tell.
pub async fn wait_serving(cluster: &Cluster) -> Result<()> {
    eventually("every member to serve", async || {
        let disturbed = cluster.placement().await?.disturbed_groups(&cluster.pods().await?);
        ensure!(disturbed.is_empty(), "{disturbed:?}");
        Ok(())
    })
    .await
}

/// Without this right, a pod is not taken for the Go operator.
pub async fn let_default_account_create_sets(lab: &Lab) -> Result<()> {
    let (group, name) = ("rbac.authorization.k8s.io", json!({"name": "go-operator"}));
    let rules = json!([{"apiGroups": ["apps"], "resources": ["statefulsets"], "verbs": ["create"]}]);
    let role = json!({"apiVersion": format!("{group}/v1"), "kind": "Role", "metadata": name, "rules": rules});
    let binding = json!({
        "apiVersion": format!("{group}/v1"),
        "kind": "RoleBinding",
        "metadata": name,
        "roleRef": {"apiGroup": group, "kind": "Role", "name": "go-operator"},
        "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": lab.namespace()}],
    });
    lab.apply_object(&json!({"apiVersion": "v1", "kind": "List", "items": [role, binding]})).await.map(drop)
}
