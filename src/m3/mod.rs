//! M3's own model, and its forms in etcd (protobuf) and in the admin API (JSON).

pub mod files;
mod host_id;
pub mod keys;
pub mod mirrored;
pub mod namespace;
pub mod placement;
pub mod replace;
pub mod rules;
pub mod runtime;
mod shard_set;
pub mod topic;
mod wire;

pub use host_id::HostId;
pub use shard_set::{ShardSet, series_by_shard};
pub use wire::DecodeError;
