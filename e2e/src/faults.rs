//! What can befall a cluster's pods and volumes, and waiting for the cluster to get over it.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{Blocks, Cluster, Kind, Lab, Pod, ShardState, eventually, find, now, on_real_m3, run, text};

impl Lab {
    /// Waits until the object exists and passes the test, and returns it.
    pub async fn wait_object(
        &self,
        kind: Kind,
        name: &str,
        what: &str,
        test: impl Fn(&Value) -> bool,
    ) -> Result<Value> {
        eventually(&format!("{kind:?} {name} {what}"), async || {
            let object = self.get(kind, name).await?;
            ensure!(test(&object), "it does not yet");
            Ok(object)
        })
        .await
    }

    /// Sends SIGKILL to the pod's first container, through the runtime of its node.
    pub async fn kill_container(&self, pod: &Pod) -> Result<()> {
        let name = text(&pod["spec"]["containers"][0]["name"]);
        let id = text(&find(&pod["status"]["containerStatuses"], "name", name)["containerID"]);
        let id = id.strip_prefix("containerd://").with_context(|| format!("{} has no container", pod.name()))?;
        let socket = self.state().join(text(&pod["spec"]["nodeName"])).join("containerd.sock");
        let socket = socket.to_string_lossy();
        self.note(&format!("killing the process of {}", pod.name()));
        run("ctr", &["-a", &socket, "-n", "k8s.io", "tasks", "kill", "--signal", "SIGKILL", id], "").await.map(drop)
    }
}

impl Cluster {
    pub async fn pod(&self, name: &str) -> Result<Pod> {
        Ok(Pod(self.lab().get(Kind::Pod, name).await?))
    }

    /// Does not wait. Returns the pod as it was.
    pub async fn delete_pod(&self, name: &str) -> Result<Pod> {
        let pod = self.pod(name).await?;
        self.lab().note(&format!("deleting {name}"));
        self.lab().api(Kind::Pod).delete(name, &Default::default()).await?;
        Ok(pod)
    }

    /// Deletes the claims of these pods, and then the pods. Returns the pods as they were.
    pub async fn lose_volumes<const N: usize>(&self, names: [&str; N]) -> Result<[Pod; N]> {
        let mut pods = Vec::new();
        for name in names {
            self.lab().note(&format!("deleting the claim of {name}"));
            pods.push(self.pod(name).await?);
            self.lab().api(Kind::Claim).delete(&format!("m3db-data-{name}"), &Default::default()).await?;
        }
        for name in names {
            self.delete_pod(name).await?;
        }
        Ok(std::array::from_fn(|index| pods[index].clone()))
    }

    /// Empties the volume under a running pod, and leaves its claim alone. Returns the pod.
    pub async fn wipe_disk(&self, name: &str) -> Result<Pod> {
        let pod = self.pod(name).await?;
        self.lab().note(&format!("wiping the disk of {name}"));
        // The database may add a file to a folder that is about to go.
        let wipe = "rm -rf /var/lib/m3db/.host-id /var/lib/m3db/*; [ ! -e /var/lib/m3db/.host-id ]";
        self.lab().kubectl(&["exec", name, "--", "sh", "-c", wipe]).await?;
        Ok(pod)
    }

    /// Waits until the pod runs and has shards on their way to it, and returns it.
    pub async fn wait_receiving(&self, name: &str) -> Result<Pod> {
        eventually(&format!("{name} to be receiving shards"), async || {
            let pod = self.pod(name).await?;
            ensure!(pod.is_running(), "it does not run");
            ensure!(self.is_receiving(&pod).await?, "no shard is on its way to it");
            Ok(pod)
        })
        .await
    }

    pub async fn is_receiving(&self, pod: &Pod) -> Result<bool> {
        let placement = self.placement().await?;
        let mut shards = placement.instances.get(pod.host_id()).into_iter().flat_map(|member| &member.shards);
        Ok(shards.any(|shard| shard.state() == ShardState::Initializing))
    }

    /// Waits until what the node holds is in a snapshot. After a restart M3 indexes that otherwise than its commit log.
    pub async fn wait_snapshot(&self, name: &str) -> Result<()> {
        let list = ["exec", name, "--", "sh", "-c", "ls -t /var/lib/m3db/snapshots/*-checkpoint.db | head -n 1"];
        let newest = async || self.lab().kubectl(&list).await;
        // The first may have begun before the writes. The stand-in indexes both alike.
        for _ in 0..if on_real_m3() { 2 } else { 0 } {
            let seen = newest().await?;
            eventually("a snapshot", async || (newest().await? != seen).then_some(()).context("none is new")).await?;
        }
        Ok(())
    }

    /// Waits until the present block of the namespace `default` has closed, and every node has flushed it.
    pub async fn wait_flushed(&self, blocks: Blocks) -> Result<()> {
        let start = blocks.start_of(now());
        blocks.wait_closed(start).await;
        // M3 writes a block's index after its data.
        let pattern = match on_real_m3() {
            true => format!("index/data/default/fileset-{start}000000000-*-checkpoint.db"),
            false => format!("data/default/*/fileset-{start}000000000-*-checkpoint.db"),
        };
        self.wait_file(&pattern).await
    }

    /// Waits until every node's data directory has a file that matches this shell pattern.
    pub async fn wait_file(&self, pattern: &str) -> Result<()> {
        let list = format!("ls /var/lib/m3db/{pattern}");
        for pod in self.each_pod(Pod::name).await? {
            eventually(pattern, async || self.lab().kubectl(&["exec", &pod, "--", "sh", "-c", &list]).await).await?;
        }
        Ok(())
    }

    /// Waits for another pod of the same name, and returns it.
    pub async fn wait_successor(&self, old: &Pod) -> Result<Pod> {
        let is_new = |pod: &Value| pod["metadata"]["uid"] != old.uid();
        Ok(Pod(self.lab().wait_object(Kind::Pod, old.name(), "to be made again", is_new).await?))
    }

    /// Waits until the pod is back and the cluster has settled. Fails if its host ID has changed.
    pub async fn wait_restarted(&self, old: &Pod) -> Result<()> {
        self.wait_successor(old).await?;
        self.wait_settled().await?;
        let now = self.pod(old.name()).await?;
        ensure!(now.host_id() == old.host_id(), "{} came back as {}", old.host_id(), now.host_id());
        Ok(())
    }

    /// Waits until the pod's host ID has left the placement, and the cluster has settled.
    pub async fn wait_refilled(&self, old: &Pod) -> Result<()> {
        eventually(&format!("{} to leave the placement", old.host_id()), async || {
            ensure!(!self.placement().await?.instances.contains_key(old.host_id()), "it is still there");
            Ok(())
        })
        .await?;
        self.wait_settled().await
    }

    /// Waits until it is ready, and is so in fact: a fault changes no generation, so status may be from before it.
    pub async fn wait_settled(&self) -> Result<()> {
        self.wait_ready().await?;
        let client =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(5)).build()?;
        eventually(&format!("{} to settle", self.name()), async || {
            let (placement, pods) = (self.placement().await?, self.pods().await?);
            let disturbed = placement.disturbed_groups(&pods);
            ensure!(disturbed.is_empty(), "{disturbed:?}");
            ensure!(pods.keys().eq(placement.pods()), "{:?} run, and {:?} are members", pods.keys(), placement.pods());
            // The next fault must find every coordinator connected to every replica.
            let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
            for pod in pods.values() {
                let query = format!("query_range?query=nothing&start={}&end={now}&step=1", now - 1);
                let request = client.get(format!("http://{}:7201/api/v1/{query}", crate::host(pod.ip())));
                request.header("M3-Read-Consistency-Level", "all").send().await?.error_for_status()?;
            }
            let cluster = self.get().await?;
            let ready = find(&cluster["status"]["conditions"], "type", "Ready");
            ensure!(ready["status"] == "True", "{ready}");
            Ok(())
        })
        .await?;
        self.lab().note(&format!("{} has settled", self.name()));
        Ok(())
    }
}
