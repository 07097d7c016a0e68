//! `spec.rollout.analysis`, which measures beside the steps. It holds a rollout only where it cannot judge, and at the end.

use super::analyses::Series;
use super::counts::RolloutCounts;
use super::under_way::Progress;
use crate::api::{Gate, Steering, time, variables};
use crate::plan::output::Blocked;
use crate::plan::state::Ask;

const FIELD: &str = "spec.rollout.analysis";

impl Progress<'_> {
    fn has_nothing_to_compare(&self) -> bool {
        self.policy.analysis.as_ref().is_some_and(variables::needs_remaining_pods)
            && self.variables().remaining_pods.is_empty()
    }

    pub(super) fn analyse_in_background(&mut self) {
        let Some((analysis, mut so_far)) = self.policy.analysis.as_ref().zip(self.rollout.background.clone()) else {
            return;
        };
        let has_stopped = self.rollout.phase.has_failed() || self.rollout.is_background_inconclusive(self.policy);
        if has_stopped || self.state.is_rolling_back || self.has_nothing_to_compare() {
            return;
        }
        if !so_far.since.is_empty() {
            let series = Series { analysis, tally: so_far.tally, step: None, since: so_far.since.clone() };
            so_far.tally = self.measure(&series).unwrap_or(so_far.tally);
        } else if RolloutCounts::of(self.state, &self.rollout).up > 0 {
            so_far.since = time::text(self.now());
        }
        self.rollout.background = Some(so_far);
    }

    pub(super) fn has_background_passed(&self) -> bool {
        (self.rollout.lacking_passes(self.policy) == 0 || self.has_nothing_to_compare())
            && !self.rollout.is_background_inconclusive(self.policy)
    }

    pub(super) fn waiting_background(&self) -> Option<Blocked> {
        let ask = |gate, message, advice| {
            self.state.asking(Ask::Steer(Steering::Promote), Blocked::new(gate, FIELD, message, advice))
        };
        if self.rollout.phase.has_failed() {
            return None;
        }
        if self.rollout.is_background_inconclusive(self.policy) {
            let why = self.out.record().measurements.iter().rfind(|it| it.background).map_or("", |it| &it.message);
            let advice = "Decide: retry measures again, and abort rolls back. To go on without it";
            return Some(ask(
                Gate::AnalysisConclusive,
                format!("the analysis in the background was inconclusive: {why}"),
                advice,
            ));
        }
        let count = self.policy.analysis.as_ref().filter(|_| self.rollout.awaits_background(self.policy))?.count();
        let passed = count - self.rollout.lacking_passes(self.policy);
        let message = format!("the analysis in the background has passed {passed} of {count} measurements");
        Some(ask(Gate::AnalysisPassed, message, "It goes on by itself. To go on without it"))
    }
}
