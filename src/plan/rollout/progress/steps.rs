//! When a step is done. An analysis asks for one measurement at a time, and records each before it acts on it.

use serde_json::json;

use super::counts::{self, RolloutCounts};
use super::under_way::Progress;
use super::{encoding, steering};
use crate::api::analysis::Judgement;
use crate::api::{Analysis, Gate, Measurement, MeasurementResult, StepKind, time};
use crate::plan::input::{Forbidden, Measure};
use crate::plan::output::Blocked;
use crate::render::digest;

const MOST_MEASUREMENTS: usize = 30;
const SECONDS_AFTER_AN_ERROR: i64 = 10;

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

    fn has_come(&mut self, moment: i64) -> bool {
        if self.now() < moment {
            self.out.wake_at(moment);
        }
        self.now() >= moment
    }

    fn analyse(&mut self, analysis: &Analysis) -> bool {
        let (rollout, snapshot) = (&self.rollout, self.state.snapshot);
        let is_recorded = self.state.stored_rollout().is_some_and(|stored| stored.stage() == rollout.stage());
        if !is_recorded || rollout.is_inconclusive(self.policy) {
            return false;
        }
        let taken = rollout.passed.saturating_add(rollout.failed).saturating_add(rollout.inconclusive);
        let attempt = if rollout.errors == 0 { json!(taken) } else { json!([taken, rollout.errors]) };
        let (uid, steered) = (snapshot.cluster.uid(), self.out.record().steered);
        let id = digest(json!([
            uid,
            rollout.revision,
            rollout.steps_digest,
            rollout.step,
            rollout.step_since,
            steered,
            attempt
        ]));
        match snapshot.reading.as_ref().filter(|reading| reading.id == id).map(|reading| &reading.outcome) {
            Some(Ok(judgement)) => return self.record(analysis, judgement),
            Some(Err(Forbidden { why, advice })) => {
                let (object, number) = (format!("spec.rollout.steps[{}]", rollout.step), rollout.step + 1);
                let message = format!("the analysis of step {number} is not made, since {why}");
                self.out.block(Blocked::new(Gate::AnalysisAllowed, object, message, advice));
            }
            None => {}
        }
        let longest = if rollout.errors > 0 { SECONDS_AFTER_AN_ERROR } else { i64::MAX };
        let last = self.out.record().measurements.last().filter(|_| taken > 0 || rollout.errors > 0);
        let last = last.and_then(|it| encoding::past_seconds(&it.time, snapshot.now));
        if last.is_none_or(|last| self.has_come(last.saturating_add(analysis.interval_seconds().min(longest)))) {
            self.out.measure(Measure { id, analysis: analysis.clone() });
        }
        false
    }

    fn record(&mut self, analysis: &Analysis, reading: &Judgement) -> bool {
        let measurements = &mut self.out.record_mut().measurements;
        measurements.drain(..(measurements.len() + 1).saturating_sub(MOST_MEASUREMENTS));
        measurements.push(Measurement {
            step: self.rollout.step,
            time: time::text(self.state.snapshot.now),
            provider: analysis.provider().into(),
            result: reading.result,
            value: reading.value.clone(),
            message: reading.message.clone(),
        });
        let rollout = &mut self.rollout;
        rollout.errors = if reading.result == MeasurementResult::Error { rollout.errors + 1 } else { 0 };
        match reading.result {
            MeasurementResult::Passed => rollout.passed += 1,
            MeasurementResult::Failed => rollout.failed += 1,
            MeasurementResult::Inconclusive => rollout.inconclusive += 1,
            MeasurementResult::Error => {}
        }
        let what = match rollout.errors {
            errors if errors > analysis.consecutive_error_limit() => "keeps getting no answer",
            _ if rollout.failed > analysis.failure_limit() => "failed",
            _ => return rollout.passed >= analysis.count(),
        };
        let (provider, number) = (analysis.provider(), rollout.step + 1);
        self.fail_by_policy(format!("the {provider} analysis of step {number} {what}: {}", reading.message));
        false
    }
}
