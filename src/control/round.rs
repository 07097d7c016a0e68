//! A round of the loop: `inform` a snapshot, plan, `begin`, write, `record`, write status if it is due, and `end`.
//!
//! Each `now` is the time since the loop began, by a clock that is never set.

use std::time::Duration;

use super::attempts::{Attempts, Failure};
use super::pace::{self, Next, Pace};
use crate::plan::{Action, Plan, Snapshot};

/// The clock may be set meanwhile.
const LONGEST_SLEEP: i64 = 86_400;

#[derive(Clone, Default)]
pub struct Loop {
    attempts: Attempts,
    pace: Pace,
    /// Requests to Kubernetes since the loop last paused.
    requests: u32,
}

/// What is to be written for one plan.
#[derive(Clone)]
pub struct Round {
    pub actions: Vec<Action>,
    /// The next plan acts on something in status, so a measurement's result is kept until that is stored.
    pub moves_on: bool,
    pub has_written: bool,
    has_failed: bool,
    is_status_due: bool,
    is_status_urgent: bool,
    if_idle: Next,
    wake_in: Option<Duration>,
}

impl Round {
    pub fn has_work(&self) -> bool {
        self.is_status_due || !self.actions.is_empty()
    }

    /// After a write the status is out of date already, and can wait for the next round unless someone relies on it.
    pub fn writes_status(&self) -> bool {
        self.is_status_due && (!self.has_written || self.is_status_urgent)
    }
}

impl Loop {
    pub fn hear_news(&mut self, now: Duration) {
        self.pace.last_news = now;
    }

    /// Tells the planner which writes keep failing.
    pub fn inform(&mut self, snapshot: &mut Snapshot, now: Duration) {
        snapshot.refusals = self.attempts.refusals(snapshot, now);
    }

    /// `is_busy` says that other clusters queue for the API server.
    pub fn begin(&mut self, snapshot: &Snapshot, plan: &Plan, is_busy: bool, now: Duration) -> Round {
        let (before, after) = (snapshot.cluster.status.as_ref(), &plan.status);
        let seconds_until = |at: i64| at.saturating_sub(snapshot.now).clamp(1, LONGEST_SLEEP).unsigned_abs();
        Round {
            actions: plan.actions.iter().filter(|action| self.attempts.is_due(action, now)).cloned().collect(),
            moves_on: before.is_none_or(|before| after.moves_on_from(before)),
            has_written: false,
            has_failed: false,
            is_status_due: before.is_none_or(|before| self.pace.is_status_due(before, after, is_busy, now)),
            is_status_urgent: before.is_none_or(|before| pace::is_urgent(before, after)),
            if_idle: Next::after(snapshot, plan),
            wake_in: plan.wake_at.map(|at| Duration::from_secs(seconds_until(at))),
        }
    }

    /// Counts requests to Kubernetes.
    pub fn spend(&mut self, requests: u32) {
        self.requests = self.requests.saturating_add(requests);
        self.attempts.spend(requests);
    }

    pub fn record(&mut self, round: &mut Round, outcomes: &mut [(Action, Result<(), Failure>)], now: Duration) {
        self.attempts.record(outcomes, now);
        round.has_written = outcomes.iter().any(|(_, outcome)| outcome.is_ok());
        round.has_failed = outcomes.iter().any(|(_, it)| matches!(it, Err(Failure::Refused(_) | Failure::Failed(_))));
    }

    pub fn status_is_stored(&mut self) {
        self.pace.status_behind_since = None;
    }

    /// How long to wait for news; `None` is for ever. There is no round if reading, or writing status, failed.
    pub fn end(&mut self, round: Option<&Round>, took: Duration, now: Duration) -> Option<Duration> {
        let next = match round {
            // After a failure too, so that the turn and the budget are given up for as long as it backs off.
            Some(round) if round.has_written || round.has_failed || round.moves_on => Next::AtOnce,
            Some(round) => round.if_idle,
            None => Next::PollClosely,
        };
        if round.is_some_and(|round| round.has_written) {
            self.hear_news(now);
        }
        let pause = self.pace.pause(next, took, self.requests, now);
        if pause != Some(Duration::ZERO) {
            self.requests = 0;
        }
        [pause, self.next_write(now), round.and_then(|round| round.wake_in)].into_iter().flatten().min()
    }

    /// How long until a write that was put off is due.
    pub fn next_write(&self, now: Duration) -> Option<Duration> {
        self.pace.until_status_is_due(now).into_iter().chain(self.attempts.next_try(now)).min()
    }
}
