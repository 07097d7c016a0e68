//! Whether the volumes that are to receive shards have room for them. Use that is unknown holds nothing.

use crate::api::{Gate, names, quantity};
use crate::plan::input::Disk;
use crate::plan::output::{Blocked, Verdict};
use crate::plan::state::{ClusterState, Group, Slot, disks};

/// The rest is for the snapshots and the index files that M3 writes before it deletes the old ones.
const FULLEST_PERCENT: u64 = 90;

fn too_small(
    state: &ClusterState,
    group: &Group,
    change: &str,
    (slot, then): (&Slot, Disk),
    or: &str,
) -> Option<Blocked> {
    let cluster = &state.snapshot.cluster;
    let percent = then.used.saturating_mul(100) / then.size.max(1);
    if percent <= FULLEST_PERCENT || cluster.annotation(names::IGNORE_DISK_USE) == Some("true") {
        return None;
    }
    let of_spec = group.wanted.and_then(|it| it.fixed.millibytes());
    let coming = slot.live_claim().filter(|_| !group.has_other_class()).and_then(|it| it.requested.max(of_spec));
    // A file system is somewhat smaller than its claim, and that difference is no expansion.
    let coming = coming.and_then(quantity::bytes).map(|size| size / 100 * 90).filter(|size| *size > then.size);
    if coming.is_some_and(|size| then.used.saturating_mul(100) / size <= FULLEST_PERCENT) {
        let message = format!("group {} waits to {change} until the volume of {} has grown", group.name, slot.name);
        return Some(Blocked::waiting(Gate::ChangesApplied, group.object(), message));
    }
    let [used, size] = [then.used, then.size].map(quantity::rounded);
    let message = format!(
        "group {} does not {change}: {} would hold about {used} on a volume of {size}, or {percent}%",
        group.name, slot.name
    );
    let ignore = state.annotate_command(&format!("m3dbcluster/{}", cluster.name()), names::IGNORE_DISK_USE, "true");
    let enough = quantity::rounded(then.used.saturating_mul(100) / 75);
    let advice = format!(
        "Raise the size in spec.dataDirVolumeClaimTemplate to {enough} or so, or {or}. If the estimate is wrong: {ignore}"
    );
    Some(Blocked::new(Gate::ReceiversHaveRoom, group.object(), message, advice))
}

pub fn room_after_shrink(state: &ClusterState, group: &Group) -> Verdict {
    let of_leavers = disks::bytes_per_shard(state, group.slots.iter().filter(|slot| slot.ordinal >= group.size()));
    let Some(per_shard) = of_leavers.or_else(|| disks::bytes_per_shard(state, group.slots.iter())) else {
        return Ok(());
    };
    let each = group.slots.iter().map(disks::shards).sum::<u64>().div_ceil(group.size().max(1).into());
    let afterwards = group.slots.iter().filter(|slot| slot.ordinal < group.size()).filter_map(|slot| {
        let (now, gained) = (disks::of(state, slot)?, each.saturating_sub(disks::shards(slot)));
        (gained > 0).then(|| (slot, Disk { used: now.used.saturating_add(per_shard.saturating_mul(gained)), ..now }))
    });
    let (change, or) = (format!("shrink to {}", group.size()), "raise numInstances again");
    state.gate(fullest(afterwards).and_then(|it| too_small(state, group, &change, it, or)))
}

/// A volume that is no smaller than the last is never held, since the move may be the cure for a full one.
pub fn room_on_new_volumes(state: &ClusterState, group: &Group, size: u64) -> Verdict {
    let afterwards = group.slots.iter().filter_map(|slot| {
        let now = disks::of(state, slot).filter(|now| now.size > size)?;
        Some((slot, Disk { size, ..now }))
    });
    let (change, or) = ("move to new volumes", "set storageClassName back");
    state.gate(fullest(afterwards).and_then(|it| too_small(state, group, change, it, or)))
}

fn fullest<'a>(all: impl Iterator<Item = (&'a Slot<'a>, Disk)>) -> Option<(&'a Slot<'a>, Disk)> {
    all.max_by_key(|(_, disk)| disk.used.saturating_mul(100) / disk.size.max(1))
}
