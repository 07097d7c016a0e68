//! A scenario's view of the lab: its own Kubernetes namespace, and the tools to act in it.

use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams};
use kube::config::Kubeconfig;
use serde_json::{Value, json};

use crate::{Cluster, Etcd, LAB_ETCD, Manifest, Operator, eventually, run, text};

pub fn on_real_m3() -> bool {
    std::env::var_os("M3DBNODE").is_some_and(|path| !path.is_empty())
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Backup,
    Budget,
    Claim,
    Cluster,
    ConfigMap,
    Event,
    Job,
    Lease,
    NetworkPolicy,
    Pod,
    Secret,
    Service,
    StatefulSet,
}

impl Kind {
    fn resource(self) -> ApiResource {
        let (group, version, kind) = match self {
            Self::Backup => ("operator.m3db.io", "v1alpha1", "M3DBBackup"),
            Self::Job => ("batch", "v1", "Job"),
            Self::Budget => ("policy", "v1", "PodDisruptionBudget"),
            Self::Claim => ("", "v1", "PersistentVolumeClaim"),
            Self::Cluster => ("operator.m3db.io", "v1alpha1", "M3DBCluster"),
            Self::ConfigMap => ("", "v1", "ConfigMap"),
            Self::Event => ("", "v1", "Event"),
            Self::Lease => ("coordination.k8s.io", "v1", "Lease"),
            Self::NetworkPolicy => ("networking.k8s.io", "v1", "NetworkPolicy"),
            Self::Pod => ("", "v1", "Pod"),
            Self::Secret => ("", "v1", "Secret"),
            Self::Service => ("", "v1", "Service"),
            Self::StatefulSet => ("apps", "v1", "StatefulSet"),
        };
        ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
    }
}

#[derive(Clone)]
pub struct Lab {
    client: kube::Client,
    namespace: String,
    state: PathBuf,
    started: Instant,
    exclusive: bool,
}

impl Lab {
    /// Creates a namespace that is named after `test`.
    pub async fn enter(test: &str, exclusive: bool) -> Result<Self> {
        // Whoever runs the ignored tests by hand must not reach a cluster of their own.
        let outside = "scenarios run only inside the lab: use scripts/test";
        let state = PathBuf::from(std::env::var_os("LAB_STATE").context(outside)?);
        let kubeconfig = state.join("kubeconfig");
        ensure!(std::env::var_os("KUBECONFIG").is_some_and(|path| path == kubeconfig), outside);

        // Fails only when another scenario has installed it.
        #[allow(deprecated, reason = "it is the provider that kube is built with")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let config = Kubeconfig::read_from(kubeconfig)?;
        let client = kube::Config::from_custom_kubeconfig(config, &Default::default()).await?.try_into()?;
        let lab = Self { client, namespace: namespace_for(test), state, started: Instant::now(), exclusive };
        lab.kubectl(&["create", "namespace", &lab.namespace]).await?;
        Ok(lab)
    }

    pub(crate) async fn leave(&self, wait_for_pods: bool) -> Result<()> {
        let clusters = self.api(Kind::Cluster);
        for cluster in self.list(Kind::Cluster, "").await? {
            // The scenario may have frozen it, or taken its etcd away. Either call finds it gone at times.
            let name = text(&cluster["metadata"]["name"]);
            let release = Patch::Merge(json!({"metadata": {"finalizers": null}}));
            if cluster["spec"]["preventDelete"] == true {
                clusters
                    .patch(name, &PatchParams::default(), &Patch::Merge(json!({"spec": {"preventDelete": null}})))
                    .await?;
            }
            clusters.delete(name, &Default::default()).await.ok();
            clusters.patch(name, &PatchParams::default(), &release).await.ok();
        }
        // The policy that guards namespaces hears a moment late that the clusters have gone.
        let delete = ["delete", "namespace", &self.namespace, "--wait=false"];
        eventually("the namespace's deletion", async || self.kubectl(&delete).await).await?;
        if wait_for_pods {
            self.wait_for_none(Kind::Pod, "").await?;
        }
        Ok(())
    }

    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The same tools, for another Kubernetes namespace.
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self.clone() }
    }

    /// The lab's folder: `logs/audit.log`, and each volume under `node-N/lib/volumes`.
    pub fn state(&self) -> &Path {
        &self.state
    }

    /// The operator's entries in the API server's audit log, for this namespace and for its lease.
    pub fn operator_requests(&self) -> Result<Vec<Value>> {
        let log = std::fs::read_to_string(self.state.join("logs/audit.log"))?;
        let lines =
            log.lines().filter(|line| line.contains(&self.namespace) || line.contains(r#""resource":"leases""#));
        let entries = lines.filter_map(|line| serde_json::from_str::<Value>(line).ok());
        Ok(entries.filter(|entry| text(&entry["user"]["username"]).ends_with(":m3db-operator")).collect())
    }

    pub(crate) fn is_exclusive(&self) -> bool {
        self.exclusive
    }

    /// Prints a line with the time since the scenario began.
    pub fn note(&self, line: &str) {
        println!("[{:6.1}s] {line}", self.started.elapsed().as_secs_f32());
    }

    pub fn operator(&self) -> Operator {
        Operator::new(self)
    }

    /// The etcd that `Manifest::new` points at, which every scenario shares.
    pub async fn etcd(&self) -> Result<Etcd> {
        Etcd::connect(&[LAB_ETCD.to_owned()]).await
    }

    /// A handle on a cluster, whether or not it exists.
    pub fn cluster(&self, name: &str) -> Cluster {
        Cluster::new(self, name)
    }

    pub async fn apply(&self, manifest: &Manifest) -> Result<Cluster> {
        self.note(&format!("applying {}", manifest.name()));
        self.apply_object(manifest.json()).await?;
        Ok(self.cluster(manifest.name()))
    }

    /// Applies, and waits until the cluster is ready.
    pub async fn create(&self, manifest: &Manifest) -> Result<Cluster> {
        let cluster = self.apply(manifest).await?;
        cluster.wait_ready().await?;
        Ok(cluster)
    }

    pub async fn apply_object(&self, object: &Value) -> Result<String> {
        self.kubectl_with(&["apply", "-f", "-"], &object.to_string()).await
    }

    /// Runs kubectl in this namespace. Paths are relative to the repository.
    pub async fn kubectl(&self, arguments: &[&str]) -> Result<String> {
        self.kubectl_with(arguments, "").await
    }

    pub async fn kubectl_with(&self, arguments: &[&str], input: &str) -> Result<String> {
        run("kubectl", &[&["--namespace", &self.namespace], arguments].concat(), input).await
    }

    pub async fn helm(&self, arguments: &[&str]) -> Result<String> {
        run("helm", &[&["--namespace", &self.namespace], arguments].concat(), "").await
    }

    pub fn api(&self, kind: Kind) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.namespace, &kind.resource())
    }

    pub async fn get(&self, kind: Kind, name: &str) -> Result<Value> {
        Ok(json!(self.api(kind).get(name).await.with_context(|| format!("reading {kind:?} {name}"))?))
    }

    /// The objects that match a label selector, which may be empty, ordered by name.
    pub async fn list(&self, kind: Kind, selector: &str) -> Result<Vec<Value>> {
        let list = self.api(kind).list(&ListParams::default().labels(selector)).await?;
        Ok(list.into_iter().map(|object| json!(object)).collect())
    }

    pub async fn names(&self, kind: Kind, selector: &str) -> Result<Vec<String>> {
        Ok(self.list(kind, selector).await?.iter().map(|object| text(&object["metadata"]["name"]).to_owned()).collect())
    }

    pub async fn wait_for_none(&self, kind: Kind, selector: &str) -> Result<()> {
        eventually(&format!("every {kind:?} to go"), async || {
            let left = self.names(kind, selector).await?;
            ensure!(left.is_empty(), "{left:?} remain");
            Ok(())
        })
        .await
    }
}

/// Differs from run to run, since a lab that is kept has the keys of earlier runs in its etcd.
fn namespace_for(test: &str) -> String {
    let name: String = test.replace("::", "-").replace('_', "-").chars().take(48).collect();
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    format!("{}-{:06x}", name.trim_end_matches('-'), now.as_micros() % (1 << 24))
}
