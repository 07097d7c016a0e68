//! Runs measurements beside the cluster's loop, so that a slow provider delays no repair.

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
pub(super) struct Analyst(Vec<Running>);

struct Running {
    measure: Measure,
    generation: Option<i64>,
    reading: watch::Receiver<Option<Reading>>,
    _task: Task,
}

impl Analyst {
    pub fn readings(&self) -> Vec<Reading> {
        self.0.iter().filter_map(|running| running.reading.borrow().clone()).collect()
    }

    pub fn follow(&mut self, clients: &Clients, cluster: &Arc<M3DBCluster>, due: &[Measure], wake: &Arc<Notify>) {
        self.0.retain(|running| {
            let Some(measure) = due.iter().find(|it| it.id == running.measure.id) else { return false };
            let is_refused = running.reading.borrow().as_ref().is_some_and(|it| it.outcome.is_err());
            // The edit may be the one that allows it.
            !is_refused || (running.generation == cluster.metadata.generation && running.measure == *measure)
        });
        for measure in due {
            if self.0.iter().all(|running| running.measure.id != measure.id) {
                self.0.push(start(clients.clone(), cluster.clone(), measure.clone(), wake.clone()));
            }
        }
    }
}

fn start(clients: Clients, cluster: Arc<M3DBCluster>, measure: Measure, wake: Arc<Notify>) -> Running {
    let (sender, reading) = watch::channel(None);
    let (Measure { id, analysis }, generation) = (measure.clone(), cluster.metadata.generation);
    let task = spawn(async move {
        let mut pause = Duration::from_secs(1);
        loop {
            let outcome = Provider { clients: &clients, cluster: &cluster, analysis: &analysis }.measure(&id).await;
            let is_over = outcome.is_ok();
            sender.send_replace(Some(Reading { id: id.clone(), outcome }));
            wake.notify_one();
            if is_over {
                return;
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    });
    Running { measure, generation, reading, _task: task }
}
