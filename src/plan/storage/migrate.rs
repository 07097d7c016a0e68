//! Moving a group onto new volumes. An approved move stands in for the consent to replace each of its pods, and the
//! repair that follows has its own gates.

use crate::api::names;
use crate::plan::input::view::{FaultKind, PodView, SetView, VolumeState};
use crate::plan::output::{Action, Kind, PlanBuilder, Purpose, delete};
use crate::plan::state::{Ask, ClusterState, Group, Slot};
use crate::render::metadata::MarkChanges;

/// What a set records when it takes an update, besides the template.
pub fn approve(group: &Group, set: &SetView, mut changes: MarkChanges) -> MarkChanges {
    let Some(wanted) = group.wanted else { return changes };
    if group.has_other_class() {
        changes = changes.annotate(names::MOVE_TO_CLASS, Some(wanted.storage_class().unwrap_or_default()));
    }
    if set.node_affinity != wanted.node_affinity && group.has_volumes() {
        changes = changes.annotate(names::MOVE_TO_MACHINES, Some("true"));
    }
    changes
}

pub fn replace(pod: &PodView) -> Action {
    let (target, changes) =
        (Kind::Pod.target(&pod.meta), MarkChanges::default().annotate(names::REPLACE, Some("true")));
    Action::Mark { target, changes, purpose: Purpose::Progress, what: "have it replaced onto a new volume" }
}

pub fn plan(state: &ClusterState, out: &mut PlanBuilder) {
    for (group, set) in state.sets().filter(|(_, set)| set.has_approved_class()) {
        out.notice_all(left_behind(state, group, set));
        for slot in &group.slots {
            let Some((pod, claim)) = slot.live_pod().zip(slot.live_claim()) else { continue };
            if slot.is_misplaced && !claim.is_bound {
                out.act(delete(Kind::Claim.target(&claim.meta), "it never got a volume, and has an earlier class"));
            } else if set.meta.annotation(names::MOVE_TO_MACHINES).is_some() && is_stranded(state, slot, pod) {
                out.act(replace(pod));
            }
        }
    }
}

/// A set that was made anew from the spec has the spec's class, though nobody approved a move of its volumes.
fn left_behind(state: &ClusterState, group: &Group, set: &SetView) -> Option<String> {
    let class = set.storage_class()?;
    let has_other_class = |slot: &&Slot| slot.live_claim().is_some_and(|it| it.class.as_deref() != Some(class));
    let slot = group.slots.iter().filter(|slot| slot.member.is_some() && !slot.is_misplaced).find(has_other_class)?;
    Some(format!(
        "The volume of {} is not of the storage class {class}. To discard it and refill it from the other replicas: {}",
        slot.name,
        state.command(Ask::Replace(&slot.name))
    ))
}

/// A volume that can follow its pod to the new machines is kept, even while those are full. The scheduler blames
/// volumes only for machines that fit otherwise, so an affinity that fits no machine costs no data.
fn is_stranded(state: &ClusterState, slot: &Slot, pod: &PodView) -> bool {
    let blames_volume = |message: &str| {
        ["volume node affinity", "PersistentVolume's node affinity", "volume zone", "[VolumeBinding]"]
            .iter()
            .any(|words| message.contains(words))
    };
    state.replicas() >= 3
        && !slot.is_outdated
        && !pod.has_replace_consent()
        && slot.state() == Some(VolumeState::Member)
        && slot.claim.is_some_and(|claim| state.snapshot.stranded.contains(&claim.meta.uid))
        && pod.fault.as_ref().is_some_and(|it| it.kind == FaultKind::Unschedulable && blames_volume(&it.message))
}
