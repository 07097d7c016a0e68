//! A plan in the making, to which each concern adds its part.

use std::collections::BTreeSet;

use super::action::{Action, Kind, Purpose, Target};
use super::course::{Measure, Record};
use super::snapshot::Snapshot;
use crate::api::{Gate, NamespaceStatus, Severity, Turn};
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

/// Actions that disturb one group, and that their own gates allow. At most one proposal is taken for each plan.
pub(super) struct Proposal {
    pub group: String,
    pub actions: Vec<Action>,
}

#[derive(Default)]
pub(super) struct Draft {
    pub actions: Vec<Action>,
    /// Repairs, then membership, then rollouts.
    pub proposals: Vec<Proposal>,
    pub blockers: Vec<Blocked>,
    pub notices: Vec<String>,
    pub namespaces: Vec<NamespaceStatus>,
    pub turn: Option<Turn>,
    pub record: Record,
    pub measure: Option<Measure>,
    pub wake_at: Option<i64>,
    /// Something looks lost or missing, which a cache that lags would explain.
    pub doubts_caches: bool,
    pub is_changing_namespaces: bool,
    pub has_retention_waiting: bool,
    pub is_remaking_sets: bool,
    /// A set or a template cannot be written until the spec's config has its copy.
    pub awaits_config: bool,
    /// Whether `accept-data-loss` still has work to cover.
    pub needs_consent: bool,
    /// The host IDs whose data would go with a restart that is due.
    pub at_stake: BTreeSet<String>,
    pub is_recording_indexes: bool,
    /// A restore waits for that, since afterwards nothing shows which nodes were at risk.
    pub is_noting_erasures: bool,
}

impl Draft {
    pub fn new(snapshot: &Snapshot) -> Self {
        let status = snapshot.cluster.status.as_ref();
        let (turn, record) = (status.and_then(|it| it.turn.clone()), status.map(Record::of).unwrap_or_default());
        Self { turn, record, ..Self::default() }
    }

    pub fn wake_at(&mut self, moment: i64) {
        self.wake_at = Some(self.wake_at.map_or(moment, |earlier| earlier.min(moment)));
    }

    pub fn act(&mut self, action: Action) {
        self.actions.push(action);
    }

    pub fn mark(&mut self, target: Target, changes: MarkChanges, purpose: Purpose, what: &'static str) {
        if changes.is_empty() {
            return;
        }
        // Of two writes to one version of an object, the second would fail.
        let earlier = self.actions.iter_mut().find_map(|action| match action {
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

    pub fn block(&mut self, blocked: Blocked) {
        if !self.blockers.iter().any(|known| known.gate == blocked.gate && known.object == blocked.object) {
            self.blockers.push(blocked);
        }
    }

    /// Proposes the actions if their gates are open, and otherwise says which is not.
    pub fn propose(&mut self, group: &str, gates: Result<(), Blocked>, actions: Vec<Action>) {
        match gates {
            Ok(()) if actions.is_empty() => {}
            Ok(()) => self.proposals.push(Proposal { group: group.into(), actions }),
            Err(blocked) => self.block(blocked),
        }
    }

    /// Several concerns can have a reason to delete one pod.
    pub fn drop_repeated_deletions(&mut self) {
        let mut seen = BTreeSet::new();
        self.actions.retain(|action| match action {
            Action::Delete { target, .. } => seen.insert(target.uid.clone()),
            _ => true,
        });
    }

    /// Drops everything but identities, and says what was held.
    pub fn freeze(&mut self, snapshot: &Snapshot) {
        let (kept, held): (Vec<_>, Vec<_>) = self
            .actions
            .drain(..)
            .partition(|action| matches!(action, Action::Mark { purpose: Purpose::Identity, .. }));
        self.actions = kept;
        let proposed = self.proposals.drain(..).flat_map(|proposal| proposal.actions);
        let is_missed = |action: &Action| match action {
            Action::CreateConfig { name, .. } => {
                self.awaits_config || snapshot.objects.pods.iter().any(|pod| pod.config == *name)
            }
            Action::AddFinalizer => true,
            _ => !is_upkeep(action),
        };
        // A placement that is about to be made or taken waits for upkeep, such as the deletion of an earlier copy.
        let is_placement_next =
            self.blockers.iter().any(|it| it.gate == Gate::ChangesApplied && it.object == "placement");
        let awaited = held.last().filter(|_| is_placement_next).cloned();
        let first = proposed.chain(held).find(is_missed).or(awaited);
        self.notices.push("spec.frozen is set: the operator changes nothing, and holds deletion.".into());
        if let Some(action) = first {
            // Whatever else a broken or held-up pod needs, it waits for the thaw.
            let of_pods = |it: &&mut Blocked| matches!(it.gate, Gate::PodNotBroken | Gate::PodsCanBeCreated);
            self.blockers.iter_mut().filter(of_pods).for_each(|it| it.is_stalled = false);
            self.block(frozen(&action.to_string()));
        }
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
