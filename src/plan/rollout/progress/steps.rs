//! When a step is done.

use super::analyses::Series;
use super::counts::{self, RolloutCounts};
use super::under_way::Progress;
use super::{encoding, steering};
use crate::api::{Analysis, StepKind};

impl Progress<'_> {
    pub(super) fn take_steps(&mut self) {
        while let Some(step) = self.step().filter(|_| !self.rollout.phase.has_failed() && !self.state.is_rolling_back) {
            if steering::is_paused(self.state) || !self.is_done(step) {
                return;
            }
            self.go_to_step(self.rollout.step + 1);
        }
    }

    fn is_done(&mut self, step: StepKind) -> bool {
        let state = self.state;
        let is_settled =
            || state.is_healthy() && state.groups.iter().all(|it| it.has_update_pending() || counts::is_reported(it));
        let counts = || RolloutCounts::of(state, &self.rollout);
        match step {
            StepKind::Pods(count) => is_settled() && counts().up >= count.min(counts().pods),
            StepKind::Groups(count) => is_settled() && counts().finished >= count.min(counts().groups),
            StepKind::Pause(None) => false,
            StepKind::Pause(Some(length)) => self.has_come(self.pause_end(length)),
            StepKind::Analysis(analysis) => self.analyse(analysis),
        }
    }

    pub(super) fn pause_end(&self, length: i64) -> i64 {
        encoding::past_seconds(&self.rollout.step_since, self.now()).unwrap_or(0).saturating_add(length)
    }

    fn analyse(&mut self, analysis: &Analysis) -> bool {
        if self.rollout.is_inconclusive(self.policy) {
            return false;
        }
        let (tally, step) = (self.rollout.tally(), self.rollout.step);
        let series = Series { analysis, tally, step: Some(step), since: self.rollout.step_since.clone() };
        let Some(tally) = self.measure(&series) else { return false };
        self.rollout.set_tally(tally);
        !self.rollout.phase.has_failed() && tally.passed >= analysis.count()
    }
}
