//! A plan in the making, to which each concern adds its part.

use std::collections::BTreeSet;
use std::ops::BitOr;

use super::action::{Action, Kind, Purpose, Target};
use super::course::{Measure, RolloutRecord};
use super::snapshot::Snapshot;
use crate::api::{Gate, Severity};
use crate::render::metadata::MarkChanges;

/// A closed gate.
#[derive(Clone, Debug, PartialEq)]
pub struct Blocked {
    pub gate: Gate,
    pub object: String,
    pub message: String,
    pub advice: String,
    pub is_stalled: bool,
}

impl Blocked {
    pub(super) fn new(
        gate: Gate,
        object: impl Into<String>,
        message: impl Into<String>,
        advice: impl Into<String>,
    ) -> Self {
        let is_stalled = gate.severity() == Severity::Stalled;
        Self { gate, object: object.into(), message: message.into(), advice: advice.into(), is_stalled }
    }

    pub(super) fn waiting(gate: Gate, object: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(gate, object, message, "Wait.")
    }

    pub(super) fn stalled_if(self, is_stalled: bool) -> Self {
        Self { is_stalled, ..self }
    }
}

/// Why a group is disturbed, in order of priority.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Disruption {
    Repair,
    Resize,
    Update,
}

/// Actions that disturb one group, and that their own gates allow. At most one proposal is taken for each plan.
pub(super) struct Proposal {
    pub kind: Disruption,
    pub group: String,
    pub actions: Vec<Action>,
}

/// Why a pod may be deleted, or the placement written, without waiting for the group's turn.
pub(super) enum Exemption {
    /// It cannot start as it is, so it serves nothing now.
    BrokenPod,
    HoldsNoShards,
    /// `accept-data-loss` covers it.
    Consent,
    /// A move cannot end otherwise, and no turn comes until it has.
    StuckMove,
}

/// What has to be settled before the later stages can plan.
pub(super) enum Halt {
    ForeignKeys,
    InexactRules,
    NoValidNamespace,
    Finalizer,
    Adoption,
    Rewind,
    Certificate,
    Restore,
    NewerDefaults,
}

/// What a stage needs `accept-data-loss` for. Dropping it would remove the consent while it has work to cover.
#[must_use]
#[derive(Default)]
pub(super) struct NeedsConsent {
    pub is_needed: bool,
    /// The host IDs whose data would go with a restart that is due.
    pub at_stake: BTreeSet<String>,
}

impl BitOr for NeedsConsent {
    type Output = Self;

    fn bitor(mut self, other: Self) -> Self {
        self.at_stake.extend(other.at_stake);
        Self { is_needed: self.is_needed || other.is_needed, ..self }
    }
}

/// All that the stages have added.
#[derive(Default)]
pub(super) struct Collected {
    pub actions: Vec<Action>,
    pub proposals: Vec<Proposal>,
    pub blockers: Vec<Blocked>,
    pub notices: Vec<String>,
    pub measure: Option<Measure>,
    pub wake_at: Option<i64>,
    pub needs_live_read: bool,
}

/// It only collects. What a later stage needs of an earlier one is an argument.
pub(super) struct PlanBuilder {
    collected: Collected,
    record: RolloutRecord,
}

impl PlanBuilder {
    pub fn new(snapshot: &Snapshot) -> Self {
        let record = snapshot.cluster.status.as_ref().map(RolloutRecord::of).unwrap_or_default();
        Self { collected: Collected::default(), record }
    }

    pub fn act(&mut self, action: Action) {
        debug_assert!(!action.needs_turn(), "it takes a turn or an exemption to {action}");
        self.collected.actions.push(action);
    }

    pub fn act_all(&mut self, actions: impl IntoIterator<Item = Action>) {
        actions.into_iter().for_each(|action| self.act(action));
    }

    /// The exemption makes each exception to "one group at a time" name itself.
    pub fn act_out_of_turn(&mut self, action: Action, _: Exemption) {
        self.collected.actions.push(action);
    }

    pub fn mark(&mut self, target: Target, changes: MarkChanges, purpose: Purpose, what: &'static str) {
        if changes.is_empty() {
            return;
        }
        // Of two writes to one version of an object, the second would fail.
        let earlier = self.collected.actions.iter_mut().find_map(|action| match action {
            Action::Mark { target: same, changes, purpose: alike, .. } if *same == target && *alike == purpose => {
                Some(changes)
            }
            _ => None,
        });
        match earlier {
            Some(earlier) => {
                earlier.labels.extend(changes.labels);
                earlier.annotations.extend(changes.annotations);
            }
            None => self.act(Action::Mark { target, changes, purpose, what }),
        }
    }

    /// Proposes the actions if their gates are open, and otherwise says which is not.
    pub fn propose(&mut self, kind: Disruption, group: &str, gates: Result<(), Blocked>, actions: Vec<Action>) {
        match gates {
            Ok(()) if actions.is_empty() => {}
            Ok(()) => self.collected.proposals.push(Proposal { kind, group: group.into(), actions }),
            Err(blocked) => self.block(blocked),
        }
    }

    pub fn block(&mut self, blocked: Blocked) {
        let blockers = &mut self.collected.blockers;
        if !blockers.iter().any(|known| known.gate == blocked.gate && known.object == blocked.object) {
            blockers.push(blocked);
        }
    }

    pub fn block_all(&mut self, blockers: impl IntoIterator<Item = Blocked>) {
        blockers.into_iter().for_each(|blocked| self.block(blocked));
    }

    /// For a gate whose advice has been followed.
    pub fn block_in_place_of(&mut self, gate: Gate, blocked: Blocked) {
        self.collected.blockers.retain(|known| known.gate != gate);
        self.block(blocked);
    }

    pub fn notice(&mut self, notice: String) {
        self.collected.notices.push(notice);
    }

    pub fn notice_all(&mut self, notices: impl IntoIterator<Item = String>) {
        self.collected.notices.extend(notices);
    }

    pub fn measure(&mut self, measure: Measure) {
        self.collected.measure = Some(measure);
    }

    pub fn wake_at(&mut self, moment: i64) {
        self.collected.wake_at = Some(self.collected.wake_at.map_or(moment, |earlier| earlier.min(moment)));
    }

    /// For something that a lagging cache would explain, such as a claim that looks lost.
    pub fn require_live_read(&mut self) {
        self.collected.needs_live_read = true;
    }

    /// For the progress of a rollout alone.
    pub fn record(&self) -> &RolloutRecord {
        &self.record
    }

    pub fn record_mut(&mut self) -> &mut RolloutRecord {
        &mut self.record
    }

    /// For the pipeline, and the stages that choose among the work of others or report on it.
    pub fn collected(&mut self) -> &mut Collected {
        &mut self.collected
    }

    pub fn finish(mut self) -> (Collected, RolloutRecord) {
        // Several stages can have a reason to delete one pod.
        let mut seen = BTreeSet::new();
        self.collected.actions.retain(|action| match action {
            Action::Delete { target, .. } => seen.insert(target.uid.clone()),
            _ => true,
        });
        self.collected.notices.dedup();
        (self.collected, self.record)
    }
}

pub(super) fn frozen(what: &str) -> Blocked {
    let message = format!("the cluster is frozen; the next step would be to {what}");
    Blocked::new(Gate::NotFrozen, "spec.frozen", message, "Set spec.frozen to false.")
}

/// Whether the cluster is ready with or without this action.
pub(super) fn is_upkeep(action: &Action) -> bool {
    match action {
        Action::Mark { purpose, .. } => *purpose != Purpose::Progress,
        Action::Delete { target, .. } => matches!(target.kind, Kind::Config | Kind::Budget),
        Action::AddFinalizer
        | Action::Own(_)
        | Action::MakeOnDelete(_)
        | Action::CreateConfig { .. }
        | Action::UpdateConfig { .. }
        | Action::SaveTopology { .. }
        | Action::ClaimKeys { .. }
        | Action::SwitchColdWrites(_)
        | Action::LeaveService(_)
        | Action::CreateCoordinatorBudget
        | Action::CreateBudget(_)
        | Action::UpdateBudget { .. } => true,
        _ => false,
    }
}

pub(super) fn delete(target: Target, why: &'static str) -> Action {
    Action::Delete { target, why, at_once: false }
}

/// How far a change of retention has come, which the restarts for it must not overtake.
#[derive(Clone, Copy, Default)]
pub(super) struct RetentionChange {
    pub is_waiting: bool,
    /// Every set has its mark, and a restart before the change would take a mark away.
    pub is_next: bool,
}
