//! The parts of the spec besides the nodes themselves: etcd's TLS, coordinators, repair, topics and runtime options.

use k8s_openapi::api::core::v1::ResourceRequirements;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Etcd {
    /// A Secret with `ca.crt`, `tls.crt` and `tls.key`, by which the nodes and the operator reach etcd.
    pub tls_secret_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Coordinator {
    /// The m3coordinator image, with /bin/sh. A change rolls at once, since coordinators hold no data.
    pub image: String,
    /// Defaults to 2.
    pub replicas: Option<i32>,
    /// Resources of the coordinator's container.
    pub resources: Option<ResourceRequirements>,
    /// Merged over the generated config, as `spec.configOverrides` is.
    pub config_overrides: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Repair {
    /// Compare the closed blocks of every namespace with the other replicas', for ever. Defaults to false.
    pub enabled: bool,
    /// The pause after each block of a namespace. Defaults to M3's 90s.
    pub throttle: Option<String>,
    /// The pause between two rounds. Defaults to M3's 1m.
    pub check_interval: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Topic {
    /// The topic's name.
    pub name: String,
    /// Its shards. M3 cannot change them.
    pub number_of_shards: i32,
    /// Services that consume it. Any others that it has are left alone.
    pub consumer_services: Vec<ConsumerService>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ConsumerService {
    /// The service's name, such as `m3aggregator`.
    pub name: String,
    /// Defaults to the cluster's, `<namespace>/<name>`.
    pub environment: String,
    /// Defaults to `spec.zone`.
    pub zone: String,
    /// `Shared` (the default): one instance gets each message. `Replicated`: every replica does.
    pub consumption_type: Option<ConsumptionType>,
    /// How long a message is retried, such as `5m`. Without it, for ever.
    #[serde(rename = "messageTTL")]
    pub message_ttl: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum ConsumptionType {
    Shared,
    Replicated,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RuntimeOptions {
    /// `one`, `majority` or `all`. With `all`, writes fail during every restart and move.
    pub write_consistency_level: Option<String>,
    /// `none`, `one`, `unstrict_majority`, `majority`, `unstrict_all` or `all`.
    pub read_consistency_level: Option<String>,
    /// Peers that a refill needs: `one`, `unstrict_majority` or `majority`.
    pub bootstrap_consistency_level: Option<String>,
    /// New series a second, over the whole cluster. 0 is no limit.
    pub new_series_insert_limit: Option<i64>,
    /// Encoders for one block of one series. 0 is no limit.
    pub encoders_per_block_limit: Option<i64>,
    /// What the queries of a recent period may touch on one node.
    pub query_limits: Option<QueryLimits>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct QueryLimits {
    /// Blocks of series that are matched.
    pub series_blocks: Option<QueryLimit>,
    /// Bytes that are read from disk.
    pub disk_bytes_read: Option<QueryLimit>,
    /// Series that are read from disk.
    pub disk_series_read: Option<QueryLimit>,
    /// Metadata that is read.
    pub metadata_read: Option<QueryLimit>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct QueryLimit {
    /// 0 is no limit.
    pub limit: i64,
    /// The period, such as `15s`.
    pub lookback: String,
}

impl RuntimeOptions {
    pub const WRITE_LEVELS: [&str; 3] = ["one", "majority", "all"];
    pub const READ_LEVELS: [&str; 6] = ["none", "one", "unstrict_majority", "majority", "unstrict_all", "all"];
    /// With `none` a node can start empty, and with `all` it can never replace a dead one.
    pub const BOOTSTRAP_LEVELS: [&str; 3] = ["one", "unstrict_majority", "majority"];
}

impl QueryLimits {
    /// By field name, in the order of M3's message.
    pub fn each(&self) -> [(&'static str, Option<&QueryLimit>); 4] {
        [
            ("seriesBlocks", self.series_blocks.as_ref()),
            ("diskBytesRead", self.disk_bytes_read.as_ref()),
            ("diskSeriesRead", self.disk_series_read.as_ref()),
            ("metadataRead", self.metadata_read.as_ref()),
        ]
    }
}

impl Coordinator {
    pub fn replicas(&self) -> u32 {
        self.replicas.map_or(2, |replicas| replicas.try_into().unwrap_or(0))
    }
}

impl super::Spec {
    pub fn enabled_repair(&self) -> Option<&Repair> {
        self.repair.as_deref().filter(|repair| repair.enabled)
    }

    pub fn etcd_secret(&self) -> Option<&str> {
        self.etcd.as_ref().map(|etcd| etcd.tls_secret_name.as_str()).filter(|name| !name.is_empty())
    }
}
