//! One cluster's topology, kept current by a watch in etcd.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::runtime::utils::Backoff;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::{ClusterKey, Task, pauses, spawn};
use crate::api::names;
use crate::clients::etcd::{Access, Etcd, Pool};
use crate::clients::{Error, Result};
use crate::m3::placement::Placement;
use crate::plan::Topology;

/// No watch tells when etcd has space again.
const POLL_WHILE_FULL: Duration = Duration::from_secs(5);

pub(super) type Reading = Result<(Etcd, Topology)>;

pub(super) struct TopologyWatch {
    pub access: Access,
    shared: Arc<Shared>,
    _task: Task,
}

struct Shared {
    /// With the number of the read that it came from, so that a slow read never overwrites a later one.
    latest: watch::Sender<Option<(u64, Reading)>>,
    reads: AtomicU64,
    reconnect: Notify,
    progress: Mutex<Progress>,
}

/// etcd's revision only ever rises, unless it is restored or replaced.
#[derive(Clone, Copy, Default)]
struct Progress {
    revision: i64,
    rewound_at: Option<i64>,
}

impl Shared {
    /// Returns whether that is news.
    async fn publish(&self, read: impl Future<Output = Reading>) -> bool {
        let number = self.reads.fetch_add(1, Ordering::Relaxed);
        let reading = read.await;
        let mut is_news = false;
        self.latest.send_modify(|latest| {
            if latest.as_ref().is_none_or(|(known, _)| *known < number) {
                is_news = match (latest.as_ref().map(|(_, reading)| reading), &reading) {
                    (Some(Ok((_, before))), Ok((_, now))) => before != now,
                    (Some(Err(_)), Err(_)) => false,
                    _ => true,
                };
                *latest = Some((number, reading));
            }
        });
        is_news
    }

    async fn read(&self, etcd: &Etcd) -> bool {
        let read = async {
            // Only a read that had ended before this one began is sure to be the earlier.
            let before = self.progress.lock().revision;
            let (topology, revision) = etcd.read().await?;
            let mut progress = self.progress.lock();
            if revision < before {
                *progress = Progress { revision, rewound_at: Some(Timestamp::now().as_second()) };
            }
            progress.revision = progress.revision.max(revision);
            Ok((etcd.clone(), Topology { rewound_at: progress.rewound_at, ..topology }))
        };
        self.publish(Box::pin(read)).await
    }

    /// Ends only with a failure. Calls are boxed here, so that a task that waits holds none of their state.
    async fn follow(&self, etcd: &Etcd, wake: &Notify) -> Result<()> {
        let changes = Box::pin(etcd.watch()).await?;
        loop {
            if self.read(etcd).await {
                wake.notify_one();
            }
            let is_full = match &*self.latest.borrow() {
                Some((_, Err(error))) => return Err(error.clone()),
                latest => matches!(latest, Some((_, Ok((_, topology)))) if topology.is_full),
            };
            tokio::select! {
                () = tokio::time::sleep(POLL_WHILE_FULL), if is_full => {}
                change = changes.next() => change?,
                () = self.reconnect.notified() => {}
            }
        }
    }
}

impl TopologyWatch {
    pub fn start(pool: Pool, cluster: &ClusterKey, access: Access, wake: Arc<Notify>) -> Self {
        let shared = Arc::new(Shared {
            latest: watch::Sender::new(None),
            reads: AtomicU64::new(0),
            reconnect: Notify::new(),
            progress: Mutex::default(),
        });
        let (state, way, namespace) = (shared.clone(), access.clone(), cluster.namespace.clone());
        let env = names::environment(&namespace, &cluster.name);
        let task = spawn(async move {
            let mut waits = pauses(Duration::from_millis(250));
            loop {
                let began = tokio::time::Instant::now();
                let connect = Box::pin(pool.connect(&namespace, &env, &way));
                let outcome = async { state.follow(&connect.await?, &wake).await }.await;
                // Another member may well answer, so a watch that had been working fails only at the second attempt.
                if began.elapsed() > Duration::from_secs(30) {
                    waits.reset();
                    continue;
                }
                if let Err(error) = outcome
                    && state.publish(async { Err(error) }).await
                {
                    wake.notify_one();
                }
                if way.endpoints.is_empty() {
                    return;
                }
                tokio::time::sleep(waits.next().unwrap_or_default()).await;
            }
        });
        Self { access, shared, _task: task }
    }

    /// Puts `placement` in the place of its equal. It then takes its memory once, and comparing the two takes no time.
    pub fn share(&self, placement: &Arc<Placement>, reading: &mut Topology) {
        let share = |it: &mut Topology| {
            it.placement.iter_mut().filter(|own| *own == placement).for_each(|own| own.clone_from(placement))
        };
        share(reading);
        self.shared.latest.send_if_modified(|latest| {
            latest.iter_mut().flat_map(|(_, reading)| reading).for_each(|(_, topology)| share(topology));
            false
        });
    }

    /// Waits for the first attempt, so that a start does not look like an outage.
    pub async fn latest(&self) -> Reading {
        let mut receiver = self.shared.latest.subscribe();
        let latest = receiver.wait_for(Option::is_some).await.ok().and_then(|latest| latest.clone());
        latest.map_or(Err(Error::Failed("the watch has ended".into())), |(_, reading)| reading)
    }

    pub async fn live(&self) -> Reading {
        let (etcd, _) = self.latest().await?;
        self.shared.read(&etcd).await;
        let reading = self.latest().await;
        if reading.is_err() {
            self.shared.reconnect.notify_one();
        }
        reading
    }
}
