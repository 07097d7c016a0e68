//! One cluster's loop: observe, plan, execute, and sleep until something changes.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::attempts::Attempts;
use super::controller::Controller;
use super::metrics::Metrics;
use crate::api::{Status, condition};
use crate::clients::{Clients, Error, Result};
use crate::execute::{Executor, events, writes_to_m3};
use crate::observe::{Cache, ClusterKey, Observation, Observer};
use crate::plan::{Action, Plan, plan};

const SHORTEST_POLL: Duration = Duration::from_millis(100);
const LONGEST_POLL: Duration = Duration::from_secs(5);
/// Without etcd there is no watch on the topology.
const POLL_THROUGH_COORDINATOR: Duration = Duration::from_secs(30);
/// More than any one step takes; beyond it, something is undoing our writes.
const MOST_ROUNDS_WITHOUT_REST: u32 = 30;

enum Next {
    AtOnce,
    Poll,
    PollSlowly,
    WhenWoken,
}

/// A day at most, since the clock may be set meanwhile.
fn time_until(unix_seconds: i64) -> Duration {
    let millis = unix_seconds.saturating_mul(1000).saturating_sub(Timestamp::now().as_millisecond());
    Duration::from_millis(millis.clamp(10, 86_400_000).unsigned_abs())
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
    /// When the last plan wanted to be made again, in Unix seconds.
    wake_at: Option<i64>,
}

impl Worker {
    pub fn new(controller: &Controller, cache: Arc<Cache>, key: ClusterKey, wake: Arc<Notify>) -> Self {
        let clients = controller.clients.clone();
        let observer =
            Observer::new(clients.clone(), cache.clone(), key.clone(), controller.identity.clone(), wake.clone());
        let cluster = format!("{}/{}", key.namespace, key.name);
        Self {
            clients,
            cache,
            metrics: controller.metrics.clone(),
            key,
            cluster,
            wake,
            observer,
            attempts: Attempts::default(),
            wake_at: None,
        }
    }

    pub async fn run(mut self) {
        let mut last_news = Instant::now();
        let mut rounds = 0;
        loop {
            let began = Instant::now();
            // Boxed, so that a sleeping worker holds none of a round's state.
            let outcome = Box::pin(self.round()).await;
            self.metrics.reconciled(began.elapsed(), outcome.is_ok());
            let next = outcome.unwrap_or_else(|error| {
                self.log_failure("reconcile", &error);
                Next::Poll
            });
            rounds = if matches!(next, Next::AtOnce) { rounds + 1 } else { 0 };
            let pause = match next {
                Next::AtOnce if rounds < MOST_ROUNDS_WITHOUT_REST => {
                    last_news = Instant::now();
                    continue;
                }
                Next::AtOnce => Some(LONGEST_POLL),
                // The longer nothing has happened, the less a moment's delay matters.
                Next::Poll => Some(
                    (last_news.elapsed() / 20)
                        .clamp(SHORTEST_POLL, LONGEST_POLL)
                        .max(began.elapsed().min(LONGEST_POLL)),
                ),
                Next::PollSlowly => Some(POLL_THROUGH_COORDINATOR),
                Next::WhenWoken => None,
            };
            let pause = pause.into_iter().chain(self.wake_at.take().map(time_until)).min();
            tokio::select! {
                () = self.wake.notified() => last_news = Instant::now(),
                () = tokio::time::sleep(pause.unwrap_or_default()), if pause.is_some() => {}
            }
        }
    }

    /// A plan that is too grave to take from caches is made again from live reads.
    async fn decide(&mut self) -> Result<Option<(Observation, Plan)>> {
        let mut is_live = false;
        while let Some(mut seen) = self.observer.observe(is_live, self.attempts.refusals()).await? {
            let mut plan = plan(&seen.snapshot);
            if !plan.needs_confirmation {
                plan.basis.take().into_iter().for_each(|basis| seen.snapshot = *basis);
                return Ok(Some((seen, plan)));
            }
            is_live = true;
        }
        Ok(None)
    }

    async fn round(&mut self) -> Result<Next> {
        let Some((seen, plan)) = self.decide().await? else { return Ok(Next::WhenWoken) };
        let cluster = &seen.snapshot.cluster;
        self.wake_at = plan.wake_at;
        let executor = Executor { clients: &self.clients, cache: &self.cache, seen: &seen };
        let mut outcomes = executor.execute(self.attempts.due(&plan.actions, cluster.metadata.generation)).await;
        self.attempts.record(&mut outcomes);
        for (action, outcome) in &outcomes {
            self.report(&seen, action, outcome);
        }
        let to_m3: Vec<_> = outcomes.iter().filter(|(action, _)| writes_to_m3(action)).collect();
        if !to_m3.is_empty() {
            self.observer.wrote_to_m3(to_m3.iter().all(|(_, outcome)| outcome.is_ok())).await;
        }

        // After a write the status is out of date already, and can wait for the next round unless someone relies on it.
        let has_written = outcomes.iter().any(|(_, outcome)| outcome.is_ok());
        let (before, after) = (cluster.status.clone().unwrap_or_default(), &plan.status);
        let moves_on = after.moves_on_from(&before);
        let is_urgent = moves_on || (before.is_true(condition::READY) && !after.is_true(condition::READY));
        if before != *after && (is_urgent || !has_written) {
            match executor.write_status(after).await {
                Err(Error::Stale(_)) if has_written => {}
                outcome => outcome.map(|()| self.announce(&seen, &before, &plan))?,
            }
        }
        // Only now, so that a result is kept until status has it.
        if !moves_on {
            self.observer.measure(cluster, plan.measure.as_ref());
        }
        self.metrics.observe(&self.key, after);
        Ok(match () {
            () if has_written || moves_on => Next::AtOnce,
            () if plan.needs_polling || !plan.actions.is_empty() => Next::Poll,
            () if seen.etcd.is_none() && seen.admin.is_some() => Next::PollSlowly,
            () => Next::WhenWoken,
        })
    }

    fn report(&self, seen: &Observation, action: &Action, outcome: &Result<()>) {
        self.metrics.acted(action.name(), outcome);
        match outcome {
            Ok(()) => {
                tracing::info!(cluster = self.cluster, action = action.name(), "{action}");
                if let Some(event) = events::of_action(action) {
                    events::publish(&self.clients.kubernetes, &seen.snapshot.cluster, event);
                }
            }
            Err(error) => self.log_failure(&action.to_string(), error),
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
