//! What M3 asks of etcd, and the keys that it uses.

use anyhow::Result;
use futures::future::BoxFuture;

#[derive(Clone, Debug)]
pub struct Entry {
    pub value: Vec<u8>,
    /// Counts this key's writes from 1. M3's compare-and-set goes by it.
    pub version: i64,
    /// The store's revision at this key's last write. M3's watchers go by it.
    pub revision: i64,
}

pub trait Kv: Send + Sync {
    /// The key as it was at `revision`, or as it is now for 0.
    fn get_at<'a>(&'a self, key: &'a str, revision: i64) -> BoxFuture<'a, Result<Option<Entry>>>;

    /// Writes if the key is at `version` (0 for absent), and says whether it was.
    fn put_if<'a>(&'a self, key: &'a str, version: i64, value: Vec<u8>) -> BoxFuture<'a, Result<bool>>;

    /// Says whether the key existed.
    fn delete<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<bool>>;

    /// Waits for a value written after `revision`. A deletion is not one.
    fn newer_than<'a>(&'a self, key: &'a str, revision: i64) -> BoxFuture<'a, Result<Entry>>;

    fn get<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Option<Entry>>> {
        self.get_at(key, 0)
    }
}

pub fn placement_key(env: &str) -> String {
    format!("_sd.placement/{env}/m3db")
}

pub fn registry_key(env: &str) -> String {
    format!("_kv/{env}/m3db.node.namespaces")
}

pub fn bootstrap_level_key(env: &str) -> String {
    format!("_kv/{env}/m3db.client.bootstrap-consistency-level")
}

pub fn rule_namespaces_key(env: &str) -> String {
    format!("_kv/{env}//namespaces")
}

pub fn rule_set_key(env: &str) -> String {
    format!("_kv/{env}//ruleset/default")
}

pub fn topic_key(env: &str, name: &str) -> String {
    format!("/topic/{env}/{name}")
}

pub fn aggregator_placement_key(env: &str) -> String {
    format!("/placement/{env}/m3aggregator")
}

pub fn coordinator_placement_key(env: &str) -> String {
    format!("_sd.placement/{env}/m3coordinator")
}

pub fn flush_times_key(env: &str, shard_set: u32) -> String {
    format!("_kv/{env}/shardset/{shard_set}/flush")
}
