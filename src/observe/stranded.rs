//! Whether a volume can follow its pod to other machines, by the volume's own affinity. What the scheduler says of
//! volumes it also says when the right machine is merely full.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{NodeSelector, NodeSelectorRequirement, NodeSelectorTerm};
use kube::ResourceExt;
use kube::api::{DynamicObject, ListParams};
use serde::Deserialize;
use serde_json::Value;

use crate::api::{StringMap, names};
use crate::clients::kubernetes::{Kubernetes, Resource};
use crate::plan::view::{FaultKind, PodView};
use crate::plan::{Kind, Objects};

/// The UIDs of such claims, among those of unschedulable pods in a group that is moving.
pub(super) async fn claims(kubernetes: &Kubernetes, namespace: &str, objects: &Objects) -> BTreeSet<String> {
    let is_moving = |pod: &PodView| {
        let mut sets = objects.sets.iter().filter(|set| set.meta.group() == pod.meta.group());
        sets.any(|set| set.meta.annotation(names::MOVE_TO_MACHINES).is_some())
    };
    let is_waiting = |pod: &PodView| pod.fault.as_ref().is_some_and(|fault| fault.kind == FaultKind::Unschedulable);
    let mut stranded = BTreeSet::new();
    for pod in objects.pods.iter().filter(|pod| is_waiting(pod) && is_moving(pod)) {
        stranded.extend(stranded_claim(kubernetes, namespace, &pod.meta.name).await);
    }
    stranded
}

/// We may list pods and claims, and not get them.
async fn read(kubernetes: &Kubernetes, kind: Kind, namespace: &str, name: &str) -> Option<DynamicObject> {
    let by_name = ListParams::default().fields(&format!("metadata.name={name}"));
    kubernetes.scope(kind, Some(namespace)).list(&by_name).await.ok()?.pop()
}

/// Whatever cannot be read leaves the volume alone.
async fn stranded_claim(kubernetes: &Kubernetes, namespace: &str, pod: &str) -> Option<String> {
    let claim = read(kubernetes, Kind::Claim, namespace, &names::claim(pod)).await?;
    let volume =
        kubernetes.scope(Resource::Volume, None).get(claim.data["spec"]["volumeName"].as_str()?).await.ok()??;
    let pod = read(kubernetes, Kind::Pod, namespace, pod).await?;
    let of_volume = terms(&volume.data["spec"]["nodeAffinity"]["required"]);
    let of_pod = terms(&pod.data["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]);
    // We may not list machines, and one's name need not be its label.
    let pinned = of_volume.iter().filter_map(pinned_machines).flatten();
    let mut machines = Vec::new();
    for name in BTreeSet::from_iter(pinned.chain(claim.annotations().get(names::LAST_NODE))) {
        let node = kubernetes.scope(Resource::Node, None).get(name).await.ok()?;
        machines.extend(node.map(|node| node.labels().clone().into()));
    }
    claim.uid().filter(|_| exclude_each_other(&of_volume, &of_pod, &machines))
}

type Term = Vec<NodeSelectorRequirement>;

fn terms(selector: &Value) -> Vec<Term> {
    let terms = NodeSelector::deserialize(selector).map(|it| it.node_selector_terms).unwrap_or_default();
    terms.into_iter().map(|term: NodeSelectorTerm| term.match_expressions.unwrap_or_default()).collect()
}

fn pinned_machines(term: &Term) -> Option<&Vec<String>> {
    term.iter().find(|it| it.key == names::MACHINE_LABEL && it.operator == "In")?.values.as_ref()
}

fn admits(requirement: &NodeSelectorRequirement, value: Option<&str>) -> bool {
    let is_listed = requirement.values.iter().flatten().any(|listed| Some(listed.as_str()) == value);
    match requirement.operator.as_str() {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        _ => true,
    }
}

/// A zone may get new machines, so only a contradiction counts there. A volume that names its machine is judged by
/// that machine's labels.
fn exclude_each_other(of_volume: &[Term], of_pod: &[Term], machines: &[StringMap]) -> bool {
    let may_meet = |volume: &Term, pod: &Term| {
        let fits = |term: &Term, labels: &StringMap| term.iter().all(|it| admits(it, labels.get(&it.key)));
        let mut own =
            machines.iter().filter(|labels| pinned_machines(volume).is_some() && fits(volume, labels)).peekable();
        if own.peek().is_some() {
            return own.any(|labels| fits(pod, labels));
        }
        volume.iter().filter(|it| it.operator == "In").all(|listed| {
            let same_key = || pod.iter().filter(|it| it.key == listed.key);
            listed.values.iter().flatten().any(|value| same_key().all(|it| admits(it, Some(value))))
        })
    };
    !of_volume.is_empty()
        && !of_pod.is_empty()
        && !of_volume.iter().any(|it| of_pod.iter().any(|pod| may_meet(it, pod)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_in(key: &str, values: &[&str]) -> Vec<Term> {
        let values = Some(values.iter().map(|value| value.to_string()).collect());
        vec![vec![NodeSelectorRequirement { key: key.into(), operator: "In".into(), values }]]
    }

    #[test]
    fn a_zonal_volume_is_stranded_only_outside_the_pods_zones() {
        let volume = is_in("zone", &["a"]);
        assert!(exclude_each_other(&volume, &is_in("zone", &["b"]), &[]));
        assert!(!exclude_each_other(&volume, &is_in("zone", &["a", "b"]), &[]));
        assert!(!exclude_each_other(&volume, &is_in("size", &["large"]), &[]));
        assert!(!exclude_each_other(&[], &is_in("zone", &["b"]), &[]));
    }

    #[test]
    fn a_local_volume_is_judged_by_its_machine() {
        let volume = is_in(names::MACHINE_LABEL, &["one"]);
        let machine = [StringMap::from([(names::MACHINE_LABEL, "one"), ("zone", "a")])];
        assert!(exclude_each_other(&volume, &is_in("zone", &["b"]), &machine));
        assert!(!exclude_each_other(&volume, &is_in("zone", &["a"]), &machine));
        assert!(!exclude_each_other(&volume, &is_in("zone", &["b"]), &[]));
    }
}
