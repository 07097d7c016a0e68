//! An etcd that has gone back in time, as when it is restored from a snapshot. Its placement is not acted on.

use super::action::{Kind, Purpose};
use super::copy::{self, readable_copy};
use super::draft::{Blocked, PlanBuilder};
use super::fleet::{ClusterState, Slot};
use super::snapshot::{Snapshot, Topology};
use super::view::{ClaimView, VolumeState};
use super::{handover, recovery};
use crate::api::{Gate, names};
use crate::m3::namespace::Registry;
use crate::m3::placement::{Placement, ShardState};
use crate::render::backup::Backup;
use crate::render::metadata::MarkChanges;

/// Which of etcd's keys have had fewer writes than when they were copied.
pub(super) struct Older {
    pub placement: bool,
    pub namespaces: bool,
}

impl Older {
    pub fn than(copy: &Backup, topology: &Topology) -> Self {
        let (now, then) = (copy::versions(topology, Some(copy)), copy.versions);
        Self {
            placement: (now.epoch, now.placement) < (then.epoch, then.placement),
            namespaces: (now.epoch, now.namespaces) < (then.epoch, then.namespaces),
        }
    }
}

/// What shows that it has gone back, if anything does.
pub(super) fn evidence(snapshot: &Snapshot, topology: &Topology) -> Option<String> {
    let placement = topology.placement.as_deref()?;
    if let Some(copy) = readable_copy(&snapshot.objects) {
        let older = Older::than(copy, topology);
        if older.placement && !placement.follows(&copy.placement) {
            return Some("its placement is older than the operator's copy".into());
        }
        if older.namespaces && Registry::from_bytes(&copy.registry).is_ok_and(|it| it != *topology.registry) {
            return Some("its namespaces are older than the operator's copy".into());
        }
    }
    let claim = snapshot.objects.claims.iter().find(|claim| contradicts(snapshot, topology, placement, claim))?;
    Some(format!("its placement does not match the data in {}", Kind::Claim.named(&claim.meta.name)))
}

fn contradicts(snapshot: &Snapshot, topology: &Topology, placement: &Placement, claim: &ClaimView) -> bool {
    let Some(id) = claim.identity().filter(|_| !claim.meta.is_deleting) else { return false };
    match (VolumeState::of(&claim.meta), placement.instances.get(id)) {
        (Some(VolumeState::Member), None) => {
            !handover::is_noted(claim) && !handover::is_seen(snapshot, topology, claim)
        }
        (Some(VolumeState::Retired), Some(member)) => member.count(ShardState::Available) > 0,
        _ => false,
    }
}

pub(super) fn went_back(state: &ClusterState, evidence: &str) -> Blocked {
    let advice = format!(
        "No volume is touched meanwhile. Do not restart the nodes, and {}. To go on with what etcd has, \
         and lose what has moved since: {}",
        recovery::restore_advice(state),
        state.consent_command()
    );
    Blocked::new(Gate::PlacementIsCurrent, "placement", format!("etcd has gone back in time: {evidence}"), advice)
}

/// Whether running nodes may be ignoring etcd, which counts its revisions from an earlier point again, and nothing
/// says so yet.
pub(super) fn awaits_stamp(state: &ClusterState) -> bool {
    let (snapshot, Some(topology)) = (state.snapshot, state.topology) else { return false };
    let stamp = snapshot.cluster.restored_at();
    let has_earlier_pod =
        |at: i64| snapshot.objects.pods.iter().any(|pod| pod.meta.created < at && !pod.meta.is_deleting);
    state.placement.is_some()
        && ((stamp.is_none() && is_behind_copy(state))
            || topology.rewound_at.is_some_and(|at| stamp < Some(at) && has_earlier_pod(at)))
}

/// Whether etcd went back and lost nothing of ours, and the stamp or the copy has yet to follow. No node would hear of a
/// move that began now, and its placement would look older than the copy.
pub(super) fn is_unrecorded(state: &ClusterState) -> bool {
    awaits_stamp(state) || is_behind_copy(state)
}

fn is_behind_copy(state: &ClusterState) -> bool {
    let topology = state.topology.filter(|_| state.placement.is_some());
    let older = readable_copy(&state.snapshot.objects).zip(topology).map(|(copy, it)| Older::than(copy, it));
    older.is_some_and(|older| older.placement || older.namespaces)
}

/// For an etcd that went back and lost nothing of ours. Returns whether that has yet to be noted.
pub(super) fn stamp_for_restarts(state: &ClusterState, out: &mut PlanBuilder) -> bool {
    awaits_stamp(state).then(|| recovery::stamp(state, out)).is_some()
}

/// With consent, the claims and the copy are made to agree with etcd.
pub(super) fn accept(state: &ClusterState, out: &mut PlanBuilder) {
    let (snapshot, Ok(topology)) = (state.snapshot, &state.snapshot.topology) else { return };
    let Some(placement) = topology.placement.as_deref() else { return };
    if !recovery::has_fresh_stamp(state, out) {
        return;
    }
    let contradicted = |slot: &&Slot| slot.claim.is_some_and(|it| contradicts(snapshot, topology, placement, it));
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
            Some(backup) => out.act(copy::save(state, backup)),
            None => drop(copy::discard(state, out)),
        }
    }
}

/// A node that starts under the older placement erases the shards that it has gained since. Such a node is noted, so
/// that it is refilled after the restore and never serves them empty. Returns whether a note has yet to be written.
pub(super) fn watch_for_erasures(state: &ClusterState, out: &mut PlanBuilder) -> bool {
    let mut is_noting = false;
    for slot in state.slots() {
        let Some((pod, id)) = slot.pod.and_then(|pod| Some((pod, pod.identity()?))) else { continue };
        let (run, noted) = (pod.restarts.to_string(), pod.meta.annotation(names::RUN_BEFORE_REWIND));
        let is_newly_at_risk = noted.is_none() && state.has_gone_back() && would_erase(state, id);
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

fn would_erase(state: &ClusterState, id: &str) -> bool {
    let stored = state.snapshot.topology.as_ref().ok();
    let Some((topology, copy)) = stored.zip(readable_copy(&state.snapshot.objects)) else { return false };
    let owned = topology.placement.iter().filter_map(|it| it.instances.get(id)).flat_map(|it| &it.shards);
    let owned: std::collections::BTreeSet<_> = owned.map(|shard| shard.id).collect();
    copy.placement.instances.get(id).is_some_and(|member| member.held().any(|shard| !owned.contains(&shard)))
}
