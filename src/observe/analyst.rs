//! Runs a measurement beside the cluster's loop, so that a slow provider delays no repair.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};

use super::{Task, spawn};
use crate::api::M3DBCluster;
use crate::clients::Clients;
use crate::clients::provider::Provider;
use crate::plan::{Measure, Reading};

/// No watch tells when the Service appears or the Secret is labelled, and a cluster that stands still must go quiet.
const LONGEST_PAUSE: Duration = Duration::from_secs(180);

#[derive(Default)]
pub(super) struct Analyst(Option<Running>);

struct Running {
    id: String,
    generation: Option<i64>,
    reading: watch::Receiver<Option<Reading>>,
    _task: Task,
}

impl Analyst {
    pub fn reading(&self) -> Option<Reading> {
        self.0.as_ref()?.reading.borrow().clone()
    }

    pub fn follow(&mut self, clients: &Clients, cluster: &Arc<M3DBCluster>, due: Option<&Measure>, wake: &Arc<Notify>) {
        let generation = cluster.metadata.generation;
        // The edit may be the one that allows it.
        let is_overtaken =
            self.reading().is_some_and(|it| it.outcome.is_err()) && self.0.iter().any(|it| it.generation != generation);
        if self.0.as_ref().map(|running| &running.id) == due.map(|measure| &measure.id) && !is_overtaken {
            return;
        }
        self.0 = due.cloned().map(|Measure { id, analysis }| {
            let (sender, reading) = watch::channel(None);
            let (clients, cluster, wake, name) = (clients.clone(), cluster.clone(), wake.clone(), id.clone());
            let task = spawn(async move {
                let mut pause = Duration::from_secs(1);
                loop {
                    let outcome =
                        Provider { clients: &clients, cluster: &cluster, analysis: &analysis }.measure(&name).await;
                    let is_over = outcome.is_ok();
                    sender.send_replace(Some(Reading { id: name.clone(), outcome }));
                    wake.notify_one();
                    if is_over {
                        return;
                    }
                    tokio::time::sleep(pause).await;
                    pause = (pause * 2).min(LONGEST_PAUSE);
                }
            });
            Running { id, generation, reading, _task: task }
        });
    }
}
