//! Asking etcd's members and the aggregators themselves, and the nodes what they hold once etcd is lost.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use futures::stream::{StreamExt, iter};

use super::probes::pod_address;
use crate::api::names::{self, port};
use crate::api::{Etcd, M3DBCluster, limits};
use crate::clients::credentials::Credentials;
use crate::clients::etcd::Member;
use crate::clients::http::{Address, Http};
use crate::clients::{aggregator, node};
use crate::m3::namespace::Registry;
use crate::m3::series_by_shard;
use crate::plan::view::PodView;
use crate::plan::{Holdings, Objects, TierProbes, Topology, etcd_record, readable_copy};

const NODES_AT_ONCE: usize = 32;

#[derive(Default)]
pub(super) struct TierProber {
    /// By pod UID, each with what its connection was made from.
    members: BTreeMap<String, ((String, String), Member)>,
    aggregators: Vec<(String, Address)>,
    last: TierProbes,
    /// By pod UID and restart count. Without a placement in etcd, they cannot change.
    holdings: BTreeMap<(String, i32), Holdings>,
}

impl TierProber {
    pub async fn probe(
        &mut self,
        http: &Http,
        cluster: &M3DBCluster,
        objects: &Objects,
        credentials: Option<&Credentials>,
    ) -> TierProbes {
        let mut earlier = std::mem::take(&mut self.members);
        for (pod, credentials) in
            objects.etcd.pods.iter().filter(|pod| pod.is_running).zip(credentials.into_iter().cycle())
        {
            let index = (0..Etcd::MOST_MEMBERS).find(|it| names::etcd_pod(cluster.name(), *it) == pod.meta.name);
            let Some((index, ip)) = index.zip(pod.ip.as_ref()) else { continue };
            let source = (ip.clone(), credentials.digest.clone());
            let member = match earlier.remove(&pod.meta.uid).filter(|(known, _)| *known == source) {
                Some((_, member)) => Ok(member),
                None => Member::connect(cluster.name(), index, ip, credentials).await,
            };
            self.members.extend(member.map(|member| (pod.meta.uid.clone(), (source, member))));
        }
        let address =
            |pod: &Arc<PodView>| Some((pod.meta.uid.clone(), pod_address(cluster, pod, port::AGGREGATOR_HTTP)?));
        self.aggregators = objects.aggregators.pods.iter().filter_map(address).collect();
        self.last = self.ask(http).await;
        self.last.clone()
    }

    /// Whether all say what they last said.
    pub async fn look(&self, http: &Http) -> bool {
        self.ask(http).await == self.last
    }

    async fn ask(&self, http: &Http) -> TierProbes {
        let members = self.members.iter().map(async |(uid, (_, member))| Some((uid.clone(), member.answer().await?)));
        let aggregators =
            self.aggregators.iter().map(async |(uid, at)| Some((uid.clone(), aggregator::answer(http, at).await?)));
        let (etcd, aggregators) = futures::join!(join_all(members), join_all(aggregators));
        let etcd: BTreeMap<_, _> = etcd.into_iter().flatten().collect();
        // Before 3.5, another member's list may lag.
        let leader = etcd.iter().find(|(_, it)| it.is_leader && it.serves).and_then(|(uid, _)| self.members.get(uid));
        let etcd_members = match leader {
            Some((_, member)) => member.list().await.unwrap_or_default(),
            None => Vec::new(),
        };
        TierProbes {
            etcd,
            etcd_members,
            aggregators: aggregators.into_iter().flatten().collect(),
            ..Default::default()
        }
    }

    /// By the pods' names.
    pub fn members(&self) -> BTreeMap<String, Member> {
        self.members.values().map(|(_, member)| (member.pod().into(), member.clone())).collect()
    }

    /// Empty unless a rebuilt etcd waits for its keys.
    pub async fn holdings(
        &mut self,
        http: &Http,
        cluster: &M3DBCluster,
        objects: &Objects,
        topology: Option<&Topology>,
    ) -> BTreeMap<String, Holdings> {
        let is_empty =
            etcd_record(objects).is_some_and(|it| it.is_rebuilt) && topology.is_some_and(|it| it.placement.is_none());
        let Some(copy) = readable_copy(objects).filter(|_| is_empty) else {
            self.holdings.clear();
            return BTreeMap::new();
        };
        let namespace =
            Registry::from_bytes(&copy.registry).unwrap_or_default().namespaces.into_keys().next().unwrap_or_default();
        let series = series_by_shard(copy.placement.num_shards.min(limits::SHARDS.unsigned_abs()));
        let (known, namespace, series) = (&self.holdings, &namespace, &series);
        let ask = |pod: Arc<PodView>| async move {
            let run = (pod.meta.uid.clone(), pod.restarts);
            if let Some(holdings) = known.get(&run) {
                return Some((run, holdings.clone()));
            }
            let shards = copy.placement.instances.get(pod.identity()?)?.shards.iter();
            let shards =
                shards.map(|it| Some((it.id, series.get(it.id as usize)?.as_str()))).collect::<Option<Vec<_>>>()?;
            let (node, metrics) =
                (pod_address(cluster, &pod, port::NODE_HTTP)?, pod_address(cluster, &pod, port::NODE_METRICS)?);
            let has_copied_shards = node::has_shards(http, &node, namespace, &shards).await?;
            Some((run, Holdings { has_copied_shards, namespaces: node::namespaces(http, &metrics).await? }))
        };
        let answers =
            iter(objects.pods.clone()).map(ask).buffer_unordered(NODES_AT_ONCE).filter_map(std::future::ready);
        self.holdings = answers.collect().await;
        self.holdings.iter().map(|((uid, _), it)| (uid.clone(), it.clone())).collect()
    }
}
