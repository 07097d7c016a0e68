//! The host ID: what M3 knows a node by. It is compared as text, so the order of these fields is fixed.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct HostId {
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    #[serde(rename = "nodeName", skip_serializing_if = "String::is_empty")]
    pub node_name: String,
    #[serde(rename = "nodeExternalID", skip_serializing_if = "String::is_empty")]
    pub node_external_id: String,
    #[serde(rename = "nodeProviderID", skip_serializing_if = "String::is_empty")]
    pub node_provider_id: String,
}

impl HostId {
    pub fn parse(id: &str) -> Option<Self> {
        serde_json::from_str(id).ok()
    }

    /// The pod that an ID names.
    pub fn pod_name(id: &str) -> Option<&str> {
        Some(id.strip_prefix(r#"{"name":""#)?.split_once('"')?.0)
    }
}

impl fmt::Display for HostId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
