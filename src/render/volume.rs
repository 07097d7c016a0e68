//! A group's claim template, and the parts of it that planning tells apart.

use serde::Deserialize;
use serde_json::{Value, json};

use super::json::{compact, digest, drop_nulls};
use super::metadata::set_labels;
use crate::api::{IsolationGroup, M3DBCluster, Spec, names, quantity};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Volume {
    pub millibytes: Option<u128>,
    pub storage_class: Option<String>,
    pub access_modes: Vec<String>,
    /// Everything else in the template, such as a selector or labels, as JSON. Only later claims can get it.
    pub details: String,
}

pub(super) fn claim_template(spec: &Spec, group: &IsolationGroup) -> Option<Value> {
    let template = spec.data_dir_volume_claim_template.as_ref()?;
    let (mut claim, mut annotations) = (template.spec.clone(), template.metadata.annotations.clone());
    if !group.storage_class_name.is_empty() {
        claim.storage_class_name = Some(group.storage_class_name.clone());
    }
    claim.access_modes = claim.access_modes.filter(|modes| !modes.is_empty()).or(Some(vec!["ReadWriteOnce".into()]));
    annotations.insert(names::VOLUME_STATE, "new");
    let metadata = json!({"name": names::DATA_VOLUME, "labels": template.metadata.labels, "annotations": annotations});
    Some(json!({"metadata": compact(metadata), "spec": claim}))
}

/// The claim that the group's StatefulSet would make for this pod, with a note of the template that it came from.
pub fn claim(cluster: &M3DBCluster, group: &IsolationGroup, set: &str, pod: &str) -> Value {
    let mut claim = claim_template(&cluster.spec, group).unwrap_or_default();
    let metadata = json!({
        "name": names::claim(pod),
        "labels": set_labels(cluster.name(), set, &group.name),
        "annotations": {names::CLAIM_DETAILS: digest(claim["spec"].clone())},
    });
    json_patch::merge(&mut claim, &json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata}));
    claim
}

fn without_empty_parts(value: Value) -> Value {
    let Value::Object(fields) = value else { return value };
    let parts = fields.into_iter().map(|(name, part)| (name, without_empty_parts(part)));
    parts.filter(|(_, part)| *part != json!({})).collect()
}

fn details(template: &Value) -> String {
    let metadata =
        json!({"labels": template["metadata"]["labels"], "annotations": template["metadata"]["annotations"]});
    let mut details = json!({"metadata": metadata, "spec": template["spec"]});
    let mode = template["spec"].get("volumeMode").filter(|mode| *mode != "Filesystem");
    let spec = json!({"accessModes": null, "storageClassName": null, "volumeMode": mode, "resources": {"requests": {"storage": null}}});
    json_patch::merge(&mut details, &json!({"metadata": {"annotations": {names::VOLUME_STATE: null}}, "spec": spec}));
    drop_nulls(&mut details);
    details.sort_all_objects();
    without_empty_parts(details).to_string()
}

impl Volume {
    /// A set records the details that we asked for, or one that admission alters would be made again for ever.
    pub fn of(template: &Value, recorded_details: Option<&str>) -> Self {
        let spec = &template["spec"];
        Self {
            millibytes: spec["resources"]["requests"]["storage"].as_str().and_then(quantity::millis),
            storage_class: spec["storageClassName"].as_str().map(String::from),
            access_modes: Vec::deserialize(&spec["accessModes"]).unwrap_or_default(),
            details: recorded_details.map_or_else(|| details(template), String::from),
        }
    }

    fn parsed_details(&self) -> Value {
        serde_json::from_str(&self.details).unwrap_or_else(|_| json!({}))
    }

    /// Whether one pod could use either.
    pub fn is_used_like(&self, other: &Self) -> bool {
        let mode = |volume: &Self| volume.parsed_details()["spec"]["volumeMode"].clone();
        self.access_modes == other.access_modes && (self.details == other.details || mode(self) == mode(other))
    }

    /// The template that takes the place of `earlier`. `size` spells out its own.
    pub(super) fn template(&self, earlier: &Value, size: &str) -> Value {
        let state = &earlier["metadata"]["annotations"][names::VOLUME_STATE];
        let resources = json!({"requests": {"storage": size}});
        let known = json!({
            "metadata": {"name": names::DATA_VOLUME, "annotations": {names::VOLUME_STATE: state}},
            "spec": {"accessModes": self.access_modes, "storageClassName": self.storage_class, "resources": resources},
        });
        let mut template = self.parsed_details();
        json_patch::merge(&mut template, &known);
        template
    }
}
