//! A stand-in for `m3dbnode`, `m3coordinator` and `m3aggregator` v1.5.0, for tests only. See README.md.

pub mod aggregator;
pub mod config;
pub mod coordinator;
pub mod etcd;
pub mod host_id;
pub mod kv;
pub mod messages;
pub mod model;
pub mod node;
pub mod peer;
pub mod static_topology;
pub mod topology;
