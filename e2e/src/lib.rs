//! The harness for end-to-end scenarios. It sees the operator only as a user does, and shares no code with it.
//!
//! ```ignore
//! #[test]
//! #[ignore = "needs the lab"]
//! fn grows() {
//!     scenario(async |lab| {
//!         let cluster = lab.create(&Manifest::new("metrics")).await?;
//!         let monitor = cluster.monitor().await?;
//!         cluster.resize(&[2, 2, 2]).await?;
//!         cluster.wait_ready().await?;
//!         assert_eq!(monitor.finish().await?.changes.len(), 3);
//!         Ok(())
//!     });
//! }
//! ```
//!
//! `scripts/test` runs scenarios side by side under one operator, each in its own Kubernetes namespace.
//! One that disturbs the operator, a node, the API server or the lab's etcd belongs in the module
//! `exclusive`: those run alone, and the operator is reinstalled after each.

mod aggregators;
mod answers;
mod audit;
mod blocks;
mod breakdown;
mod browser;
mod cluster;
mod command;
mod database;
mod etcd;
mod faults;
mod feed;
mod findings;
mod killer;
mod lab;
mod ledger;
mod local_class;
mod manifest;
mod monitor;
mod object_store;
mod operator;
mod own_etcd;
mod placement;
mod plugin;
mod pod;
mod prometheus;
mod proxy;
mod reader;
pub mod release;
mod remote_write;
mod report;
mod sample;
mod scenario;
mod small_disks;
mod timeline;
mod wait;
mod watcher;
mod windows;
mod writer;

pub use aggregators::{AGGREGATOR_IMAGE, NEXT_AGGREGATOR_IMAGE, Pair};
pub use answers::{Count, Tally};
pub use blocks::{Blocks, now};
pub use breakdown::Breakdown;
pub use browser::Browser;
pub use cluster::Cluster;
pub use command::{repository, run};
pub use database::{Database, Series};
pub use etcd::Etcd;
pub use feed::Feed;
pub use killer::under_killer;
pub use lab::{Kind, Lab, on_real_m3};
pub use ledger::{Ledger, Samples};
pub use manifest::{IMAGE, LAB_ETCD, Manifest, NEXT_IMAGE, key};
pub use monitor::{Check, Monitor};
pub use object_store::ObjectStore;
pub use operator::Operator;
pub use own_etcd::OwnEtcd;
pub use placement::{Change, Instance, Placement, Shard, ShardState};
pub use plugin::{Console, built_programs, plugin};
pub use pod::Pod;
pub use prometheus::Prometheus;
pub use proxy::{Link, Proxy};
pub use reader::Readings;
pub use remote_write::TimeSeries;
pub use sample::Sample;
pub use scenario::scenario;
pub use small_disks::SmallDisks;
pub use timeline::Phase;
pub use wait::{eventually, within};
pub use watcher::Watcher;
pub use windows::{Rule, WINDOW};
pub use writer::Writer;

/// An IP address as a URL has it.
pub fn host(ip: &str) -> String {
    if ip.contains(':') { format!("[{ip}]") } else { ip.to_owned() }
}

/// The elements of a JSON list; none if it is absent.
pub fn items(list: &serde_json::Value) -> &[serde_json::Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A JSON string; empty if it is absent.
pub fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The element of a JSON list whose `field` is `value`; null if there is none.
pub fn find<'a>(list: &'a serde_json::Value, field: &str, value: &str) -> &'a serde_json::Value {
    items(list).iter().find(|item| item[field] == value).unwrap_or(&serde_json::Value::Null)
}

/// What a scenario's module needs.
pub mod prelude {
    pub use anyhow::{Context, Result, ensure};
    pub use serde_json::{Value, json};

    pub use crate::{
        Change, Cluster, IMAGE, Kind, LAB_ETCD, Lab, Manifest, NEXT_IMAGE, Pod, eventually, find, items, key, scenario,
        text,
    };
}
