//! The NetworkPolicy over the pods of every tier.

use serde_json::{Value, json};

use super::metadata::{Marks, cluster_labels, object_meta};
use super::mover::Mover;
use super::service::{Caller, ports_for};
use crate::api::{M3DBCluster, Tier, names};

/// Where the manual installs the operator, for a preview that cannot tell.
pub const USUAL_OPERATOR_NAMESPACE: &str = "m3db-system";
const NAMESPACE_LABEL: &str = "kubernetes.io/metadata.name";

/// `None` unless the spec asks for one.
pub fn network_policy(cluster: &M3DBCluster, operator_namespace: &str) -> Option<Value> {
    let (spec, wanted) = (&cluster.spec, cluster.spec.network_policy.as_ref()?);
    // Aggregators that the spec has dropped still have windows to hand over.
    let has_aggregators = spec.aggregator.is_some() || cluster.status.iter().any(|it| it.aggregators.is_some());
    let has_etcd = spec.manages_etcd() || cluster.status.iter().any(|it| it.etcd.is_some());
    let more = [has_etcd.then_some(Tier::Etcd), has_aggregators.then_some(Tier::Aggregators)];
    let tiers: Vec<_> = [Tier::Nodes, Tier::Coordinators].into_iter().chain(more.into_iter().flatten()).collect();
    let ours = selector(cluster, &tiers);
    let external = spec.external_coordinator.iter().filter(|it| !it.selector.is_empty());
    let own = [ours.clone()].into_iter().chain(external.map(|it| json!({"matchLabels": it.selector})));
    // Any tenant can give a pod the operator's label, so the namespace is what counts.
    let operator = json!([{
        "namespaceSelector": {"matchLabels": {NAMESPACE_LABEL: operator_namespace}},
        "podSelector": {"matchLabels": {names::COMPONENT: names::COMPONENT_OPERATOR}},
    }]);
    let jobs = json!({"podSelector": {"matchLabels": {names::ANALYSIS_OF: cluster.name()}}});
    let clients = wanted.clients.iter().map(|peer| json!(peer)).chain([jobs]).collect();
    let mut rules = vec![json!({"from": own.map(|pods| json!({"podSelector": pods})).collect::<Value>()})];
    for (caller, peers) in
        [(Caller::Operator, operator), (Caller::Client, clients), (Caller::Monitor, json!(wanted.monitoring))]
    {
        let ports: Value =
            ports_for(spec, &tiers, caller).map(|port| json!({"port": port, "protocol": "TCP"})).collect();
        // A rule without peers would admit everybody.
        rules.extend((peers != json!([])).then(|| json!({"from": peers, "ports": ports})));
    }
    if spec.backup.is_some() || spec.restore_from.is_some() {
        let movers = json!([{"podSelector": {"matchLabels": Mover::labels(cluster.name())}}]);
        rules.push(json!({"from": movers, "ports": [{"port": names::port::NODE_HTTP, "protocol": "TCP"}]}));
    }
    let marks = Marks { labels: cluster_labels(cluster.name()), ..Default::default() };
    Some(json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": object_meta(cluster, &names::node_service(cluster.name()), &marks),
        "spec": as_stored(json!({"podSelector": ours, "policyTypes": ["Ingress"], "ingress": rules})),
    }))
}

fn selector(cluster: &M3DBCluster, tiers: &[Tier]) -> Value {
    let mut clusters: Vec<_> = tiers.iter().map(|tier| tier.cluster_label(cluster.name())).collect();
    clusters.dedup();
    let components: Vec<_> = tiers.iter().map(|tier| tier.component()).collect();
    json!({"matchExpressions": [
        {"key": names::CLUSTER, "operator": "In", "values": clusters},
        {"key": names::COMPONENT, "operator": "In", "values": components},
    ]})
}

pub fn operator_namespace(spec: &Value) -> Option<&str> {
    spec["ingress"][1]["from"][0]["namespaceSelector"]["matchLabels"][NAMESPACE_LABEL].as_str()
}

/// Without what the API server leaves out. An empty selector stays, since it selects everything.
pub fn as_stored(spec: Value) -> Value {
    let is_dropped = |name: &str, value: &Value| *value == json!([]) || (name == "matchLabels" && *value == json!({}));
    match spec {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(name, it)| !is_dropped(name, it))
            .map(|(name, it)| (name, as_stored(it)))
            .collect(),
        Value::Array(items) => items.into_iter().map(as_stored).collect(),
        other => other,
    }
}
