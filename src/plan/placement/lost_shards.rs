//! A node that has begun to ask its peers for a shard never gives up, even once that shard is declared empty.
//! So it is marked before the declaration, and restarted after it.

use std::collections::BTreeSet;

use crate::api::{Gate, names};
use crate::m3::placement::ShardState;
use crate::plan::input::Health;
use crate::plan::input::view::VolumeState;
use crate::plan::output::{Blocked, Exemption, Kind, NeedsConsent, PlanBuilder, Purpose, delete};
use crate::plan::state::{ClusterState, Slot};
use crate::render::metadata::MarkChanges;

fn arriving<'a>(slot: &Slot<'a>) -> impl Iterator<Item = u32> + use<'a> {
    let shards = slot.member.into_iter().flat_map(|member| &member.shards);
    shards.filter(|shard| shard.state == ShardState::Initializing).map(|shard| shard.id)
}

/// Returns whether every receiver of these shards has its mark.
pub fn mark_receivers(state: &ClusterState, shards: &BTreeSet<u32>, out: &mut PlanBuilder) -> bool {
    let mut are_marked = true;
    for slot in state.slots().filter(|slot| !slot.is_lost) {
        let Some((pod, shard)) = slot.live_pod().zip(arriving(slot).find(|shard| shards.contains(shard))) else {
            continue;
        };
        if pod.meta.annotation(names::AWAITED_SHARD).is_none() {
            let changes = MarkChanges::default().annotate(names::AWAITED_SHARD, Some(&shard.to_string()));
            out.mark(Kind::Pod.target(&pod.meta), changes, Purpose::Progress, "note that it waits for lost shards");
            are_marked = false;
        }
    }
    are_marked
}

pub fn plan(state: &ClusterState, out: &mut PlanBuilder) -> NeedsConsent {
    let mut consent = NeedsConsent::default();
    for slot in state.slots().filter(|slot| slot.member.is_some() && !slot.is_lost) {
        let Some(pod) = slot.live_pod() else { continue };
        let Some(shard) = pod.meta.annotation(names::AWAITED_SHARD) else { continue };
        let target = Kind::Pod.target(&pod.meta);
        if arriving(slot).any(|id| shard.parse() == Ok(id)) {
            continue;
        }
        consent.is_needed = true;
        if slot.health == Some(Health::Bootstrapped) {
            let changes = MarkChanges::default().annotate(names::AWAITED_SHARD, None);
            out.mark(target, changes, Purpose::Progress, "note that it no longer waits for lost shards");
        } else if slot.live_claim().is_none() || !state.accepts_data_loss() {
            let (namespace, set) =
                (state.snapshot.cluster.namespace(), names::split_pod(&slot.name).unwrap_or_default().0);
            let message = format!("{} may still be asking its peers for shards that are lost", slot.name);
            let advice = format!(
                "Restart its process, and not its pod: kubectl -n {namespace} exec {} -c {set} -- sh -c 'kill 1'",
                slot.name
            );
            out.block(Blocked::new(Gate::LostShardsGivenUp, slot.object(), message, advice));
        } else if slot.state() == Some(VolumeState::Member) {
            let restart = delete(target, "it would go on asking its peers for shards that are lost");
            out.act_out_of_turn(restart, Exemption::Consent);
        }
    }
    consent
}
