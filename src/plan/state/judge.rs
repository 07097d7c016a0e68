//! The judgement that all else rests on: is the data of a slot's member still there?

use super::defaults;
use super::group::Group;
use super::slot::Slot;
use crate::api::names;
use crate::m3::HostId;
use crate::m3::placement::{Instance, ShardState};
use crate::plan::input::view::{PodView, VolumeCheck, VolumeState};
use crate::plan::input::{Machine, Snapshot};

impl<'a> Slot<'a> {
    /// Of two that want the seat, one that holds shards gets it. Returns the other.
    pub(super) fn seat(&mut self, instance: &'a Instance) -> Option<&'a Instance> {
        if instance.all(ShardState::Leaving) {
            self.departing.push(instance);
            return None;
        }
        if self.member.is_some() && instance.held().next().is_none() {
            return Some(instance);
        }
        self.member.replace(instance)
    }

    pub(super) fn settle(mut self, snapshot: &Snapshot, group: &Group, ordinal: u32) -> Self {
        self.ordinal = ordinal;
        self.name = names::pod(&group.set_name, ordinal);
        let count = |state| self.member.map_or(0, |member| member.count(state));
        (self.arriving, self.leaving) = (count(ShardState::Initializing), count(ShardState::Leaving));
        self.has_volume = group.has_volumes();
        self.is_surplus = group.set.is_some_and(|set| ordinal >= set.replicas);
        self.claim = self.claim.filter(|_| self.has_volume);
        self.health =
            self.pod.filter(|pod| pod.is_running).and_then(|pod| snapshot.probes.nodes.get(&pod.meta.uid).copied());
        self.is_on_its_machine = self.compare_machine(snapshot);
        // Nobody approved an edit by hand, so no pod has to follow it.
        let revision = group.set.filter(|set| !set.was_edited_by_hand()).and_then(|set| set.update_revision.as_ref());
        // A surplus pod has no successor to wait for, and on a dead machine it never stops.
        let pod = self.pod.filter(|pod| !pod.meta.is_deleting || ordinal < group.replicas());
        let class = group.set.and_then(|set| set.meta.annotation(names::MOVE_TO_CLASS)).filter(|it| !it.is_empty());
        let is_in_use = self.pod.is_some_and(|pod| pod.identity().is_some());
        let claim = self.claim.filter(|claim| self.state().is_some() && (is_in_use || !claim.meta.is_deleting));
        self.is_misplaced = claim.zip(class).is_some_and(|(claim, class)| claim.class.as_deref() != Some(class));
        let is_behind =
            |pod: &PodView, of: &str| pod.revision != of && !group.set.is_some_and(|it| it.keeps(&pod.revision));
        self.is_outdated = pod.zip(revision).is_some_and(|(pod, it)| is_behind(pod, it) || self.is_misplaced);
        self.needs_newer_check = self.has_doubtful_check()
            && !snapshot.cluster.spec.frozen
            && match group.wanted {
                Some(_) => {
                    group.set.is_some_and(|set| set.has_current_defaults()) || defaults::can_refresh(snapshot, group)
                }
                // Its word that the data is lost waits for a valid spec, which brings the better check.
                None => snapshot.desired.is_err() && self.pod.is_some_and(|pod| pod.check == VolumeCheck::Failed),
            };
        if self.member.is_none() {
            // A node that is handing all its shards over is a member for as long as it has its data.
            let own = self.departing.iter().position(|instance| self.has_data_of(&instance.id));
            self.member = own.map(|index| self.departing.remove(index));
        }
        self.is_lost = self.member.is_some_and(|member| !self.has_data_of(&member.id));
        self
    }

    /// The Go operator's pods have no volume check, and that of 0.15 takes a volume that it cannot read for empty.
    fn has_doubtful_check(&self) -> bool {
        let pod = self.pod.filter(|pod| !pod.has_current_defaults());
        self.live_claim().is_some()
            && self.state() == Some(VolumeState::Member)
            && pod.is_some_and(|pod| match pod.check {
                VolumeCheck::Absent => pod.identity().is_none(),
                VolumeCheck::Pending => pod.identity().is_none() && self.is_unproven(),
                check => check == VolumeCheck::Failed,
            })
    }

    fn has_data_of(&self, id: &str) -> bool {
        let running_as = self.pod.and_then(PodView::identity);
        let has_failed_check = !self.needs_newer_check && self.pod.is_some_and(|pod| pod.check == VolumeCheck::Failed);
        if running_as.is_some_and(|other| other != id) || has_failed_check || self.may_have_erased(id) {
            return false;
        }
        if !self.has_volume {
            let is_made_for = |pod: &PodView| HostId::parse(id).is_some_and(|id| id.uid == pod.meta.uid);
            return self.live_pod().is_some_and(|pod| running_as.is_some() || is_made_for(pod));
        }
        let Some(claim) = self.claim else { return false };
        let is_held_open = self.live_pod().is_some() && running_as.is_some();
        let is_its_claim = match claim.identity() {
            Some(recorded) => recorded == id,
            None => running_as.is_some() && VolumeState::of(&claim.meta).is_none() && self.has_original_claim(),
        };
        is_its_claim && self.is_on_its_machine != Some(false) && (is_held_open || !claim.meta.is_deleting)
    }

    fn compare_machine(&self, snapshot: &Snapshot) -> Option<bool> {
        let sources = snapshot.cluster.spec.identity_sources();
        let waiting = self.pod.filter(|pod| pod.identity().is_none() && (sources.node_name || sources.provider_id));
        let Some((pod, id)) =
            waiting.zip(self.claim).and_then(|(pod, claim)| Some((pod, HostId::parse(claim.identity()?)?)))
        else {
            return Some(true);
        };
        let machine = pod.machine.as_ref()?;
        if sources.node_name && !id.node_name.is_empty() && id.node_name != *machine {
            return Some(false);
        }
        if !sources.provider_id || id.node_provider_id.is_empty() {
            return Some(true);
        }
        match snapshot.machines.get(machine)? {
            Machine::Present { provider_id, .. } if !provider_id.is_empty() => {
                Some(*provider_id == id.node_provider_id)
            }
            _ => None,
        }
    }
}
