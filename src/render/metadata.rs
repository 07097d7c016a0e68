//! Labels, annotations and ownership. Others write to the same maps, so we record which keys came from the spec.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{M3DBCluster, Metadata, StringMap, Tier, names};

/// Labels and annotations.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Marks {
    pub labels: StringMap,
    pub annotations: StringMap,
}

/// Keys to set, or with `None` to remove.
pub type Changes = Vec<(String, Option<String>)>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MarkChanges {
    pub labels: Changes,
    pub annotations: Changes,
}

impl MarkChanges {
    pub fn annotate(mut self, key: &str, value: Option<&str>) -> Self {
        self.annotations.push((key.into(), value.map(Into::into)));
        self
    }

    /// One on each line. With none, the key is removed.
    pub fn annotate_lines<'a>(self, key: &str, lines: impl Iterator<Item = &'a str>) -> Self {
        let text = lines.collect::<Vec<_>>().join("\n");
        self.annotate(key, Some(text.as_str()).filter(|text| !text.is_empty()))
    }

    pub fn is_empty(&self) -> bool {
        self.labels.is_empty() && self.annotations.is_empty()
    }
}

impl Marks {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key)
    }

    /// The keys that came from the spec, as `label:team,annotation:owner`.
    pub fn spec_keys(&self) -> Option<String> {
        let keys = [("label", &self.labels), ("annotation", &self.annotations)].into_iter().flat_map(|(kind, map)| {
            map.keys().filter(|key| !key.starts_with(names::KEY_PREFIX)).map(move |key| format!("{kind}:{key}"))
        });
        Some(keys.collect::<Vec<_>>().join(",")).filter(|keys| !keys.is_empty())
    }

    fn with_spec_keys(mut self) -> Self {
        if let Some(keys) = self.spec_keys() {
            self.annotations.insert(names::SPEC_KEYS, &keys);
        }
        self
    }

    /// What makes an object with these marks follow `wanted`, and leaves other people's keys alone.
    pub fn changes_towards(&self, wanted: &Marks) -> MarkChanges {
        let recorded = self.annotation(names::SPEC_KEYS);
        let mut changes = self.changes_from_keys(recorded, wanted);
        if recorded.is_some() && wanted.annotation(names::SPEC_KEYS).is_none() {
            changes = changes.annotate(names::SPEC_KEYS, None);
        }
        changes
    }

    pub(super) fn changes_from_keys(&self, recorded: Option<&str>, wanted: &Marks) -> MarkChanges {
        let changes = |kind: &str, have: &StringMap, want: &StringMap| {
            let ours = recorded.unwrap_or_default().split(',').filter_map(|entry| entry.strip_prefix(kind));
            let dropped = ours.filter(|key| have.contains_key(key) && !want.contains_key(key));
            let differing = want.iter().filter(|(key, value)| have.get(key) != Some(value));
            let set = differing.map(|(key, value)| (key.into(), Some(value.into())));
            dropped.map(|key| (key.to_owned(), None)).chain(set).collect()
        };
        MarkChanges {
            labels: changes("label:", &self.labels, &wanted.labels),
            annotations: changes("annotation:", &self.annotations, &wanted.annotations),
        }
    }

    pub fn apply(&mut self, changes: &MarkChanges) {
        for (map, changes) in [(&mut self.labels, &changes.labels), (&mut self.annotations, &changes.annotations)] {
            let mut entries: BTreeMap<_, _> = map.iter().map(|(key, value)| (key, Some(value))).collect();
            entries.extend(changes.iter().map(|(key, value)| (key.as_str(), value.as_deref())));
            *map = entries.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
        }
    }
}

pub fn cluster_labels(cluster: &str) -> StringMap {
    [(names::APP, names::APP_M3DB), (names::CLUSTER, cluster)].into()
}

pub fn component_labels(cluster: &str, component: &str) -> StringMap {
    let mut labels = cluster_labels(cluster);
    labels.insert(names::COMPONENT, component);
    labels
}

pub fn tier_labels(cluster: &str, tier: Tier) -> StringMap {
    [(names::CLUSTER, &*tier.cluster_label(cluster)), (names::COMPONENT, tier.component())].into()
}

/// The selector of a new set. It holds nothing from the spec, since a selector can never change.
pub fn set_labels(cluster: &str, set: &str, group: &str) -> StringMap {
    let mut labels = component_labels(cluster, names::COMPONENT_NODE);
    labels.extend([(names::ISOLATION_GROUP, group), (names::STATEFUL_SET, set)]);
    labels
}

pub(super) fn labelled_marks(cluster: &M3DBCluster, component: &str) -> Marks {
    let mut labels = cluster.spec.labels.clone();
    labels.extend(component_labels(cluster.name(), component).iter());
    Marks { labels, annotations: StringMap::default() }.with_spec_keys()
}

pub(super) fn annotated_marks(cluster: &M3DBCluster, component: &str) -> Marks {
    let mut annotations = cluster.spec.annotations.clone();
    annotations.extend(cluster_labels(cluster.name()).iter());
    Marks { annotations, ..labelled_marks(cluster, component) }.with_spec_keys()
}

pub fn pod_marks(cluster: &M3DBCluster) -> Marks {
    let own = cluster.spec.pod_metadata.clone().unwrap_or_default();
    let mut marks = Marks { labels: own.labels, annotations: own.annotations };
    let shared = annotated_marks(cluster, names::COMPONENT_NODE);
    marks.labels.extend(shared.labels.iter());
    marks.annotations.extend(shared.annotations.iter());
    marks.annotations.remove(names::SPEC_KEYS);
    // Here too, so that they are recorded, and removed once the spec drops them.
    let overrides = cluster.spec.pod_template.get("metadata").and_then(|it| Metadata::deserialize(it).ok());
    let overrides = overrides.unwrap_or_default();
    marks.labels.extend(overrides.labels.iter());
    marks.annotations.extend(overrides.annotations.iter());
    marks
}

pub fn owner(cluster: &M3DBCluster) -> Value {
    json!({
        "apiVersion": "operator.m3db.io/v1alpha1",
        "kind": "M3DBCluster",
        "name": cluster.name(),
        "uid": cluster.uid(),
        "controller": true,
    })
}

pub(super) fn object_meta(cluster: &M3DBCluster, name: &str, marks: &Marks) -> Value {
    super::json::compact(json!({
        "name": name,
        "namespace": cluster.namespace(),
        "labels": marks.labels,
        "annotations": marks.annotations,
        "ownerReferences": [owner(cluster)],
    }))
}
