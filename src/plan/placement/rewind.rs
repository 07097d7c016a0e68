//! While etcd has gone back in time: noting which nodes erase shards, and taking the older placement with consent.

use super::{keep_copy, stamp};
use crate::api::names;
use crate::plan::input::view::VolumeState;
use crate::plan::output::{Kind, PlanBuilder, Purpose};
use crate::plan::state::{ClusterState, Slot, copy, older_etcd};
use crate::render::metadata::MarkChanges;

/// With consent, the claims and the copy are made to agree with etcd.
pub fn accept(state: &ClusterState, out: &mut PlanBuilder) {
    let (snapshot, Ok(topology)) = (state.snapshot, &state.snapshot.topology) else { return };
    let Some(placement) = topology.placement.as_deref() else { return };
    if !stamp::is_fresh(state, out) {
        return;
    }
    let contradicted =
        |slot: &&Slot| slot.claim.is_some_and(|it| older_etcd::contradicts(snapshot, topology, placement, it));
    let mut agrees = true;
    for claim in state.slots().filter(contradicted).filter_map(|slot| slot.claim) {
        let changes = match VolumeState::of(&claim.meta) {
            Some(VolumeState::Retired) => MarkChanges::default().annotate(names::VOLUME_STATE, Some("member")),
            _ => MarkChanges::default().annotate(names::HANDING_OVER, Some("true")),
        };
        out.mark(Kind::Claim.target(&claim.meta), changes, Purpose::Progress, "follow the older placement");
        agrees = false;
    }
    // Until the claims agree, the copy is the way to change one's mind.
    if agrees {
        out.require_live_read();
        match copy::wanted(state, topology) {
            Some(saved) => out.act(keep_copy::save(state, saved)),
            None => drop(keep_copy::discard(state, out)),
        }
    }
}

/// A node that starts under the older placement erases the shards that it has gained since. Such a node is noted, so
/// that it is refilled after the restore and never serves them empty. Returns whether a note has yet to be written.
pub fn watch_for_erasures(state: &ClusterState, out: &mut PlanBuilder) -> bool {
    let mut is_noting = false;
    for slot in state.slots() {
        let Some((pod, id)) = slot.pod.and_then(|pod| Some((pod, pod.identity()?))) else { continue };
        let (run, noted) = (pod.restarts.to_string(), pod.meta.annotation(names::RUN_BEFORE_REWIND));
        let is_newly_at_risk = noted.is_none() && state.has_gone_back() && older_etcd::would_erase(state, id);
        // One that is not ready yet may have been waiting for this very etcd.
        let has_started = pod.is_running && noted.map_or(is_newly_at_risk && !pod.is_ready, |noted| noted != run);
        let unmarked = slot.data_holder().filter(|(_, meta)| meta.annotation(names::SHARDS_ERASED) != Some(id));
        let (target, key, value, what) = match unmarked.filter(|_| has_started && !state.accepts_data_loss()) {
            Some((kind, holder)) => {
                (kind.target(holder), names::SHARDS_ERASED, Some(id), "note that it ran under an older placement")
            }
            None if is_newly_at_risk => {
                let run = if pod.is_running { run.as_str() } else { "none" };
                (Kind::Pod.target(&pod.meta), names::RUN_BEFORE_REWIND, Some(run), "note that it must not restart")
            }
            None if noted.is_some() && state.placement.is_some() => {
                (Kind::Pod.target(&pod.meta), names::RUN_BEFORE_REWIND, None, "note that it may restart again")
            }
            None => continue,
        };
        is_noting = true;
        out.mark(target, MarkChanges::default().annotate(key, value), Purpose::Identity, what);
    }
    is_noting
}
