//! `spec.aggregator`: mirrored pairs of m3aggregator, which downsample for all the coordinators.

use k8s_openapi::api::core::v1::ResourceRequirements;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Aggregator {
    /// The m3aggregator image. A change restarts each pair in an order that loses no window, with no approval.
    pub image: String,
    /// Pairs of a leader and a follower, which share the series among them. Defaults to 1.
    pub pairs: Option<i32>,
    /// Shards that series are hashed over. Defaults to 64, and cannot change while there are aggregators.
    pub number_of_shards: Option<i32>,
    /// Resources of an aggregator's container.
    pub resources: Option<ResourceRequirements>,
    /// Merged over the generated config, as `spec.configOverrides` is.
    pub config_overrides: Map<String, Value>,
}

impl Aggregator {
    pub const MOST_PAIRS: i32 = 32;
    pub const MOST_SHARDS: i32 = 1024;
    pub const DEFAULT_SHARDS: u32 = 64;
    pub const INGEST_TOPIC: &str = "aggregator_ingest";
    pub const RESULTS_TOPIC: &str = "aggregated_metrics";

    pub fn pairs(&self) -> u32 {
        self.pairs.map_or(1, i32::unsigned_abs)
    }

    pub fn shards(&self) -> u32 {
        self.number_of_shards.map_or(Self::DEFAULT_SHARDS, i32::unsigned_abs)
    }
}
