//! When a step is done. An analysis asks for one measurement at a time, and records each before it acts on it.

use serde_json::json;

use super::tally::{Tally, is_reported};
use super::{Course, seconds, steering, time};
use crate::api::{Analysis, Measurement, MeasurementResult, StepKind};
use crate::render::digest;

const MOST_MEASUREMENTS: usize = 30;

/// A measurement that is due. Its `id` stays the same until status has its result, in whichever process.
#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    pub id: String,
    pub analysis: Analysis,
}

/// What came of a `Measure`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub id: String,
    pub result: MeasurementResult,
    pub value: String,
    pub message: String,
}

impl Course<'_> {
    pub(super) fn take_steps(&mut self) {
        while let Some(step) = self.step().filter(|_| !self.state.phase.has_failed() && !self.fleet.is_rolling_back) {
            if steering::is_paused(self.fleet) || !self.is_done(step) {
                return;
            }
            self.go_to_step(self.state.step + 1);
        }
    }

    fn is_done(&mut self, step: StepKind) -> bool {
        let fleet = self.fleet;
        let is_settled =
            || fleet.is_healthy() && fleet.groups.iter().all(|it| it.has_update_pending() || is_reported(it));
        let tally = || Tally::of(fleet, &self.state);
        match step {
            StepKind::Pods(count) => is_settled() && tally().up >= count.min(tally().pods),
            StepKind::Groups(count) => is_settled() && tally().finished >= count.min(tally().groups),
            StepKind::Pause(None) => false,
            StepKind::Pause(Some(length)) => self.has_come(self.pause_end(length)),
            StepKind::Analysis(analysis) => self.analyse(analysis),
        }
    }

    pub(super) fn pause_end(&self, length: i64) -> i64 {
        seconds(&self.state.step_since).unwrap_or(0).saturating_add(length)
    }

    fn has_come(&mut self, moment: i64) -> bool {
        if self.now() < moment {
            self.draft.wake_at(moment);
        }
        self.now() >= moment
    }

    fn analyse(&mut self, analysis: &Analysis) -> bool {
        let (state, snapshot) = (&self.state, self.fleet.snapshot);
        if self.fleet.stored_rollout().is_none_or(|stored| stored.stage() != state.stage()) {
            return false;
        }
        let taken = state.passed.saturating_add(state.failed);
        let steered = self.draft.record().steered;
        let id = digest(json!([
            snapshot.cluster.uid(),
            state.revision,
            state.steps_digest,
            state.step,
            state.step_since,
            steered,
            taken
        ]));
        if let Some(reading) = snapshot.reading.as_ref().filter(|reading| reading.id == id) {
            return self.record(analysis, reading);
        }
        let last = self.draft.record().measurements.last().filter(|_| taken > 0).and_then(|it| seconds(&it.time));
        if last.is_none_or(|last| self.has_come(last.saturating_add(analysis.interval_seconds()))) {
            self.draft.measure(Measure { id, analysis: analysis.clone() });
        }
        false
    }

    fn record(&mut self, analysis: &Analysis, reading: &Reading) -> bool {
        let measurements = &mut self.draft.record_mut().measurements;
        measurements.drain(..(measurements.len() + 1).saturating_sub(MOST_MEASUREMENTS));
        measurements.push(Measurement {
            step: self.state.step,
            time: time(self.fleet.snapshot.now),
            provider: analysis.provider().into(),
            result: reading.result,
            value: reading.value.clone(),
            message: reading.message.clone(),
        });
        match reading.result {
            MeasurementResult::Passed => self.state.passed += 1,
            MeasurementResult::Failed | MeasurementResult::Error => self.state.failed += 1,
        }
        if self.state.failed > analysis.failure_limit() {
            let (provider, number) = (analysis.provider(), self.state.step + 1);
            self.fail_by_policy(format!("the {provider} analysis of step {number} failed: {}", reading.message));
            return false;
        }
        self.state.passed >= analysis.count()
    }
}
