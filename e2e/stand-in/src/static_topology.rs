//! A node without etcd, whose config has its namespaces, and which owns every shard.

use anyhow::Result;
use futures::future::{BoxFuture, pending, ready};
use prost::Message;
use serde_json::{Value, json};

use crate::{
    kv::{self, Entry, Kv},
    model::{duration, namespace::Registry, placement::Placement},
};

/// It stands in for etcd, with two keys that never change.
#[derive(Debug)]
pub struct StaticTopology {
    placement: Placement,
    registry: Registry,
}

impl StaticTopology {
    /// From an entry of `discovery.config.statics`.
    pub fn parse(config: &Value) -> Result<Self> {
        let nanos = |text: &Value| duration::parse(text.as_str().unwrap_or_default());
        let mut namespaces = json!({});
        for it in config["namespaces"].as_array().into_iter().flatten() {
            let mut retention = json!({});
            for field in ["retentionPeriod", "blockSize", "bufferPast", "bufferFuture"] {
                retention[format!("{field}Nanos")] = nanos(&it["retention"][field])?.into();
            }
            let index = json!({"enabled": it["index"]["enabled"], "blockSizeNanos": nanos(&it["index"]["blockSize"])?});
            namespaces[it["id"].as_str().unwrap_or_default()] = json!({"coldWritesEnabled": it["coldWritesEnabled"], "retentionOptions": retention, "indexOptions": index});
        }
        let (count, host) = (config["topology"]["shards"].as_u64().unwrap_or(0), &config["topology"]["hosts"][0]);
        let shards: Value = (0..count).map(|id| json!({"id": id, "state": "AVAILABLE"})).collect();
        let id = host["hostID"].as_str().unwrap_or_default();
        let instances = json!({id: {"id": id, "endpoint": host["listenAddress"], "shards": shards}});
        Ok(Self {
            placement: serde_json::from_value(json!({"instances": instances, "replicaFactor": 1, "numShards": count}))?,
            registry: serde_json::from_value(json!({"namespaces": namespaces}))?,
        })
    }
}

impl Kv for StaticTopology {
    fn get_at<'a>(&'a self, key: &'a str, _: i64) -> BoxFuture<'a, Result<Option<Entry>>> {
        let values = [
            (kv::placement_key(""), self.placement.encode_to_vec()),
            (kv::registry_key(""), self.registry.encode_to_vec()),
        ];
        let value = values.into_iter().find(|(known, _)| known == key);
        Box::pin(ready(Ok(value.map(|(_, value)| Entry { value, version: 1, revision: 1 }))))
    }

    fn put_if<'a>(&'a self, _: &'a str, _: i64, _: Vec<u8>) -> BoxFuture<'a, Result<bool>> {
        Box::pin(ready(Ok(false)))
    }

    fn delete<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Result<bool>> {
        Box::pin(ready(Ok(false)))
    }

    fn newer_than<'a>(&'a self, _: &'a str, _: i64) -> BoxFuture<'a, Result<Entry>> {
        Box::pin(pending())
    }
}
