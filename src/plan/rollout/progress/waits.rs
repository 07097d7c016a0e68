//! What holds a rollout at its step, and what status says meanwhile.

use super::counts::{self, RolloutCounts};
use super::limits::{self, RolloutLimits};
use super::steering;
use super::under_way::Progress;
use crate::api::{Gate, Phase, Steering, StepKind, names, time};
use crate::plan::output::{Blocked, Kind};
use crate::plan::state::Ask;

impl Progress<'_> {
    pub(super) fn limits(&mut self, counts: &RolloutCounts, has_moved: bool) -> RolloutLimits {
        let (state, phase) = (self.state, self.rollout.phase);
        let is_going_back = phase.is_rollback() && state.is_rolling_back;
        if is_going_back {
            self.out.block(self.rolled_back());
        }
        let failure = (phase.has_failed() && !is_going_back).then(|| self.failed(has_moved));
        let hold = failure
            .into_iter()
            .chain(self.paused())
            .chain(self.waiting_background())
            .chain(self.waiting_step())
            .chain(self.unjudged());
        let hold = hold.into_iter().find_map(|blocked| state.gate(Some(blocked)).err());
        self.out.block_all(hold.clone());

        // Another process, or this one after a crash, must find the same step.
        let is_leaving_rollback = state.is_rolling_back && !phase.is_rollback();
        let is_unrecorded =
            (has_moved && self.rollout.is_checked()) || is_leaving_rollback || steering::is_requested(state);
        let step = self.step().filter(|_| !is_going_back);
        let left = |wanted: u32, done: u32| wanted.saturating_sub(done);
        let of_step = match step {
            Some(StepKind::Pods(count)) => Some(left(count, counts.taken)),
            Some(StepKind::Groups(count)) if counts.finished >= count => Some(0),
            _ => None,
        };
        let kept = Some(self.rollout.pods_kept_to_compare(self.policy)).filter(|kept| *kept > 0 && !is_going_back);
        RolloutLimits {
            is_known_bad: hold.as_ref().is_some_and(|it| it.is_stalled) && !self.is_restart(),
            is_unbegun: self.rollout.is_checked()
                && state.stored_rollout().is_none_or(|stored| stored.revision != self.rollout.revision),
            hold: hold.or_else(|| is_unrecorded.then(limits::recording)),
            pods: of_step.into_iter().chain(kept.map(|kept| left(counts.pods, counts.taken + kept))).min(),
            groups: if let Some(StepKind::Groups(count)) = step { Some(left(count, counts.started)) } else { None },
        }
    }

    fn asking(&self, request: Steering, gate: Gate, message: String, advice: &str) -> Blocked {
        let is_step =
            matches!(gate, Gate::Promoted | Gate::PauseElapsed | Gate::AnalysisPassed | Gate::AnalysisConclusive);
        let object = if is_step { "spec.rollout.steps" } else { "status.rollout" };
        self.state.asking(Ask::Steer(request), Blocked::new(gate, object, message, advice))
    }

    fn rolled_back(&self) -> Blocked {
        let verb = if self.rollout.phase == Phase::RolledBack { "was rolled back" } else { "is being rolled back" };
        let to = self.rollback_target().map(|entry| format!(" to revision {} ({})", entry.revision, entry.image));
        let message = format!("the update {verb}{}, because {}", to.unwrap_or_default(), self.rollout.failure);
        self.asking(Steering::Retry, Gate::NotRolledBack, message, "Change the spec, or try it again")
    }

    fn failed(&self, has_moved: bool) -> Blocked {
        let mut message = format!("the rollout has stopped, because {}", self.rollout.failure);
        let mut otherwise = String::new();
        match self.rollback_target() {
            Some(_) if self.rollout.phase.is_rollback() && has_moved => return self.rolled_back(),
            Some(entry) if self.rollout.phase.is_rollback() => {
                let stored = names::revision(self.state.snapshot.cluster.name(), &entry.revision);
                message += &format!("; it cannot be rolled back without a usable {}", Kind::Config.named(&stored));
            }
            Some(_) => otherwise = format!(". To roll back: {}", self.state.command(Ask::Steer(Steering::Abort))),
            None => {}
        }
        let advice = "Correct the spec and approve it, or try again";
        let blocked = self.asking(Steering::Retry, Gate::RolloutNotFailed, message, advice);
        Blocked { advice: blocked.advice + &otherwise, ..blocked }
    }

    fn paused(&self) -> Option<Blocked> {
        let is_at_rest = self.rollout.phase == Phase::RolledBack
            && !self.state.groups.iter().any(|group| counts::has_restarts(self.state, group));
        (steering::is_paused(self.state) && !is_at_rest).then(|| {
            let message = format!("{} holds the rollout", names::PAUSED);
            self.asking(Steering::Promote, Gate::NotPaused, message, "Remove the annotation, or")
        })
    }

    /// Its own blocker says why. This one does not stall, or it would hold corrections too.
    fn unjudged(&self) -> Option<Blocked> {
        let message = "the rollout goes on once its analyses can be made";
        (self.is_refused && !self.rollout.phase.has_failed())
            .then(|| Blocked::waiting(Gate::AnalysisPassed, "status.rollout", message))
    }

    fn waiting_step(&self) -> Option<Blocked> {
        let (rollout, goes_on) = (&self.rollout, "It goes on by itself. To go on now");
        let (gate, what, advice) = match self.step().filter(|_| !rollout.phase.has_failed())? {
            StepKind::Pods(_) | StepKind::Groups(_) => return None,
            StepKind::Pause(None) => (Gate::Promoted, "waits to be promoted".into(), "Go on"),
            StepKind::Pause(Some(length)) => {
                (Gate::PauseElapsed, format!("pauses until {}", time::text(self.pause_end(length))), goes_on)
            }
            StepKind::Analysis(_) if rollout.is_inconclusive(self.policy) => {
                let why = self.out.record().measurements.iter().rfind(|it| !it.background).map_or("", |it| &it.message);
                let advice = "Decide: retry measures again, and abort rolls back. To go on";
                (Gate::AnalysisConclusive, format!("is an analysis that was inconclusive: {why}"), advice)
            }
            StepKind::Analysis(analysis) => {
                let (provider, passed, count) = (analysis.provider(), rollout.passed, analysis.count());
                let what = format!("is a {provider} analysis; {passed} of {count} measurements have passed");

                (
                    Gate::AnalysisPassed,
                    what,
                    if self.is_refused { "It is refused for now. To go on without it" } else { goes_on },
                )
            }
        };
        let message = format!("step {} of {} {what}", rollout.step + 1, rollout.steps);
        Some(self.asking(Steering::Promote, gate, message, advice))
    }
}
