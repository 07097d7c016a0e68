//! The namespace registry.

use std::collections::{BTreeMap, BTreeSet};

use prost::{Enumeration, Message};
use serde::{Deserialize, Serialize};

use super::{
    proto_json::{enum_names, int64, messages},
    series::Series,
    windows::Policy,
};

const NANOS_PER_MILLI: i64 = 1_000_000;
/// Blocks are counted from the year 1, as Go's times are.
const MILLIS_BEFORE_1970: i64 = 62_135_596_800_000;

#[derive(Clone, Deserialize, Message, PartialEq, Serialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Registry {
    #[prost(btree_map = "string, message", tag = "1")]
    pub namespaces: BTreeMap<String, Options>,
}

#[derive(Clone, Deserialize, Message, PartialEq, Serialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    #[prost(bool, tag = "1")]
    pub bootstrap_enabled: bool,
    #[prost(bool, tag = "2")]
    pub flush_enabled: bool,
    #[prost(bool, tag = "3")]
    pub writes_to_commit_log: bool,
    #[prost(bool, tag = "4")]
    pub cleanup_enabled: bool,
    #[prost(bool, tag = "5")]
    pub repair_enabled: bool,
    #[prost(message, optional, tag = "6")]
    pub retention_options: Option<Retention>,
    #[prost(bool, tag = "7")]
    pub snapshot_enabled: bool,
    #[prost(message, optional, tag = "8")]
    pub index_options: Option<Index>,
    #[prost(message, optional, tag = "9")]
    pub schema_options: Option<Opaque>,
    #[prost(bool, tag = "10")]
    pub cold_writes_enabled: bool,
    #[prost(message, optional, tag = "11")]
    pub runtime_options: Option<Runtime>,
    #[prost(message, optional, tag = "12")]
    pub cache_blocks_on_retrieve: Option<bool>,
    #[prost(message, optional, tag = "13")]
    pub aggregation_options: Option<Aggregations>,
    #[prost(message, optional, tag = "14")]
    pub staging_state: Option<Staging>,
    #[prost(message, optional, tag = "1000")]
    pub extended_options: Option<Extended>,
}

#[derive(Clone, Deserialize, Message, PartialEq, Serialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Retention {
    #[prost(int64, tag = "1")]
    #[serde(with = "int64")]
    pub retention_period_nanos: i64,
    #[prost(int64, tag = "2")]
    #[serde(with = "int64")]
    pub block_size_nanos: i64,
    #[prost(int64, tag = "3")]
    #[serde(with = "int64")]
    pub buffer_future_nanos: i64,
    #[prost(int64, tag = "4")]
    #[serde(with = "int64")]
    pub buffer_past_nanos: i64,
    #[prost(bool, tag = "5")]
    pub block_data_expiry: bool,
    #[prost(int64, tag = "6")]
    #[serde(with = "int64")]
    pub block_data_expiry_after_not_access_period_nanos: i64,
    #[prost(int64, tag = "7")]
    #[serde(with = "int64")]
    pub future_retention_period_nanos: i64,
}

#[derive(Clone, Deserialize, Message, PartialEq, Serialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Index {
    #[prost(bool, tag = "1")]
    pub enabled: bool,
    #[prost(int64, tag = "2")]
    #[serde(with = "int64")]
    pub block_size_nanos: i64,
}

#[derive(Clone, Deserialize, Message, PartialEq, Serialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Runtime {
    #[prost(message, optional, tag = "1")]
    #[serde(rename = "writeIndexingPerCPUConcurrency")]
    pub write_indexing_per_cpu_concurrency: Option<f64>,
    #[prost(message, optional, tag = "2")]
    #[serde(rename = "flushIndexingPerCPUConcurrency")]
    pub flush_indexing_per_cpu_concurrency: Option<f64>,
}

#[derive(Clone, Deserialize, Message, PartialEq, Serialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Aggregations {
    #[prost(message, repeated, tag = "1")]
    pub aggregations: Vec<Aggregation>,
}

#[derive(Clone, Deserialize, Message, PartialEq, Serialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Aggregation {
    #[prost(bool, tag = "1")]
    pub aggregated: bool,
    #[prost(message, optional, tag = "2")]
    pub attributes: Option<Attributes>,
}

#[derive(Clone, Deserialize, Message, PartialEq, Serialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Attributes {
    #[prost(int64, tag = "1")]
    #[serde(with = "int64")]
    pub resolution_nanos: i64,
    #[prost(message, optional, tag = "2")]
    pub downsample_options: Option<Downsample>,
}

#[derive(Clone, Deserialize, Message, PartialEq, Serialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Downsample {
    #[prost(bool, tag = "1")]
    pub all: bool,
}

#[derive(Clone, Deserialize, Message, PartialEq, Serialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Staging {
    #[prost(enumeration = "Status", tag = "1")]
    #[serde(with = "status_names")]
    pub status: i32,
}

#[derive(Clone, Deserialize, Message, PartialEq, Serialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Extended {
    #[prost(string, tag = "1")]
    pub r#type: String,
    #[prost(message, optional, tag = "2")]
    pub options: Option<Opaque>,
}

/// A message whose content the stand-in does not keep.
#[derive(Clone, Deserialize, Message, PartialEq, Serialize)]
pub struct Opaque {}

#[derive(Clone, Copy, Debug, Enumeration, Eq, PartialEq)]
pub enum Status {
    Unknown = 0,
    Initializing = 1,
    Ready = 2,
}

enum_names!(status_names: ["UNKNOWN", "INITIALIZING", "READY"]);
messages! {
    Registry => "namespace.Registry",
    Options => "namespace.NamespaceOptions",
    Retention => "namespace.RetentionOptions",
    Index => "namespace.IndexOptions",
    Runtime => "namespace.NamespaceRuntimeOptions",
    Aggregations => "namespace.AggregationOptions",
    Aggregation => "namespace.Aggregation",
    Attributes => "namespace.AggregatedAttributes",
    Downsample => "namespace.DownsampleOptions",
    Staging => "namespace.StagingState",
    Extended => "namespace.ExtendedOptions",
}

impl Registry {
    /// The namespace that coordinators write to and read from.
    pub fn unaggregated(&self) -> Option<&str> {
        let takes_raw_points = |options: &Options| options.resolutions().any(|resolution| resolution.is_none());
        let found = self.namespaces.iter().find(|(_, options)| options.is_ready() && takes_raw_points(options));
        found.map(|(name, _)| name.as_str())
    }

    /// Each other namespace that takes every series.
    pub fn downsampled(&self) -> impl Iterator<Item = (&str, Policy)> {
        let is_target = |name: &str, options: &Options| options.is_ready() && Some(name) != self.unaggregated();
        self.namespaces.iter().filter(move |(name, options)| is_target(name, options)).flat_map(|(name, options)| {
            let entries = options.aggregation_options.iter().flat_map(|options| &options.aggregations);
            let aggregated = entries.filter_map(|entry| entry.attributes.as_ref());
            let whole = aggregated.filter(|it| it.downsample_options.as_ref().is_none_or(|options| options.all));
            whole.map(|it| (name.as_str(), options.policy(it.resolution_nanos)))
        })
    }

    pub fn with_policy(&self, policy: Policy) -> Option<&str> {
        let has_it = |options: &Options| options.resolutions().flatten().any(|it| options.policy(it) == policy);
        self.namespaces.iter().find(|(_, options)| options.is_ready() && has_it(options)).map(|(name, _)| name.as_str())
    }
}

impl Options {
    pub fn is_ready(&self) -> bool {
        self.staging_state.as_ref().is_some_and(|staging| staging.status() == Status::Ready)
    }

    pub fn is_indexed(&self) -> bool {
        self.index_options.as_ref().is_some_and(|index| index.enabled)
    }

    pub fn retention(&self) -> Retention {
        self.retention_options.clone().unwrap_or_default()
    }

    fn policy(&self, resolution_nanos: i64) -> Policy {
        Policy::from_nanos(resolution_nanos, self.retention().retention_period_nanos)
    }

    pub fn block_millis(&self) -> i64 {
        (self.retention().block_size_nanos / NANOS_PER_MILLI).max(1)
    }

    pub fn buffer_past_millis(&self) -> i64 {
        self.retention().buffer_past_nanos / NANOS_PER_MILLI
    }

    /// The start of the block that a time lies in.
    pub fn block_of(&self, time: i64) -> i64 {
        time.saturating_sub(time.saturating_add(MILLIS_BEFORE_1970).rem_euclid(self.block_millis()))
    }

    pub fn blocks_of(&self, series: &Series) -> BTreeSet<i64> {
        series.points.keys().map(|time| self.block_of(*time)).collect()
    }

    pub fn has_closed(&self, block: i64, now: i64) -> bool {
        block + self.block_millis() + self.buffer_past_millis() <= now
    }

    /// One item per aggregation entry; `None` is the unaggregated one.
    pub fn resolutions(&self) -> impl Iterator<Item = Option<i64>> {
        let entries = self.aggregation_options.iter().flat_map(|options| &options.aggregations);
        entries.map(|entry| {
            let resolution = entry.attributes.as_ref().map_or(0, |attributes| attributes.resolution_nanos);
            entry.aggregated.then_some(resolution)
        })
    }
}
