//! The namespace registry. The same structs read etcd's protobuf and speak the admin API's JSON.

use std::collections::BTreeMap;

use prost::Message;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::wire::{DecodeError, each_field, int64, put_bytes, put_number};

#[derive(Clone, PartialEq, Message, Deserialize)]
#[serde(default)]
pub struct Registry {
    #[prost(btree_map = "string, message", tag = "1")]
    pub namespaces: BTreeMap<String, Options>,
}

#[derive(Clone, PartialEq, Message, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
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
    #[prost(bool, tag = "10")]
    pub cold_writes_enabled: bool,
    #[prost(message, optional, tag = "13")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aggregation_options: Option<Aggregations>,
    #[prost(message, optional, tag = "14")]
    #[serde(skip_serializing)]
    pub staging_state: Option<Staging>,
    #[prost(message, optional, tag = "1000")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extended_options: Option<Extended>,
}

#[derive(Clone, Copy, PartialEq, Message, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Retention {
    #[prost(int64, tag = "1")]
    #[serde(deserialize_with = "int64")]
    pub retention_period_nanos: i64,
    #[prost(int64, tag = "2")]
    #[serde(deserialize_with = "int64")]
    pub block_size_nanos: i64,
    #[prost(int64, tag = "3")]
    #[serde(deserialize_with = "int64")]
    pub buffer_future_nanos: i64,
    #[prost(int64, tag = "4")]
    #[serde(deserialize_with = "int64")]
    pub buffer_past_nanos: i64,
    #[prost(bool, tag = "5")]
    pub block_data_expiry: bool,
    #[prost(int64, tag = "6")]
    #[serde(deserialize_with = "int64")]
    pub block_data_expiry_after_not_access_period_nanos: i64,
}

#[derive(Clone, Copy, PartialEq, Message, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Index {
    #[prost(bool, tag = "1")]
    pub enabled: bool,
    #[prost(int64, tag = "2")]
    #[serde(deserialize_with = "int64")]
    pub block_size_nanos: i64,
}

#[derive(Clone, PartialEq, Message, Deserialize, Serialize)]
#[serde(default)]
pub struct Aggregations {
    #[prost(message, repeated, tag = "1")]
    pub aggregations: Vec<Aggregation>,
}

#[derive(Clone, Copy, PartialEq, Message, Deserialize, Serialize)]
#[serde(default)]
pub struct Aggregation {
    #[prost(bool, tag = "1")]
    pub aggregated: bool,
    #[prost(message, optional, tag = "2")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Attributes>,
}

#[derive(Clone, Copy, PartialEq, Message, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Attributes {
    #[prost(int64, tag = "1")]
    #[serde(deserialize_with = "int64")]
    pub resolution_nanos: i64,
    #[prost(message, optional, tag = "2")]
    pub downsample_options: Option<Downsample>,
}

#[derive(Clone, Copy, PartialEq, Message, Deserialize, Serialize)]
#[serde(default)]
pub struct Downsample {
    #[prost(bool, tag = "1")]
    pub all: bool,
}

#[derive(Clone, Copy, PartialEq, Message, Deserialize)]
#[serde(from = "Value")]
pub struct Staging {
    #[prost(uint32, tag = "1")]
    status: u32,
}

impl Staging {
    pub const READY: Self = Self { status: 2 };
}

impl From<Value> for Staging {
    fn from(json: Value) -> Self {
        if json["status"] == "READY" { Self::READY } else { Self::default() }
    }
}

#[derive(Clone, PartialEq, Message, Deserialize, Serialize)]
#[serde(from = "Value", into = "Value")]
pub struct Extended {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(message, optional, tag = "2")]
    options: Option<prost_types::Struct>,
}

/// The fields that M3 lets us change. It refuses a request that so much as repeats another.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Update {
    pub retention_period_nanos: Option<i64>,
    pub aggregations: Option<Vec<Aggregation>>,
    pub extended: Option<Extended>,
}

impl Update {
    pub fn to_json(&self) -> Value {
        let retention = self.retention_period_nanos.map(|nanos| serde_json::json!({"retentionPeriodNanos": nanos}));
        let aggregations = self.aggregations.as_ref().map(|list| serde_json::json!({"aggregations": list}));
        let extended = self.extended.clone().map(Value::from);
        [("retentionOptions", retention), ("aggregationOptions", aggregations), ("extendedOptions", extended)]
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
            .collect()
    }
}

impl Aggregation {
    pub const RAW: Self = Self { aggregated: false, attributes: None };

    pub fn at(resolution_nanos: i64, all: bool) -> Self {
        let attributes = Attributes { resolution_nanos, downsample_options: Some(Downsample { all }) };
        Self { aggregated: true, attributes: Some(attributes) }
    }

    /// With M3's defaults filled in, and without what it ignores.
    pub fn normalised(self) -> Self {
        match self.attributes.filter(|_| self.aggregated) {
            Some(it) => Self::at(it.resolution_nanos, it.downsample_options.is_none_or(|options| options.all)),
            None => Self::RAW,
        }
    }
}

impl Options {
    /// Of the fields above.
    const TAGS: [u32; 12] = [1, 2, 3, 4, 5, 6, 7, 8, 10, 13, 14, 1000];

    pub fn retention_nanos(&self) -> i64 {
        self.retention_options.unwrap_or_default().retention_period_nanos
    }

    /// M3 indexes a series from a snapshot at its block's start, which it refuses as too old without cold writes.
    pub fn hides_series_at_restart(&self) -> bool {
        !self.cold_writes_enabled && self.index_options.is_some_and(|index| index.enabled)
    }

    pub fn downsamples_every_series(&self) -> bool {
        self.aggregations().any(|entry| entry.attributes.and_then(|it| it.downsample_options).is_some_and(|it| it.all))
    }

    pub fn is_ready(&self) -> bool {
        self.staging_state == Some(Staging::READY)
    }

    pub fn aggregations(&self) -> impl Iterator<Item = Aggregation> {
        self.aggregation_options.iter().flat_map(|options| &options.aggregations).map(|entry| entry.normalised())
    }

    pub fn takes_raw_writes(&self) -> bool {
        self.aggregations().any(|entry| !entry.aggregated)
    }
}

impl Registry {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, DecodeError> {
        Ok(Self::decode(bytes)?)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.encode_to_vec()
    }

    /// The stored registry with one namespace READY, and every other byte as it was.
    pub fn with_ready(stored: &[u8], name: &str) -> Result<Vec<u8>, DecodeError> {
        let mut entries = entries(stored)?;
        if let Some(options) = entries.get_mut(name) {
            *options = without_fields(options, &[14])?;
            put_bytes(options, 14, &Staging::READY.encode_to_vec());
        }
        Ok(from_entries(&entries))
    }

    /// Likewise, with cold writes switched in these namespaces. M3's API refuses that edit.
    pub fn with_cold_writes(stored: &[u8], switches: &BTreeMap<String, bool>) -> Result<Vec<u8>, DecodeError> {
        let mut entries = entries(stored)?;
        for (options, is_on) in entries.iter_mut().filter_map(|(name, it)| Some((it, *switches.get(name)?))) {
            *options = without_fields(options, &[10])?;
            put_number(options, 10, is_on.into());
        }
        Ok(from_entries(&entries))
    }

    /// Its bytes, with whatever `earlier` has of the same namespaces that the admin API did not tell us.
    pub fn to_bytes_over(&self, earlier: &[u8]) -> Result<Vec<u8>, DecodeError> {
        let (known, mut entries) = (Self::from_bytes(earlier)?, entries(earlier)?);
        entries.retain(|name, _| self.namespaces.contains_key(name));
        for (name, options) in self.namespaces.iter().filter(|(name, it)| known.namespaces.get(*name) != Some(it)) {
            let entry = entries.entry(name.clone()).or_default();
            *entry = [options.encode_to_vec(), without_fields(entry, &Options::TAGS)?].concat();
        }
        Ok(from_entries(&entries))
    }
}

/// The options of each namespace, unread.
fn entries(registry: &[u8]) -> Result<BTreeMap<String, Vec<u8>>, DecodeError> {
    Ok(UnreadRegistry::decode(registry)?.namespaces)
}

fn from_entries(entries: &BTreeMap<String, Vec<u8>>) -> Vec<u8> {
    UnreadRegistry { namespaces: entries.clone() }.encode_to_vec()
}

#[derive(Message)]
struct UnreadRegistry {
    #[prost(btree_map = "string, bytes", tag = "1")]
    namespaces: BTreeMap<String, Vec<u8>>,
}

fn without_fields(message: &[u8], tags: &[u32]) -> Result<Vec<u8>, DecodeError> {
    let mut kept = Vec::new();
    each_field(message, |field| {
        kept.extend(if tags.contains(&field.tag) { &[] } else { field.raw });
        Ok(())
    })?;
    Ok(kept)
}

impl Extended {
    pub fn new(kind: &str, options: &Map<String, Value>) -> Self {
        Self { kind: kind.into(), options: Some(to_struct(options)) }
    }
}

impl From<Value> for Extended {
    fn from(json: Value) -> Self {
        Self::new(json["type"].as_str().unwrap_or_default(), json["options"].as_object().unwrap_or(&Map::new()))
    }
}

impl From<Extended> for Value {
    fn from(extended: Extended) -> Self {
        serde_json::json!({"type": extended.kind, "options": from_struct(extended.options.unwrap_or_default())})
    }
}

fn to_struct(fields: &Map<String, Value>) -> prost_types::Struct {
    fn convert(json: &Value) -> prost_types::Value {
        match json {
            Value::Null => prost_types::value::Kind::NullValue(0).into(),
            Value::Bool(flag) => (*flag).into(),
            Value::Number(number) => number.as_f64().unwrap_or_default().into(),
            Value::String(text) => text.clone().into(),
            Value::Array(items) => items.iter().map(convert).collect::<Vec<_>>().into(),
            Value::Object(fields) => to_struct(fields).fields.into(),
        }
    }
    prost_types::Struct { fields: fields.iter().map(|(name, value)| (name.clone(), convert(value))).collect() }
}

fn from_struct(message: prost_types::Struct) -> Value {
    fn convert(value: prost_types::Value) -> Value {
        use prost_types::value::Kind;
        match value.kind {
            None | Some(Kind::NullValue(_)) => Value::Null,
            Some(Kind::BoolValue(flag)) => flag.into(),
            Some(Kind::NumberValue(number)) => number.into(),
            Some(Kind::StringValue(text)) => text.into(),
            Some(Kind::ListValue(list)) => list.values.into_iter().map(convert).collect(),
            Some(Kind::StructValue(fields)) => from_struct(fields),
        }
    }
    message.fields.into_iter().map(|(name, value)| (name, convert(value))).collect()
}
