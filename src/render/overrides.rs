//! Merging what a user asks for over the generated config and pod, and refusing what would break the guarantees.

use std::path::{Component, Path, PathBuf};

use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde_json::{Map, Value, json};

use super::json::is_empty;
use crate::api::unknown_field::unknown_field;
use crate::api::{Invalid, names};

/// How `podTemplate` names the database container, whose real name is that of its set.
const DATABASE: &str = names::COMPONENT_NODE;
const OUR_CONTAINERS: [(&str, &str); 2] = [("containers", DATABASE), ("initContainers", names::VOLUME_CHECK)];
const CONFIG_PATH: &str = "/etc/m3db/";
const CONFIG_FILE: &str = "/etc/m3db/m3.yml";
const OUR_VOLUMES: [&str; 3] = [names::DATA_VOLUME, names::CONFIG_VOLUME, names::IDENTITY_VOLUME];

/// Maps merge, lists are replaced, and null removes. Nothing at the `fixed` paths may change.
pub(super) fn config(
    generated: &str,
    overrides: &Map<String, Value>,
    field: &str,
    fixed: &[&str],
) -> Result<String, Invalid> {
    if overrides.is_empty() {
        return Ok(generated.into());
    }
    let unusable = |error: &dyn std::fmt::Display| Invalid::new(field, format!("cannot be merged: {error}"));
    let before: Value = serde_saphyr::from_str(generated).map_err(|error| unusable(&error))?;
    let mut after = before.clone();
    json_patch::merge(&mut after, &json!(overrides));
    if let Some(path) = fixed.iter().find(|path| before.pointer(path) != after.pointer(path)) {
        let problem = "is the operator's to set, since it ties the process to its cluster and its data; remove it";
        return Err(Invalid::new(format!("{field}{}", path.replace('/', ".")), problem));
    }
    // JSON is YAML, and leaves no doubt about what is text.
    serde_json::to_string_pretty(&after).map_err(|error| unusable(&error))
}

/// M3 takes `$word` for a variable and `$$` for one dollar. Only `${NAME}`, and `$${` for its escape, are meant so.
pub(super) fn with_dollars_kept(text: &str) -> String {
    let is_read = |next: char| next == '$' || next == '_' || next.is_ascii_alphabetic();
    let mut kept = String::new();
    for (index, character) in text.char_indices() {
        kept.push(character);
        let rest = &text[index + character.len_utf8()..];
        if character == '$' && rest.starts_with(is_read) && !rest.starts_with("${") {
            kept.push('$');
        }
    }
    kept
}

/// The field by which the elements of a list are matched. Other lists are replaced.
fn merge_key(list: &str) -> Option<&'static str> {
    match list {
        "containers" | "initContainers" | "volumes" | "env" | "imagePullSecrets" => Some("name"),
        "volumeMounts" => Some("mountPath"),
        "ports" => Some("containerPort"),
        _ => None,
    }
}

fn merge(base: &mut Value, patch: &Value, field: &str) {
    match (base, patch, merge_key(field)) {
        (Value::Object(fields), Value::Object(changes), _) => {
            // A probe or a hook has one handler, so a new one takes the place of ours.
            let handlers = ["exec", "grpc", "httpGet", "sleep", "tcpSocket"];
            if handlers.iter().any(|handler| changes.contains_key(*handler)) {
                fields.retain(|name, _| changes.contains_key(name) || !handlers.contains(&name.as_str()));
            }
            for (name, change) in changes {
                match change {
                    Value::Null => drop(fields.remove(name)),
                    _ => merge(fields.entry(name).or_insert(Value::Null), change, name),
                }
            }
        }
        (Value::Array(items), Value::Array(changes), Some(key)) => {
            for change in changes {
                match items.iter_mut().find(|item| item[key] == change[key]) {
                    Some(item) => merge(item, change, ""),
                    None => items.push(change.clone()),
                }
            }
        }
        (base, patch, _) => *base = patch.clone(),
    }
}

pub(super) fn pod(mut template: Value, overrides: &Map<String, Value>, set: &str) -> Value {
    let mut patch = json!(overrides);
    let containers = patch.pointer_mut("/spec/containers").and_then(Value::as_array_mut);
    for container in containers.into_iter().flatten().filter(|container| container["name"] == DATABASE) {
        container["name"] = set.into();
    }
    merge(&mut template, &patch, "");
    template
}

/// `generated` is the template before the merge, with the database container named as `podTemplate` names it.
pub(super) fn check_pod(generated: &Value, overrides: &Map<String, Value>) -> Result<(), Invalid> {
    let refuse = |path: &str, problem: &str| Err(Invalid::new(format!("spec.podTemplate{path}"), problem));
    let written = json!(overrides);
    let mut given = written.clone();
    super::drop_nulls(&mut given);
    let known: PodTemplateSpec = match serde_path_to_error::deserialize(&given) {
        Ok(known) => known,
        Err(error) => return refuse(&format!(".{}", error.path()), &format!("cannot be read: {}", error.inner())),
    };
    if let Some(path) = unknown_field(&given, &json!(known)) {
        return refuse(&path, "is no field of a pod template");
    }
    let marks = ["labels", "annotations"].map(|kind| (kind, written["metadata"][kind].as_object()));
    if let Some((kind, _)) =
        marks.iter().find(|(_, map)| map.is_some_and(|it| it.keys().any(|key| key.starts_with(names::KEY_PREFIX))))
    {
        return refuse(
            &format!(".metadata.{kind}"),
            &format!("has a key under {}, which is the operator's", names::KEY_PREFIX),
        );
    }
    let merged = pod(generated.clone(), overrides, DATABASE);
    let (before, after) = (relied_on(generated), relied_on(&merged));
    if let Some((path, _)) = before.iter().find(|part| !after.contains(part)) {
        return refuse(path, "ties the pod to its host ID and its data, and cannot be changed");
    }
    for (list, name) in OUR_CONTAINERS {
        let (ours, all) = (container(generated, list, name), container(&merged, list, name));
        if let Some((added, covered)) = overlapping_mount(ours, all) {
            let problem = format!("has {added}, which lies over or under the operator's {covered}; mount it elsewhere");
            return refuse(&format!(".spec.{list}[{name}].volumeMounts"), &problem);
        }
    }
    let containers = ["containers", "initContainers"].into_iter().flat_map(|list| items(&merged["spec"][list]));
    match containers.into_iter().find(|container| is_empty(&container["image"])) {
        Some(container) => refuse(
            &format!(".spec.containers[{}]", container["name"].as_str().unwrap_or_default()),
            &format!("has no image; the database container is named {DATABASE} here"),
        ),
        None => Ok(()),
    }
}

/// A mount that the user added, and the one of ours that it would hide, in whole or in part.
fn overlapping_mount<'a>(generated: &'a Value, merged: &'a Value) -> Option<(&'a str, &'a str)> {
    let path = |mount: &'a Value| mount["mountPath"].as_str();
    let ours = || items(&generated["volumeMounts"]);
    let added = items(&merged["volumeMounts"]).filter(|mount| ours().all(|it| path(it) != path(mount)));
    added.filter_map(path).find_map(|added| {
        let guarded = ours().filter(|mount| OUR_VOLUMES.iter().any(|name| mount["name"] == *name)).filter_map(path);
        // A file beside the config, such as a certificate, hides nothing.
        let mut guarded = guarded.map(|ours| if ours == CONFIG_PATH { CONFIG_FILE } else { ours });
        let overlaps = |ours: &&str| resolved(added).starts_with(ours) || Path::new(ours).starts_with(resolved(added));
        Some((added, guarded.find(overlaps)?))
    })
}

/// As the kubelet takes it: from the root, and without `..`.
fn resolved(path: &str) -> PathBuf {
    let mut resolved = PathBuf::from("/");
    for part in Path::new(path).components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
    }
    resolved
}

fn container<'a>(template: &'a Value, list: &str, name: &str) -> &'a Value {
    items(&template["spec"][list]).find(|container| container["name"] == name).unwrap_or(&Value::Null)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The parts of a template that the operator counts on, by path.
fn relied_on(template: &Value) -> Vec<(String, Value)> {
    let spec = &template["spec"];
    let mut parts = Vec::new();
    for field in ["hostname", "subdomain", "restartPolicy"] {
        parts.push((format!(".spec.{field}"), spec[field].clone()));
    }
    for name in OUR_VOLUMES {
        let volume = items(&spec["volumes"]).find(|volume| volume["name"] == name);
        parts.push((format!(".spec.volumes[{name}]"), json!(volume)));
    }
    for (list, name) in OUR_CONTAINERS {
        let container = container(template, list, name);
        let at = format!(".spec.{list}[{name}]");
        let mounts =
            items(&container["volumeMounts"]).filter(|mount| OUR_VOLUMES.iter().any(|name| mount["name"] == *name));
        parts.extend(mounts.map(|mount| (format!("{at}.volumeMounts"), mount.clone())));
        if name == DATABASE {
            let environment = items(&container["env"]).find(|it| it["name"] == "M3CLUSTER_ENVIRONMENT");
            parts.push((format!("{at}.env"), json!(environment)));
        } else {
            parts.extend(items(&container["env"]).map(|variable| (format!("{at}.env"), variable.clone())));
        }
        parts.push((format!("{at}.lifecycle.postStart"), container["lifecycle"]["postStart"].clone()));
        if name == names::VOLUME_CHECK {
            parts.extend(
                ["command", "args", "restartPolicy"].map(|field| (format!("{at}.{field}"), container[field].clone())),
            );
        }
    }
    parts
}
