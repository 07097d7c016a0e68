//! Taking over what the Go operator made, without restarting a pod or moving a shard.

use super::host_ids;
use crate::api::{Gate, names};
use crate::m3::HostId;
use crate::plan::input::view::VolumeState;
use crate::plan::output::{Blocked, Halt, Kind, PlanBuilder, Purpose};
use crate::plan::state::{ClusterState, Group, Slot, defaults};
use crate::render::legacy;
use crate::render::metadata::{MarkChanges, pod_marks};

/// The revision of an adopted template that the spec has moved on from.
const BEHIND: &str = "adopted";
/// A set makes a claim just before its pod. One that is this much older has had an earlier pod.
const CLAIM_HEAD_START: i64 = 10;

pub fn record_claims(state: &ClusterState, out: &mut PlanBuilder) {
    for (group, slot) in state.groups.iter().flat_map(|group| group.slots.iter().map(move |slot| (group, slot))) {
        if let Some((claim, changes)) = slot.live_claim().zip(first_record(state, group, slot)) {
            out.mark(Kind::Claim.target(&claim.meta), changes, Purpose::Identity, "record whose data it holds");
        }
    }
}

/// What to write on a claim that we have never marked, if anything.
pub fn first_record(state: &ClusterState, group: &Group, slot: &Slot) -> Option<MarkChanges> {
    let claim = slot.live_claim().filter(|_| slot.state().is_none() && state.knows_members())?;
    let set = group.set?;
    let record = |id: Option<&str>, volume_state| Some(host_ids::claim_record(state, group, claim, id, volume_state));
    let member =
        slot.instances().find(|instance| Some(instance.id.as_str()) == slot.pod.and_then(|pod| pod.identity()));
    match slot.pod.map(|pod| (pod, pod.identity())) {
        Some((pod, Some(id))) if slot.has_original_claim() || (pod.is_running && !set.is_adopted()) => {
            // Under an ID that is not in the placement, M3 has erased whatever the disk held.
            record(Some(id), if member.is_some() { VolumeState::Member } else { VolumeState::New })
        }
        Some(_) if set.is_adopted() && is_leftover(state, slot) => None,
        Some(_) if set.is_adopted() => record(None, VolumeState::New),
        None | Some((_, None)) if !set.is_adopted() => {
            // An ID of the name alone is the only one that any pod on this claim can have run under.
            let only_id = HostId { name: slot.name.clone(), ..Default::default() }.to_string();
            let made = slot.pod.map_or(state.snapshot.now, |pod| pod.meta.created);
            let member = slot.instances().next().filter(|_| claim.meta.created + CLAIM_HEAD_START < made)?;
            let changes = record(Some(&member.id), VolumeState::Member)?;
            if state.snapshot.cluster.spec.identity_sources() == Default::default() && member.id == only_id {
                return Some(changes);
            }
            defaults::can_refresh(state.snapshot, group).then(|| changes.annotate(names::UNMARKED, Some("unproven")))
        }
        _ => None,
    }
}

/// Whether a pod that is no member waits on a claim that we never marked, and that was there long before it.
pub fn is_leftover(state: &ClusterState, slot: &Slot) -> bool {
    if state.ignored_gate == Some(Gate::NoLeftoverVolume) {
        return false;
    }
    let waiting = slot.pod.filter(|pod| pod.identity().is_none() && slot.state().is_none() && !slot.is_in_placement());
    waiting.zip(slot.claim).is_some_and(|(pod, claim)| claim.meta.created + CLAIM_HEAD_START < pod.meta.created)
}

/// Once a set is adopted, a claim without our mark is a fresh one.
pub fn adopt_sets(state: &ClusterState, out: &mut PlanBuilder) -> Result<(), Halt> {
    let cluster = &state.snapshot.cluster;
    let mut is_pending = false;
    for (group, set) in state.sets().filter(|(_, set)| !set.is_adopted()) {
        let Some((wanted, template)) = group.wanted.zip(set.legacy_template.as_ref()) else { continue };
        // Without a placement there is nothing to check claims against; other gates say why.
        if state.topology.is_some() && !state.knows_members() {
            continue;
        }
        is_pending = true;
        if !state.knows_members() || group.slots.iter().any(|slot| first_record(state, group, slot).is_some()) {
            out.block(Blocked::waiting(Gate::ChangesApplied, group.object(), format!("adopting {}", group.object())));
            continue;
        }
        let is_current = legacy::follows_spec(template, cluster, &wanted.spec, &group.set_name);
        let changes = MarkChanges::default()
            .annotate(names::REVISION, Some(if is_current { &wanted.revision } else { BEHIND }))
            .annotate(names::TEMPLATE_KEYS, pod_marks(cluster).spec_keys().as_deref());
        out.mark(Kind::Set.target(&set.meta), changes, Purpose::Progress, "adopt");
    }
    if is_pending { Err(Halt::Adoption) } else { Ok(()) }
}
