//! What a person can ask of the operator, and when each request applies.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Phase, Rollout, RolloutStatus, Steering, StepKind};

/// What opens a gate. Its advice says the same to people.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Remedy {
    #[default]
    Other,
    Wait,
    Update,
    Promote,
    Retry,
    Restore,
    Replace,
    AcceptDataLoss,
    ShortenRetention,
    TakeOverKeys,
    CancelMove,
    MoveEtcd,
}

impl RolloutStatus {
    /// `None` once no step is left.
    pub fn current_step<'a>(&self, policy: &'a Rollout) -> Option<StepKind<'a>> {
        let index = Some(self.step).filter(|index| *index < self.steps)?;
        Some(policy.steps.get(index as usize)?.kind())
    }

    /// Whether its analysis has stopped measuring, and waits for a person.
    pub fn is_inconclusive(&self, policy: &Rollout) -> bool {
        matches!(self.current_step(policy), Some(StepKind::Analysis(it)) if self.inconclusive > it.inconclusive_limit())
    }
}

impl Steering {
    /// Whether it would move this rollout. The operator drops a request that would not.
    pub fn applies_to(self, rollout: &RolloutStatus, policy: &Rollout) -> bool {
        let step = rollout.current_step(policy);
        match self {
            Self::Retry => rollout.phase.has_failed() || rollout.is_inconclusive(policy),
            _ if rollout.phase.is_rollback() => false,
            Self::Abort => true,
            Self::Promote => matches!(step, Some(StepKind::Pause(_) | StepKind::Analysis(_))),
            Self::PromoteAll => step.is_some() || rollout.phase == Phase::Failed,
        }
    }
}
