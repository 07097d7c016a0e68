//! The snapshot, joined up: each group's set, and for each of its ordinals the pod, the claim and the placement member.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::aggregators::Aggregators;
use super::etcd::Etcd;
use super::group::Group;
use super::slot::Slot;
use crate::api::{Gate, Invalid, Rollout, RolloutStatus, Turn};
use crate::m3::placement::{Instance, Placement, ShardState};
use crate::plan::input::view::{ConfigView, SetView};
use crate::plan::input::{Refusal, Snapshot, Topology};
use crate::plan::output::{Action, Blocked, Verdict};

pub struct ClusterState<'a> {
    pub snapshot: &'a Snapshot,
    /// `None` too while there is reason to distrust it.
    pub topology: Option<&'a Topology>,
    pub distrust: Option<Distrust>,
    pub placement: Option<&'a Placement>,
    pub groups: Vec<Group<'a>>,
    pub etcd: Option<Etcd<'a>>,
    pub aggregators: Option<Aggregators<'a>>,
    /// Members that belong to no pod of ours.
    pub foreign_members: Vec<&'a Instance>,
    /// Whether a placement exists or, by any evidence, once did.
    pub was_initialised: bool,
    /// Whether status says so, which outlasts every pod and claim.
    pub is_recorded: bool,
    /// The revision of the user's spec; empty if that is invalid.
    pub revision: &'a str,
    /// Whether `snapshot` has an earlier spec in place of the user's.
    pub is_rolling_back: bool,
    /// `spec.rollout`, with the analyses that it shares in their places, but for those that cannot be used.
    pub policy: Cow<'a, Rollout>,
    pub unusable_analyses: Vec<Invalid>,
    pub ignored_gate: Option<Gate>,
    pub(super) has_consent: bool,
    pub(super) sources: OnceCell<Vec<u32>>,
}

/// Why what etcd holds is not acted on.
pub enum Distrust {
    Foreign,
    /// With the evidence.
    WentBack(String),
}

impl<'a> ClusterState<'a> {
    /// A gate is closed if there is something to say against it.
    pub fn gate(&self, objection: Option<Blocked>) -> Verdict {
        objection.filter(|blocked| Some(blocked.gate) != self.ignored_gate).map_or(Ok(()), Err)
    }

    pub fn has_gone_back(&self) -> bool {
        matches!(self.distrust, Some(Distrust::WentBack(_)))
    }

    pub fn has_foreign_keys(&self) -> bool {
        matches!(self.distrust, Some(Distrust::Foreign))
    }

    /// The managed etcd, if the keys are there.
    pub fn etcd_in_use(&self) -> Option<&Etcd<'a>> {
        self.etcd.as_ref().filter(|it| it.is_in_use() && self.snapshot.cluster.spec.manages_etcd())
    }

    pub fn is_moving_etcd(&self) -> bool {
        self.etcd_in_use().is_some_and(Etcd::is_moving)
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot<'a>> {
        self.groups.iter().flat_map(|group| &group.slots)
    }

    pub fn sets(&self) -> impl Iterator<Item = (&Group<'a>, &'a SetView)> {
        self.groups.iter().filter_map(|group| Some((group, group.set?)))
    }

    pub fn config(&self, name: &str) -> Option<&'a ConfigView> {
        self.snapshot.objects.configs.iter().map(AsRef::as_ref).find(|config| config.meta.name == name)
    }

    /// A user's duplicate has our labels too, but not our owner.
    pub fn own_configs(&self) -> impl Iterator<Item = &'a ConfigView> {
        let (all, uid) = (&self.snapshot.objects.configs, self.snapshot.cluster.uid());
        all.iter().map(AsRef::as_ref).filter(move |config| config.meta.owner.as_deref() == Some(uid))
    }

    /// Whether a slot that shows no member really has none.
    pub fn knows_members(&self) -> bool {
        self.placement.is_some() || !self.was_initialised || (self.topology.is_some() && self.accepts_data_loss())
    }

    pub fn is_disturbed(&self, group: &Group) -> bool {
        !self.knows_members() || group.slots.iter().any(Slot::is_disturbed)
    }

    pub fn is_healthy(&self) -> bool {
        self.placement.is_some() && self.foreign_members.is_empty() && !self.slots().any(Slot::is_disturbed)
    }

    pub fn replicas(&self) -> usize {
        self.placement.map_or(self.groups.len(), |placement| placement.replica_factor as usize)
    }

    pub fn refusal(&self, action: &Action) -> Option<&'a Refusal> {
        Some(&self.snapshot.refusals).filter(|all| !all.is_empty())?.get(&action.key())
    }

    pub fn is_refused(&self, action: &Action) -> bool {
        self.refusal(action).is_some()
    }

    pub fn is_backing_off(&self, action: &Action) -> bool {
        self.refusal(action).is_some_and(|refusal| !refusal.is_due)
    }

    pub fn stored_rollout(&self) -> Option<&'a RolloutStatus> {
        self.snapshot.cluster.status.as_ref()?.rollout.as_ref()
    }

    pub fn stored_turn(&self) -> Option<&'a Turn> {
        self.snapshot.cluster.status.as_ref()?.turn.as_ref()
    }

    pub fn max_unavailable(&self, set: &SetView) -> u32 {
        match set.is_updating() {
            true => set.max_unavailable(),
            false => self.snapshot.cluster.spec.rollout().max_unavailable(set.replicas),
        }
    }

    /// Whether `accept-data-loss` is set, and covers all that is lost.
    pub fn accepts_data_loss(&self) -> bool {
        self.has_consent
    }

    /// For each shard, how many members that pass the test hold it in a state that passes too.
    pub fn copies(&self, member: impl Fn(&Slot) -> bool, state: impl Fn(ShardState) -> bool) -> Vec<u32> {
        let shards = self.placement.map_or(0, |placement| placement.num_shards).min(1 << 20);
        let mut copies = vec![0; shards as usize];
        for shard in self.slots().filter(|slot| member(slot)).flat_map(|slot| slot.member).flat_map(|it| &it.shards) {
            if let Some(count) = copies.get_mut(shard.id as usize) {
                *count += u32::from(state(shard.state));
            }
        }
        copies
    }

    /// How many members could refill this shard now.
    pub fn sources_of(&self, shard: u32) -> Option<u32> {
        let count = || self.copies(|slot| slot.is_serving(), |shard| shard != ShardState::Initializing);
        self.sources.get_or_init(count).get(shard as usize).copied()
    }
}
