//! A group's StatefulSet.

use serde_json::{Value, json};

use super::config::Config;
use super::group::WantedGroup;
use super::json::compact;
use super::metadata::{MarkChanges, Marks, object_meta, pod_marks, set_labels};
use super::{Desired, overrides, pod, volume};
use crate::api::{Invalid, M3DBCluster, StringMap, names};

/// Annotations may take 256 KiB in all.
const LARGEST_KEPT_CONFIG: usize = 64 * 1024;
/// So that `kubectl logs` and `exec` need no container name.
const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";

pub(super) fn check_pod_template(cluster: &M3DBCluster, config: &Config) -> Result<(), Invalid> {
    let overrides = &cluster.spec.pod_template;
    let Some(group) = cluster.spec.isolation_groups.first().filter(|_| !overrides.is_empty()) else { return Ok(()) };
    overrides::check_pod(
        &json!({"spec": pod::pod_spec(cluster, group, names::COMPONENT_NODE, &config.copy, None)}),
        overrides,
    )
}

/// A set's pod template, and what it was rendered from.
#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    pub manifest: Value,
    /// To the set itself, in the same write.
    pub changes: MarkChanges,
    pub group: WantedGroup,
    /// The whole cluster's.
    pub revision: String,
    pub config: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NewSet {
    pub name: String,
    pub replicas: u32,
    pub marks: Marks,
    pub template: Template,
    pub manifest: Value,
}

/// What a set that exists brings to its next template.
pub struct Inherited<'a> {
    pub selector: &'a StringMap,
    pub template_marks: Marks,
    pub template_keys: Option<&'a str>,
}

pub fn template(cluster: &M3DBCluster, desired: &Desired, group: &WantedGroup, set: &str, from: Inherited) -> Template {
    let (mut marks, wanted, config) = (from.template_marks, pod_marks(cluster), &desired.config);
    marks.apply(&marks.changes_from_keys(from.template_keys, &wanted));
    marks.labels.extend(from.selector.iter());
    marks.apply(
        &MarkChanges::default().annotate(names::USES_AGGREGATORS, cluster.spec.aggregator.as_ref().map(|_| "true")),
    );
    if !marks.annotations.contains_key(DEFAULT_CONTAINER) {
        marks.annotations.insert(DEFAULT_CONTAINER, set);
    }
    let generated = json!({
        "metadata": {"labels": marks.labels, "annotations": marks.annotations},
        "spec": pod::pod_spec(cluster, &group.spec, set, &config.copy, config.data_directory.as_deref()),
    });
    let mut manifest = overrides::pod(generated, &cluster.spec.pod_template, set);
    json_patch::merge(&mut manifest, &json!({"metadata": {"labels": from.selector}}));
    let content = json!(config.content).to_string();
    let changes = MarkChanges::default()
        .annotate(names::REVISION, Some(&group.revision))
        .annotate(names::FINGERPRINT, None)
        .annotate(names::FAILED_REFILLS, None)
        .annotate(names::TEMPLATE_KEYS, wanted.spec_keys().as_deref())
        .annotate(names::MOUNTED_CONFIG, (content.len() <= LARGEST_KEPT_CONFIG).then_some(&content));
    Template {
        manifest,
        changes,
        group: group.clone(),
        revision: desired.revision.clone(),
        config: config.copy.clone(),
    }
}

pub fn stateful_set(
    cluster: &M3DBCluster,
    desired: &Desired,
    group: &WantedGroup,
    name: &str,
    replicas: u32,
) -> NewSet {
    let selector = set_labels(cluster.name(), name, &group.spec.name);
    let nothing = Inherited { selector: &selector, template_marks: Marks::default(), template_keys: None };
    let template = template(cluster, desired, group, name, nothing);
    let mut marks = desired.set_marks.clone();
    marks.labels.extend(selector.iter());
    marks.apply(&template.changes);
    let claim = volume::claim_template(&cluster.spec, &group.spec).map(|template| [template]);
    marks.annotations.extend(group.fixed.volume.iter().map(|it| (names::CLAIM_DETAILS, &it.details)));
    let manifest = json!({
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": object_meta(cluster, name, &marks),
        "spec": compact(json!({
            "serviceName": names::node_service(cluster.name()),
            "replicas": replicas,
            "podManagementPolicy": if group.fixed.parallel { "Parallel" } else { "OrderedReady" },
            "updateStrategy": {"type": "OnDelete"},
            "selector": {"matchLabels": selector},
            "template": template.manifest,
            "volumeClaimTemplates": claim,
        })),
    });
    NewSet { name: name.into(), replicas, marks, template, manifest }
}

impl Template {
    pub fn uses_aggregators(&self) -> bool {
        self.manifest["metadata"]["annotations"][names::USES_AGGREGATORS] == "true"
    }

    /// What makes it differ from the last when nothing else does.
    pub fn restarts(&self) -> Option<&str> {
        self.manifest["metadata"]["annotations"][names::RESTARTS].as_str()
    }
}
