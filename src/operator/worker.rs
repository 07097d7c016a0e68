//! One cluster's loop: observe, plan, execute, and sleep until something changes.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::admission::{Admission, Pass};
use super::attempts::Attempts;
use super::metrics::Metrics;
use super::pace::{self, Next, Pace};
use crate::api::{Status, condition};
use crate::clients::{Clients, Error, Result};
use crate::execute::{Executor, events};
use crate::observe::{Cache, ClusterKey, LOOK_EVERY, Observation, Observer};
use crate::plan::{Action, Backend, Plan, plan};

/// A plan that may be acted on.
struct Decision {
    seen: Observation,
    plan: Plan,
    is_status_due: bool,
    _pass: Option<Pass>,
}

/// What all the workers have in common.
pub(super) struct Shared {
    pub clients: Clients,
    pub admission: Admission,
    pub metrics: Arc<Metrics>,
    pub identity: Arc<str>,
}

pub(super) struct Worker {
    clients: Clients,
    cache: Arc<Cache>,
    metrics: Arc<Metrics>,
    key: ClusterKey,
    /// `namespace/name`, for logs.
    cluster: String,
    wake: Arc<Notify>,
    observer: Observer,
    attempts: Attempts,
    admission: Admission,
    pace: Pace,
}

impl Worker {
    pub fn new(shared: &Shared, cache: Arc<Cache>, key: ClusterKey, wake: Arc<Notify>) -> Self {
        let clients = shared.clients.clone();
        let observer =
            Observer::new(clients.clone(), cache.clone(), key.clone(), shared.identity.clone(), wake.clone());
        let cluster = format!("{}/{}", key.namespace, key.name);
        Self {
            clients,
            cache,
            metrics: shared.metrics.clone(),
            key,
            cluster,
            wake,
            observer,
            attempts: Attempts::default(),
            admission: shared.admission.clone(),
            pace: Pace::new(),
        }
    }

    pub async fn run(mut self) {
        loop {
            let began = Instant::now();
            // Boxed, as its larger parts are, so that a worker that sleeps or queues holds little of a round's state.
            let outcome = Box::pin(self.round()).await;
            self.metrics.reconciled(began.elapsed(), outcome.is_ok());
            let next = outcome.unwrap_or_else(|error| {
                self.log_failure("reconcile", &error);
                Next::PollClosely
            });
            let pause = self.pace.pause(next, began.elapsed());
            if pause != Some(Duration::ZERO) {
                let wake = self.wake.clone();
                tokio::select! {
                    () = wake.notified() => self.pace.hear_news(),
                    () = tokio::time::sleep(pause.unwrap_or_default()), if pause.is_some() => {}
                    () = Self::until_a_node_falls_silent(&mut self.observer) => self.pace.hear_news(),
                }
            }
        }
    }

    async fn until_a_node_falls_silent(observer: &mut Observer) {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            if !Box::pin(observer.nodes_still_answer()).await {
                return;
            }
        }
    }

    /// A plan is made again after a wait for admission, and from live reads if it is too grave to take from caches.
    async fn decide(&mut self) -> Result<Option<Decision>> {
        let (mut is_live, mut pass) = (false, None);
        while let Some(mut seen) = Box::pin(self.observer.observe(is_live, self.attempts.refusals())).await? {
            let mut plan = self.metrics.planning(|| plan(&seen.snapshot));
            let (before, is_busy) = (seen.snapshot.cluster.status.as_ref(), self.admission.is_full());
            let is_status_due = before.is_none_or(|before| self.pace.is_status_due(before, &plan.status, is_busy));
            if pass.is_none() && (is_status_due || plan.needs_confirmation || !plan.actions.is_empty()) {
                pass = self.admission.try_enter();
                if pass.is_none() {
                    drop((seen, plan));
                    pass = self.admission.enter().await;
                    continue;
                }
            }
            is_live = plan.needs_confirmation || (plan.assumes_no_placement && !self.observer.lacks_placement().await);
            if !is_live {
                plan.basis.take().into_iter().for_each(|basis| seen.snapshot = *basis);
                return Ok(Some(Decision { seen, plan, is_status_due, _pass: pass }));
            }
        }
        Ok(None)
    }

    async fn round(&mut self) -> Result<Next> {
        let Some(Decision { seen, plan, is_status_due, _pass }) = self.decide().await? else {
            self.pace.status_is_current();
            return Ok(Next::WhenWoken);
        };
        let cluster = &seen.snapshot.cluster;
        self.pace.wake_at = plan.wake_at;
        let executor = Executor { clients: &self.clients, cache: &self.cache, seen: &seen };
        let mut outcomes =
            Box::pin(executor.execute(self.attempts.due(&plan.actions, cluster.metadata.generation))).await;
        self.attempts.record(&mut outcomes);
        self.report(&seen, &outcomes);
        let to_m3: Vec<_> = outcomes.iter().filter(|(action, _)| action.traits().backend == Backend::M3).collect();
        if !to_m3.is_empty() {
            self.observer.wrote_to_m3(to_m3.iter().all(|(_, outcome)| outcome.is_ok())).await;
        }

        // After a write the status is out of date already, and can wait for the next round unless someone relies on it.
        let has_written = outcomes.iter().any(|(_, outcome)| outcome.is_ok());
        let (before, after) = (cluster.status.clone().unwrap_or_default(), &plan.status);
        let moves_on = after.moves_on_from(&before);
        if is_status_due && (!has_written || pace::is_urgent(&before, after)) {
            match Box::pin(executor.write_status(after)).await {
                Err(Error::Stale(_)) if has_written => {}
                outcome => {
                    outcome?;
                    self.pace.status_is_current();
                    self.announce(&seen, &before, &plan);
                }
            }
        }
        // Only now, so that a result is kept until status has it.
        if !moves_on {
            self.observer.measure(cluster, plan.measure.as_ref());
        }
        self.metrics.observe(&self.key, after);
        Ok(match () {
            () if has_written || moves_on => Next::AtOnce,
            () if !plan.actions.is_empty() => Next::PollClosely,
            () if plan.needs_polling && pace::awaits_an_answer(&seen.snapshot) => Next::PollClosely,
            () if plan.needs_polling => Next::Poll,
            () if seen.etcd.is_none() && seen.admin.is_some() => Next::PollSlowly,
            () => Next::WhenWoken,
        })
    }

    fn report(&self, seen: &Observation, outcomes: &[(Action, Result<()>)]) {
        for (action, outcome) in outcomes {
            self.metrics.acted(action.name(), outcome);
            match outcome {
                Ok(()) => tracing::info!(cluster = self.cluster, action = action.name(), "{action}"),
                Err(error) => self.log_failure(&action.to_string(), error),
            }
        }
        let done = outcomes.iter().filter(|(_, outcome)| outcome.is_ok()).map(|(action, _)| action);
        for event in events::of_actions(done) {
            events::publish(&self.clients.kubernetes, &seen.snapshot.cluster, event);
        }
    }

    fn log_failure(&self, what: &str, error: &Error) {
        match error {
            Error::Stale(_) => tracing::debug!(cluster = self.cluster, %error, "did not {what}"),
            _ => tracing::warn!(cluster = self.cluster, %error, "cannot {what}"),
        }
    }

    fn announce(&self, seen: &Observation, before: &Status, plan: &Plan) {
        let after = &plan.status;
        for blocker in after
            .blockers
            .iter()
            .filter(|it| !before.blockers.iter().any(|known| known.gate == it.gate && known.object == it.object))
        {
            tracing::info!(
                cluster = self.cluster,
                gate = blocker.gate,
                object = blocker.object,
                "waiting: {}",
                blocker.message
            );
        }
        if after.is_true(condition::READY) && !before.is_true(condition::READY) {
            tracing::info!(cluster = self.cluster, "ready");
        }
        for event in events::of_status(before, after, &plan.blockers) {
            events::publish(&self.clients.kubernetes, &seen.snapshot.cluster, event);
        }
    }
}
