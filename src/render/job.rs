//! The Job of one measurement.

use serde_json::{Value, json};

use super::metadata::{Marks, component_labels, object_meta};
use crate::api::{JobTemplate, M3DBCluster, names};

/// Long enough to read the logs of one that failed.
const KEPT_FOR_SECONDS: u32 = 24 * 60 * 60;

/// At most 63 characters, since Kubernetes makes a label of it.
pub fn name(cluster: &M3DBCluster, measurement: &str) -> String {
    format!("{}-test-{measurement}", cluster.name())
}

/// Its pods get none of the usual labels, or the caches and the budget would take them for nodes.
pub fn job(cluster: &M3DBCluster, measurement: &str, template: &JobTemplate, timeout_seconds: i64) -> Value {
    let mut spec = json!({
        "activeDeadlineSeconds": timeout_seconds,
        "backoffLimit": 0,
        "ttlSecondsAfterFinished": KEPT_FOR_SECONDS,
        "template": {"metadata": {"labels": {names::ANALYSIS_OF: cluster.name()}}, "spec": {"restartPolicy": "Never"}},
    });
    json_patch::merge(&mut spec, &template.spec);
    let marks = Marks { labels: component_labels(cluster.name(), names::COMPONENT_ANALYSIS), ..Default::default() };
    let metadata = object_meta(cluster, &name(cluster, measurement), &marks);
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec})
}
