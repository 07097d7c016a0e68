//! Asking the nodes and coordinators themselves. Good news is remembered for a few seconds, unless
//! something that it depends on changes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::iter;

use super::route::Route;
use crate::api::endpoint::server_url;
use crate::api::names::{self, port};
use crate::api::{M3DBCluster, limits};
use crate::clients::http::{Address, Http, Lookup};
use crate::clients::node;
use crate::m3::placement::ShardState;
use crate::m3::series_by_shard;
use crate::plan::view::PodView;
use crate::plan::{Coordinators, Health, Objects, Probes, Topology};

const AT_ONCE: usize = 64;
/// Kubernetes takes far longer to notice a dead machine.
pub const LOOK_EVERY: Duration = Duration::from_secs(10);

/// One run of one pod's database.
type Run = (String, i32);

fn run(pod: &PodView) -> Run {
    (pod.meta.uid.clone(), pod.restarts)
}

#[derive(Default)]
pub(super) struct Prober {
    topology: Option<Topology>,
    bootstrapped: BTreeSet<Run>,
    /// The runs that every coordinator was last seen to reach.
    connected: Option<BTreeSet<Run>>,
    ready: BTreeSet<Run>,
    /// Of the bootstrapped nodes, and when all of them were last asked.
    addresses: Vec<Address>,
    looked: Option<Instant>,
    silent_since: BTreeMap<String, i64>,
    route: Route,
}

pub(super) fn pod_address(cluster: &M3DBCluster, pod: &PodView, port: u16) -> Option<Address> {
    let ip = pod.ip.clone().filter(|_| pod.is_running)?;
    Some(Address::Pod { namespace: cluster.namespace().into(), name: pod.meta.name.clone(), ip, port })
}

pub(super) fn coordinator_service(cluster: &M3DBCluster) -> Address {
    let (namespace, name) = (cluster.namespace().into(), names::coordinator_service(cluster.name()));
    Address::Service { namespace, name, port: port::COORDINATOR }
}

pub(super) fn external_coordinator(cluster: &M3DBCluster) -> Option<Address> {
    let external = cluster.spec.external_coordinator.as_ref().filter(|_| cluster.spec.has_external_coordinator())?;
    let at_url = |url| Address::Url { namespace: cluster.namespace().into(), url, lookup: Lookup::FromNamespaceOrOurs };
    Some(server_url(&external.service_endpoint).map_or_else(|| coordinator_service(cluster), at_url))
}

impl Prober {
    /// Returns whether every bootstrapped node still answers. One answer that is lost is not news.
    pub async fn look(&mut self, http: &Http) -> bool {
        let answers = |node: Address| async move {
            node::health(http, &node).await.is_some() || node::health(http, &node).await.is_some()
        };
        let all_answer =
            iter(self.addresses.clone()).map(answers).buffer_unordered(AT_ONCE).all(std::future::ready).await;
        self.looked = all_answer.then(Instant::now);
        all_answer
    }

    pub async fn probe(
        &mut self,
        http: &Http,
        cluster: &M3DBCluster,
        objects: &Objects,
        topology: Option<&Topology>,
        is_live: bool,
        now: i64,
    ) -> Probes {
        if self.topology.as_ref() != topology {
            let Self { silent_since, route, .. } = std::mem::take(self);
            *self = Self { silent_since, route, ..Self::default() };
        }
        // Also an equal one, or the placement that it had would stay in memory.
        self.topology = topology.cloned();
        // Readiness that comes is no news, since we ask sooner than the kubelet does. Readiness that goes is.
        let ready: BTreeSet<_> = objects.pods.iter().filter(|pod| pod.is_ready).map(|pod| run(pod)).collect();
        for lapsed in std::mem::replace(&mut self.ready, ready).difference(&self.ready) {
            self.bootstrapped.remove(lapsed);
            self.connected = None;
        }
        let address = |pod: &PodView| pod_address(cluster, pod, port::NODE_HTTP);
        let running: Vec<_> = objects.pods.iter().filter_map(|pod| Some((pod.clone(), address(pod)?))).collect();
        let members: Vec<_> = running.iter().filter(|(pod, _)| is_member(pod, topology)).cloned().collect();
        let is_whole = topology.and_then(|topology| topology.placement.as_ref()).is_some_and(|placement| {
            placement.instances.len() == members.len()
                && placement.instances.values().all(|it| it.all(ShardState::Available))
        });

        // Before health, which then shows whether a node has finished loading what it has heard of.
        let namespaces = topology.iter().filter(|_| is_whole).flat_map(|topology| &topology.registry.namespaces);
        let unready: Vec<_> =
            namespaces.filter(|(_, options)| !options.is_ready()).map(|(name, _)| name.clone()).collect();
        let is_wanted = |name: &String| cluster.spec.namespaces.iter().any(|namespace| namespace.name == *name);
        let unready: Vec<_> = unready.into_iter().filter(is_wanted).collect();
        let questions: Vec<_> =
            unready.iter().flat_map(|name| members.iter().map(|(_, node)| (name.clone(), node.clone()))).collect();
        let ask = |(name, node): (String, Address)| async move {
            (!node::knows_namespace(http, &node, &name, now).await).then_some(name)
        };
        let unknown_namespaces =
            iter(questions).map(ask).buffer_unordered(AT_ONCE).filter_map(std::future::ready).collect().await;

        let may_remember = !is_live && unready.is_empty() && self.looked.is_some_and(|at| at.elapsed() < LOOK_EVERY);
        if !may_remember {
            self.looked = Some(Instant::now());
        }
        let remembered = &self.bootstrapped;
        let check = |(pod, node): (Arc<PodView>, Address)| async move {
            let is_known = may_remember && remembered.contains(&run(&pod));
            let health = if is_known { Health::Bootstrapped } else { node::health(http, &node).await? };
            Some((pod, health))
        };
        let answers: Vec<_> =
            iter(running.clone()).map(check).buffer_unordered(AT_ONCE).filter_map(std::future::ready).collect().await;
        self.bootstrapped =
            answers.iter().filter(|(_, health)| *health == Health::Bootstrapped).map(|(pod, _)| run(pod)).collect();
        let nodes: BTreeMap<_, _> = answers.iter().map(|(pod, health)| (pod.meta.uid.clone(), *health)).collect();
        let silent = running.iter().map(|(pod, _)| &pod.meta.uid).filter(|uid| !nodes.contains_key(*uid));
        self.silent_since =
            silent.map(|uid| (uid.clone(), self.silent_since.get(uid).copied().unwrap_or(now))).collect();
        let bootstrapped = running.into_iter().filter(|(pod, _)| self.bootstrapped.contains(&run(pod)));
        self.addresses = bootstrapped.map(|(_, address)| address).collect();

        let dedicated = objects.coordinators.iter().filter(|pod| pod.is_ready && !pod.meta.is_deleting);
        let dedicated = dedicated.filter(|_| cluster.spec.coordinator.is_some());
        let asked: Vec<_> = members.iter().map(|(pod, _)| pod).chain(dedicated).collect();
        let runs: BTreeSet<_> = asked.iter().map(|pod| run(pod)).collect();
        let mut coordinators = if !is_whole || !members.iter().all(|(pod, _)| self.bootstrapped.contains(&run(pod))) {
            Coordinators::NotAsked
        } else if self.connected.as_ref() == Some(&runs) {
            Coordinators::Connected
        } else {
            let embedded = || asked.iter().filter_map(|pod| pod_address(cluster, pod, port::COORDINATOR)).collect();
            let addresses = external_coordinator(cluster).map_or_else(embedded, |address| vec![address]);
            ask_coordinators(http, addresses, expected(cluster, topology), now).await
        };
        self.connected = (coordinators == Coordinators::Connected).then_some(runs);
        self.route.forget_without_pods(cluster, objects);
        if self.connected.is_some()
            && let Some(service) = self.route.awaited(http, cluster, objects).await
        {
            coordinators = Coordinators::Down(format!("the Service at {service} leads to no coordinator yet"));
        }
        let have_all_loaded = have_all_loaded(http, &members, topology, now).await.is_some();
        Probes { nodes, silent_since: self.silent_since.clone(), coordinators, unknown_namespaces, have_all_loaded }
    }
}

/// It stops at the first that has not, which is the usual answer.
async fn have_all_loaded(
    http: &Http,
    members: &[(Arc<PodView>, Address)],
    topology: Option<&Topology>,
    now: i64,
) -> Option<()> {
    let (placement, registry) = (topology?.placement.as_ref()?, &topology?.registry);
    let is_due = placement.is_unused() && placement.instances.len() == members.len() && !registry.namespaces.is_empty();
    let series = is_due.then(|| series_by_shard(placement.num_shards.min(limits::SHARDS.unsigned_abs())))?;
    for (pod, node) in members {
        let series = series.get(placement.instances.get(pod.identity()?)?.shards.last()?.id as usize)?;
        for namespace in registry.namespaces.keys() {
            node::has_loaded(http, node, namespace, series, now).await.then_some(())?;
        }
    }
    Some(())
}

fn is_member(pod: &PodView, topology: Option<&Topology>) -> bool {
    let placement = topology.and_then(|topology| topology.placement.as_ref());
    !pod.meta.is_deleting
        && pod.identity().zip(placement).is_some_and(|(id, placement)| placement.instances.contains_key(id))
}

fn expected(cluster: &M3DBCluster, topology: Option<&Topology>) -> node::Expected {
    let mut namespaces = topology.iter().flat_map(|topology| topology.registry.namespaces.values());
    node::Expected {
        raw_namespace: namespaces.any(|options| options.is_ready() && options.takes_raw_writes()),
        forgotten_namespaces: cluster.restored_at().is_some(),
    }
}

async fn ask_coordinators(http: &Http, addresses: Vec<Address>, expected: node::Expected, now: i64) -> Coordinators {
    let ask = |address: Address| async move { node::coordinator(http, &address, expected, now).await };
    let mut answers = iter(addresses).map(ask).buffered(AT_ONCE);
    while let Some(answer) = answers.next().await {
        if answer != Coordinators::Connected {
            return answer;
        }
    }
    Coordinators::Connected
}
