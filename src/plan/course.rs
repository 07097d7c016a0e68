//! The course of a rollout: from its start, through its steps, to its completion or failure. It is all in status,
//! and it only ever holds pods back. What keeps a restart safe is the gates, which apply whatever it says.

mod history;
mod permit;
pub(super) mod rollback;
mod steering;
mod steps;
mod tally;

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

pub(super) use permit::{RolloutLimits, is_held_as_stale};
pub use steps::{Measure, Reading};

use super::approval;
use super::draft::{Blocked, PlanBuilder, frozen};
use super::fleet::{ClusterState, Group, Slot};
use super::gates;
use crate::api::{
    Gate, HistoryEntry, Measurement, OnFailure, Outcome, Phase, Rollout, RolloutStatus, Status, Steering, StepKind,
    duration, last_completed, names,
};
use crate::render::{Desired, digest, drop_nulls};
use tally::RolloutCounts;

/// The part of status that carries over from one plan to the next.
#[derive(Clone, Default)]
pub(super) struct RolloutRecord {
    pub rollout: Option<RolloutStatus>,
    pub history: Vec<HistoryEntry>,
    pub measurements: Vec<Measurement>,
    pub steered: u32,
}

impl RolloutRecord {
    /// The deadline's clock runs only in a plan that could have moved the rollout on.
    pub fn of(status: &Status) -> Self {
        Self {
            rollout: status.rollout.clone().map(|it| RolloutStatus { idle_since: String::new(), ..it }),
            history: status.history.clone(),
            measurements: status.measurements.clone(),
            steered: status.steered,
        }
    }
}

/// One plan's work on a rollout that is under way.
struct Progress<'a> {
    state: &'a ClusterState<'a>,
    policy: &'a Rollout,
    rollout: RolloutStatus,
    out: &'a mut PlanBuilder,
}

fn time(seconds: i64) -> String {
    Timestamp::from_second(seconds).unwrap_or_default().to_string()
}

fn seconds(time: &str) -> Option<i64> {
    time.parse::<Timestamp>().ok().map(Timestamp::as_second)
}

fn steps_digest(policy: &Rollout) -> String {
    if policy.steps.is_empty() {
        return String::new();
    }
    // Without what is unset, so that a field added later restarts no rollout.
    let mut steps = json!(policy.steps);
    drop_nulls(&mut steps);
    digest(steps)
}

pub(super) fn plan(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) -> RolloutLimits {
    let cluster = &state.snapshot.cluster;
    let policy = cluster.spec.rollout();
    history::keep_revisions(state, desired, out);
    let request = steering::take(state, out);
    if let Some(at) = policy.restart_at().filter(|at| *at > state.snapshot.now) {
        out.notice(format!("Every pod is restarted from {} on.", time(at)));
        out.wake_at(at);
    }
    if steering::is_paused(state) {
        out.notice(format!("{} is set, and holds every rollout and restart.", names::PAUSED));
    }
    let Some(rollout) = current(state, out) else {
        history::note_if_settled(state, out);
        return RolloutLimits::between_rollouts(state);
    };
    let mut progress = Progress { state, policy, rollout, out };
    if cluster.spec.frozen {
        progress.out.block(frozen("go on with the rollout"));
    } else {
        progress.follow_edited_steps();
        request.into_iter().for_each(|request| progress.steer(request));
        progress.take_steps();
        if progress.is_complete() {
            history::set_outcome(progress.out, &progress.rollout, Outcome::Completed);
            history::note_if_settled(state, progress.out);
            progress.out.require_live_read();
            return RolloutLimits::between_rollouts(state);
        }
        progress.watch_deadline();
    }
    progress.conclude()
}

/// The rollout that status has, unless the spec has moved on, or one that begins now. A restart has no revision.
fn current(state: &ClusterState, out: &mut PlanBuilder) -> Option<RolloutStatus> {
    let stored = out.record_mut().rollout.take();
    if let Some(rollout) = stored.as_ref().filter(|rollout| !rollout.revision.is_empty()) {
        if rollout.revision == state.revision {
            return stored;
        }
        history::supersede(out);
    }
    let is_proven = last_completed(&out.record().history).is_some_and(|entry| entry.revision == state.revision);
    let is_updated = |group: &Group| match group.has_update_pending() {
        true => approval::is_approved(state, group),
        false => group.set.is_some_and(|set| set.is_updating()) && (group.has_outdated_pods() || !is_proven),
    };
    let begun = || RolloutStatus { step_since: time(state.snapshot.now), ..Default::default() };
    if !state.was_initialised || state.snapshot.cluster.spec.frozen {
        stored.filter(|rollout| rollout.revision.is_empty())
    } else if state.groups.iter().any(is_updated) {
        let policy = state.snapshot.cluster.spec.rollout();
        let steps = if is_proven { 0 } else { policy.steps.len() as u32 };
        history::begin(state, out);
        if steps > 0 {
            out.record_mut().measurements.clear();
        }
        Some(RolloutStatus { revision: state.revision.into(), steps, steps_digest: steps_digest(policy), ..begun() })
    } else {
        let has_restarts = state.groups.iter().any(|group| tally::has_restarts(state, group));
        stored.filter(|rollout| rollout.revision.is_empty()).or_else(|| has_restarts.then(begun))
    }
}

impl<'a> Progress<'a> {
    fn now(&self) -> i64 {
        self.state.snapshot.now
    }

    fn is_restart(&self) -> bool {
        self.rollout.revision.is_empty()
    }

    fn step(&self) -> Option<StepKind<'a>> {
        let index = Some(self.rollout.step).filter(|index| *index < self.rollout.steps)?;
        Some(self.policy.steps.get(index as usize)?.kind())
    }

    fn go_to_step(&mut self, step: u32) {
        let rollout = &mut self.rollout;
        (rollout.step, rollout.step_since, rollout.passed, rollout.failed) =
            (step, time(self.state.snapshot.now), 0, 0);
    }

    fn take_up_again(&mut self) {
        (self.rollout.phase, self.rollout.failure) = (Phase::Progressing, String::new());
        history::set_outcome(self.out, &self.rollout, Outcome::InProgress);
    }

    /// The steps count pods in all, so taking them again repeats only the pauses and analyses.
    fn follow_edited_steps(&mut self) {
        let digest = steps_digest(self.policy);
        if !self.is_restart() && self.rollout.steps_digest != digest {
            let is_proven = self.rollback_target().is_none() && last_completed(&self.out.record().history).is_some();
            self.rollout.steps = if is_proven { 0 } else { self.policy.steps.len() as u32 };
            self.rollout.steps_digest = digest;
            self.go_to_step(0);
            self.take_up_again();
        }
    }

    fn steer(&mut self, request: Steering) {
        let (phase, step) = (self.rollout.phase, self.rollout.step);
        let is_waiting = matches!(self.step(), Some(StepKind::Pause(_) | StepKind::Analysis(_)));
        let next = match request {
            Steering::Retry if phase.is_rollback() => 0,
            _ if phase.is_rollback() => return,
            Steering::Abort => return self.fail("it was aborted".into(), Outcome::Aborted, true),
            Steering::Retry if phase == Phase::Failed => step,
            Steering::Promote if is_waiting => step + 1,
            Steering::PromoteAll => self.rollout.steps,
            Steering::Retry | Steering::Promote => return,
        };
        // A failure withdrew the approvals that were waiting on the sets.
        self.rollout.approved |= phase.has_failed() && !self.is_restart();
        self.go_to_step(next);
        self.take_up_again();
    }

    fn rollback_target(&self) -> Option<&HistoryEntry> {
        last_completed(&self.out.record().history)
            .filter(|it| !self.is_restart() && it.revision != self.rollout.revision)
    }

    fn fail(&mut self, why: String, outcome: Outcome, rolls_back: bool) {
        if self.rollout.failure.is_empty() {
            self.rollout.failure = why;
            history::set_outcome(self.out, &self.rollout, outcome);
        }
        self.rollout.phase =
            if rolls_back && self.rollback_target().is_some() { Phase::RollingBack } else { Phase::Failed };
    }

    fn fail_by_policy(&mut self, why: String) {
        self.fail(why, Outcome::Failed, self.policy.on_failure == Some(OnFailure::Rollback));
    }

    fn has_arrived(&self) -> bool {
        let is_done = |group: &Group| match self.is_restart() {
            true => !tally::has_restarts(self.state, group),
            false => !group.has_update_pending() && tally::is_reported(group) && !group.has_outdated_pods(),
        };
        self.state.is_healthy() && self.state.groups.iter().all(is_done)
    }

    fn is_complete(&self) -> bool {
        let is_going_back = self.rollout.phase.is_rollback() || self.state.is_rolling_back;
        !is_going_back && self.step().is_none() && self.has_arrived()
    }

    fn watch_deadline(&mut self) {
        let state = self.state;
        let is_due = !self.rollout.phase.has_failed()
            && !steering::is_paused(state)
            && !matches!(self.step(), Some(StepKind::Pause(_) | StepKind::Analysis(_)))
            && state.groups.iter().any(|group| tally::has_work(state, &self.rollout, group));
        let is_hindered =
            !state.is_healthy() || !state.snapshot.refusals.is_empty() || gates::coordinators_connected(state).is_err();
        if !is_due || !is_hindered || state.slots().any(Slot::is_making_progress) {
            return;
        }
        let updated = RolloutCounts::of(state, &self.rollout).up;
        let stored = state.stored_rollout().filter(|it| it.step_since == self.rollout.step_since);
        let earlier = stored.filter(|it| it.updated_pods >= updated).and_then(|it| seconds(&it.idle_since));
        let (since, allowed) = (earlier.unwrap_or(self.now()), self.policy.deadline_seconds());
        self.rollout.idle_since = time(since);
        if self.now() < since.saturating_add(allowed) {
            return self.out.wake_at(since.saturating_add(allowed));
        }
        let why = format!("it made no progress for {}", duration::format_seconds(allowed));
        if self.policy.fails_at_deadline() {
            self.rollout.idle_since.clear();
            return self.fail_by_policy(why);
        }
        let advice = "See to the other blockers. The rollout goes on as soon as it can.";
        self.out.block(Blocked::new(
            Gate::ProgressMade,
            "status.rollout",
            format!("the rollout is stuck: {why}"),
            advice,
        ));
    }

    fn conclude(mut self) -> RolloutLimits {
        let state = self.state;
        let is_pausing = steering::is_paused(state) || matches!(self.step(), Some(StepKind::Pause(_)));
        self.rollout.phase = match self.rollout.phase {
            Phase::RollingBack if state.is_rolling_back && self.has_arrived() => Phase::RolledBack,
            Phase::Progressing | Phase::Paused if is_pausing => Phase::Paused,
            Phase::Paused => Phase::Progressing,
            phase => phase,
        };
        let counts = tally::show(state, &mut self.rollout);
        let has_moved = state.stored_rollout().is_none_or(|stored| stored.stage() != self.rollout.stage());
        if has_moved {
            self.out.require_live_read();
        }
        let limits = self.limits(&counts, has_moved);
        self.out.record_mut().rollout = Some(self.rollout);
        limits
    }
}
