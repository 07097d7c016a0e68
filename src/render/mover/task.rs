//! What the operator asks of a mover. It holds no credentials, since anybody who may read pods sees it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{Keep, Store};
use crate::m3::namespace::Options;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Task {
    pub store: Store,
    /// The backup's name.
    pub backup: String,
    pub work: Work,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub enum Work {
    /// Makes the destination this cluster's. After a failed run it also prunes, since the store may be full.
    Prepare {
        writer: Writer,
        takes_over: bool,
        prune: Option<Pruning>,
        now: i64,
    },
    /// Uploads one node's files, and reports the hash of its part.
    Copy(Source),
    /// Writes the manifest, and prunes. `config` is a folder with the user's own config.
    Commit {
        writer: Writer,
        contents: Box<Contents>,
        config: Option<PathBuf>,
        prune: Pruning,
    },
    /// Looks the backup up, and says whether it fits the spec.
    Inspect(Shape),
    Fill(Target),
    /// Waits until a restored node has turned what it loaded into files.
    Settle(Disk),
    /// Asks a restored node, at this URL, for the sample series.
    Check(Target, String),
    /// Restores the node at this position in the manifest, and writes a config for a scratch node into the file.
    Unpack {
        position: usize,
        disk: Disk,
        config: PathBuf,
    },
    /// Asks that scratch node, at this URL, for the sample series. After the last node it marks the backup as verified.
    Compare {
        position: usize,
        url: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Pruning {
    pub keep: Keep,
    /// Backups that stay all the same, or with a slow verification none would ever pass.
    pub verifying: Vec<String>,
}

/// Who makes a backup. It is stored, as `Contents` is.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Writer {
    /// As `namespace/name`.
    pub cluster: String,
    pub cluster_uid: String,
    /// The UID of the M3DBBackup.
    pub run: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Disk {
    /// Where the volume is mounted.
    pub volume: PathBuf,
    /// M3's data directory: the same, or a folder in it.
    pub files: PathBuf,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Source {
    pub disk: Disk,
    pub host_id: String,
    /// Whether its volume check has put that ID on the volume.
    pub is_marked: bool,
    /// As a `ShardSet` spells them.
    pub shards: String,
    pub namespaces: Namespaces,
    /// The URL of its port 9002. Without one, no series are sampled.
    pub url: Option<String>,
    pub bytes_per_second: u64,
    /// By when a write that the node has acknowledged is in its commit log.
    pub flush_millis: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Target {
    pub disk: Disk,
    pub group: String,
    /// The names of all the new cluster's groups, sorted.
    pub groups: Vec<String>,
    /// As a `ShardSet` spells them.
    pub shards: String,
    pub namespaces: Namespaces,
}

/// What a backup has to fit.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Shape {
    pub shards: u32,
    pub replicas: u32,
    /// In the order of the spec, each with whether blocks that its retention would drop may go.
    pub namespaces: Vec<(String, Namespace, bool)>,
    /// Namespaces of the backup that are not to be restored.
    pub left_out: Vec<String>,
}

/// What a manifest says of the cluster. It is stored, so a change needs a new format.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Contents {
    /// The recorded time, in Unix seconds.
    pub time: i64,
    pub spec: Value,
    pub shards: u32,
    pub replicas: u32,
    pub namespaces: Namespaces,
    /// The namespaces as etcd has them, in base64.
    pub registry: String,
    /// With the shards that their parts list, they are the placement.
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Node {
    pub pod: String,
    pub group: String,
    /// The hash of its part.
    pub part: String,
}

pub type Namespaces = BTreeMap<String, Namespace>;

/// Times are in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Namespace {
    pub block_size: i64,
    pub retention: i64,
    pub buffer_past: i64,
    pub buffer_future: i64,
    /// `None` without an index.
    pub index_block_size: Option<i64>,
    pub has_cold_writes: bool,
}

impl From<&Options> for Namespace {
    fn from(options: &Options) -> Self {
        let retention = options.retention_options.unwrap_or_default();
        Self {
            block_size: retention.block_size_nanos,
            retention: retention.retention_period_nanos,
            buffer_past: retention.buffer_past_nanos,
            buffer_future: retention.buffer_future_nanos,
            index_block_size: options.index_options.filter(|it| it.enabled).map(|it| it.block_size_nanos),
            has_cold_writes: options.cold_writes_enabled,
        }
    }
}
