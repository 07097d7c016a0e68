//! Writes that admission, or M3, will not take as they are.

use m3db_operator::plan::{Action, Object};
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
    /// A webhook takes each, and puts the old selector back.
    ServiceEdits,
}

impl Refused {
    pub const ALL: [Self; 5] = [Self::NewBudgets, Self::ClosedBudgets, Self::Moves, Self::NewSets, Self::ServiceEdits];
}

impl World {
    pub fn undoes(&self, action: &Action) -> bool {
        self.refused == Some(Refused::ServiceEdits) && matches!(action, Action::UpdateService { .. })
    }

    pub(super) fn admit(&mut self, action: &Action) -> Result<(), Failure> {
        let is_refused = match (self.refused, action) {
            (Some(Refused::Moves), Action::AddInstances(_) | Action::RemoveInstances(_)) => {
                return Err(Failure::Unavailable);
            }
            (Some(Refused::NewSets), Action::Create(Object::Set(_)) | Action::Create(Object::SavedSet { .. })) => true,
            (
                Some(Refused::NewBudgets),
                Action::Create(Object::Budget(_)) | Action::Create(Object::CoordinatorBudget(_)),
            ) => true,
            (
                Some(Refused::ClosedBudgets),
                Action::Create(Object::Budget(budget)) | Action::UpdateBudget { budget, .. },
            ) => {
                matches!(budget, Budget::Closed | Budget::Except(_))
            }
            _ => false,
        };
        self.was_unguarded |= is_refused && action.traits().guards_drains;
        if is_refused { Err(Failure::Refused("a policy forbids it".into())) } else { Ok(()) }
    }
}
