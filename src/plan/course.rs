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

pub(super) use permit::{Permit, is_held_as_stale};
pub use steps::{Measure, Reading};

use super::approval;
use super::draft::{Blocked, Draft, frozen};
use super::fleet::{Fleet, Group, Slot};
use super::gates;
use crate::api::{
    Gate, HistoryEntry, Measurement, OnFailure, Outcome, Phase, Rollout, RolloutStatus, Status, Steering, StepKind,
    duration, last_completed, names,
};
use crate::render::{Desired, digest, drop_nulls};
use tally::Tally;

/// The part of status that carries over from one plan to the next.
#[derive(Clone, Default)]
pub(super) struct Record {
    pub rollout: Option<RolloutStatus>,
    pub history: Vec<HistoryEntry>,
    pub measurements: Vec<Measurement>,
    pub steered: u32,
}

impl Record {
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
struct Course<'a> {
    fleet: &'a Fleet<'a>,
    policy: &'a Rollout,
    state: RolloutStatus,
    draft: &'a mut Draft,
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

pub(super) fn plan(fleet: &Fleet, desired: &Desired, draft: &mut Draft) -> Permit {
    let cluster = &fleet.snapshot.cluster;
    let policy = cluster.spec.rollout();
    history::keep_revisions(fleet, desired, draft);
    let request = steering::take(fleet, draft);
    if let Some(at) = policy.restart_at().filter(|at| *at > fleet.snapshot.now) {
        draft.notice(format!("Every pod is restarted from {} on.", time(at)));
        draft.wake_at(at);
    }
    if steering::is_paused(fleet) {
        draft.notice(format!("{} is set, and holds every rollout and restart.", names::PAUSED));
    }
    let Some(state) = current(fleet, draft) else {
        history::note_if_settled(fleet, draft);
        return Permit::between_rollouts(fleet);
    };
    let mut course = Course { fleet, policy, state, draft };
    if cluster.spec.frozen {
        course.draft.block(frozen("go on with the rollout"));
    } else {
        course.follow_edited_steps();
        request.into_iter().for_each(|request| course.steer(request));
        course.take_steps();
        if course.is_complete() {
            history::set_outcome(course.draft, &course.state, Outcome::Completed);
            history::note_if_settled(fleet, course.draft);
            course.draft.require_live_read();
            return Permit::between_rollouts(fleet);
        }
        course.watch_deadline();
    }
    course.conclude()
}

/// The rollout that status has, unless the spec has moved on, or one that begins now. A restart has no revision.
fn current(fleet: &Fleet, draft: &mut Draft) -> Option<RolloutStatus> {
    let stored = draft.record_mut().rollout.take();
    if let Some(state) = stored.as_ref().filter(|state| !state.revision.is_empty()) {
        if state.revision == fleet.revision {
            return stored;
        }
        history::supersede(draft);
    }
    let is_proven = last_completed(&draft.record().history).is_some_and(|entry| entry.revision == fleet.revision);
    let is_updated = |group: &Group| match group.has_update_pending() {
        true => approval::is_approved(fleet, group),
        false => group.set.is_some_and(|set| set.is_updating()) && (group.has_outdated_pods() || !is_proven),
    };
    let begun = || RolloutStatus { step_since: time(fleet.snapshot.now), ..Default::default() };
    if !fleet.was_initialised || fleet.snapshot.cluster.spec.frozen {
        stored.filter(|state| state.revision.is_empty())
    } else if fleet.groups.iter().any(is_updated) {
        let policy = fleet.snapshot.cluster.spec.rollout();
        let steps = if is_proven { 0 } else { policy.steps.len() as u32 };
        history::begin(fleet, draft);
        if steps > 0 {
            draft.record_mut().measurements.clear();
        }
        Some(RolloutStatus { revision: fleet.revision.into(), steps, steps_digest: steps_digest(policy), ..begun() })
    } else {
        let has_restarts = fleet.groups.iter().any(|group| tally::has_restarts(fleet, group));
        stored.filter(|state| state.revision.is_empty()).or_else(|| has_restarts.then(begun))
    }
}

impl<'a> Course<'a> {
    fn now(&self) -> i64 {
        self.fleet.snapshot.now
    }

    fn is_restart(&self) -> bool {
        self.state.revision.is_empty()
    }

    fn step(&self) -> Option<StepKind<'a>> {
        let index = Some(self.state.step).filter(|index| *index < self.state.steps)?;
        Some(self.policy.steps.get(index as usize)?.kind())
    }

    fn go_to_step(&mut self, step: u32) {
        let state = &mut self.state;
        (state.step, state.step_since, state.passed, state.failed) = (step, time(self.fleet.snapshot.now), 0, 0);
    }

    fn take_up_again(&mut self) {
        (self.state.phase, self.state.failure) = (Phase::Progressing, String::new());
        history::set_outcome(self.draft, &self.state, Outcome::InProgress);
    }

    /// The steps count pods in all, so taking them again repeats only the pauses and analyses.
    fn follow_edited_steps(&mut self) {
        let digest = steps_digest(self.policy);
        if !self.is_restart() && self.state.steps_digest != digest {
            let is_proven = self.way_back().is_none() && last_completed(&self.draft.record().history).is_some();
            self.state.steps = if is_proven { 0 } else { self.policy.steps.len() as u32 };
            self.state.steps_digest = digest;
            self.go_to_step(0);
            self.take_up_again();
        }
    }

    fn steer(&mut self, request: Steering) {
        let (phase, step) = (self.state.phase, self.state.step);
        let is_waiting = matches!(self.step(), Some(StepKind::Pause(_) | StepKind::Analysis(_)));
        let next = match request {
            Steering::Retry if phase.is_rollback() => 0,
            _ if phase.is_rollback() => return,
            Steering::Abort => return self.fail("it was aborted".into(), Outcome::Aborted, true),
            Steering::Retry if phase == Phase::Failed => step,
            Steering::Promote if is_waiting => step + 1,
            Steering::PromoteAll => self.state.steps,
            Steering::Retry | Steering::Promote => return,
        };
        // A failure withdrew the approvals that were waiting on the sets.
        self.state.approved |= phase.has_failed() && !self.is_restart();
        self.go_to_step(next);
        self.take_up_again();
    }

    fn way_back(&self) -> Option<&HistoryEntry> {
        last_completed(&self.draft.record().history)
            .filter(|it| !self.is_restart() && it.revision != self.state.revision)
    }

    fn fail(&mut self, why: String, outcome: Outcome, rolls_back: bool) {
        if self.state.failure.is_empty() {
            self.state.failure = why;
            history::set_outcome(self.draft, &self.state, outcome);
        }
        self.state.phase = if rolls_back && self.way_back().is_some() { Phase::RollingBack } else { Phase::Failed };
    }

    fn fail_by_policy(&mut self, why: String) {
        self.fail(why, Outcome::Failed, self.policy.on_failure == Some(OnFailure::Rollback));
    }

    fn has_arrived(&self) -> bool {
        let is_done = |group: &Group| match self.is_restart() {
            true => !tally::has_restarts(self.fleet, group),
            false => !group.has_update_pending() && tally::is_reported(group) && !group.has_outdated_pods(),
        };
        self.fleet.is_healthy() && self.fleet.groups.iter().all(is_done)
    }

    fn is_complete(&self) -> bool {
        let is_going_back = self.state.phase.is_rollback() || self.fleet.is_rolling_back;
        !is_going_back && self.step().is_none() && self.has_arrived()
    }

    fn watch_deadline(&mut self) {
        let fleet = self.fleet;
        let is_due = !self.state.phase.has_failed()
            && !steering::is_paused(fleet)
            && !matches!(self.step(), Some(StepKind::Pause(_) | StepKind::Analysis(_)))
            && fleet.groups.iter().any(|group| tally::has_work(fleet, &self.state, group));
        let is_hindered =
            !fleet.is_healthy() || !fleet.snapshot.refusals.is_empty() || gates::coordinators_connected(fleet).is_err();
        if !is_due || !is_hindered || fleet.slots().any(Slot::is_making_progress) {
            return;
        }
        let updated = Tally::of(fleet, &self.state).up;
        let stored = fleet.stored_rollout().filter(|it| it.step_since == self.state.step_since);
        let earlier = stored.filter(|it| it.updated_pods >= updated).and_then(|it| seconds(&it.idle_since));
        let (since, allowed) = (earlier.unwrap_or(self.now()), self.policy.deadline_seconds());
        self.state.idle_since = time(since);
        if self.now() < since.saturating_add(allowed) {
            return self.draft.wake_at(since.saturating_add(allowed));
        }
        let why = format!("it made no progress for {}", duration::format_seconds(allowed));
        if self.policy.fails_at_deadline() {
            self.state.idle_since.clear();
            return self.fail_by_policy(why);
        }
        let advice = "See to the other blockers. The rollout goes on as soon as it can.";
        self.draft.block(Blocked::new(
            Gate::ProgressMade,
            "status.rollout",
            format!("the rollout is stuck: {why}"),
            advice,
        ));
    }

    fn conclude(mut self) -> Permit {
        let fleet = self.fleet;
        let is_pausing = steering::is_paused(fleet) || matches!(self.step(), Some(StepKind::Pause(_)));
        self.state.phase = match self.state.phase {
            Phase::RollingBack if fleet.is_rolling_back && self.has_arrived() => Phase::RolledBack,
            Phase::Progressing | Phase::Paused if is_pausing => Phase::Paused,
            Phase::Paused => Phase::Progressing,
            phase => phase,
        };
        let tally = tally::show(fleet, &mut self.state);
        let has_moved = fleet.stored_rollout().is_none_or(|stored| stored.stage() != self.state.stage());
        if has_moved {
            self.draft.require_live_read();
        }
        let permit = self.permit(&tally, has_moved);
        self.draft.record_mut().rollout = Some(self.state);
        permit
    }
}
