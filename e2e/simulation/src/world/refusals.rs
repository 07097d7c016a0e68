//! Writes that admission, or M3, will not take.

use m3db_operator::plan::Action;
use m3db_operator::render::budget::Budget;

use super::{Failure, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refused {
    /// A quota of none.
    NewBudgets,
    /// A policy against `maxUnavailable: 0`.
    ClosedBudgets,
    /// M3 answers with an error of its own, which settles nothing.
    Moves,
    NewSets,
}

impl Refused {
    pub const ALL: [Self; 4] = [Self::NewBudgets, Self::ClosedBudgets, Self::Moves, Self::NewSets];
}

impl World {
    pub(super) fn admit(&mut self, action: &Action) -> Result<(), Failure> {
        let is_refused = match (self.refused, action) {
            (Some(Refused::Moves), Action::AddInstances(_) | Action::RemoveInstances(_)) => {
                return Err(Failure::Unavailable);
            }
            (Some(Refused::NewSets), Action::CreateSet { .. } | Action::RestoreSet(_)) => true,
            (Some(Refused::NewBudgets), Action::CreateBudget(_) | Action::CreateCoordinatorBudget) => true,
            (Some(Refused::ClosedBudgets), Action::CreateBudget(budget) | Action::UpdateBudget { budget, .. }) => {
                matches!(budget, Budget::Closed | Budget::Except(_))
            }
            _ => false,
        };
        self.was_unguarded |= is_refused && action.traits().guards_drains;
        if is_refused { Err(Failure::Refused("a policy forbids it".into())) } else { Ok(()) }
    }
}
