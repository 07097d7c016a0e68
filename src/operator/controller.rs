//! Gives each cluster a worker of its own, so that a slow one never delays another.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::Notify;

use super::flags::Flags;
use super::worker::{Shared, Worker};
use crate::observe::{Cache, ClusterKey, Task, spawn, watch_everything};

struct Running {
    uid: String,
    wake: Arc<Notify>,
    task: Task,
}

/// Never returns. Dropping it ends every watch and worker.
pub(super) async fn run(shared: &Shared, flags: &Flags) {
    let _leading = shared.metrics.leading();
    let (cache, mut changed) = Cache::new();
    let _watches =
        watch_everything(&shared.clients.kubernetes, &cache, flags.watched_namespace(), &flags.operator_name).await;
    let mut workers: BTreeMap<ClusterKey, Running> = BTreeMap::new();
    while let Some(key) = changed.recv().await {
        let Some(view) = cache.cluster(&key) else {
            workers.remove(&key);
            shared.metrics.forget(&key);
            continue;
        };
        shared.metrics.enqueued.inc();
        let uid = view.cluster.uid();
        match workers.get(&key).filter(|running| running.uid == uid && !running.task.is_finished()) {
            Some(running) => running.wake.notify_one(),
            None => {
                let wake = Arc::new(Notify::new());
                let task = spawn(Worker::new(shared, cache.clone(), key.clone(), wake.clone()).run());
                workers.insert(key, Running { uid: uid.into(), wake, task });
            }
        }
    }
}
