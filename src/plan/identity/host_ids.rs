//! Host IDs. A claim remembers its ID, every pod on it gets that ID, and no pod gets a member's ID without its data.

use crate::api::{Gate, names};
use crate::m3::HostId;
use crate::plan::input::Machine;
use crate::plan::input::view::{ClaimView, FaultKind, PodView, VolumeCheck, VolumeState};
use crate::plan::output::{Action, Blocked, Kind, PlanBuilder, Purpose};
use crate::plan::state::{ClusterState, Group, Slot, budget, erasure, index};
use crate::render::metadata::{MarkChanges, Marks, set_labels};

/// Seconds, at first.
const NUDGE_EVERY: i64 = 5;
const MOST_EARLIER_IDS: usize = 16;

pub fn plan(state: &ClusterState, is_ours: impl Fn(&Group) -> bool, out: &mut PlanBuilder) {
    for group in state.groups.iter().filter(|group| is_ours(group)) {
        for slot in &group.slots {
            if slot.is_lost || (slot.has_volume && slot.pod.is_some() && slot.claim.is_none()) {
                out.require_live_read();
            }
            if slot.is_lost || record_membership(slot, out) {
                continue;
            }
            match slot.live_pod() {
                // Under a placement that is not the right one, M3 would erase the disk.
                Some(pod) if pod.identity().is_none() && (state.distrust.is_some() || slot.needs_newer_check) => {}
                Some(pod) if pod.identity().is_none() => identify(state, group, slot, pod, out),
                Some(pod) if pod.fault.as_ref().is_some_and(|fault| fault.kind == FaultKind::ForeignVolume) => {
                    let wanted = pod.identity().map(|id| may_overwrite(slot, id));
                    let changes = differing(&pod.meta.marks, [(names::EARLIER_HOST_IDS, wanted.as_deref())]);
                    out.mark(Kind::Pod.target(&pod.meta), changes, Purpose::Identity, "say whose data may go");
                }
                Some(pod) if pod.is_checking && pod.fault.is_none() => nudge(state, pod, out),
                _ => {}
            }
        }
    }
}

/// Whether it gives a new cluster's ID to an unused claim, or to a pod that has no volume yet. Neither opens a volume,
/// and an ID means nothing until a placement has it, so the only read that has to be current is that of the placement.
pub fn is_first_id(state: &ClusterState, action: &Action) -> bool {
    let Action::Mark { target, purpose: Purpose::Identity, .. } = action else { return false };
    let is_target = |slot: &Slot| {
        let pod = slot.pod.filter(|pod| pod.meta.uid == target.uid);
        let claim = slot.claim.filter(|_| slot.state() == Some(VolumeState::New));
        // The write fails if the pod has been scheduled. Until then, its claim can be swapped after any read.
        let has_no_volume =
            |pod: &PodView| !slot.has_volume || (pod.machine.is_none() && claim.is_some_and(|it| !it.is_bound));
        claim.is_some_and(|it| it.meta.uid == target.uid) || pod.is_some_and(has_no_volume)
    };
    !state.was_initialised && state.topology.is_some_and(|it| it.detour.is_none()) && state.slots().any(is_target)
}

/// A kubelet can miss an annotation that arrives while it sets up the pod's volumes. It then takes over a minute to
/// write the file that the pod is waiting for, unless the pod changes again.
fn nudge(state: &ClusterState, pod: &PodView, out: &mut PlanBuilder) {
    let now = state.snapshot.now;
    let last = pod.meta.annotation(names::NUDGED).and_then(|time| time.parse().ok()).unwrap_or(pod.meta.created);
    if now.saturating_sub(last) >= NUDGE_EVERY.max((now - pod.meta.created) / 10) {
        let changes = MarkChanges::default().annotate(names::NUDGED, Some(&now.to_string()));
        out.mark(Kind::Pod.target(&pod.meta), changes, Purpose::Identity, "remind its kubelet of its host ID");
    }
}

fn identify(state: &ClusterState, group: &Group, slot: &Slot, pod: &PodView, out: &mut PlanBuilder) {
    let is_outsider = state.knows_members() && !slot.is_in_placement();
    // A surplus pod stays unready, unless Kubernetes may be waiting for it to make a member's pod.
    let is_before_member = group.slots.iter().any(|other| other.ordinal > slot.ordinal && other.is_in_placement());
    if is_outsider && group.wanted.is_some() && slot.ordinal >= group.size() && !is_before_member {
        return;
    }
    // Once it is ready, a budget that does not expect it would admit a second eviction.
    if is_outsider && !budget::expects_every_pod(state) {
        return;
    }
    let give = |id: &str, expectation: &str, out: &mut PlanBuilder| give(state, slot, pod, id, expectation, out);
    if !slot.has_volume {
        let id = slot.member.map(|member| member.id.clone());
        if let Some(id) = id.or_else(|| is_outsider.then(|| new_id(state, pod, false, out))?) {
            give(&id, "new", out);
        }
        return;
    }
    let Some(claim) = slot.live_claim() else { return };
    // An outsider on a member's claim, with no placement, has the consent to start over.
    let is_free = match slot.state() {
        Some(VolumeState::Member) => is_outsider && state.placement.is_none(),
        volume_state => is_outsider && volume_state == Some(VolumeState::New),
    };
    match (slot.state(), claim.identity()) {
        (_, Some(id)) if is_free && slot.is_on_its_machine == Some(false) && !pod.is_noted_to_lack(id) => {
            // Pods are read before claims, so this ID may be that of a later pod, which is about to join under it.
            let changes = MarkChanges::default().annotate(names::LOST_HOST_ID, Some(id));
            out.mark(Kind::Pod.target(&pod.meta), changes, Purpose::Identity, "note that it is on another machine");
        }
        (_, id) if is_free && (id.is_none() || slot.is_on_its_machine == Some(false)) => {
            if let Some(id) = new_id(state, pod, false, out) {
                let changes = claim_record(state, group, claim, Some(&id), VolumeState::New);
                out.mark(Kind::Claim.target(&claim.meta), changes, Purpose::Identity, "record a first host ID");
            }
        }
        _ if slot.is_on_its_machine != Some(true) => drop(machine_id(state, pod, out)),
        // Until a pod is scheduled its claim can be swapped for another, which would not record whose data it gets.
        // An earlier pod on a bound claim may be about to join the placement.
        (Some(VolumeState::New), Some(id))
            if (is_outsider && !claim.is_bound)
                || ((is_outsider || slot.member.is_some()) && pod.machine.is_some()) =>
        {
            give(id, "new", out)
        }
        // Under an ID that the placement lacks, M3 would erase the disk.
        (Some(VolumeState::Member), Some(id)) if slot.member.is_some() || state.placement.is_none() => {
            let expectation = match claim.meta.annotation(names::COPY_OF) {
                Some(original) => &format!("copy of {original}"),
                None if slot.is_unproven() && !pod.has_current_defaults() => return,
                None if slot.is_unproven() => "unproven",
                None if claim.meta.annotation(names::UNMARKED).is_some() => "unmarked",
                None => "member",
            };
            give(id, expectation, out);
        }
        _ => {}
    }
}

/// The host IDs that the volume check may find on the disk. Any other is another node's.
fn may_overwrite(slot: &Slot, id: &str) -> String {
    let earlier = slot.claim.into_iter().flat_map(|claim| claim.meta.lines(names::EARLIER_HOST_IDS));
    [id].into_iter().chain(earlier).collect::<Vec<_>>().join("\n")
}

/// In one write, since the volume check reads the rest as soon as it has the ID.
fn give(state: &ClusterState, slot: &Slot, pod: &PodView, id: &str, expectation: &str, out: &mut PlanBuilder) {
    let changes = MarkChanges::default()
        .annotate(names::POD_IDENTITY, Some(id))
        .annotate(names::VOLUME_STATE, Some(expectation))
        .annotate(names::EARLIER_HOST_IDS, Some(&may_overwrite(slot, id)));
    let changes = erasure::orders(state, slot, pod, index::first_record(state, pod, id, changes));
    out.mark(Kind::Pod.target(&pod.meta), changes, Purpose::Identity, "give it its host ID");
}

/// From the moment a member's disk can hold data, it is expected to. Returns whether the claim has yet to say so.
fn record_membership(slot: &Slot, out: &mut PlanBuilder) -> bool {
    let Some(member) = slot.member else { return false };
    let pod = slot.live_pod().filter(|pod| pod.identity().is_some());
    let is_marked = pod.is_some_and(|pod| pod.check == VolumeCheck::Passed);
    if !is_marked && member.held().next().is_none() {
        return false;
    }
    let member_state = (names::VOLUME_STATE, Some("member"));
    if let Some(pod) = pod.filter(|pod| is_marked || pod.check == VolumeCheck::Absent) {
        let changes = differing(&pod.meta.marks, [member_state]);
        out.mark(Kind::Pod.target(&pod.meta), changes, Purpose::Identity, "expect data on its volume");
    }
    let Some(claim) = slot.live_claim().filter(|claim| claim.identity().is_some()) else { return false };
    let was_member = slot.state() == Some(VolumeState::Member);
    let is_unmarked = !is_marked && (!was_member || claim.meta.annotation(names::UNMARKED).is_some());
    let machine = pod.and_then(|pod| pod.machine.as_deref()).or(claim.meta.annotation(names::LAST_NODE));
    let original = claim.meta.annotation(names::COPY_OF).filter(|_| !is_marked);
    let unmarked = (names::UNMARKED, is_unmarked.then(|| claim.meta.annotation(names::UNMARKED).unwrap_or("true")));
    let wanted = [member_state, unmarked, (names::COPY_OF, original), (names::LAST_NODE, machine)];
    let changes = differing(&claim.meta.marks, wanted);
    out.mark(Kind::Claim.target(&claim.meta), changes, Purpose::Identity, "record that it holds a member's data");
    !was_member
}

fn differing<const N: usize>(marks: &Marks, wanted: [(&str, Option<&str>); N]) -> MarkChanges {
    let changed = wanted.into_iter().filter(|(key, value)| marks.annotation(key) != *value);
    changed.fold(MarkChanges::default(), |changes, (key, value)| changes.annotate(key, value))
}

/// A claim's whole record. It gets our labels too, since one that a user made beforehand has none.
pub fn claim_record(
    state: &ClusterState,
    group: &Group,
    claim: &ClaimView,
    id: Option<&str>,
    volume_state: VolumeState,
) -> MarkChanges {
    let unmarked = (volume_state == VolumeState::Member).then_some("true");
    let mut earlier: Vec<_> = claim.meta.lines(names::EARLIER_HOST_IDS).collect();
    earlier.extend(claim.identity().filter(|former| Some(*former) != id && !earlier.contains(former)));
    let earlier = earlier[earlier.len().saturating_sub(MOST_EARLIER_IDS)..].join("\n");
    let wanted = [
        (names::EARLIER_HOST_IDS, Some(earlier.as_str()).filter(|ids| !ids.is_empty())),
        (names::HANDING_OVER, None),
        (names::HOST_ID, id),
        (names::VOLUME_STATE, Some(volume_state.name())),
        (names::UNMARKED, unmarked),
        (names::COPY_OF, None),
    ];
    let labels = set_labels(state.snapshot.cluster.name(), &group.set_name, group.name);
    let missing = labels.iter().filter(|(key, value)| claim.meta.marks.labels.get(key) != Some(value));
    MarkChanges {
        labels: missing.map(|(key, value)| (key.into(), Some(value.into()))).collect(),
        ..differing(&claim.meta.marks, wanted)
    }
}

/// The ID that the Go operator would give. One that succeeds a lost member has the pod's UID, so that it differs.
pub fn new_id(state: &ClusterState, pod: &PodView, is_successor: bool, out: &mut PlanBuilder) -> Option<String> {
    let mut id = machine_id(state, pod, out)?;
    if is_successor || state.snapshot.cluster.spec.identity_sources().pod_uid {
        id.uid = pod.meta.uid.clone();
    }
    Some(id.to_string())
}

/// The pod's name, and what the spec wants of its machine; `None` until that is known.
fn machine_id(state: &ClusterState, pod: &PodView, out: &mut PlanBuilder) -> Option<HostId> {
    let sources = state.snapshot.cluster.spec.identity_sources();
    let mut id = HostId { name: pod.meta.name.clone(), ..Default::default() };
    if sources.node_name {
        id.node_name = pod.machine.clone()?;
    }
    if sources.provider_id {
        let machine = pod.machine.as_ref()?;
        let problem = match state.snapshot.machines.get(machine)? {
            Machine::Present { provider_id, .. } if !provider_id.is_empty() => {
                return Some(HostId { node_provider_id: provider_id.clone(), ..id });
            }
            Machine::Present { .. } => "has no spec.providerID",
            Machine::Absent => "does not exist",
            Machine::Unreadable(why) => &format!("cannot be read: {why}"),
        };
        let message = format!("{} needs its machine's provider ID, but node {machine} {problem}", pod.meta.name);
        let advice = "Remove NodeSpecProviderID from spec.podIdentityConfig.sources, or let the operator read it.";
        out.block(Blocked::new(Gate::PodsRunning, Kind::Pod.named(&pod.meta.name), message, advice));
        return None;
    }
    Some(id)
}
