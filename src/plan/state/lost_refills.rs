//! The replacements that were lost before they were filled.

use super::group::Group;
use super::slot::Slot;
use crate::api::names;
use crate::m3::HostId;

pub const MOST_IN_A_ROW: usize = 3;

pub fn failures<'a>(group: &Group<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    group.set.into_iter().flat_map(|set| set.meta.lines(names::FAILED_REFILLS))
}

/// The slot whose replacements keep being lost, if there is one.
pub fn failing<'a>(group: &'a Group) -> Option<&'a Slot<'a>> {
    let count = |slot: &Slot| failures(group).filter(|id| HostId::pod_name(id) == Some(&slot.name)).count();
    group.slots.iter().find(|slot| slot.is_lost && count(slot) >= MOST_IN_A_ROW)
}
