//! Volumes and pods that are not in the placement: retiring them, and clearing the way for their reuse.

use crate::api::{Gate, RetiredVolumes, names};
use crate::plan::gates;
use crate::plan::identity::adoption;
use crate::plan::input::view::{FaultKind, SetView, VolumeCheck, VolumeState};
use crate::plan::output::{Action, Blocked, Exemption, Kind, PlanBuilder, Purpose, delete};
use crate::plan::placement::repair;
use crate::plan::state::{ClusterState, Group, Slot, departures, restorable};
use crate::render::metadata::MarkChanges;

pub fn plan(state: &ClusterState, out: &mut PlanBuilder) {
    for group in &state.groups {
        for slot in &group.slots {
            if let Some(action) = pod_without_its_claim(slot) {
                out.act_out_of_turn(action, Exemption::BrokenPod);
            } else if state.knows_members() && !slot.is_in_placement() {
                outsider(state, group, slot, out);
            }
        }
    }
}

/// Kubernetes makes a claim when it makes the pod, so a pod that came before its claim went would wait for ever.
fn pod_without_its_claim(slot: &Slot) -> Option<Action> {
    let pod = slot.live_pod().filter(|_| slot.has_volume && slot.claim.is_none())?;
    let is_stuck = pod.fault.as_ref().is_some_and(|fault| fault.kind == FaultKind::Unschedulable);
    is_stuck.then(|| delete(Kind::Pod.target(&pod.meta), "its claim is gone"))
}

fn outsider(state: &ClusterState, group: &Group, slot: &Slot, out: &mut PlanBuilder) {
    let is_wanted = slot.ordinal < group.size();
    let delete_pod = |out: &mut PlanBuilder, why| {
        if let Some(pod) = slot.live_pod() {
            out.act_out_of_turn(delete(Kind::Pod.target(&pod.meta), why), Exemption::HoldsNoShards);
        }
    };
    let may_be_stuck_behind = |it: &Slot| it.ordinal > slot.ordinal && it.pod.is_some_and(|pod| pod.meta.is_deleting);
    let is_ordered = group.set.is_some_and(|set| !set.fixed.parallel);
    if is_ordered && !is_wanted && slot.ordinal >= group.replicas() && group.slots.iter().any(may_be_stuck_behind) {
        // Kubernetes would wait for the pod after it to stop, which on a dead machine it never does.
        delete_pod(out, "its group has shrunk");
    }
    let was_member = slot.state() == Some(VolumeState::Member) && state.placement.is_some();
    if slot.pod.is_some_and(|pod| pod.has_replace_consent()) {
        return repair::discard(state, slot)
            .into_iter()
            .for_each(|it| out.act_out_of_turn(it, Exemption::HoldsNoShards));
    }
    // It would not hear that it has joined, or would finish a move that etcd has forgotten.
    let is_stamp_past = state.snapshot.cluster.restored_at().is_some_and(|at| at <= state.snapshot.now);
    if is_stamp_past && state.placement.is_some() && restorable::is_from_before_restore(state, slot) {
        delete_pod(out, "it started before etcd was restored");
    }
    let has_failed_check = slot.pod.is_some_and(|pod| pod.check == VolumeCheck::Failed);
    let Some(claim) = slot.claim else {
        if !slot.has_volume && ((was_member && is_wanted) || has_failed_check) {
            delete_pod(out, "it starts again empty");
        }
        return;
    };
    let target = Kind::Claim.target(&claim.meta);
    let change_state = |state: VolumeState| MarkChanges::default().annotate(names::VOLUME_STATE, Some(state.name()));
    // Until the set has shrunk, Kubernetes would make another claim in its place.
    let is_to_be_deleted = state.snapshot.cluster.spec.retired_volumes == Some(RetiredVolumes::Delete)
        && !is_wanted
        && group.set.is_some_and(|set| slot.ordinal >= set.replicas);
    if claim.meta.is_deleting {
        if slot.ordinal < group.replicas() && slot.pod.is_some_and(|pod| pod.machine.is_some()) {
            delete_pod(out, "its claim is being deleted");
        }
    } else if was_member {
        // Only a group that is whole without it proves that its shards were handed over, unless this keeps it from that.
        let has_handed_over = !state.is_disturbed(group) && group.instances().next().is_some();
        if departures::is_noted(claim) && (has_handed_over || group.is_held_up_by(slot)) {
            out.mark(
                target,
                change_state(VolumeState::Retired),
                Purpose::Progress,
                "retire it, now that its shards have left",
            );
        } else {
            out.block(Blocked::waiting(
                Gate::GroupHealthy,
                target.to_string(),
                format!("{target} retires once its group is healthy"),
            ));
        }
    } else if slot.state() == Some(VolumeState::Retired) {
        if is_wanted || group.is_held_up_by(slot) || is_to_be_deleted {
            out.act(delete(target, "it is retired"));
        }
    } else if is_to_be_deleted && slot.pod.is_none() && slot.state() == Some(VolumeState::New) {
        out.act(delete(target, "it was never used, and its group has shrunk"));
    } else if is_wanted && adoption::is_leftover(state, slot) && group.set.is_some_and(SetView::is_adopted) {
        out.block(gates::leftover(state, slot, claim));
    } else if has_failed_check && slot.state() == Some(VolumeState::Member) {
        out.mark(target, change_state(VolumeState::New), Purpose::Progress, "record that it is empty");
    } else if has_failed_check
        || slot
            .pod
            .and_then(|pod| pod.identity())
            .is_some_and(|id| slot.state().is_some() && claim.identity() != Some(id))
    {
        delete_pod(out, "its host ID belongs to a volume that is gone");
    }
}
