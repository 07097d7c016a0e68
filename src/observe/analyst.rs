//! Runs a measurement beside the cluster's loop, so that a slow provider delays no repair.

use std::sync::{Arc, OnceLock};

use tokio::sync::Notify;

use super::probes::{coordinator_service, external_coordinator};
use super::{Task, spawn};
use crate::api::M3DBCluster;
use crate::api::analysis::Judgement;
use crate::clients::Clients;
use crate::clients::provider::Provider;
use crate::plan::{Measure, Reading};

#[derive(Default)]
pub(super) struct Analyst(Option<Running>);

struct Running {
    id: String,
    judgement: Arc<OnceLock<Judgement>>,
    _task: Task,
}

impl Analyst {
    pub fn reading(&self) -> Option<Reading> {
        let running = self.0.as_ref()?;
        let Judgement { result, value, message } = running.judgement.get()?.clone();
        Some(Reading { id: running.id.clone(), result, value, message })
    }

    pub fn follow(&mut self, clients: &Clients, cluster: &Arc<M3DBCluster>, due: Option<&Measure>, wake: &Arc<Notify>) {
        if self.0.as_ref().map(|running| &running.id) == due.map(|measure| &measure.id) {
            return;
        }
        self.0 = due.cloned().map(|Measure { id, analysis }| {
            let judgement = Arc::new(OnceLock::new());
            let (clients, cluster, wake) = (clients.clone(), cluster.clone(), wake.clone());
            let (name, slot) = (id.clone(), judgement.clone());
            let task = spawn(async move {
                let coordinator = external_coordinator(&cluster).unwrap_or_else(|| coordinator_service(&cluster));
                let provider = Provider { clients: &clients, cluster: &cluster, analysis: &analysis, coordinator };
                let judgement = provider.measure(&name).await;
                slot.get_or_init(|| judgement);
                wake.notify_one();
            });
            Running { id, judgement, _task: task }
        });
    }
}
