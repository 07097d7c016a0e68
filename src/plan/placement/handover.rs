//! Noting on its claim that a member leaves, so that its absence is not taken for an etcd that has gone back.

use crate::api::names;
use crate::m3::placement::ShardState;
use crate::plan::input::view::VolumeState;
use crate::plan::output::{Kind, PlanBuilder, Purpose};
use crate::plan::state::{ClusterState, Slot, departures};
use crate::render::metadata::MarkChanges;

/// Returns whether any of them has yet to say that it is leaving.
pub fn note<'a>(slots: impl IntoIterator<Item = &'a Slot<'a>>, out: &mut PlanBuilder) -> bool {
    let used = slots.into_iter().filter(|slot| slot.state() == Some(VolumeState::Member));
    let mut is_pending = false;
    for claim in used.filter_map(Slot::live_claim).filter(|claim| !departures::is_noted(claim)) {
        let changes = MarkChanges::default().annotate(names::HANDING_OVER, Some("true"));
        out.mark(Kind::Claim.target(&claim.meta), changes, Purpose::Progress, "note that its node leaves");
        is_pending = true;
    }
    is_pending
}

/// Likewise, for nodes that somebody else has removed. It also takes the note from those that stay after all.
pub fn note_what_is_seen(state: &ClusterState, out: &mut PlanBuilder) -> bool {
    let Some(topology) = state.topology else { return false };
    for group in state.groups.iter() {
        let stays = |slot: &&Slot| {
            slot.ordinal < group.size()
                && !slot.is_lost
                && slot.member.is_some_and(|member| member.count(ShardState::Available) > 0)
        };
        for claim in
            group.slots.iter().filter(stays).filter_map(Slot::live_claim).filter(|claim| departures::is_noted(claim))
        {
            let changes = MarkChanges::default().annotate(names::HANDING_OVER, None);
            out.mark(Kind::Claim.target(&claim.meta), changes, Purpose::Identity, "note that its node stays");
        }
    }
    let leaves =
        |slot: &&Slot| !slot.is_lost && slot.claim.is_some_and(|it| departures::is_seen(state.snapshot, topology, it));
    note(state.slots().filter(leaves), out)
}
