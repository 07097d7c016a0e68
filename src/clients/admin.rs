//! A coordinator's admin API. No write is retried here: the next plan decides from a fresh read.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::error::{Error, Result};
use super::http::{Address, Http, Reply, Request};
use crate::m3::DecodeError;
use crate::m3::namespace::{Options, Registry, Update};
use crate::m3::placement::{Instance, MOST_ENTRIES, Placement};
use crate::m3::topic::Consumer;
use crate::plan::Topology;
use crate::render::copy::Versions;

/// Under the 10 s after which a coordinator gives up on etcd and answers from its cache.
const DEADLINE: Duration = Duration::from_secs(5);
const LONGEST_REPLY: usize = 1 << 20;
const LONGEST_PLACEMENT: usize = 32 << 20;

#[derive(Clone)]
pub struct Admin {
    pub http: Http,
    pub address: Address,
    pub env: String,
    pub zone: String,
}

#[derive(Deserialize)]
struct PlacementReply {
    placement: Placement,
    version: i64,
}

#[derive(Deserialize)]
struct RegistryReply {
    registry: Registry,
}

impl Admin {
    async fn call(&self, method: Method, path: &str, topic: Option<&str>, body: Option<Value>) -> Result<Reply> {
        let mut headers = vec![("Cluster-Environment-Name", &*self.env), ("Cluster-Zone-Name", &self.zone)];
        headers.extend(topic.map(|name| ("Topic-Name", name)));
        let longest_reply = if path.contains("/m3db/placement") { LONGEST_PLACEMENT } else { LONGEST_REPLY };
        let request = Request { method, path, headers: &headers, body, deadline: DEADLINE, longest_reply };
        self.http.send(&self.address, request).await
    }

    async fn send(&self, method: Method, route: &str, body: Option<Value>) -> Result<Reply> {
        self.call(method, &format!("/api/v1/services/m3db/{route}"), None, body).await
    }

    /// `serviceEndpoint` can name any server, and status must not show what a stranger has to say.
    fn quote(&self, said: &dyn std::fmt::Display) -> String {
        match self.address {
            Address::Url { .. } => "; see that coordinator's log".into(),
            Address::Pod { .. } | Address::Service { .. } => format!(": {said}"),
        }
    }

    fn accept(&self, reply: Reply) -> Result<Reply> {
        if reply.status == 200 {
            return Ok(reply);
        }
        let text = reply.error();
        let message = format!("M3 answers {}{}", reply.status, self.quote(&text));
        let lost_a_race =
            ["not at the specified version", "do not have all shards available"].iter().any(|it| text.contains(it));
        Err(match reply.status {
            _ if lost_a_race => Error::Stale(message),
            400 => Error::Refused(message),
            _ => Error::Failed(message),
        })
    }

    async fn write(&self, method: Method, route: &str, body: Value) -> Result<()> {
        self.accept(self.send(method, route, Some(body)).await?).map(drop)
    }

    async fn delete(&self, route: &str) -> Result<()> {
        let reply = self.send(Method::DELETE, route, None).await?;
        if is_absent(&reply) { Ok(()) } else { self.accept(reply).map(drop) }
    }

    fn parse<T: DeserializeOwned>(&self, reply: Reply) -> Result<T> {
        serde_json::from_str(&self.accept(reply)?.body)
            .map_err(|error| Error::Failed(format!("the reply of {} is not M3's{}", self.address, self.quote(&error))))
    }

    async fn placement(&self) -> Result<Option<PlacementReply>> {
        let reply = self.send(Method::GET, "placement", None).await?;
        if reply.body.matches(['{', ',']).count() > 2 * MOST_ENTRIES {
            return Err(Error::Failed(format!("the placement at {}: {}", self.address, DecodeError::TooLarge)));
        }
        if is_absent(&reply) { Ok(None) } else { self.parse(reply).map(Some) }
    }

    async fn registry(&self) -> Result<Registry> {
        Ok(self.parse::<RegistryReply>(self.send(Method::GET, "namespace", None).await?)?.registry)
    }

    pub async fn read(&self) -> Result<Topology> {
        let (placement, registry) = futures::try_join!(self.placement(), self.registry())?;
        let version = placement.as_ref().map_or(0, |reply| reply.version);
        Ok(Topology {
            version,
            versions: Versions { placement: version, ..Versions::default() },
            placement: placement.map(|reply| Arc::new(reply.placement)),
            registry: registry.into(),
            ..Default::default()
        })
    }

    pub async fn init_placement(&self, instances: &[Instance], shards: i32, replicas: i32) -> Result<()> {
        let body = json!({"instances": instances, "numShards": shards, "replicationFactor": replicas});
        self.write(Method::POST, "placement/init", body).await
    }

    /// Unless its config says otherwise, M3 adds only one of them.
    pub async fn add_instances(&self, instances: &[Instance]) -> Result<()> {
        self.write(Method::POST, "placement", json!({"instances": instances})).await
    }

    pub async fn remove_instances(&self, ids: &[String]) -> Result<()> {
        self.write(Method::POST, "placement/remove", json!({"instanceIds": ids})).await
    }

    /// M3 ignores the version in this call, so we compare it ourselves a moment before. For use without etcd only.
    pub async fn set_placement(&self, version: i64, placement: &Placement) -> Result<()> {
        if self.placement().await?.is_none_or(|current| current.version != version) {
            return Err(Error::Stale("the placement has changed".into()));
        }
        self.write(Method::POST, "placement/set", json!({"placement": placement, "version": version, "confirm": true}))
            .await
    }

    async fn write_topic(&self, name: &str, method: Method, path: &str, body: Value) -> Result<()> {
        self.accept(self.call(method, path, Some(name), Some(body)).await?).map(drop)
    }

    pub async fn init_topic(&self, name: &str, shards: u32) -> Result<()> {
        self.write_topic(name, Method::POST, "/api/v1/topic/init", json!({"numberOfShards": shards})).await
    }

    pub async fn set_consumers(&self, name: &str, version: i64, consumers: &[Consumer]) -> Result<()> {
        let consumers: Value = consumers.iter().map(Consumer::to_json).collect();
        self.write_topic(name, Method::PUT, "/api/v1/topic", json!({"consumerServices": consumers, "version": version}))
            .await
    }

    pub async fn create_namespace(&self, name: &str, options: &Options) -> Result<()> {
        self.write(Method::POST, "namespace", json!({"name": name, "options": options})).await
    }

    pub async fn update_namespace(&self, name: &str, update: &Update) -> Result<()> {
        self.write(Method::PUT, "namespace", json!({"name": name, "options": update.to_json()})).await
    }

    /// It rewrites the whole registry, in the coordinator's own environment and with no version. For use without etcd.
    pub async fn switch_cold_writes(&self, switches: &BTreeMap<String, bool>) -> Result<()> {
        let mut reply: Value = self.parse(self.send(Method::GET, "namespace", None).await?)?;
        let namespaces = reply.pointer_mut("/registry/namespaces").and_then(Value::as_object_mut);
        let namespaces = namespaces.ok_or_else(|| Error::Stale("M3 has no namespaces".into()))?;
        for (name, is_on) in switches {
            let options = namespaces.get_mut(name).and_then(Value::as_object_mut);
            options.into_iter().for_each(|options| drop(options.insert("coldWritesEnabled".into(), json!(is_on))));
        }
        let body = json!({"key": "m3db.node.namespaces", "value": {"namespaces": namespaces}, "commit": true});
        self.accept(self.call(Method::POST, "/api/v1/kvstore", None, Some(body)).await?).map(drop)
    }

    pub async fn ready_namespace(&self, name: &str) -> Result<()> {
        self.write(Method::POST, "namespace/ready", json!({"name": name, "force": true})).await
    }

    pub async fn delete_namespace(&self, name: &str) -> Result<()> {
        self.delete(&format!("namespace/{}", utf8_percent_encode(name, NON_ALPHANUMERIC))).await
    }

    /// All of a cluster's keys that the API can reach.
    pub async fn delete_keys(&self) -> Result<()> {
        for name in self.registry().await?.namespaces.keys() {
            self.delete_namespace(name).await?;
        }
        self.delete("placement").await
    }
}

/// M3's own 404, and not that of a proxy or of some other server.
fn is_absent(reply: &Reply) -> bool {
    reply.status == 404 && reply.json()["error"].is_string()
}
