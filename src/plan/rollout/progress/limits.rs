//! What the progress of a rollout lets the other stages do.

use super::steering;
use crate::api::Gate;
use crate::plan::output::{Blocked, Verdict};
use crate::plan::state::ClusterState;

#[derive(Default)]
pub struct RolloutLimits {
    /// Nothing is restarted, and no template changed, except to correct a broken pod.
    pub hold: Option<Blocked>,
    /// The spec has failed, so it is no correction either, and approvals for it lapse.
    pub is_known_bad: bool,
    /// Status has yet to say which groups this rollout changes, so its steps would not count a correction.
    pub is_unbegun: bool,
    /// How many more pods and groups the current step takes; `None` for any number.
    pub(super) pods: Option<u32>,
    pub(super) groups: Option<u32>,
}

impl RolloutLimits {
    /// The next plan begins a rollout if there is anything to restart, and says what holds it.
    pub fn between_rollouts(state: &ClusterState) -> Self {
        // A freeze holds more, and says so itself.
        let is_held = steering::is_paused(state) && !state.snapshot.cluster.spec.frozen;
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
    pub fn may_update_pod(&self, state: &ClusterState, so_far: u32) -> Verdict {
        state.gate(self.pods.is_some_and(|left| left <= so_far).then(step_is_full))
    }

    pub fn may_start_group(&self, state: &ClusterState) -> Verdict {
        self.may_restart()?;
        state.gate((self.pods == Some(0) || self.groups == Some(0)).then(step_is_full))
    }
}

pub fn recording() -> Blocked {
    Blocked::waiting(Gate::ChangesApplied, "status.rollout", "the rollout moves to its next step")
}

fn step_is_full() -> Blocked {
    Blocked::waiting(Gate::StepAllows, "spec.rollout.steps", "the current step ends once the cluster is healthy")
}
