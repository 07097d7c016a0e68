//! M3 namespaces as the spec describes them, and the presets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A namespace: series that share a retention.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Namespace {
    /// The namespace's name in M3.
    pub name: String,
    /// `10s:2d` or `1m:40d`: a resolution and a retention. Give either this or `options`.
    pub preset: String,
    /// Settings in place of a preset. Only the retention period, cold writes, the aggregations and the extended
    /// options can change later.
    pub options: Option<NamespaceOptions>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct NamespaceOptions {
    /// Load data from disk and from peers at start. Defaults to true.
    pub bootstrap_enabled: Option<bool>,
    /// Write finished blocks to disk. Defaults to true.
    pub flush_enabled: Option<bool>,
    /// Log writes, so that they survive a restart. Defaults to true.
    pub writes_to_commit_log: Option<bool>,
    /// Delete expired files. Defaults to true.
    pub cleanup_enabled: Option<bool>,
    /// Take part in a background repair that your own config runs without `force`. See `spec.repair`. Defaults to false.
    pub repair_enabled: Option<bool>,
    /// Snapshot unflushed data; without this a restart loses some. Defaults to true.
    pub snapshot_enabled: Option<bool>,
    /// Accept writes outside the buffers. Without it, a restart hides series from queries. Defaults to true.
    pub cold_writes_enabled: Option<bool>,
    /// How long data is kept, and in what blocks. Durations look like `90m`, `48h` or `1d12h`.
    pub retention_options: RetentionOptions,
    /// The index that queries by label need.
    pub index_options: IndexOptions,
    /// What coordinators store here. If unset, the namespace takes raw writes unless another one does.
    pub aggregation_options: AggregationOptions,
    /// Settings for an extension compiled into the M3 image.
    pub extended_options: Option<ExtendedOptions>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RetentionOptions {
    /// How long data is kept. Required. A change shows as a pending update, and a shorter one needs a consent.
    pub retention_period: String,
    /// The span of one block. Defaults to the index's block size, else to 2h or the retention if shorter.
    pub block_size: String,
    /// How far ahead of now a write may be. Defaults to 10m, or half a block if shorter.
    pub buffer_future: String,
    /// How far behind now a write may be. Defaults to 10m, or half a block if shorter.
    pub buffer_past: String,
    /// Drop unread blocks from memory. Defaults to true.
    pub block_data_expiry: Option<bool>,
    /// How long an unread block stays in memory. Defaults to 5m.
    pub block_data_expiry_after_not_access_period: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct IndexOptions {
    /// Defaults to true.
    pub enabled: Option<bool>,
    /// Defaults to the data's block size, which M3 requires it to equal.
    pub block_size: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct AggregationOptions {
    /// The kinds of data that the namespace takes.
    pub aggregations: Vec<Aggregation>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Aggregation {
    /// False for raw writes, true for downsampled data.
    pub aggregated: bool,
    /// Required when `aggregated` is true.
    pub attributes: AggregatedAttributes,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AggregatedAttributes {
    /// The time between downsampled points.
    pub resolution: String,
    /// If unset, every series is downsampled.
    pub downsample_options: Option<DownsampleOptions>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct DownsampleOptions {
    /// Downsample every series, rather than only those that a rule names.
    pub all: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct ExtendedOptions {
    /// The name that the extension is registered under.
    pub r#type: String,
    /// Passed to the extension as they are.
    pub options: serde_json::Map<String, serde_json::Value>,
}

pub struct Preset {
    pub name: &'static str,
    resolution: &'static str,
    retention: &'static str,
    block: &'static str,
    buffer_past: &'static str,
    expiry: &'static str,
}

/// Finest first.
pub const PRESETS: [Preset; 2] = [
    Preset { name: "10s:2d", resolution: "10s", retention: "48h", block: "2h", buffer_past: "10m", expiry: "5m" },
    Preset { name: "1m:40d", resolution: "1m", retention: "960h", block: "24h", buffer_past: "20m", expiry: "10m" },
];

impl Preset {
    pub fn options(&self) -> NamespaceOptions {
        let attributes = AggregatedAttributes { resolution: self.resolution.into(), downsample_options: None };
        NamespaceOptions {
            retention_options: RetentionOptions {
                retention_period: self.retention.into(),
                block_size: self.block.into(),
                buffer_future: "10m".into(),
                buffer_past: self.buffer_past.into(),
                block_data_expiry: None,
                block_data_expiry_after_not_access_period: self.expiry.into(),
            },
            aggregation_options: AggregationOptions {
                aggregations: vec![Aggregation { aggregated: true, attributes }],
            },
            ..Default::default()
        }
    }

    pub fn names() -> String {
        PRESETS.map(|preset| preset.name).join(" and ")
    }
}
