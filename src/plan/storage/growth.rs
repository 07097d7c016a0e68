//! `spec.volumeGrowth`. It waits for no gate, since a full disk closes most of them.
//!
//! The next size follows from the file system's figures alone, so figures from before an expansion ask for no second.

use crate::api::{VolumeGrowth, quantity};
use crate::plan::input::Disk;
use crate::plan::output::{Kind, PlanBuilder};
use crate::plan::state::{ClusterState, Slot, disks, sets};

/// The first two as fractions.
struct Policy {
    threshold: f64,
    by: f64,
    limit: u64,
}

impl Policy {
    fn of(growth: &VolumeGrowth) -> Option<Self> {
        let fraction = |percent: u32| f64::from(percent) / 100.0;
        let threshold = fraction(growth.threshold().filter(|it| *it >= 10)?);
        Some(Self { threshold, by: fraction(growth.by()?), limit: growth.limit_bytes()? })
    }

    /// `None` while a claim of this size will do.
    fn next_size(&self, disk: Disk, claim: u64) -> Option<u64> {
        let [used, size, growth, claim] = [disk.used, disk.size, disk.growth, claim].map(|bytes| bytes as f64);
        let needed = Some(used / self.threshold).filter(|needed| *needed >= size)?;
        let usual = Some(needed * (1.0 + self.by)).filter(|usual| *usual > claim * (1.0 + self.by / 2.0))?;
        // Enough that the next is not due before a cloud would take it. A burst must not cost the whole limit.
        let lasting = ((used + growth) / self.threshold).min(2.0 * size);
        let next = usual.max(lasting).max(claim * (1.0 + self.by)) as u64;
        let unit = if next >> 30 > 0 { 1 << 30 } else { 1 << 20 };
        Some(next.min(self.limit).next_multiple_of(unit).min(self.limit))
    }
}

/// Its figures are then those of everybody's data, which no expansion would change.
fn shares_its_file_system(state: &ClusterState, slot: &Slot) -> bool {
    let capacity = slot.live_claim().and_then(|claim| quantity::bytes(claim.capacity?));
    disks::of(state, slot).zip(capacity).is_some_and(|(disk, capacity)| disk.size / 2 > capacity)
}

pub fn plan(state: &ClusterState, out: &mut PlanBuilder) {
    let Some(policy) = state.snapshot.cluster.spec.volume_growth.as_deref().and_then(Policy::of) else { return };
    let own = || state.slots().filter(|slot| !shares_its_file_system(state, slot));
    let per_shard = disks::bytes_per_shard(state, own()).unwrap_or(0);
    let (mut slow, mut at_limit) = (None, None);
    let claims = own().filter_map(|slot| Some((slot, sets::claim_in_use(slot)?)));
    for (slot, claim) in claims.filter(|(slot, _)| slot.member.is_some() || !state.knows_members()) {
        let Some(capacity) = claim.capacity.and_then(quantity::bytes) else { continue };
        let mut disk = disks::of(state, slot).unwrap_or(Disk { size: capacity, ..Disk::default() });
        if slot.arriving > 0 {
            // A new claim has the spec's size, which the others may have left far behind.
            disk = Disk { used: disk.used.max(per_shard.saturating_mul(disks::shards(slot))), growth: 0, ..disk };
        }
        match policy.next_size(disk, capacity) {
            None => {}
            Some(_) if claim.requested > claim.capacity => slow = slow.or(Some(claim)),
            Some(next) if next <= capacity => at_limit = at_limit.or(Some(claim)),
            Some(next) => out.grow_claim(Kind::Claim.target(&claim.meta), u128::from(next) * 1000),
        }
    }
    out.notice_all(slow.map(|claim| {
        let (object, size) = (Kind::Claim.named(&claim.meta.name), quantity::format(claim.requested.unwrap_or(0)));
        let why = claim.resizing.as_ref().map(|why| format!(", and has {why}")).unwrap_or_default();
        format!("{object} has yet to reach {size}{why}. Some clouds take one resize in six hours.")
    }));
    out.notice_all(at_limit.map(|claim| {
        format!("{} is due to grow, and has reached spec.volumeGrowth.limit.", Kind::Claim.named(&claim.meta.name))
    }));
    let is_unknown = state.snapshot.disks.is_some() && own().all(|slot| disks::of(state, slot).is_none());
    if is_unknown && state.is_healthy() {
        out.notice("spec.volumeGrowth does nothing until a kubelet reports the use of a volume that has a file system to itself.".into());
    }
}
