//! `backup manifest`: from a bucket alone to the manifest of a cluster that restores it.

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::source::Reached;
use crate::api::{RestoreFrom, Spec, duration, names, time};
use crate::bucket::catalog;
use crate::bucket::format::Manifest;
use crate::cli::failure::Result;
use crate::cli::output::{self, Format, note};
use crate::plan::retention_consent;
use crate::render::mover::Namespace;

pub(super) async fn run(reached: &Reached, backup: &str, name: Option<&str>, drops_expired: bool) -> Result {
    let (backup, manifest) = catalog::choose(&reached.bucket, backup).await?;
    let mut spec = Spec::deserialize(&manifest.contents.spec)?;
    // With `backup` it would be refused at its source's destination, and with `frozen` it would never start.
    (spec.backup, spec.frozen) = (None, false);
    spec.restore_from = Some(RestoreFrom { store: reached.store.clone(), backup: backup.clone() }.into());
    let unlisted =
        manifest.contents.namespaces.iter().filter(|(name, _)| spec.namespaces.iter().all(|it| it.name != **name));
    let unlisted: Vec<_> = unlisted.filter(|(name, _)| !spec.delete_namespaces.contains(name)).map(entry).collect();
    spec.namespaces.extend(Vec::deserialize(json!(unlisted))?);

    let mut annotations = json!({names::ACCEPT_RULES: "true"});
    let expired = expired(&manifest);
    if drops_expired && !expired.is_empty() {
        annotations[names::SHORTEN_RETENTION] =
            Vec::from_iter(expired.iter().map(|(name, it, _)| retention_consent(name, *it))).join(",").into();
    }
    let name = name.unwrap_or(manifest.writer.cluster.rsplit('/').next().unwrap_or_default());
    let config = spec.own_config_map().map(|name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": manifest.own_config}));
    let metadata = json!({"name": name, "annotations": annotations});
    let cluster = json!({"apiVersion": "operator.m3db.io/v1alpha1", "kind": "M3DBCluster", "metadata": metadata, "spec": shortest(&spec)});
    config.iter().chain([&cluster]).try_for_each(|it| output::print(&format!("---\n{}", Format::Yaml.text(it)?)))?;

    note(&format!(
        "This restores {backup}, with every sample from before {}. It has no spec.backup.",
        time::text(manifest.contents.time)
    ));
    for (name, _, needed) in expired.iter().filter(|_| !drops_expired) {
        let needed = duration::format(*needed);
        note(&format!(
            "Namespace {name} has blocks past its retention. Make that over {needed}, or give them up with --drop-expired."
        ));
    }
    if config.is_some() {
        note(&format!(
            "Its ConfigMap names the cluster as {}; change that if the name or the namespace differs.",
            manifest.writer.cluster
        ));
    }
    Ok(())
}

/// For a namespace that M3 had, and the spec did not.
fn entry((name, it): (&String, &Namespace)) -> Value {
    let [period, block, past, future] =
        [it.retention, it.block_size, it.buffer_past, it.buffer_future].map(duration::format);
    json!({"name": name, "options": {
        "retentionOptions": {"retentionPeriod": period, "blockSize": block, "bufferPast": past, "bufferFuture": future},
        "indexOptions": {"enabled": it.index_block_size.is_some(), "blockSize": duration::format(it.index_block_size.unwrap_or(it.block_size))},
    }})
}

/// Each with its retention, and the one that would keep all its blocks.
fn expired(manifest: &Manifest) -> Vec<(&str, i64, i64)> {
    let now = Timestamp::now().as_second();
    let all = manifest
        .contents
        .namespaces
        .iter()
        .filter_map(|(name, it)| Some((name.as_str(), it.retention, manifest.retention_needed(name, now)?)));
    all.filter(|(_, retention, needed)| needed > retention).collect()
}

/// Without each empty field that means the same when it is left out.
fn shortest(spec: &Spec) -> Value {
    let mut whole = json!(spec);
    let mut fields = Vec::new();
    list_fields(&whole, "", &mut fields);
    for (parent, name) in fields {
        let is_empty = |it: &Value| [Value::Null, json!(""), json!(false), json!([]), json!({})].contains(it);
        if whole.pointer(&parent).is_some_and(|it| is_empty(&it[&name])) {
            let mut without = whole.clone();
            without.pointer_mut(&parent).and_then(Value::as_object_mut).and_then(|it| it.remove(&name));
            whole = Some(without).filter(|it| Spec::deserialize(it).is_ok_and(|it| it == *spec)).unwrap_or(whole);
        }
    }
    whole
}

/// Innermost first, each as its parent's pointer and its name.
fn list_fields(value: &Value, at: &str, into: &mut Vec<(String, String)>) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        list_fields(item, &format!("{at}/{index}"), into);
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        list_fields(field, &format!("{at}/{}", json_patch::jsonptr::Token::new(name).encoded()), into);
        into.push((at.into(), name.clone()));
    }
}
