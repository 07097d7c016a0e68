//! Gives each cluster a worker of its own, so that a slow one never delays another.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::Notify;

use super::admission::Admission;
use super::flags::Flags;
use super::metrics::Metrics;
use super::worker::Worker;
use crate::clients::Clients;
use crate::observe::{Cache, ClusterKey, Task, watch_everything};

pub(super) struct Controller {
    pub clients: Clients,
    pub admission: Admission,
    pub metrics: Arc<Metrics>,
    pub identity: Arc<str>,
}

struct Running {
    uid: String,
    wake: Arc<Notify>,
    task: Task,
}

impl Controller {
    /// Never returns. Dropping it ends every watch and worker.
    pub async fn run(&self, flags: &Flags) {
        let _leading = self.metrics.leading();
        let (cache, mut changed) = Cache::new();
        let _watches =
            watch_everything(&self.clients.kubernetes, &cache, flags.watched_namespace(), &flags.operator_name).await;
        let mut workers: BTreeMap<ClusterKey, Running> = BTreeMap::new();
        while let Some(key) = changed.recv().await {
            let Some(view) = cache.cluster(&key) else {
                workers.remove(&key);
                self.metrics.forget(&key);
                continue;
            };
            self.metrics.enqueued.inc();
            let uid = view.cluster.uid();
            match workers.get(&key).filter(|running| running.uid == uid && !running.task.is_finished()) {
                Some(running) => running.wake.notify_one(),
                None => {
                    let wake = Arc::new(Notify::new());
                    let task = Task::spawn(Worker::new(self, cache.clone(), key.clone(), wake.clone()).run());
                    workers.insert(key, Running { uid: uid.into(), wake, task });
                }
            }
        }
    }
}
