//! Machines that are gone, and how long trouble may last before it counts.

use super::cluster::ClusterState;
use super::slot::Slot;
use crate::api::names;
use crate::plan::input::Machine;

/// Autoscalers, registries and an etcd that starts beside us all need a little time.
pub const BROKEN_FOR: i64 = 120;
/// What has not changed for this long is not expected to end by itself.
pub const STANDS_STILL_SECONDS: i64 = 300;
/// Longer than a reboot.
pub const MACHINE_UNREADY_FOR: i64 = 300;

/// The machine that the slot's pod is on or last ran on, if that is missing or not ready, and whether for long.
pub fn gone_machine<'a>(state: &ClusterState, slot: &Slot<'a>) -> Option<(&'a str, bool)> {
    let name = slot.pod?.machine.as_deref().or(slot.claim.and_then(|claim| claim.meta.annotation(names::LAST_NODE)))?;
    match state.snapshot.machines.get(name)? {
        Machine::Absent => Some((name, true)),
        Machine::Present { unready_since, .. } => {
            Some((name, state.snapshot.now >= (*unready_since)? + MACHINE_UNREADY_FOR))
        }
        Machine::Unreadable(_) => None,
    }
}
