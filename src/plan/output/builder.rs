//! A plan in the making, to which each stage adds its part.

use std::collections::BTreeSet;

use super::action::{Action, Purpose};
use super::blocked::Blocked;
use super::proposal::{Disruption, Exemption, Proposal};
use super::rollout_record::RolloutRecord;
use super::target::Target;
use crate::api::{Gate, Tier, quantity};
use crate::plan::input::{Measure, Snapshot};
use crate::render::metadata::MarkChanges;

/// All that the stages have added.
#[derive(Default)]
pub struct Collected {
    pub actions: Vec<Action>,
    pub proposals: Vec<Proposal>,
    pub blockers: Vec<Blocked>,
    pub notices: Vec<String>,
    pub measures: Vec<Measure>,
    /// The names of the Jobs that pull images, and are still of use.
    pub pulls: BTreeSet<String>,
    pub wake_at: Option<i64>,
    pub needs_live_read: bool,
}

/// It only collects. What a later stage needs of an earlier one is an argument.
pub struct PlanBuilder {
    collected: Collected,
    record: RolloutRecord,
}

impl PlanBuilder {
    pub fn new(snapshot: &Snapshot) -> Self {
        let record = snapshot.cluster.status.as_ref().map(RolloutRecord::of).unwrap_or_default();
        Self { collected: Collected::default(), record }
    }

    pub fn act(&mut self, action: impl Into<Action>) {
        let action = action.into();
        debug_assert!(!action.traits().needs_turn, "it takes a turn or an exemption to {action}");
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
        self.propose_in(Tier::Nodes, kind, group, gates, actions);
    }

    pub fn propose_in(
        &mut self,
        tier: Tier,
        kind: Disruption,
        group: &str,
        gates: Result<(), Blocked>,
        actions: Vec<Action>,
    ) {
        match gates {
            Ok(()) if actions.is_empty() => {}
            Ok(()) => self.collected.proposals.push(Proposal { kind, tier, group: group.into(), actions }),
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
        self.collected.measures.push(measure);
    }

    /// Returns whether no other stage has asked for it yet.
    pub fn keep_pull(&mut self, job: &str) -> bool {
        self.collected.pulls.insert(job.into())
    }

    /// The spec's size may have been raised too, and a cloud would take only the first of two requests.
    pub fn grow_claim(&mut self, target: Target, mut millibytes: u128) {
        self.collected.actions.retain(|action| match action {
            Action::ExpandClaim { target: other, size, .. } if *other == target => {
                millibytes = millibytes.max(quantity::millis(size).unwrap_or(0));
                false
            }
            _ => true,
        });
        self.act(Action::ExpandClaim { target, size: quantity::format(millibytes), is_automatic: true });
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
