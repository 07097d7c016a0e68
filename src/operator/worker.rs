//! One cluster's loop: observe, plan, execute, and sleep until something changes.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::admission::{Admission, Pass};
use super::metrics::Metrics;
use crate::api::{Status, condition};
use crate::clients::{Clients, Error, Result};
use crate::control::{Loop, Round};
use crate::execute::{Executor, events};
use crate::observe::{Cache, ClusterKey, LOOK_EVERY, Observation, Observer};
use crate::plan::{Action, Backend, Plan, plan};

/// A plan that may be acted on.
struct Decision {
    seen: Observation,
    plan: Plan,
    round: Round,
    _pass: Option<Pass>,
}

/// What all the workers have in common.
pub(super) struct Shared {
    pub clients: Clients,
    pub admission: Admission,
    /// A queue of its own, so that no write waits behind it.
    pub first_looks: Admission,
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
    admission: Admission,
    control: Loop,
    started: Instant,
    first_looks: Option<Admission>,
}

impl Worker {
    pub fn new(shared: &Shared, cache: Arc<Cache>, key: ClusterKey, wake: Arc<Notify>) -> Self {
        let clients = Clients { kubernetes: shared.clients.kubernetes.with_own_count(), ..shared.clients.clone() };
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
            admission: shared.admission.clone(),
            control: Loop::default(),
            started: Instant::now(),
            first_looks: Some(shared.first_looks.clone()),
        }
    }

    pub async fn run(mut self) {
        loop {
            let began = Instant::now();
            // Boxed, as its larger parts are, so that a worker that sleeps or queues holds little of a round's state.
            let outcome = Box::pin(self.round()).await;
            self.metrics.reconciled(began.elapsed(), outcome.is_ok());
            self.control.spend(self.clients.kubernetes.take_requests());
            let pause = match outcome.inspect_err(|error| self.log_failure("reconcile", error)) {
                Ok(None) => None,
                outcome => self.control.end(outcome.ok().flatten().as_ref(), began.elapsed(), self.started.elapsed()),
            };
            if pause != Some(Duration::ZERO) {
                let wake = self.wake.clone();
                tokio::select! {
                    () = wake.notified() => {}
                    () = tokio::time::sleep(pause.unwrap_or_default()), if pause.is_some() => continue,
                    () = self.until_a_node_falls_silent() => {}
                }
                self.control.hear_news(self.started.elapsed());
            }
        }
    }

    async fn until_a_node_falls_silent(&mut self) {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            self.metrics.observe_pods(&self.key, self.observer.usage());
            if !Box::pin(self.observer.nodes_still_answer()).await {
                return;
            }
        }
    }

    /// A plan is made again after a wait for admission, and from live reads if it is too grave to take from caches.
    async fn decide(&mut self) -> Result<Option<Decision>> {
        let (mut is_live, mut pass) = (false, None);
        // At a start, a whole fleet would otherwise hold its first questions to etcd and the nodes at once.
        let mut first_look = match self.first_looks.take() {
            Some(queue) => queue.enter().await,
            None => None,
        };
        while let Some(mut seen) = Box::pin(self.observer.observe(is_live)).await? {
            drop(first_look.take());
            let now = self.started.elapsed();
            self.control.inform(&mut seen.snapshot, now);
            let plan = self.metrics.planning(|| plan(&seen.snapshot));
            let round = self.control.begin(&seen.snapshot, &plan, self.admission.is_busy(), now);
            if pass.is_none() && (round.has_work() || plan.needs_confirmation) {
                pass = self.admission.try_enter();
                if pass.is_none() {
                    is_live = plan.needs_confirmation;
                    drop((seen, plan, round));
                    pass = self.admission.enter().await;
                    continue;
                }
            }
            is_live = plan.needs_confirmation || (plan.assumes_no_placement && !self.observer.lacks_placement().await);
            if !is_live {
                // The round has those that are due.
                let plan = Plan { actions: Vec::new(), ..plan };
                return Ok(Some(Decision { seen, plan, round, _pass: pass }));
            }
        }
        Ok(None)
    }

    /// `None` once the resource is gone.
    async fn round(&mut self) -> Result<Option<Round>> {
        let Some(Decision { seen, plan, mut round, _pass }) = self.decide().await? else { return Ok(None) };
        let cluster = &seen.snapshot.cluster;
        let executor = Executor { clients: &self.clients, cache: &self.cache, seen: &seen };
        let mut outcomes = Box::pin(executor.execute(std::mem::take(&mut round.actions))).await;
        self.control.spend(self.clients.kubernetes.take_requests());
        self.control.record(&mut round, &mut outcomes, self.started.elapsed());
        self.report(&seen, &outcomes);
        let to_m3: Vec<_> = outcomes.iter().filter(|(action, _)| action.traits().backend == Backend::M3).collect();
        if !to_m3.is_empty() {
            self.observer.wrote_to_m3(to_m3.iter().all(|(_, outcome)| outcome.is_ok())).await;
        }
        if round.writes_status() {
            match Box::pin(executor.write_status(&plan.status)).await {
                Err(Error::Stale(_)) if round.has_written => {}
                outcome => {
                    // Before 1.33, Kubernetes takes no status for a stored spec that breaks the CRD's rules.
                    if matches!(outcome, Ok(()) | Err(Error::Refused(_))) {
                        self.announce(&seen, &cluster.status.clone().unwrap_or_default(), &plan);
                    }
                    outcome?;
                    self.control.status_is_stored();
                }
            }
        }
        if !round.moves_on {
            self.observer.measure(cluster, &plan.measures);
        }
        self.metrics.observe(&self.key, &plan.status);
        self.metrics.observe_pods(&self.key, self.observer.usage());
        Ok(Some(round))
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
        for event in events::of_actions(&seen.snapshot.cluster.status.clone().unwrap_or_default(), done) {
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
