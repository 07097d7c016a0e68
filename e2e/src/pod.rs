//! What scenarios and the watcher read from a pod.

use std::ops::Deref;

use serde_json::Value;

use crate::{find, items, key, text};

/// Indexes like the JSON that it wraps.
#[derive(Clone, Debug)]
pub struct Pod(pub Value);

impl Deref for Pod {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl Pod {
    pub fn name(&self) -> &str {
        text(&self["metadata"]["name"])
    }

    pub fn uid(&self) -> &str {
        text(&self["metadata"]["uid"])
    }

    pub fn ip(&self) -> &str {
        text(&self["status"]["podIP"])
    }

    /// One of the operator's labels, by the part after the slash.
    pub fn label(&self, name: &str) -> &str {
        text(&self["metadata"]["labels"][key(name)])
    }

    /// Empty until the operator has given it one.
    pub fn host_id(&self) -> &str {
        text(&self["metadata"]["annotations"][key("pod-identity")])
    }

    /// The database's container, which is named after the StatefulSet.
    pub fn database(&self) -> &Value {
        find(&self["spec"]["containers"], "name", self.label("stateful-set"))
    }

    pub fn image(&self) -> &str {
        text(&self.database()["image"])
    }

    pub fn is_ready(&self) -> bool {
        !self.is_terminating() && find(&self["status"]["conditions"], "type", "Ready")["status"] == "True"
    }

    pub fn is_terminating(&self) -> bool {
        !self["metadata"]["deletionTimestamp"].is_null()
    }

    /// Whether the database's process runs, ready or not.
    pub fn is_running(&self) -> bool {
        let status = find(&self["status"]["containerStatuses"], "name", self.label("stateful-set"));
        !self.is_terminating() && status["state"]["running"].is_object()
    }

    pub fn restarts(&self) -> u64 {
        items(&self["status"]["containerStatuses"]).iter().filter_map(|status| status["restartCount"].as_u64()).sum()
    }
}
