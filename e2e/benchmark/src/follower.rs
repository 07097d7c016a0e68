//! Follows one cluster from outside, by watches and by asking its nodes, and keeps its timeline.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use e2e::{Cluster, Kind, Placement, Pod, ShardState, text};
use futures::future::join_all;
use futures::{StreamExt, TryStreamExt};
use kube::runtime::watcher::{self, Event};
use parking_lot::Mutex;
use prost::Message;
use serde_json::{Value, json};

use crate::timeline::{Timeline, Wait};

const ASK_EVERY: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Seen {
    pub pods: BTreeMap<String, Pod>,
    sets: BTreeMap<String, Value>,
    pub placement: Option<Placement>,
    /// Each receiver of each shard in each group.
    pub moves: BTreeMap<(String, u32), BTreeSet<String>>,
    pub timeline: Timeline,
    /// Counts what may have changed a node's or a coordinator's answer.
    upsets: u64,
    /// The count at which they last all answered well.
    answered: Option<u64>,
}

#[derive(Clone)]
pub struct Follower {
    cluster: Cluster,
    pub seen: Arc<Mutex<Seen>>,
}

pub fn http() -> Result<reqwest::Client> {
    Ok(reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(10)).build()?)
}

impl Seen {
    fn is_member(&self, pod: &Pod) -> bool {
        self.placement.as_ref().is_some_and(|placement| placement.instances.contains_key(pod.host_id()))
    }

    /// It has just these many pods, each a ready member with all its shards.
    pub fn is_settled_at(&self, nodes: usize) -> bool {
        self.placement.as_ref().is_some_and(|it| it.is_settled() && it.instances.len() == nodes)
            && self.pods.len() == nodes
            && self.pods.values().all(|pod| pod.is_ready() && self.is_member(pod))
    }

    pub fn has_answered(&self) -> bool {
        self.answered == Some(self.upsets)
    }

    fn has_changed(&mut self) {
        let is_lagging = |(name, set): (&String, &Value)| {
            let pods = self.pods.values().filter(|pod| pod.label("stateful-set") == name).count();
            set["status"]["observedGeneration"] != set["metadata"]["generation"] || set["spec"]["replicas"] != pods
        };
        let lacks_id = |pod: &Pod| pod.host_id().is_empty() && !text(&pod["spec"]["nodeName"]).is_empty();
        let waits = [
            (Wait::ShardsMoving, self.placement.as_ref().is_some_and(|it| !it.is_settled())),
            (Wait::Identity, self.pods.values().any(|pod| !pod.is_terminating() && lacks_id(pod))),
            (Wait::Pods, self.sets.iter().any(is_lagging) || self.pods.values().any(|pod| !pod.is_running())),
            (Wait::Readiness, self.pods.values().any(|pod| self.is_member(pod) && !pod.is_ready())),
        ];
        let now = SystemTime::now();
        waits.into_iter().for_each(|(wait, holds)| self.timeline.set(now, wait, holds));
    }
}

impl Follower {
    pub fn new(cluster: &Cluster) -> Self {
        Self { cluster: cluster.clone(), seen: Arc::default() }
    }

    /// Ends only with a failure.
    pub async fn follow(&self) -> Result<()> {
        let pods = self.watch(Kind::Pod, |seen, name, object| {
            let state = |pod: &Pod| (pod.uid().to_owned(), pod.is_running(), pod.is_ready());
            let before = seen.pods.remove(&name).as_ref().map(state);
            seen.pods.extend(object.map(|object| (name.clone(), Pod(object))));
            seen.upsets += u64::from(before != seen.pods.get(&name).map(state));
        });
        let sets = self.watch(Kind::StatefulSet, |seen, name, object| {
            seen.sets.remove(&name);
            seen.sets.extend(object.map(|object| (name, object)));
        });
        tokio::try_join!(pods, sets, self.watch_placement(), self.keep_asking()).map(drop)
    }

    async fn watch(&self, kind: Kind, note: impl Fn(&mut Seen, String, Option<Value>)) -> Result<()> {
        // The Jobs that pull images have pods too.
        let config = watcher::Config::default().labels("!job-name");
        let mut events = watcher::watcher(self.cluster.lab().api(kind), config).boxed();
        while let Some(event) = events.try_next().await? {
            let (object, exists) = match event {
                Event::InitApply(object) | Event::Apply(object) => (object, true),
                Event::Delete(object) => (object, false),
                Event::Init | Event::InitDone => continue,
            };
            let mut seen = self.seen.lock();
            note(&mut seen, object.metadata.name.clone().unwrap_or_default(), exists.then(|| json!(object)));
            seen.has_changed();
        }
        Ok(())
    }

    async fn watch_placement(&self) -> Result<()> {
        let key = format!("_sd.placement/{}/m3db", self.cluster.environment());
        let mut stream = self.cluster.lab().etcd().await?.client().watch(key, None).await?;
        loop {
            let reply = stream.message().await?.context("etcd ended the watch")?;
            for pair in reply.events().iter().filter_map(|event| event.kv()) {
                let (placement, mut seen) = (Placement::decode(pair.value())?, self.seen.lock());
                for instance in placement.instances.values() {
                    let arriving = instance.shards.iter().filter(|it| it.state() == ShardState::Initializing);
                    for shard in arriving.filter(|shard| !shard.source.is_empty()) {
                        seen.moves.entry((instance.group.clone(), shard.id)).or_default().insert(instance.id.clone());
                    }
                }
                (seen.placement, seen.upsets) = (Some(placement), seen.upsets + 1);
                seen.has_changed();
            }
        }
    }

    /// M3 is held to be the cause from when a question was put that got a bad answer, so that asking costs it nothing.
    async fn keep_asking(&self) -> Result<()> {
        let http = http()?;
        loop {
            let (upsets, nodes) = {
                let seen = self.seen.lock();
                let is_moving = seen.placement.as_ref().is_some_and(|it| !it.is_settled());
                let running = seen.pods.values().filter(|pod| pod.is_running());
                let nodes: Vec<_> = running.map(|pod| (pod.ip().to_owned(), seen.is_member(pod))).collect();
                let members = seen.placement.as_ref().map_or(0, |it| it.instances.len());
                let has_all_members = nodes.iter().filter(|(_, is_member)| *is_member).count() == members;
                (seen.upsets, (!seen.has_answered() && !is_moving && has_all_members).then_some(nodes))
            };
            let Some(nodes) = nodes else {
                tokio::time::sleep(ASK_EVERY / 10).await;
                continue;
            };
            let asked = SystemTime::now();
            let all = |answers: Vec<bool>| answers.into_iter().all(|answer| answer);
            let members = || nodes.iter().filter(|(_, is_member)| *is_member);
            let is_well = all(join_all(nodes.iter().map(|(ip, is_member)| is_up(&http, ip, *is_member))).await)
                && all(join_all(members().map(|(ip, _)| reaches_all(&http, ip))).await);
            {
                let mut seen = self.seen.lock();
                // A good answer that was slow waited for M3; a prompt one was true when it was asked for.
                let was_slow = asked.elapsed()? > ASK_EVERY * 4;
                seen.timeline.set(asked, Wait::Nodes, !is_well || was_slow);
                if is_well {
                    seen.timeline.set(SystemTime::now(), Wait::Nodes, false);
                    seen.answered = Some(upsets);
                }
            }
            if !is_well {
                tokio::time::sleep(ASK_EVERY).await;
            }
        }
    }
}

async fn is_up(http: &reqwest::Client, ip: &str, is_member: bool) -> bool {
    let health = async { http.get(format!("http://{ip}:9002/health")).send().await?.json::<Value>().await };
    health.await.is_ok_and(|health| !is_member || health["bootstrapped"] == true)
}

pub async fn reaches_all(http: &reqwest::Client, ip: &str) -> bool {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let url = format!("http://{ip}:7201/api/v1/query_range?query=absent_series&start={}&end={now}&step=1", now - 1);
    let reply = async { http.get(url).header("M3-Read-Consistency-Level", "all").send().await?.text().await };
    reply.await.is_ok_and(|body| !body.contains("consistency"))
}
