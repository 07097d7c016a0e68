//! The progress of a rollout: from its start, through its steps, to its completion or failure. It is all in status,
//! and it only ever holds pods back. What keeps a restart safe is the gates, which apply whatever it says.

use super::counts::{self, RolloutCounts};
use super::limits::RolloutLimits;
use super::under_way::Progress;
use super::{encoding, history, steering};
use crate::api::{Background, Gate, Outcome, Phase, RolloutStatus, StepKind, duration, last_completed, names, time};
use crate::plan::gates;
use crate::plan::output::{Blocked, PlanBuilder, frozen, is_budget_key};
use crate::plan::state::{ClusterState, Group, Slot, dedicated, hibernation, updates};
use crate::render::Desired;

pub fn advance(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) -> RolloutLimits {
    let cluster = &state.snapshot.cluster;
    let policy = &*state.policy;
    history::keep_revisions(state, desired, out);
    let request = steering::take(state, out);
    if let Some(at) = policy.restart_at().filter(|at| *at > state.snapshot.now) {
        out.notice(format!("Every pod is restarted from {} on.", time::text(at)));
        out.wake_at(at);
    }
    if steering::is_paused(state) {
        out.notice(format!("{} is set, and holds every rollout and restart.", names::PAUSED));
    }
    let rollout = current(state, out);
    let is_checked = rollout.as_ref().is_some_and(|it| it.current_step(policy).is_some() || it.background.is_some());
    for invalid in &state.unusable_analyses {
        match is_checked {
            true => out.block(Blocked::new(
                Gate::AnalysisAllowed,
                &invalid.field,
                invalid.to_string(),
                "Correct the ConfigMap, or the reference.",
            )),
            false => out.notice(format!("{invalid}. The next rollout will wait for it.")),
        }
    }
    let Some(rollout) = rollout else {
        history::note_if_settled(state, out);
        return RolloutLimits::between_rollouts(state);
    };
    let mut progress =
        Progress { state, policy, rollout, is_refused: is_checked && !state.unusable_analyses.is_empty(), out };
    if cluster.spec.frozen {
        progress.out.block(frozen("go on with the rollout"));
    } else {
        progress.follow_edited_steps();
        request.into_iter().for_each(|request| progress.steer(request));
        if hibernation::has_slept(state) {
            progress.begin_step_again();
            return progress.conclude();
        }
        progress.analyse_in_background();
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
    let mut stored = out.record_mut().rollout.take();
    for rollout in stored.iter_mut().filter(|it| encoding::past_seconds(&it.step_since, state.snapshot.now).is_none()) {
        rollout.step_since = time::text(state.snapshot.now);
    }
    if let Some(rollout) = stored.as_ref().filter(|rollout| !rollout.revision.is_empty()) {
        if rollout.revision == state.revision {
            return stored;
        }
        history::supersede(out);
    }
    let is_proven = last_completed(&out.record().history).is_some_and(|entry| entry.revision == state.revision);
    let is_updated = |group: &Group| match group.has_update_pending() {
        true => updates::is_approved(state, group),
        false => group.set.is_some_and(|set| set.is_updating()) && (group.has_outdated_pods() || !is_proven),
    };
    let begun = || RolloutStatus { step_since: time::text(state.snapshot.now), ..Default::default() };
    if !state.was_initialised || state.snapshot.cluster.spec.frozen {
        stored.filter(|rollout| rollout.revision.is_empty())
    } else if state.groups.iter().any(is_updated) {
        let policy = state.snapshot.cluster.spec.rollout();
        let steps = if is_proven { 0 } else { policy.steps.len() as u32 };
        let background = policy.analysis.as_ref().filter(|_| !is_proven).map(|_| Background::default());
        history::begin(state, out);
        if !is_proven && policy.has_checks() {
            out.record_mut().measurements.clear();
        }
        Some(RolloutStatus {
            revision: state.revision.into(),
            steps,
            background,
            steps_digest: encoding::steps_digest(policy),
            ..begun()
        })
    } else {
        let has_restarts = state.groups.iter().any(|group| counts::has_restarts(state, group));
        stored.filter(|rollout| rollout.revision.is_empty()).or_else(|| has_restarts.then(begun))
    }
}

impl Progress<'_> {
    /// Pods that slept have proved nothing, and what is measured while they wake says nothing about the update.
    fn begin_step_again(&mut self) {
        if !hibernation::is_waking(self.state) && !self.rollout.phase.has_failed() {
            self.go_to_step(self.rollout.step);
            self.rollout.background.iter_mut().for_each(|it| it.since.clear());
        }
    }

    fn is_complete(&self) -> bool {
        let is_going_back = self.rollout.phase.is_rollback() || self.state.is_rolling_back;
        !is_going_back && self.step().is_none() && self.has_arrived() && self.has_background_passed()
    }

    fn watch_deadline(&mut self) {
        let state = self.state;
        let is_due = !self.rollout.phase.has_failed()
            && !steering::is_paused(state)
            && !matches!(self.step(), Some(StepKind::Pause(_) | StepKind::Analysis(_)))
            && !self.is_refused
            && !self.rollout.awaits_background(self.policy)
            && (gates::window_open(state).is_ok() || state.sets().any(|(_, set)| set.is_updating()))
            && state.groups.iter().any(|group| counts::has_work(state, &self.rollout, group));
        let unpullable = state.snapshot.objects.pulls.failed_image();
        let is_hindered = !state.is_healthy()
            || unpullable.is_some()
            || state.snapshot.refusals.keys().any(|key| !is_budget_key(key))
            || dedicated::are_disturbed(state)
            || gates::coordinators_connected(state).is_err();
        if !is_due || !is_hindered || state.slots().any(Slot::is_making_progress) {
            return;
        }
        let updated = RolloutCounts::of(state, &self.rollout).up;
        let stored = state.stored_rollout().filter(|it| it.step_since == self.rollout.step_since);
        let earlier = stored
            .filter(|it| it.updated_pods >= updated)
            .and_then(|it| encoding::past_seconds(&it.idle_since, self.now()));
        let (since, allowed) = (earlier.unwrap_or(self.now()), self.policy.deadline_seconds());
        self.rollout.idle_since = time::text(since);
        if self.now() < since.saturating_add(allowed) {
            return self.out.wake_at(since.saturating_add(allowed));
        }
        let cause = unpullable.map(|image| format!(", as {image} cannot be pulled")).unwrap_or_default();
        let why = format!("it made no progress for {}{cause}", duration::format_seconds(allowed));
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
        let is_pausing = steering::is_paused(state)
            || matches!(self.step(), Some(StepKind::Pause(_)))
            || self.rollout.is_inconclusive(self.policy)
            || self.rollout.is_background_inconclusive(self.policy);
        self.rollout.phase = match self.rollout.phase {
            Phase::RollingBack if state.is_rolling_back && self.has_arrived() => Phase::RolledBack,
            Phase::Progressing | Phase::Paused if is_pausing => Phase::Paused,
            Phase::Paused => Phase::Progressing,
            phase => phase,
        };
        let counts = counts::show(state, &mut self.rollout);
        let has_moved = state.stored_rollout().is_none_or(|stored| stored.stage() != self.rollout.stage());
        if has_moved {
            self.out.require_live_read();
        }
        let limits = self.limits(&counts, has_moved);
        self.out.record_mut().rollout = Some(self.rollout);
        limits
    }
}
