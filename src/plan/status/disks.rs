//! What status says of the volumes' use.

use crate::api::{DiskStatus, Gate, VolumeUse, quantity};
use crate::plan::input::Disk;
use crate::plan::output::{Blocked, Kind, PlanBuilder};
use crate::plan::state::{ClusterState, Group, Slot, disks};

/// M3's use rises and falls with each snapshot, and a settled cluster must not write status for that.
const LEAST_CHANGE: u32 = 3;

/// A file system is somewhat smaller than its claim, so one that is full must not pass for this.
const ROOMY_PERCENT: u32 = 85;

/// In seconds. A pod that lacks something else, such as inodes, has room all along.
const RECOVERS_WITHIN: i64 = 1800;

pub fn cure(state: &ClusterState) -> &'static str {
    match state.snapshot.cluster.spec.volume_growth {
        _ if state.groups.iter().any(Group::has_other_class) => {
            "Raise the size in spec.dataDirVolumeClaimTemplate, and approve its new storage class or set that back."
        }
        Some(_) => "If it does not grow by itself, raise spec.volumeGrowth.limit.",
        None => "Raise the size in spec.dataDirVolumeClaimTemplate, or have spec.volumeGrowth do that.",
    }
}

fn shown(state: &ClusterState, slot: &Slot) -> Option<VolumeUse> {
    let disk = disks::of(state, slot)?;
    let now = VolumeUse { pod: slot.name.clone(), percent: disk.percent(), mebibytes: (disk.size >> 20) as u32 };
    let is_near = |it: &&VolumeUse| it.mebibytes == now.mebibytes && it.percent.abs_diff(now.percent) < LEAST_CHANGE;
    Some(disks::stored(state, slot).filter(is_near).cloned().unwrap_or(now))
}

pub fn of_group(state: &ClusterState, group: &Group) -> Option<DiskStatus> {
    let in_use = group.slots.iter().filter(|slot| slot.pod.is_some() || slot.is_in_placement());
    let volumes: Vec<_> = in_use.filter_map(|slot| shown(state, slot)).collect();
    let fullest = volumes.iter().max_by_key(|it| it.percent)?;
    Some(DiskStatus { pod: fullest.pod.clone(), percent: fullest.percent, volumes })
}

pub fn is_full(state: &ClusterState, slot: &Slot) -> bool {
    disks::of(state, slot).is_some_and(|disk| disk.percent() >= 99)
}

/// Whether its volume is being expanded, or has been since the pod last tried to start.
pub fn gets_room(state: &ClusterState, group: &Group, slot: &Slot) -> bool {
    let Some(claim) = slot.live_claim() else { return false };
    let of_spec = group.wanted.filter(|_| !group.has_other_class()).and_then(|it| it.fixed.millibytes());
    let is_recent = slot.pod.is_some_and(|pod| state.snapshot.now < pod.since + RECOVERS_WITHIN);
    let is_roomy = |disk: Disk| {
        let size = claim.capacity.and_then(quantity::bytes).unwrap_or(0).max(disk.size);
        Disk { size, ..disk }.percent() < ROOMY_PERCENT && (is_recent || disk.percent() >= ROOMY_PERCENT)
    };
    claim.requested.max(of_spec) > claim.capacity || disks::of(state, slot).is_some_and(is_roomy)
}

/// The blocker holds nothing back, and never stalls, or a pipeline would give up on the edit that cures it.
pub fn warn(state: &ClusterState, out: &mut PlanBuilder) {
    let groups = state.groups.iter().filter_map(|group| of_group(state, group));
    let Some(DiskStatus { pod, percent, .. }) = groups.max_by_key(|it| it.percent) else { return };
    let cure = format!("{} More nodes or a shorter retention help too, while the nodes still run.", cure(state));
    if percent >= VolumeUse::FULL_PERCENT {
        let message = format!("the volume of {pod} is {percent}% full, and M3 stops when it cannot write");
        out.block(Blocked::new(Gate::DisksHaveSpace, Kind::Pod.named(&pod), message, cure));
    } else if percent >= VolumeUse::WARNING_PERCENT {
        out.notice(format!("The volume of {pod} is {percent}% full. {cure}"));
    }
}
