//! Reading the fields that several kinds of object have.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::Value;

use crate::api::names;
use crate::plan::view::Meta;
use crate::render::metadata::Marks;
use crate::render::pod::RESTART_REQUEST;

pub(super) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub(super) fn read<'a, T: Deserialize<'a> + Default>(json: &'a Value) -> T {
    T::deserialize(json).unwrap_or_default()
}

pub(super) fn text(json: &Value) -> Option<String> {
    json.as_str().filter(|text| !text.is_empty()).map(String::from)
}

pub fn items(json: &Value) -> impl Iterator<Item = &Value> {
    json.as_array().into_iter().flatten()
}

pub fn seconds(json: &Value) -> Option<i64> {
    Some(json.as_str()?.parse::<Timestamp>().ok()?.as_second())
}

pub fn condition<'a>(object: &'a DynamicObject, name: &str) -> &'a Value {
    items(&object.data["status"]["conditions"]).find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

pub fn version(object: &DynamicObject) -> u64 {
    object.metadata.resource_version.as_ref().and_then(|version| version.parse().ok()).unwrap_or(0)
}

pub(super) fn meta(object: &DynamicObject, keep: fn(&str) -> bool) -> Meta {
    let meta = &object.metadata;
    let kept = |map: &Option<BTreeMap<String, String>>| map.iter().flatten().filter(|(key, _)| keep(key)).collect();
    Meta {
        name: meta.name.clone().unwrap_or_default(),
        uid: meta.uid.clone().unwrap_or_default(),
        version: version(object),
        created: meta.creation_timestamp.as_ref().map_or(0, |time| time.0.as_second()),
        is_deleting: meta.deletion_timestamp.is_some(),
        owner: meta
            .owner_references
            .iter()
            .flatten()
            .find(|owner| owner.controller == Some(true))
            .map(|owner| owner.uid.clone()),
        marks: Marks { labels: kept(&meta.labels), annotations: kept(&meta.annotations) },
    }
}

pub(super) fn any_key(key: &str) -> bool {
    key != LAST_APPLIED
}

pub(super) fn our_key(key: &str) -> bool {
    key.starts_with(names::KEY_PREFIX)
}

pub(super) fn mounted_config(pod_spec: &Value) -> String {
    let volume = items(&pod_spec["volumes"]).find(|volume| volume["name"] == names::CONFIG_VOLUME);
    volume.and_then(|volume| text(&volume["configMap"]["name"])).unwrap_or_default()
}

pub(super) fn has_volume_check(pod_spec: &Value) -> bool {
    items(&pod_spec["initContainers"]).any(|container| container["name"] == names::VOLUME_CHECK)
}

pub(super) fn defaults(pod_spec: &Value) -> u32 {
    let check = items(&pod_spec["initContainers"]).find(|container| container["name"] == names::VOLUME_CHECK);
    let variable = check.and_then(|check| items(&check["env"]).find(|it| it["name"] == names::DEFAULTS_VARIABLE));
    variable.and_then(|variable| variable["value"].as_str()?.parse().ok()).unwrap_or(0)
}

/// A `podTemplate` may have replaced the command that sees to it.
pub(super) fn restarts_on_request(pod_spec: &Value) -> bool {
    let words = items(&pod_spec["containers"]).flat_map(|container| items(&container["command"]));
    words.filter_map(Value::as_str).any(|word| word.contains(RESTART_REQUEST))
}
