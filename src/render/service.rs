//! The two Services, and the ports that they, the pods and the NetworkPolicy share.

use serde_json::{Value, json};

use super::metadata::{Marks, annotated_marks, component_labels, labelled_marks, object_meta};
use crate::api::{M3DBCluster, SessionAffinity, Spec, StringMap, Tier, names};

/// Who needs a port, besides the cluster's own pods.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Caller {
    Operator,
    Client,
    Monitor,
}

type Port = (&'static str, u16, &'static [Caller]);

const NODE_PORTS: [Port; 5] = [
    ("client", names::port::NODE, &[]),
    ("cluster", 9001, &[]),
    ("http-node", names::port::NODE_HTTP, &[Caller::Operator]),
    ("http-cluster", 9003, &[]),
    ("debug", names::port::NODE_METRICS, &[Caller::Monitor]),
];
const COORDINATOR_PORTS: [Port; 2] = [
    ("coordinator", names::port::COORDINATOR, &[Caller::Operator, Caller::Client]),
    ("coord-metrics", 7203, &[Caller::Operator, Caller::Monitor]),
];
const CARBON_PORT: Port = ("coord-carbon", names::port::CARBON, &[Caller::Client]);
const ETCD_PORTS: [Port; 3] = [
    ("etcd-client", names::port::ETCD, &[Caller::Operator]),
    ("etcd-peer", names::port::ETCD_PEER, &[]),
    ("etcd-metrics", names::port::ETCD_METRICS, &[Caller::Monitor]),
];
const AGGREGATOR_PORTS: [Port; 3] = [
    ("agg-samples", names::port::AGGREGATOR, &[]),
    ("agg-http", names::port::AGGREGATOR_HTTP, &[Caller::Operator]),
    ("agg-metrics", 6002, &[Caller::Monitor]),
];
/// The nodes' metrics name their namespaces, which a rebuild of etcd checks its copy against.
const FOR_A_REBUILD: Port = ("debug", names::port::NODE_METRICS, &[Caller::Operator]);

#[derive(Clone, Debug, PartialEq)]
pub struct WantedService {
    pub name: String,
    pub marks: Marks,
    pub selector: StringMap,
    pub ports: Vec<(&'static str, u16)>,
    /// A headless Service also publishes unready pods: peers must find a node while it bootstraps.
    pub headless: bool,
    /// Whether each client stays with one pod; `None` leaves that as it is.
    pub keeps_senders: Option<bool>,
}

fn of_coordinators(spec: &Spec) -> impl Iterator<Item = Port> {
    COORDINATOR_PORTS.into_iter().chain(spec.enable_carbon_ingester.then_some(CARBON_PORT))
}

pub(super) fn coordinator_ports(spec: &Spec) -> Vec<(&'static str, u16)> {
    of_coordinators(spec).map(|(name, number, _)| (name, number)).collect()
}

pub(super) fn pod_ports(spec: &Spec) -> Vec<(&'static str, u16)> {
    NODE_PORTS.into_iter().chain(of_coordinators(spec)).map(|(name, number, _)| (name, number)).collect()
}

pub(super) fn tier_ports(tier: Tier) -> Vec<(&'static str, u16)> {
    if tier == Tier::Etcd { ETCD_PORTS } else { AGGREGATOR_PORTS }.map(|(name, number, _)| (name, number)).into()
}

pub(super) fn ports_for(spec: &Spec, tiers: &[Tier], caller: Caller) -> impl Iterator<Item = u16> {
    let etcd = tiers.contains(&Tier::Etcd).then(|| ETCD_PORTS.into_iter().chain([FOR_A_REBUILD])).into_iter().flatten();
    let aggregators = tiers.contains(&Tier::Aggregators).then_some(AGGREGATOR_PORTS).into_iter().flatten();
    let all = NODE_PORTS.into_iter().chain(of_coordinators(spec)).chain(etcd).chain(aggregators);
    all.filter(move |port| port.2.contains(&caller)).map(|port| port.1)
}

/// Whether a port of this name is ours to add and remove.
pub fn is_our_port(name: &str) -> bool {
    NODE_PORTS.iter().chain(&COORDINATOR_PORTS).chain([&CARBON_PORT]).any(|(ours, ..)| *ours == name)
}

pub(super) fn services(cluster: &M3DBCluster) -> [WantedService; 2] {
    let spec = &cluster.spec;
    let nodes = component_labels(cluster.name(), names::COMPONENT_NODE);
    let external = spec.external_coordinator.as_ref().map(|external| external.selector.clone());
    let dedicated = spec.coordinator.as_ref().map(|_| component_labels(cluster.name(), names::COMPONENT_COORDINATOR));
    [
        WantedService {
            name: names::node_service(cluster.name()),
            marks: annotated_marks(cluster, names::COMPONENT_NODE),
            selector: nodes.clone(),
            ports: pod_ports(spec),
            headless: true,
            keeps_senders: None,
        },
        WantedService {
            name: names::coordinator_service(cluster.name()),
            marks: labelled_marks(cluster, names::COMPONENT_COORDINATOR),
            selector: external.filter(|selector| !selector.is_empty()).or(dedicated).unwrap_or(nodes),
            ports: coordinator_ports(spec),
            headless: false,
            keeps_senders: spec.session_affinity.map(|affinity| affinity == SessionAffinity::ClientIp),
        },
    ]
}

pub fn port(name: &str, number: u16) -> Value {
    json!({"name": name, "port": number, "targetPort": number, "protocol": "TCP"})
}

pub fn session_affinity(keeps_senders: bool) -> SessionAffinity {
    if keeps_senders { SessionAffinity::ClientIp } else { SessionAffinity::None }
}

pub fn service(cluster: &M3DBCluster, wanted: &WantedService) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": object_meta(cluster, &wanted.name, &wanted.marks),
        "spec": super::json::compact(json!({
            "selector": wanted.selector,
            "ports": wanted.ports.iter().map(|(name, number)| port(name, *number)).collect::<Vec<_>>(),
            "clusterIP": wanted.headless.then_some("None"),
            "publishNotReadyAddresses": wanted.headless,
            "sessionAffinity": wanted.keeps_senders.map(session_affinity),
        })),
    })
}
