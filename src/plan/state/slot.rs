//! One ordinal of one set: its pod, its claim and its member of the placement.

use crate::api::names;
use crate::m3::placement::{Instance, Shard};
use crate::plan::input::Health;
use crate::plan::input::view::{ClaimView, Meta, PodView, VolumeCheck, VolumeState};
use crate::plan::output::Kind;

const CRASHES_IN_A_LOOP: i32 = 3;

#[derive(Default)]
pub struct Slot<'a> {
    pub ordinal: u32,
    /// The pod's name.
    pub name: String,
    pub has_volume: bool,
    pub pod: Option<&'a PodView>,
    pub claim: Option<&'a ClaimView>,
    pub member: Option<&'a Instance>,
    /// Dead IDs of this pod that stay in the placement until their shards have arrived elsewhere.
    pub departing: Vec<&'a Instance>,
    pub health: Option<Health>,
    /// Of the member's shards. Counted once, since nearly every gate asks.
    pub arriving: u32,
    pub(super) leaving: u32,
    /// The member's data is gone, or is about to be.
    pub is_lost: bool,
    /// Whether the pod is on the machine that its ID names; `None` while we cannot tell.
    pub is_on_its_machine: Option<bool>,
    /// Its set has been scaled to below it, so its pod is about to go however well it looks.
    pub(super) is_surplus: bool,
    /// Its claim has another class than the one that its set is moving to.
    pub is_misplaced: bool,
    /// The pod has an older revision than its set, or is misplaced.
    pub is_outdated: bool,
    /// The pod is a member, and older than a `restartAt` that has come, a restore or a request to reindex.
    pub is_overdue: bool,
    /// The pod is made again before it gets a member's ID, or before its word that the data is lost counts.
    pub needs_newer_check: bool,
    /// How many of the member's shards are missing from its index until it restarts.
    pub unindexed: u32,
}

impl<'a> Slot<'a> {
    /// Whether only the shards on the disk can show that it is the member's.
    pub fn is_unproven(&self) -> bool {
        self.claim.is_some_and(|claim| claim.meta.annotation(names::UNMARKED) == Some("unproven"))
    }

    /// The object that the node's data goes with.
    pub fn data_holder(&self) -> Option<(Kind, &'a Meta)> {
        match self.has_volume {
            true => Some((Kind::Claim, &self.claim?.meta)),
            false => Some((Kind::Pod, &self.pod?.meta)),
        }
    }

    /// Whether it ran under an older placement. It still has the shards that both placements give it.
    pub(super) fn may_have_erased(&self, id: &str) -> bool {
        self.data_holder().is_some_and(|(_, it)| it.annotation(names::SHARDS_ERASED) == Some(id))
    }

    /// False where the claim was made again under a pod that already had its ID.
    pub fn has_original_claim(&self) -> bool {
        self.pod.zip(self.claim).is_some_and(|(pod, claim)| claim.meta.created <= pod.meta.created)
    }

    pub fn object(&self) -> String {
        Kind::Pod.named(&self.name)
    }

    pub fn live_pod(&self) -> Option<&'a PodView> {
        self.pod.filter(|pod| !pod.meta.is_deleting)
    }

    pub fn live_claim(&self) -> Option<&'a ClaimView> {
        self.claim.filter(|claim| !claim.meta.is_deleting)
    }

    /// As the claim records it or, without one, the pod.
    pub fn state(&self) -> Option<VolumeState> {
        VolumeState::of(self.data_holder()?.1)
    }

    pub fn is_discarded(&self) -> bool {
        self.member.is_some() && self.pod.is_some_and(PodView::has_replace_consent)
    }

    pub fn needs_repair(&self) -> bool {
        self.is_lost || self.is_discarded()
    }

    /// Whether we have asked for its process to restart, and it has yet to.
    pub fn is_restarting(&self) -> bool {
        let asked_at = |pod: &PodView| pod.meta.annotation(names::RESTART_PROCESS)?.parse::<i32>().ok();
        self.pod.is_some_and(|pod| asked_at(pod).is_some_and(|restarts| pod.restarts <= restarts))
    }

    pub fn instances(&self) -> impl Iterator<Item = &'a Instance> + use<'a, '_> {
        self.member.into_iter().chain(self.departing.iter().copied())
    }

    pub fn is_in_placement(&self) -> bool {
        self.member.is_some() || !self.departing.is_empty()
    }

    /// Whether it has yet to finish the bootstrap that follows initialisation, and so has nothing to lose.
    pub fn is_in_first_bootstrap(&self) -> bool {
        self.member.is_some_and(|member| member.shards.iter().all(Shard::is_first_copy))
    }

    /// Whether its pod is up and says that it has nothing left to load.
    pub fn is_up(&self) -> bool {
        self.live_pod().is_some_and(|pod| pod.is_ready)
            && self.health == Some(Health::Bootstrapped)
            && !self.is_restarting()
    }

    /// Whether it answers for the shards that it holds. A node that is receiving more still does.
    pub fn is_serving(&self) -> bool {
        let is_receiving = self.health.is_some() && self.arriving > 0;
        let will_stay = self.live_pod().is_some() && !self.is_surplus;
        self.member.is_some() && !self.is_lost && will_stay && (self.is_up() || is_receiving)
    }

    /// Whether it is loading or receiving data. One that keeps crashing starts to, again and again.
    pub fn is_making_progress(&self) -> bool {
        let is_loading = self.health.is_some_and(|health| health == Health::Bootstrapping || self.arriving > 0);
        self.member.is_some() && is_loading && self.live_pod().is_some_and(|pod| pod.restarts < CRASHES_IN_A_LOOP)
    }

    pub fn is_disturbed(&self) -> bool {
        let is_whole = self.is_serving() && self.is_up() && self.arriving + self.leaving == 0;
        !self.departing.is_empty() || (self.member.is_some() && !is_whole)
    }

    /// Whether deleting the pod would take shards' data with it.
    pub fn loses_data_on_restart(&self) -> bool {
        // A claim that is being deleted keeps its data for as long as a pod holds it.
        let is_held_open = self.pod.is_some_and(|pod| pod.machine.is_some() && pod.check != VolumeCheck::Failed)
            && self.claim.zip(self.member).is_some_and(|(claim, member)| claim.identity() == Some(&member.id));
        let has_some_left = !self.has_volume && self.member.is_some_and(|member| self.may_have_erased(&member.id));
        (!self.is_lost || is_held_open || has_some_left)
            && self.live_claim().is_none()
            && self.member.is_some_and(|member| member.held().next().is_some())
    }

    /// Why it is not up, to follow its name in a sentence.
    pub fn trouble(&self) -> String {
        let trouble = match self.pod {
            None => "does not exist yet",
            Some(pod) if pod.meta.is_deleting => "is stopping",
            Some(_) if self.is_lost => "has lost its data",
            Some(_) if self.is_surplus => "is beyond the size of its StatefulSet",
            Some(pod) if pod.fault.is_some() => "is broken",
            Some(pod) if pod.machine.is_none() => "is not scheduled yet",
            Some(pod) if pod.identity().is_none() => "has no host ID yet",
            Some(pod) if !pod.is_running => "is starting",
            Some(_) if self.is_restarting() => "is restarting its process",
            Some(PodView { machine: Some(machine), .. }) if self.health.is_none() => {
                return format!("does not answer on port 9002 of machine {machine}");
            }
            Some(_) if self.health == Some(Health::Bootstrapping) => "is bootstrapping",
            Some(pod) if !pod.is_ready => "is not ready",
            Some(_) => "has shards on the move",
        };
        trouble.into()
    }
}
