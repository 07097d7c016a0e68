//! What the course of a rollout lets the other concerns do, and what status says while it holds them back.

use super::tally::{Tally, has_restarts};
use super::{Course, steering, time};
use crate::api::{Gate, Outcome, Phase, Steering, StepKind, names};
use crate::plan::action::Kind;
use crate::plan::draft::Blocked;
use crate::plan::fleet::{Fleet, Group};
use crate::plan::gates::Verdict;

#[derive(Default)]
pub(in crate::plan) struct Permit {
    /// Nothing is restarted, and no template changed, except to correct a broken pod.
    pub hold: Option<Blocked>,
    /// The spec has failed, so it is no correction either, and approvals for it lapse.
    pub is_known_bad: bool,
    /// Status has yet to say which groups this rollout changes, so its steps would not count a correction.
    pub is_unbegun: bool,
    /// How many more pods and groups the current step takes; `None` for any number.
    pods: Option<u32>,
    groups: Option<u32>,
}

impl Permit {
    /// The next plan begins a rollout if there is anything to restart, and says what holds it.
    pub fn between_rollouts(fleet: &Fleet) -> Self {
        // A freeze holds more, and says so itself.
        let is_held = steering::is_paused(fleet) && !fleet.snapshot.cluster.spec.frozen;
        Self { hold: is_held.then(recording), ..Self::default() }
    }

    pub fn or_held_by(self, hold: Option<Blocked>) -> Self {
        Self { hold: self.hold.or(hold), ..self }
    }

    pub fn or_known_bad(self, is_known_bad: bool) -> Self {
        Self { is_known_bad: self.is_known_bad || is_known_bad, ..self }
    }

    pub fn may_restart(&self) -> Verdict {
        self.hold.clone().map_or(Ok(()), Err)
    }

    /// `so_far` counts the pods that this plan already updates.
    pub fn may_update_pod(&self, fleet: &Fleet, so_far: u32) -> Verdict {
        fleet.gate(self.pods.is_some_and(|left| left <= so_far).then(step_is_full))
    }

    pub fn may_start_group(&self, fleet: &Fleet) -> Verdict {
        self.may_restart()?;
        fleet.gate((self.pods == Some(0) || self.groups == Some(0)).then(step_is_full))
    }
}

fn recording() -> Blocked {
    Blocked::waiting(Gate::ChangesApplied, "status.rollout", "the rollout moves to its next step")
}

fn step_is_full() -> Blocked {
    Blocked::waiting(Gate::StepAllows, "spec.rollout.steps", "the current step ends once the cluster is healthy")
}

/// Whether a group is half-way to a template that the spec has left behind, and that no step or analysis now vouches
/// for. Its pods wait for the next template.
pub(in crate::plan) fn is_held_as_stale(fleet: &Fleet, group: &Group) -> bool {
    let cluster = &fleet.snapshot.cluster;
    let has_failure = || {
        let latest = cluster.status.iter().flat_map(|status| status.history.iter().rev());
        let mut unproven = latest.map(|entry| entry.outcome).take_while(|outcome| *outcome != Outcome::Completed);
        unproven.any(|outcome| matches!(outcome, Outcome::Failed | Outcome::Aborted))
    };
    group.has_other_revision()
        && group.set.is_some_and(|set| set.is_updating())
        && (!cluster.spec.rollout().steps.is_empty() || has_failure())
}

impl Course<'_> {
    pub(super) fn permit(&mut self, tally: &Tally, has_moved: bool) -> Permit {
        let (fleet, phase) = (self.fleet, self.state.phase);
        let is_going_back = phase.is_rollback() && fleet.is_rolling_back;
        if is_going_back {
            self.draft.block(self.rolled_back());
        }
        let failure = (phase.has_failed() && !is_going_back).then(|| self.failed(has_moved));
        let hold = failure.into_iter().chain(self.paused()).chain(self.waiting_step());
        let hold = hold.into_iter().find_map(|blocked| fleet.gate(Some(blocked)).err());
        self.draft.block_all(hold.clone());

        // Another process, or this one after a crash, must find the same step.
        let is_leaving_rollback = fleet.is_rolling_back && !phase.is_rollback();
        let is_unrecorded = (has_moved && self.state.steps > 0) || is_leaving_rollback || steering::is_requested(fleet);
        let step = self.step().filter(|_| !is_going_back);
        let left = |wanted: u32, done: u32| wanted.saturating_sub(done);
        Permit {
            is_known_bad: hold.as_ref().is_some_and(|it| it.is_stalled) && !self.is_restart(),
            is_unbegun: self.state.steps > 0
                && fleet.stored_rollout().is_none_or(|stored| stored.revision != self.state.revision),
            hold: hold.or_else(|| is_unrecorded.then(recording)),
            pods: match step {
                Some(StepKind::Pods(count)) => Some(left(count, tally.taken)),
                Some(StepKind::Groups(count)) if tally.finished >= count => Some(0),
                _ => None,
            },
            groups: if let Some(StepKind::Groups(count)) = step { Some(left(count, tally.started)) } else { None },
        }
    }

    fn command(&self, request: Steering) -> String {
        let cluster = Kind::Cluster.named(self.fleet.snapshot.cluster.name());
        self.fleet.annotate_command(&cluster, names::ROLLOUT, request.name())
    }

    fn rolled_back(&self) -> Blocked {
        let verb = if self.state.phase == Phase::RolledBack { "was rolled back" } else { "is being rolled back" };
        let to = self.way_back().map(|entry| format!(" to revision {} ({})", entry.revision, entry.image));
        let message = format!("the update {verb}{}, because {}", to.unwrap_or_default(), self.state.failure);
        let advice = format!("Change the spec, or try it again: {}", self.command(Steering::Retry));
        Blocked::new(Gate::NotRolledBack, "status.rollout", message, advice)
    }

    fn failed(&self, has_moved: bool) -> Blocked {
        let mut message = format!("the rollout has stopped, because {}", self.state.failure);
        let mut advice = format!("Correct the spec and approve it, or try again: {}", self.command(Steering::Retry));
        match self.way_back() {
            Some(_) if self.state.phase.is_rollback() && has_moved => return self.rolled_back(),
            Some(entry) if self.state.phase.is_rollback() => {
                let stored = names::revision(self.fleet.snapshot.cluster.name(), &entry.revision);
                message += &format!("; it cannot be rolled back without a usable {}", Kind::Config.named(&stored));
            }
            Some(_) => advice += &format!(". To roll back: {}", self.command(Steering::Abort)),
            None => {}
        }
        Blocked::new(Gate::RolloutNotFailed, "status.rollout", message, advice)
    }

    fn paused(&self) -> Option<Blocked> {
        let is_at_rest = self.state.phase == Phase::RolledBack
            && !self.fleet.groups.iter().any(|group| has_restarts(self.fleet, group));
        (steering::is_paused(self.fleet) && !is_at_rest).then(|| {
            let advice = format!("Remove the annotation, or: {}", self.command(Steering::Promote));
            Blocked::new(Gate::NotPaused, "status.rollout", format!("{} holds the rollout", names::PAUSED), advice)
        })
    }

    fn waiting_step(&self) -> Option<Blocked> {
        let (state, object) = (&self.state, "spec.rollout.steps");
        let step = format!("step {} of {}", state.step + 1, state.steps);
        match self.step().filter(|_| !state.phase.has_failed())? {
            StepKind::Pods(_) | StepKind::Groups(_) => None,
            StepKind::Pause(None) => {
                let advice = format!("Go on: {}", self.command(Steering::Promote));
                Some(Blocked::new(Gate::Promoted, object, format!("{step} waits to be promoted"), advice))
            }
            StepKind::Pause(Some(length)) => {
                let message = format!("{step} pauses until {}", time(self.pause_end(length)));
                Some(Blocked::waiting(Gate::PauseElapsed, object, message))
            }
            StepKind::Analysis(analysis) => {
                let (provider, passed, count) = (analysis.provider(), state.passed, analysis.count());
                let message = format!("{step} is a {provider} analysis; {passed} of {count} measurements have passed");
                Some(Blocked::waiting(Gate::AnalysisPassed, object, message))
            }
        }
    }
}
