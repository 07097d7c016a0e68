//! A ConfigMap and its content.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::json::{compact, digest};
use super::metadata::{Marks, cluster_labels, object_meta};
use crate::api::{M3DBCluster, StringMap, names};

/// A ConfigMap's content, with binary values in base64.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ConfigData {
    #[serde(skip_serializing_if = "StringMap::is_empty")]
    pub data: StringMap,
    #[serde(skip_serializing_if = "StringMap::is_empty")]
    pub binary_data: StringMap,
}

impl ConfigData {
    pub(super) fn of_m3(config: String) -> Self {
        Self { data: [(names::CONFIG_KEY, &*config)].into(), ..Default::default() }
    }

    pub fn digest(&self) -> String {
        digest(json!(self))
    }
}

pub fn config_map(cluster: &M3DBCluster, name: &str, content: &ConfigData) -> Value {
    let marks = Marks { labels: cluster_labels(cluster.name()), ..Default::default() };
    compact(json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": object_meta(cluster, name, &marks),
        "immutable": name != names::config_map(cluster.name()),
        "data": content.data,
        "binaryData": content.binary_data,
    }))
}
