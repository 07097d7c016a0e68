//! The watcher: follows a cluster's pods and placement, and objects when two groups are disturbed at once.
//! It also tells the reader when to read.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use etcd_client::{EventType, WatchOptions};
use futures::StreamExt;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use parking_lot::Mutex;
use prost::Message;
use serde_json::json;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::etcd::placement_key;
use crate::timeline::{Outage, Timeline};
use crate::{Cluster, Etcd, Kind, Phase, Placement, Pod, eventually, find};

/// The cluster as it was when it said Ready, or when a group's turn began.
pub(crate) struct Moment {
    pub turn: Option<String>,
    pub placement: Placement,
    pub pods: BTreeMap<String, Pod>,
}

struct State {
    timeline: Timeline,
    /// Of the last write to the placement that we saw.
    revision: i64,
    violation: Option<String>,
    /// The last group that was disturbed alone.
    turn: Option<String>,
    moments: Option<UnboundedSender<Moment>>,
}

impl State {
    fn announce(&mut self, turn: Option<String>) {
        self.turn.clone_from(&turn);
        let (placement, pods) = (self.timeline.placement.clone(), self.timeline.pods.clone());
        if let Some(moments) = &self.moments {
            moments.send(Moment { turn, placement, pods }).ok();
        }
    }
}

#[derive(Clone)]
struct Shared {
    cluster: Cluster,
    etcd: Etcd,
    state: Arc<Mutex<State>>,
}

/// Watches until it is dropped. Start it after the first bootstrap, which disturbs every group.
pub struct Watcher {
    shared: Shared,
    tasks: [JoinHandle<()>; 3],
}

impl Watcher {
    pub async fn start(cluster: &Cluster) -> Result<Self> {
        let etcd = cluster.etcd().await?;
        let (placement, revision) = etcd.placement(&cluster.environment()).await?.context("no placement to watch")?;
        let timeline = Timeline::new(placement, cluster.pods().await?);
        let state = Arc::new(Mutex::new(State { timeline, revision, violation: None, turn: None, moments: None }));
        let shared = Shared { cluster: cluster.clone(), etcd, state };
        let tasks = [
            tokio::spawn(shared.clone().follow_pods()),
            tokio::spawn(shared.clone().follow_placement()),
            tokio::spawn(shared.clone().follow_status()),
        ];
        Ok(Self { shared, tasks })
    }

    /// Fails if two groups have ever been disturbed at once.
    pub fn check(&self) -> Result<()> {
        ensure!(!self.tasks.iter().any(JoinHandle::is_finished), "the watcher died");
        let violation = self.shared.state.lock().violation.clone();
        violation.map_or(Ok(()), |violation| Err(anyhow::Error::msg(violation)))
    }

    /// Waits until it has seen all that has happened so far, and returns what did since the last call.
    pub async fn phase(&self) -> Result<Phase> {
        let Shared { cluster, etcd, state } = &self.shared;
        let versions = |pods: &BTreeMap<String, Pod>| -> Vec<_> {
            pods.values().map(|pod| pod["metadata"]["resourceVersion"].clone()).collect()
        };
        eventually("the watcher to catch up", async || {
            let revision = etcd.placement(&cluster.environment()).await?.map_or(0, |(_, revision)| revision);
            let pods = cluster.pods().await?;
            let mut state = state.lock();
            ensure!(state.revision >= revision, "it is behind on the placement");
            ensure!(versions(&state.timeline.pods) == versions(&pods), "it is behind on the pods");
            Ok(std::mem::take(&mut state.timeline.phase))
        })
        .await
    }

    pub(crate) fn moments(&self) -> UnboundedReceiver<Moment> {
        let (sender, receiver) = unbounded_channel();
        self.shared.state.lock().moments = Some(sender);
        receiver
    }

    /// Forgets that several groups were disturbed at once.
    pub(crate) fn forgive(&self) {
        self.shared.state.lock().violation = None;
    }

    pub(crate) fn outages(&self) -> Vec<Outage> {
        self.shared.state.lock().timeline.outages.clone()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.tasks.iter().for_each(JoinHandle::abort);
    }
}

impl Shared {
    async fn follow_pods(self) {
        let config = watcher::Config::default().labels(&self.cluster.pod_selector());
        let mut events = watcher::watcher(self.cluster.lab().api(Kind::Pod), config).default_backoff().boxed();
        let mut pods = BTreeMap::new();
        while let Some(event) = events.next().await {
            // The stream recovers from its own errors.
            let Ok(event) = event else { continue };
            let listing = matches!(event, Event::Init | Event::InitApply(_));
            match event {
                Event::Init => pods.clear(),
                Event::InitApply(pod) | Event::Apply(pod) => {
                    let pod = Pod(json!(pod));
                    pods.insert(pod.name().to_owned(), pod);
                }
                Event::Delete(pod) => drop(pods.remove(&pod.metadata.name.unwrap_or_default())),
                Event::InitDone => {}
            }
            if !listing {
                self.see(|timeline| timeline.see_pods(pods.clone())).await;
            }
        }
    }

    async fn follow_status(self) {
        let config = watcher::Config::default().fields(&format!("metadata.name={}", self.cluster.name()));
        let events = watcher::watcher(self.cluster.lab().api(Kind::Cluster), config).default_backoff();
        let (mut versions, mut last) = (events.applied_objects().boxed(), None);
        while let Some(cluster) = versions.next().await {
            let Ok(cluster) = cluster else { continue };
            let (status, generation) = (&cluster.data["status"], cluster.metadata.generation);
            let is_ready = find(&status["conditions"], "type", "Ready")["status"] == "True";
            let ready_for = generation.filter(|it| is_ready && status["observedGeneration"] == *it);
            if ready_for.is_some() && ready_for != last {
                self.state.lock().announce(None);
            }
            last = ready_for;
        }
    }

    async fn follow_placement(self) {
        loop {
            if let Err(error) = self.stream_placements().await {
                self.cluster.lab().note(&format!("resuming the watch on the placement: {error:#}"));
            }
            sleep(Duration::from_secs(1)).await;
        }
    }

    async fn stream_placements(&self) -> Result<()> {
        let present = self.etcd.client().get("none", None).await?.header().context("no header")?.revision();
        // An etcd that went back has an older placement, which running nodes ignore, and so do we.
        let seen = self.state.lock().revision;
        self.state.lock().revision = seen.min(present);
        let options = WatchOptions::new().with_start_revision(self.state.lock().revision + 1);
        let mut stream = self.etcd.client().watch(placement_key(&self.cluster.environment()), Some(options)).await?;
        while let Some(reply) = stream.message().await? {
            if reply.compact_revision() > 0 {
                // The versions in between are gone, so go on from the present one.
                let now = self.etcd.placement(&self.cluster.environment()).await?;
                let mut state = self.state.lock();
                let seen = state.revision;
                state.revision = reply.compact_revision() - 1;
                if let Some((placement, revision)) = now.filter(|(_, revision)| *revision > seen) {
                    state.revision = state.revision.max(revision);
                    state.timeline.see_placement(placement);
                }
                return Ok(());
            }
            // M3 ignores a deletion and keeps the last placement, and so do we.
            let puts = reply.events().iter().filter(|event| event.event_type() == EventType::Put);
            for pair in puts.filter_map(|event| event.kv()) {
                let placement = Placement::decode(pair.value())?;
                self.state.lock().revision = pair.mod_revision();
                self.see(|timeline| timeline.see_placement(placement)).await;
            }
        }
        Ok(())
    }

    async fn see(&self, event: impl FnOnce(&mut Timeline)) {
        let suspicious = {
            let state = &mut *self.state.lock();
            let timeline = &mut state.timeline;
            let (changes, went_down) = (timeline.phase.changes.len(), timeline.phase.went_down.len());
            event(timeline);
            for change in &timeline.phase.changes[changes..] {
                self.cluster.lab().note(&format!("placement: {:?} join, {:?} leave", change.joining, change.leaving));
            }
            for pod in &timeline.phase.went_down[went_down..] {
                self.cluster.lab().note(&format!("{pod} went down"));
            }
            let disturbed: Vec<_> = timeline.placement.disturbed_groups(&timeline.pods).into_keys().collect();
            if let [group] = &disturbed[..]
                && state.turn.as_ref() != Some(group)
            {
                state.announce(Some(group.clone()));
            }
            state.violation.is_none() && disturbed.len() > 1
        };
        if !suspicious {
            return;
        }
        let violation = match self.disturbed_now().await {
            Ok(groups) if groups.len() <= 1 => return,
            Ok(groups) => format!("several groups were disturbed at once: {groups:?}"),
            Err(error) => format!("several groups seemed disturbed at once, and no live read could tell: {error:#}"),
        };
        self.cluster.lab().note(&format!("FAULT: {violation}"));
        self.state.lock().violation.get_or_insert(violation);
    }

    /// Two watches can be out of step. Pods read between two equal placements show one real moment.
    async fn disturbed_now(&self) -> Result<BTreeMap<String, String>> {
        let environment = self.cluster.environment();
        loop {
            let before = self.etcd.placement(&environment).await?;
            let pods = self.cluster.pods().await?;
            if before == self.etcd.placement(&environment).await? {
                let placement = before.map_or_else(|| self.state.lock().timeline.placement.clone(), |read| read.0);
                return Ok(placement.disturbed_groups(&pods));
            }
        }
    }
}
