//! A rollout that is under way, and how steering and failure move it.

use super::{counts, encoding, history};
use crate::api::{
    Background, HistoryEntry, OnFailure, Outcome, Phase, Rollout, RolloutStatus, Steering, StepKind, Tally,
    last_completed, time,
};
use crate::plan::output::PlanBuilder;
use crate::plan::state::{ClusterState, Group, former_etcd};

/// One plan's work on a rollout that is under way.
pub struct Progress<'a> {
    pub state: &'a ClusterState<'a>,
    pub policy: &'a Rollout,
    pub rollout: RolloutStatus,
    /// Whether a measurement that is due may not be taken.
    pub is_refused: bool,
    pub out: &'a mut PlanBuilder,
}

impl<'a> Progress<'a> {
    pub fn now(&self) -> i64 {
        self.state.snapshot.now
    }

    pub fn has_come(&mut self, moment: i64) -> bool {
        if self.now() < moment {
            self.out.wake_at(moment);
        }
        self.now() >= moment
    }

    pub fn is_restart(&self) -> bool {
        self.rollout.revision.is_empty()
    }

    pub fn step(&self) -> Option<StepKind<'a>> {
        self.rollout.current_step(self.policy)
    }

    pub fn go_to_step(&mut self, step: u32) {
        let rollout = &mut self.rollout;
        (rollout.step, rollout.step_since) = (step, time::text(self.state.snapshot.now));
        rollout.set_tally(Tally::default());
    }

    pub fn take_up_again(&mut self) {
        (self.rollout.phase, self.rollout.failure) = (Phase::Progressing, String::new());
        history::set_outcome(self.out, &self.rollout, Outcome::InProgress);
    }

    /// The steps count pods in all, so taking them again repeats only the pauses and analyses.
    pub fn follow_edited_steps(&mut self) {
        let digest = encoding::steps_digest(self.state.snapshot.cluster.spec.rollout());
        if !self.is_restart() && self.rollout.steps_digest != digest {
            let is_proven = self.rollback_target().is_none() && last_completed(&self.out.record().history).is_some();
            self.rollout.steps = if is_proven { 0 } else { self.policy.steps.len() as u32 };
            self.rollout.background =
                self.policy.analysis.as_ref().filter(|_| !is_proven).map(|_| Background::default());
            self.rollout.steps_digest = digest;
            self.go_to_step(0);
            self.take_up_again();
        }
    }

    pub fn steer(&mut self, request: Steering) {
        let (phase, step) = (self.rollout.phase, self.rollout.step);
        let next = match request {
            _ if !request.applies_to(&self.rollout, self.policy) => return,
            Steering::Abort => return self.fail("it was aborted".into(), Outcome::Aborted, true),
            Steering::Retry if phase.is_rollback() => 0,
            Steering::Retry => step,
            Steering::Promote if self.rollout.awaits_background(self.policy) => {
                self.rollout.background = None;
                step
            }
            Steering::Promote => step + 1,
            Steering::PromoteAll => {
                self.rollout.background = None;
                self.rollout.steps
            }
        };
        if request == Steering::Retry || phase.has_failed() {
            self.rollout.background.iter_mut().for_each(|it| *it = Background::default());
        }
        // A failure withdrew the approvals that were waiting on the sets.
        self.rollout.approved |= phase.has_failed() && !self.is_restart();
        self.go_to_step(next);
        self.take_up_again();
    }

    pub fn rollback_target(&self) -> Option<&HistoryEntry> {
        last_completed(&self.out.record().history)
            .filter(|it| !self.is_restart() && it.revision != self.rollout.revision)
    }

    pub fn fail(&mut self, why: String, outcome: Outcome, rolls_back: bool) {
        if self.rollout.failure.is_empty() {
            self.rollout.failure = why;
            history::set_outcome(self.out, &self.rollout, outcome);
        }
        // The keys are in the spec's etcd by now, and those in the earlier one may be out of date.
        let snapshot = self.state.snapshot;
        let rolls_back = rolls_back && former_etcd::other_kind(&snapshot.cluster, &snapshot.objects).is_none();
        self.rollout.phase =
            if rolls_back && self.rollback_target().is_some() { Phase::RollingBack } else { Phase::Failed };
    }

    pub fn fail_by_policy(&mut self, why: String) {
        self.fail(why, Outcome::Failed, self.policy.on_failure == Some(OnFailure::Rollback));
    }

    pub fn has_arrived(&self) -> bool {
        let is_done = |group: &Group| match self.is_restart() {
            true => !counts::has_restarts(self.state, group),
            false => !group.has_update_pending() && counts::is_reported(group) && !group.has_outdated_pods(),
        };
        self.state.is_healthy() && self.state.groups.iter().all(is_done)
    }
}
