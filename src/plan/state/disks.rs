//! How full the nodes' volumes are, and how full they would get.

use std::collections::BTreeMap;

use super::cluster::ClusterState;
use super::slot::Slot;
use crate::api::{M3DBCluster, VolumeUse};
use crate::m3::placement::ShardState;
use crate::plan::input::Disk;
use crate::plan::input::view::{FaultKind, VolumeState};

/// In seconds. A kubelet takes minutes to report on a new pod, and a restart must not lift a hold meanwhile.
const FIRST_REPORT_WITHIN: i64 = 600;

fn stored_uses(cluster: &M3DBCluster) -> impl Iterator<Item = &VolumeUse> {
    cluster.status.iter().flat_map(|it| &it.groups).flat_map(|it| &it.disk).flat_map(|it| &it.volumes)
}

fn as_disk(stored: &VolumeUse) -> Disk {
    let size = u64::from(stored.mebibytes) << 20;
    Disk { used: size * u64::from(stored.percent.min(100)) / 100, size, growth: 0 }
}

/// As status has them, by pod name.
pub fn all_stored(cluster: &M3DBCluster) -> BTreeMap<String, Disk> {
    stored_uses(cluster).map(|it| (it.pod.clone(), as_disk(it))).collect()
}

pub fn stored<'a>(state: &ClusterState<'a>, slot: &Slot) -> Option<&'a VolumeUse> {
    stored_uses(&state.snapshot.cluster).find(|it| it.pod == slot.name)
}

/// What its kubelet says or, for as long as that cannot be expected to, what it said last.
pub fn of(state: &ClusterState, slot: &Slot) -> Option<Disk> {
    let snapshot = state.snapshot;
    slot.live_claim()?;
    if let Some(disk) = snapshot.disks.as_ref().and_then(|all| all.get(&slot.name)) {
        return Some(*disk);
    }
    let is_early = slot.pod.is_none_or(|pod| !pod.is_ready || snapshot.now < pod.since + FIRST_REPORT_WITHIN);
    let is_same_data = slot.state() == Some(VolumeState::Member) && !slot.is_lost;
    let last = stored(state, slot).map(as_disk).filter(|_| is_same_data && (snapshot.disks.is_none() || is_early))?;
    // A kubelet says nothing of a pod in which nothing runs, so the last figure may be from before the volume filled.
    let has_filled = slot.pod.and_then(|pod| pod.fault.as_ref()).is_some_and(|it| it.kind == FaultKind::DiskFull);
    Some(if has_filled { Disk { used: last.size, ..last } } else { last })
}

/// Those that it has or is receiving.
pub fn shards(slot: &Slot) -> u64 {
    slot.member.map_or(0, |it| it.shards.len() as u64 - u64::from(it.count(ShardState::Leaving)))
}

/// On average, over those of these nodes that are known and have no shard on the move.
pub fn bytes_per_shard<'a>(state: &ClusterState, slots: impl Iterator<Item = &'a Slot<'a>>) -> Option<u64> {
    let settled = slots.filter(|slot| slot.member.is_some_and(|it| it.all(ShardState::Available)));
    let known = settled.filter_map(|slot| Some((of(state, slot)?.used, shards(slot))));
    let (bytes, shards) = known.fold((0u64, 0), |sum, it| (sum.0.saturating_add(it.0), sum.1 + it.1));
    bytes.checked_div(shards)
}
