//! Leader election: a compare-and-swap on a Lease. Only our own clock is trusted, never the times in the Lease.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::api::DynamicObject;
use ring::rand::{SystemRandom, generate};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::flags::Flags;
use crate::clients::kubernetes::{Kubernetes, Resource, Scope};
use crate::clients::{Error, Result};

/// How long a standby waits for a Lease that has stopped changing.
const DURATION: Duration = Duration::from_secs(15);
/// How long a leader goes on without a renewal: well short of the above.
const GIVE_UP: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(4);
const RETRY_EVERY: Duration = Duration::from_secs(2);

pub(super) struct Lease {
    kubernetes: Kubernetes,
    name: String,
    pub identity: String,
    /// What the identities of earlier processes in our own pod begin with. They are certainly dead.
    predecessor: Option<String>,
}

pub(super) struct Held {
    object: DynamicObject,
    /// From before the request that wrote it.
    at: Instant,
}

fn holder(lease: &DynamicObject) -> &str {
    lease.data["spec"]["holderIdentity"].as_str().unwrap_or_default()
}

fn micro_time() -> Value {
    format!("{:.6}", Timestamp::now()).into()
}

impl Lease {
    pub fn new(kubernetes: Kubernetes, flags: &Flags) -> std::result::Result<Self, &'static str> {
        let random: [u8; 4] = generate(&SystemRandom::new()).map_err(|_| "the system has no random numbers")?.expose();
        let predecessor = std::env::var("POD_NAME").ok().filter(|name| !name.is_empty()).map(|name| name + "_");
        let identity = format!("{}{:08x}", predecessor.as_deref().unwrap_or("process_"), u32::from_le_bytes(random));
        Ok(Self { kubernetes, name: flags.operator_name.clone(), identity, predecessor })
    }

    fn scope(&self) -> Scope<'_> {
        self.kubernetes.scope(Resource::Lease, Some(self.kubernetes.own_namespace()))
    }

    pub async fn acquire(&self) -> Held {
        let mut seen = None;
        loop {
            match self.try_to_acquire(&mut seen).await {
                Ok(Some(held)) => {
                    tracing::info!(lease = self.name, "leading");
                    return held;
                }
                Ok(None) | Err(Error::Stale(_)) => {}
                Err(error) => tracing::warn!(lease = self.name, %error, "cannot take the lease"),
            }
            sleep(RETRY_EVERY).await;
        }
    }

    /// `seen` is the Lease's last version, and when we first saw that.
    async fn try_to_acquire(&self, seen: &mut Option<(Option<String>, Instant)>) -> Result<Option<Held>> {
        let mut spec = json!({
            "holderIdentity": self.identity,
            "leaseDurationSeconds": DURATION.as_secs(),
            "acquireTime": micro_time(),
            "renewTime": micro_time(),
        });
        let Some(mut lease) = self.scope().get(&self.name).await? else {
            let object = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": self.name}, "spec": spec});
            return Ok(Some(Held { at: Instant::now(), object: self.scope().create(object).await? }));
        };
        let version = lease.metadata.resource_version.clone();
        if seen.as_ref().is_none_or(|(known, _)| *known != version) {
            *seen = Some((version, Instant::now()));
        }
        let current = holder(&lease);
        let is_ours =
            current == self.identity || self.predecessor.as_ref().is_some_and(|prefix| current.starts_with(prefix));
        if !current.is_empty() && !is_ours && seen.as_ref().is_some_and(|(_, since)| since.elapsed() < DURATION) {
            return Ok(None);
        }
        spec["leaseTransitions"] =
            lease.data["spec"]["leaseTransitions"].as_i64().map_or(1, |count| (count + 1) % 1_000_000_000).into();
        lease.data["spec"] = spec;
        Ok(Some(Held { at: Instant::now(), object: self.scope().replace(&self.name, &lease).await? }))
    }

    /// Returns when the lease is lost, or can no longer be counted on.
    pub async fn keep(&self, mut held: Held) {
        while let Ok(Some(renewed)) = timeout_at(held.at + GIVE_UP, self.renew(&held)).await {
            held = renewed;
        }
    }

    async fn renew(&self, held: &Held) -> Option<Held> {
        tokio::time::sleep_until(held.at + RENEW_EVERY).await;
        let mut lease = held.object.clone();
        loop {
            lease.data["spec"]["renewTime"] = micro_time();
            let at = Instant::now();
            match self.scope().replace(&self.name, &lease).await {
                Ok(object) => return Some(Held { object, at }),
                // A renewal whose reply was lost, or another holder.
                Err(Error::Stale(_)) => {
                    lease = self.scope().get(&self.name).await.ok()?.filter(|it| holder(it) == self.identity)?
                }
                Err(error) => {
                    tracing::warn!(lease = self.name, %error, "cannot renew the lease");
                    sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }

    /// Lets a standby take over at once. Call it only when nothing of ours can still write.
    pub async fn release(&self) {
        let release = async {
            let mut lease = self.scope().get(&self.name).await.ok()?.filter(|lease| holder(lease) == self.identity)?;
            lease.data["spec"]["holderIdentity"] = "".into();
            self.scope().replace(&self.name, &lease).await.ok()
        };
        if let Ok(Some(_)) = timeout(Duration::from_secs(3), release).await {
            tracing::info!(lease = self.name, "released the lease");
        }
    }
}
