//! `spec.runtimeOptions`: the settings that M3 reads from etcd while it runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
