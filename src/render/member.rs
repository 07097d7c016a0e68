//! What etcd's members and the aggregators share: a StatefulSet of one pod, in one of the isolation groups.

use serde_json::{Value, json};

use super::json::{compact, digest};
use super::metadata::{Marks, object_meta, tier_labels};
use super::{pod, service};
use crate::api::{M3DBCluster, StringMap, Tier, names};

#[derive(Clone, Debug)]
pub struct Member {
    pub set: String,
    pub group: String,
    /// A digest of what the user asked for.
    revision: String,
    service: String,
    selector: StringMap,
    labels: StringMap,
    pod: Value,
    container: Value,
}

/// Where a member belongs.
pub(super) struct Seat<'a> {
    pub tier: Tier,
    pub set: String,
    pub service: String,
    /// The groups take turns, by this.
    pub position: u32,
    /// The labels of the pods that must not fail together with it.
    pub peers: &'a StringMap,
}

/// What a member's tier adds to its pod. `annotations` are all that can change without an edit of the spec.
pub(super) struct Contents {
    pub annotations: StringMap,
    pub container: Value,
    pub volumes: Vec<Value>,
}

impl Member {
    /// `inputs` are the parts of the spec that its tier adds.
    pub(super) fn new(cluster: &M3DBCluster, seat: Seat, inputs: Value) -> Self {
        let spec = &cluster.spec;
        // By name, since reordering the groups must move nothing.
        let mut groups: Vec<_> = spec.isolation_groups.iter().collect();
        groups.sort_by_key(|group| &group.name);
        let group = groups.into_iter().cycle().nth(seat.position as usize).cloned().unwrap_or_default();
        let container = json!({"imagePullPolicy": spec.image_pull_policy, "securityContext": spec.security_context});
        let mut pod = compact(json!({
            "affinity": compact(json!({"nodeAffinity": pod::affinity(&group)["nodeAffinity"]})),
            "imagePullSecrets": spec.image_pull_secrets,
            "priorityClassName": spec.priority_class_name,
            "securityContext": spec.pod_security_context,
            "serviceAccountName": spec.service_account_name,
            "tolerations": spec.tolerations_of(&group),
        }));
        let revision = digest(json!([pod, container, spec.labels, compact(inputs)]));
        let apart = |weight: u32, key: &str| json!({"weight": weight, "podAffinityTerm": {"labelSelector": {"matchLabels": seat.peers}, "topologyKey": key}});
        let preferred = [apart(100, names::ZONE_LABEL), apart(100, names::MACHINE_LABEL)];
        let defaults = json!({
            "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}},
            "automountServiceAccountToken": false,
            // A Service named etcd would set variables that etcd takes for its flags.
            "enableServiceLinks": false,
            "readinessGates": [{"conditionType": names::IN_STEP}],
        });
        json_patch::merge(&mut pod, &defaults);
        let mut selector = tier_labels(cluster.name(), seat.tier);
        selector.insert(names::STATEFUL_SET, &seat.set);
        let labels = spec.labels.iter().chain(seat.peers.iter()).chain(selector.iter()).collect();
        Self { set: seat.set, group: group.name, revision, service: seat.service, selector, labels, pod, container }
    }

    /// `own`, and its revision. A template that has them all is current.
    pub(super) fn annotations<const N: usize>(&self, own: [(&str, String); N]) -> StringMap {
        own.into_iter().chain([(names::REVISION, self.revision.clone())]).collect()
    }

    pub(super) fn stateful_set(&self, cluster: &M3DBCluster, contents: Contents) -> Value {
        let (mut pod, mut container) = (self.pod.clone(), contents.container);
        json_patch::merge(&mut container, &self.container);
        json_patch::merge(&mut pod, &json!({"containers": [compact(container)], "volumes": contents.volumes}));
        json!({
            "apiVersion": "apps/v1",
            "kind": "StatefulSet",
            "metadata": object_meta(cluster, &self.set, &Marks { labels: self.labels.clone(), ..Default::default() }),
            "spec": {
                "serviceName": self.service,
                "replicas": 1,
                "podManagementPolicy": "Parallel",
                "updateStrategy": {"type": "OnDelete"},
                "selector": {"matchLabels": self.selector},
                "template": {"metadata": {"labels": self.labels, "annotations": contents.annotations}, "spec": pod},
            },
        })
    }
}

pub(super) fn container_ports(ports: &[(&str, u16)]) -> Value {
    ports.iter().map(|(name, number)| json!({"name": name, "containerPort": number})).collect()
}

/// Members must find each other before any of them is ready.
pub(super) fn headless(cluster: &str, tier: Tier, name: String) -> service::WantedService {
    let selector = tier_labels(cluster, tier);
    let marks = Marks { labels: selector.clone(), ..Default::default() };
    service::WantedService {
        name,
        marks,
        selector,
        ports: service::tier_ports(tier),
        headless: true,
        keeps_senders: None,
    }
}

/// With `maxUnavailable`, Kubernetes would not miss a member whose pod is gone.
pub(super) fn budget(cluster: &M3DBCluster, name: &str, labels: StringMap, least: u32) -> Value {
    let spec = json!({"selector": {"matchLabels": labels}, "minAvailable": least});
    let metadata = object_meta(cluster, name, &Marks { labels, ..Default::default() });
    json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec})
}
