//! The use of volumes, from each kubelet's summary.
//!
//! Most kubelets sign their own certificates, so none is verified, and none gets the operator's token. They get that of
//! a second ServiceAccount, which may read these figures and nothing else.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::error::{Error, Result, within};
use super::kubernetes::{Kubernetes, Resource};
use super::{calls, http};
use crate::plan::Disk;

const DEADLINE: Duration = Duration::from_secs(20);
const LONGEST_SUMMARY: usize = 16 << 20;
/// For how long a kubelet's last figures, and its address, outlast its silence.
const KEPT_FOR: Duration = Duration::from_secs(600);
const TOKEN_LIFE: Duration = Duration::from_secs(3600);

pub struct Kubelets {
    pub interval: Duration,
    kubernetes: Kubernetes,
    /// Its namespace and its name.
    account: (String, String),
    client: reqwest::Client,
    /// With the time until which it is used.
    token: Mutex<Option<(Instant, Result<String>)>>,
    machines: parking_lot::Mutex<BTreeMap<String, Arc<Mutex<Machine>>>>,
}

#[derive(Default)]
struct Machine {
    asked: Option<Instant>,
    /// When it last answered, or was looked up.
    known: Option<Instant>,
    address: Option<SocketAddr>,
    /// By pod UID.
    volumes: BTreeMap<String, Disk>,
}

impl Kubelets {
    pub fn new(kubernetes: Kubernetes, account: (String, String), interval: Duration) -> Result<Self> {
        let client = http::client(false, |builder| builder.tls_danger_accept_invalid_certs(true))?;
        Ok(Self { interval, kubernetes, account, client, token: Mutex::default(), machines: Default::default() })
    }

    /// However many clusters a machine has, it is asked about once in an interval.
    pub async fn volume(&self, name: &str, pod_uid: &str) -> Option<Disk> {
        let shared = self.machine(name);
        let mut machine = shared.lock().await;
        if machine.asked.is_none_or(|at| at.elapsed() >= self.interval.mul_f32(0.9)) {
            if let Err(error) = Box::pin(self.refresh(name, &mut machine)).await {
                tracing::debug!(machine = name, %error, "cannot read the use of its volumes");
            }
            machine.asked = Some(Instant::now());
        }
        machine.volumes.get(pod_uid).copied()
    }

    fn machine(&self, name: &str) -> Arc<Mutex<Machine>> {
        let mut machines = self.machines.lock();
        if !machines.contains_key(name) {
            let is_forgotten = |it: &Machine| it.asked.is_some_and(|at| at.elapsed() > KEPT_FOR + self.interval);
            machines.retain(|_, machine| !machine.try_lock().is_ok_and(|it| is_forgotten(&it)));
        }
        machines.entry(name.into()).or_default().clone()
    }

    async fn refresh(&self, name: &str, machine: &mut Machine) -> Result<()> {
        if machine.known.is_none_or(|at| at.elapsed() > KEPT_FOR.max(2 * self.interval)) {
            machine.volumes.clear();
            (machine.address, machine.known) = (self.address(name).await?, Some(Instant::now()));
        }
        let address = machine.address.ok_or_else(|| Error::Failed("its Node has no address".into()))?;
        let request = self.client.get(format!("https://{address}/stats/summary")).bearer_auth(self.token().await?);
        let call = within(DEADLINE, address, async {
            let reply = request.send().await.map_err(|error| Error::failed(address, &error))?;
            let reply =
                http::read(address, reply.status().as_u16(), reqwest::Body::from(reply), LONGEST_SUMMARY).await?;
            let unread = || Error::Failed(format!("{address} answers with {}: {}", reply.status, reply.error()));
            volumes(&reply.body).filter(|_| reply.status == 200).ok_or_else(unread)
        });
        (machine.volumes, machine.known) = (calls::counted(calls::KUBELET, call).await?, Some(Instant::now()));
        Ok(())
    }

    async fn address(&self, name: &str) -> Result<Option<SocketAddr>> {
        let Some(node) = self.kubernetes.scope(Resource::Node, None).get(name).await? else { return Ok(None) };
        let status = &node.data["status"];
        let internal = status["addresses"].as_array().into_iter().flatten().find(|it| it["type"] == "InternalIP");
        let ip = internal.and_then(|it| it["address"].as_str()?.parse().ok());
        let port = status["daemonEndpoints"]["kubeletEndpoint"]["Port"].as_u64().and_then(|it| it.try_into().ok());
        Ok(ip.zip(port).map(|(ip, port)| SocketAddr::new(ip, port)))
    }

    async fn token(&self) -> Result<String> {
        let mut kept = self.token.lock().await;
        if let Some((_, token)) = kept.as_ref().filter(|(until, _)| Instant::now() < *until) {
            return token.clone();
        }
        let (namespace, name) = &self.account;
        let token = self.kubernetes.scope(Resource::Account, Some(namespace)).token_of(name, TOKEN_LIFE).await;
        if let Err(error) = &token {
            tracing::warn!(%error, account = name, "cannot get a token for the kubelets, so the use of volumes is unknown");
        }
        let used_for = if token.is_ok() { TOKEN_LIFE / 2 } else { self.interval };
        kept.insert((Instant::now() + used_for, token)).1.clone()
    }
}

#[derive(Deserialize)]
struct Summary {
    node: Node,
    pods: Option<Vec<Pod>>,
}

#[derive(Deserialize)]
struct Node {
    fs: Option<FileSystem>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pod {
    pod_ref: Reference,
    #[serde(default)]
    volume: Vec<FileSystem>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    #[serde(default)]
    uid: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FileSystem {
    pvc_ref: Option<Reference>,
    capacity_bytes: Option<u64>,
    available_bytes: Option<u64>,
}

/// Of each pod, the claim that its StatefulSet made for it. A folder on the machine's own disk has that disk's figures,
/// which say nothing of the node's data.
fn volumes(summary: &str) -> Option<BTreeMap<String, Disk>> {
    let Summary { node, pods } = serde_json::from_str(summary).ok()?;
    let machines_own = node.fs.and_then(|it| it.capacity_bytes);
    let of = |Pod { pod_ref, volume }: Pod| {
        let own =
            volume.iter().find(|it| it.pvc_ref.as_ref().is_some_and(|claim| claim.name.ends_with(&pod_ref.name)))?;
        let size = own.capacity_bytes.filter(|size| *size > 0 && Some(*size) != machines_own)?;
        Some((pod_ref.uid, Disk { used: size.checked_sub(own.available_bytes?)?, size, growth: 0 }))
    };
    Some(pods.into_iter().flatten().filter_map(of).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_claim_with_a_file_system_of_its_own_has_figures() {
        let pod = |name: &str, claim: &str, size: u64, free: u64| {
            let volume = json!({"pvcRef": {"name": claim}, "capacityBytes": size, "availableBytes": free});
            json!({"podRef": {"name": name, "uid": name}, "volume": [{"name": "cache"}, volume]})
        };
        let pods = [
            pod("a-0", "data-a-0", 100, 30),
            pod("b-0", "data-b-0", 900, 1),
            pod("c-0", "other", 100, 1),
            pod("d-0", "data-d-0", 5, 9),
        ];
        let summary = json!({"node": {"fs": {"capacityBytes": 900}}, "pods": pods}).to_string();
        assert_eq!(volumes(&summary), Some([("a-0".into(), Disk { used: 70, size: 100, growth: 0 })].into()));
        assert_eq!(volumes("Forbidden"), None);
    }
}
