//! What a person can ask of the operator, and when each request applies.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Phase, Rollout, RolloutStatus, Steering, StepKind, variables};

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

    /// Likewise, for the analysis in the background.
    pub fn is_background_inconclusive(&self, policy: &Rollout) -> bool {
        let both = self.background.as_ref().zip(policy.analysis.as_ref());
        both.is_some_and(|(so_far, analysis)| so_far.tally.inconclusive > analysis.inconclusive_limit())
    }

    /// Whether nothing but the analysis in the background holds it.
    pub fn awaits_background(&self, policy: &Rollout) -> bool {
        let is_at_a_wait = matches!(self.current_step(policy), Some(StepKind::Pause(_) | StepKind::Analysis(_)));
        let may_end = self.updated_pods + self.pods_kept_to_compare(policy) >= self.total_pods;
        self.is_background_inconclusive(policy) || (self.lacking_passes(policy) > 0 && may_end && !is_at_a_wait)
    }

    /// Of the analysis in the background.
    pub fn lacking_passes(&self, policy: &Rollout) -> u32 {
        let both = self.background.as_ref().zip(policy.analysis.as_ref());
        both.map_or(0, |(so_far, analysis)| analysis.count().saturating_sub(so_far.tally.passed))
    }

    /// An analysis that compares needs its passes while there is a pod to compare with, so the last one waits for them.
    pub fn pods_kept_to_compare(&self, policy: &Rollout) -> u32 {
        let compares = || policy.analysis.as_ref().is_some_and(variables::needs_remaining_pods);
        u32::from(self.total_pods > 1 && self.lacking_passes(policy) > 0 && compares())
    }
}

impl Steering {
    /// Whether it would move this rollout. The operator drops a request that would not.
    pub fn applies_to(self, rollout: &RolloutStatus, policy: &Rollout) -> bool {
        let step = rollout.current_step(policy);
        match self {
            Self::Retry => {
                rollout.phase.has_failed()
                    || rollout.is_inconclusive(policy)
                    || rollout.is_background_inconclusive(policy)
            }
            _ if rollout.phase.is_rollback() => false,
            Self::Abort => true,
            Self::Promote => {
                matches!(step, Some(StepKind::Pause(_) | StepKind::Analysis(_))) || rollout.awaits_background(policy)
            }
            Self::PromoteAll => step.is_some() || rollout.background.is_some() || rollout.phase == Phase::Failed,
        }
    }
}
