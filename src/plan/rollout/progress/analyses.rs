//! An analysis asks for one measurement at a time, and records each before it acts on it.

use serde_json::json;

use super::under_way::Progress;
use super::{counts, encoding};
use crate::api::analysis::Judgement;
use crate::api::variables::Variables;
use crate::api::{Analysis, Gate, Measurement, Tally, time};
use crate::plan::input::{Forbidden, Measure};
use crate::plan::output::Blocked;
use crate::render::digest;

/// Of the steps, and as many of the background.
const MOST_MEASUREMENTS: usize = 30;
const SECONDS_AFTER_AN_ERROR: i64 = 10;

/// The measurements of one analysis so far.
pub struct Series<'a> {
    pub analysis: &'a Analysis,
    pub tally: Tally,
    /// `None` in the background.
    pub step: Option<u32>,
    pub since: String,
}

impl Series<'_> {
    fn subject(&self) -> String {
        self.step.map_or("in the background".into(), |step| format!("of step {}", step + 1))
    }

    fn is_its(&self, measurement: &Measurement) -> bool {
        measurement.background == self.step.is_none()
    }
}

impl Progress<'_> {
    pub(super) fn variables(&self) -> Variables {
        let cluster = &self.state.snapshot.cluster;
        let mut variables =
            Variables { cluster: cluster.name().into(), namespace: cluster.namespace().into(), ..Default::default() };
        for group in &self.state.groups {
            let is_changed = self.rollout.groups.iter().any(|name| name == group.name);
            let has_template = is_changed && !group.has_update_pending() && counts::is_reported(group);
            for slot in group.slots.iter().filter(|slot| slot.member.is_some() && slot.live_pod().is_some()) {
                let is_updated = has_template && !slot.is_outdated;
                if is_updated { &mut variables.updated_pods } else { &mut variables.remaining_pods }
                    .push(slot.name.clone());
            }
        }
        variables
    }

    /// Returns the new tally if a result has come, and fails the rollout if that is one too many.
    pub(super) fn measure(&mut self, series: &Series) -> Option<Tally> {
        let (rollout, snapshot, tally) = (&self.rollout, self.state.snapshot, series.tally);
        let is_recorded = self.state.stored_rollout().is_some_and(|stored| stored.stage() == rollout.stage());
        if !is_recorded || series.analysis.config_map_key_ref.is_some() {
            return None;
        }
        let attempt = if tally.errors == 0 { json!(tally.taken()) } else { json!([tally.taken(), tally.errors]) };
        let (uid, steered) = (snapshot.cluster.uid(), series.step.map(|_| self.out.record().steered));
        let id =
            digest(json!([uid, rollout.revision, rollout.steps_digest, series.step, series.since, steered, attempt]));
        match snapshot.readings.iter().find(|reading| reading.id == id).map(|reading| &reading.outcome) {
            Some(Ok(judgement)) => return Some(self.record(series, judgement)),
            Some(Err(Forbidden { why, advice })) => {
                let object =
                    series.step.map_or("spec.rollout.analysis".into(), |it| format!("spec.rollout.steps[{it}]"));
                let message = format!("the analysis {} is not made, since {why}", series.subject());
                self.out.block(Blocked::new(Gate::AnalysisAllowed, object, message, advice));
                self.is_refused = true;
            }
            None => {}
        }
        let longest = if tally.errors > 0 { SECONDS_AFTER_AN_ERROR } else { i64::MAX };
        let last =
            self.out.record().measurements.iter().rfind(|it| series.is_its(it)).filter(|_| tally != Tally::default());
        // A step comes when its author says. A pod that has only just come up has no metrics yet.
        let last = last.map(|it| &it.time).or(series.step.is_none().then_some(&series.since));
        let due = last.and_then(|it| encoding::past_seconds(it, snapshot.now));
        if due.is_none_or(|last| self.has_come(last.saturating_add(series.analysis.interval_seconds().min(longest)))) {
            self.out.measure(Measure { id, analysis: self.variables().fill(series.analysis) });
        }
        None
    }

    fn record(&mut self, series: &Series, reading: &Judgement) -> Tally {
        let (measurements, analysis) = (&mut self.out.record_mut().measurements, series.analysis);
        let surplus =
            (measurements.iter().filter(|it| series.is_its(it)).count() + 1).saturating_sub(MOST_MEASUREMENTS);
        measurements.extract_if(.., |it| series.is_its(it)).take(surplus).for_each(drop);
        measurements.push(Measurement {
            step: self.rollout.step,
            background: series.step.is_none(),
            time: time::text(self.state.snapshot.now),
            provider: analysis.provider().into(),
            result: reading.result,
            value: reading.value.clone(),
            message: reading.message.clone(),
        });
        let tally = series.tally.with(reading.result);
        let what = match () {
            () if tally.errors > analysis.consecutive_error_limit() => "keeps getting no answer",
            () if tally.failed > analysis.failure_limit() => "failed",
            () => return tally,
        };
        self.fail_by_policy(format!(
            "the {} analysis {} {what}: {}",
            analysis.provider(),
            series.subject(),
            reading.message
        ));
        tally
    }
}
