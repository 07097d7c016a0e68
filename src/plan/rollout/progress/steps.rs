//! When a step is done. An analysis asks for one measurement at a time, and records each before it acts on it.

use serde_json::json;

use super::counts::{self, RolloutCounts};
use super::under_way::Progress;
use super::{encoding, steering};
use crate::api::{Analysis, Measurement, MeasurementResult, StepKind};
use crate::plan::input::{Measure, Reading};
use crate::render::digest;

const MOST_MEASUREMENTS: usize = 30;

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
        if self.state.stored_rollout().is_none_or(|stored| stored.stage() != rollout.stage()) {
            return false;
        }
        let taken = rollout.passed.saturating_add(rollout.failed);
        let steered = self.out.record().steered;
        let id = digest(json!([
            snapshot.cluster.uid(),
            rollout.revision,
            rollout.steps_digest,
            rollout.step,
            rollout.step_since,
            steered,
            taken
        ]));
        if let Some(reading) = snapshot.reading.as_ref().filter(|reading| reading.id == id) {
            return self.record(analysis, reading);
        }
        let last = self
            .out
            .record()
            .measurements
            .last()
            .filter(|_| taken > 0)
            .and_then(|it| encoding::past_seconds(&it.time, snapshot.now));
        if last.is_none_or(|last| self.has_come(last.saturating_add(analysis.interval_seconds()))) {
            self.out.measure(Measure { id, analysis: analysis.clone() });
        }
        false
    }

    fn record(&mut self, analysis: &Analysis, reading: &Reading) -> bool {
        let measurements = &mut self.out.record_mut().measurements;
        measurements.drain(..(measurements.len() + 1).saturating_sub(MOST_MEASUREMENTS));
        measurements.push(Measurement {
            step: self.rollout.step,
            time: encoding::time(self.state.snapshot.now),
            provider: analysis.provider().into(),
            result: reading.result,
            value: reading.value.clone(),
            message: reading.message.clone(),
        });
        match reading.result {
            MeasurementResult::Passed => self.rollout.passed += 1,
            MeasurementResult::Failed | MeasurementResult::Error => self.rollout.failed += 1,
        }
        if self.rollout.failed > analysis.failure_limit() {
            let (provider, number) = (analysis.provider(), self.rollout.step + 1);
            self.fail_by_policy(format!("the {provider} analysis of step {number} failed: {}", reading.message));
            return false;
        }
        self.rollout.passed >= analysis.count()
    }
}
