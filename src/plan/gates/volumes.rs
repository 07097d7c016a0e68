//! Whether the volumes can become what the spec asks for.

use super::room::room_on_new_volumes;
use crate::api::{Gate, names, quantity};
use crate::plan::input::StorageClass;
use crate::plan::input::view::{ClaimView, SetView};
use crate::plan::output::{Blocked, Kind, Verdict};
use crate::plan::state::{ClusterState, Group, Slot, sets};
use crate::render::group::WantedGroup;

const SIZE: &str = "spec.dataDirVolumeClaimTemplate.spec.resources.requests.storage";

pub fn leftover(state: &ClusterState, slot: &Slot, claim: &ClaimView) -> Blocked {
    let object = Kind::Claim.named(&claim.meta.name);
    let mark = state.annotate_command(&object, names::VOLUME_STATE, "new");
    let message = format!("{object} is in the way of {}, and may hold data that we know nothing of", slot.name);
    let advice = format!("Delete it if its data is not needed. If it is empty and meant for this pod: {mark}");
    Blocked::new(Gate::NoLeftoverVolume, object, message, advice)
}

pub fn set_can_change(state: &ClusterState, group: &Group, set: &SetView, wanted: &WantedGroup) -> Verdict {
    let refuse = |field: &str, why: &str| {
        let message = format!("{field} {why}");
        Err(Blocked::new(Gate::VolumesMatchSpec, field, message, format!("Set {field} back.")))
    };
    let fixed = "cannot change in a cluster with data";
    if set.fixed.parallel && !wanted.fixed.parallel {
        return refuse("spec.parallelPodManagement", fixed);
    }
    let (have, want) = match (&set.fixed.volume, &wanted.fixed.volume) {
        (None, None) => return Ok(()),
        (Some(have), Some(want)) if have.is_used_like(want) => (have, want),
        _ => {
            return refuse(
                "spec.dataDirVolumeClaimTemplate",
                &format!("differs from what {} has, and {fixed}", group.object()),
            );
        }
    };
    let mut capacities = sets::staying_claims(group).map(|(_, claim)| (claim.capacity, &claim.meta.name));
    if let Some((Some(capacity), name)) = capacities.find(|it| want.millibytes < have.millibytes.min(it.0)) {
        let (claim, size) = (Kind::Claim.named(name), quantity::format(capacity));
        return refuse(SIZE, &format!("is below the {size} that {claim} has, and a volume cannot shrink"));
    }
    let class = |name: &str| state.snapshot.classes.get(name);
    let unfit = |name: &str, message: String, advice: &str| {
        Err(Blocked::new(Gate::StorageClassFits, format!("storageclass/{name}"), message, advice))
    };
    if set.approved_class() != want.storage_class.as_deref() {
        return match want.storage_class.as_deref() {
            Some(_) if state.replicas() < 3 => refuse(
                "storageClassName",
                &format!(
                    "of {} cannot change below three replicas, since a node is refilled from a majority of the others",
                    group.object()
                ),
            ),
            Some(name) if class(name) == Some(&StorageClass::Absent) => {
                let message = format!("storageClassName of group {} is {name}, which does not exist", group.name);
                unfit(name, message, "Correct storageClassName, or create that class.")
            }
            _ if state.is_rolling_back => Ok(()),
            _ => {
                want.millibytes.and_then(quantity::bytes).map_or(Ok(()), |size| room_on_new_volumes(state, group, size))
            }
        };
    }
    let too_small = sets::staying_claims(group)
        .filter(|(_, it)| want.millibytes > have.millibytes && it.requested < want.millibytes);
    let mut classes = too_small.map(|(_, claim)| claim.class.as_deref().unwrap_or_default());
    match classes
        .find(|name| name.is_empty() || matches!(class(name), Some(StorageClass::Absent | StorageClass::Fixed)))
    {
        Some(name) => {
            let message =
                format!("{SIZE} is {}, but the storage class {name:?} cannot expand volumes", wanted.volume_size);
            unfit(name, message, "Set the size back, allow expansion in the class, or move the group to another class.")
        }
        None => Ok(()),
    }
}
