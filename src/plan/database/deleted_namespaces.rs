//! A node serves a deleted namespace until it restarts, and never removes its index or its snapshots. So whatever
//! holds a node's data lists the name until a volume check has erased the files, and until then the name is not used.

use crate::api::{Gate, names};
use crate::m3::namespace::Registry;
use crate::plan::gates;
use crate::plan::input::view::Meta;
use crate::plan::output::{Blocked, Kind, PlanBuilder, Purpose, Verdict};
use crate::plan::state::{ClusterState, Slot, erasure};
use crate::render::metadata::MarkChanges;

fn set_lines<'a>(
    holder: (Kind, &Meta),
    key: &str,
    lines: impl Iterator<Item = &'a str>,
    out: &mut PlanBuilder,
) -> bool {
    let changes = MarkChanges::default().annotate_lines(key, lines);
    let differs = changes.annotations.iter().any(|(key, value)| holder.1.annotation(key) != value.as_deref());
    if differs {
        out.mark(holder.0.target(holder.1), changes, Purpose::Identity, "note which deleted namespaces it holds");
    }
    differs
}

/// Returns whether it has yet to be noted everywhere.
pub fn note_deletion(state: &ClusterState, name: &str, out: &mut PlanBuilder) -> bool {
    let mut is_pending = false;
    for slot in state.slots().filter(|slot| slot.member.is_some() || slot.pod.is_some()) {
        if let Some(holder) = slot.data_holder().filter(|_| erasure::listed(slot).all(|it| it != name)) {
            is_pending |= set_lines(holder, names::DELETED_NAMESPACES, erasure::listed(slot).chain([name]), out);
        }
        // What it erased was an earlier namespace of this name.
        if let Some(pod) = slot.live_pod() {
            let others = pod.meta.lines(names::ERASE_NAMESPACES).filter(|it| *it != name);
            is_pending |= set_lines((Kind::Pod, &pod.meta), names::ERASE_NAMESPACES, others, out);
        }
    }
    is_pending
}

pub fn forget_what_is_erased(state: &ClusterState, registry: &Registry, out: &mut PlanBuilder) {
    let to_delete = &state.snapshot.cluster.spec.delete_namespaces;
    let mut left = std::collections::BTreeSet::new();
    for (slot, holder) in state.slots().filter_map(|slot| Some((slot, slot.data_holder()?))) {
        // Should the pod go first, its successor would find those logs, and only this list would say so.
        let logs_until = erasure::commit_logs_last_until(state, slot);
        if let Some(at) = logs_until.filter(|at| *at > state.snapshot.now && erasure::listed(slot).next().is_some()) {
            out.wake_at(at);
        }
        let stays = |name: &&str| match registry.namespaces.contains_key(*name) {
            true => to_delete.iter().any(|it| it == name),
            false => !erasure::has_erased(slot, name) || logs_until.is_some(),
        };
        if !erasure::listed(slot).all(|name| stays(&name)) {
            set_lines(holder, names::DELETED_NAMESPACES, erasure::listed(slot).filter(stays), out);
        }
        left.extend(
            erasure::listed(slot)
                .filter(|name| !registry.namespaces.contains_key(*name) && erasure::still_holds(slot, name)),
        );
    }
    let notice = |name| format!("The last files of the deleted namespace {name} go when each node next restarts.");
    out.notice_all(left.into_iter().map(notice));
}

/// A name that is wanted again makes the restart a pending update.
pub fn name_is_free(state: &ClusterState, name: &str, out: &mut PlanBuilder) -> Verdict {
    let holding: Vec<_> =
        state.groups.iter().filter(|it| it.slots.iter().any(|slot| erasure::still_holds(slot, name))).collect();
    // A placement that starts over has no node that knows the name, and none could restart without a namespace.
    if state.placement.is_none() {
        return Ok(());
    }
    if holding.is_empty() {
        return commit_logs_are_gone(state, name, out);
    }
    let message = format!("the name {name} is held until every node has restarted since it was deleted");
    let mut blocked = Blocked::waiting(Gate::NamespacesReady, format!("namespace {name}"), &message);
    for (group, set) in holding.into_iter().filter_map(|group| Some((group, group.set?))) {
        let is_restarting = |slot: &Slot| slot.is_outdated || slot.is_overdue || slot.is_disturbed();
        if group.has_update_pending() {
            blocked = gates::awaiting_approval(state, Gate::NamespaceErased, blocked.object, message.clone());
        } else if !group.is_rolling()
            && group.slots.iter().any(|it| erasure::still_holds(it, name) && !is_restarting(it))
        {
            let why = format!("erasing the deleted namespace {name}");
            let changes = MarkChanges::default().annotate(names::RESTART_FOR, Some(&why));
            out.mark(Kind::Set.target(&set.meta), changes, Purpose::Progress, "note that it needs a restart");
        }
    }
    state.gate(Some(blocked))
}

/// A new namespace is filled from the commit logs that a node found at its start, which can have samples of the old one.
fn commit_logs_are_gone(state: &ClusterState, name: &str, out: &mut PlanBuilder) -> Verdict {
    let mut erasers = state.slots().filter(|slot| erasure::has_erased(slot, name));
    let holder = erasers.find_map(|slot| Some((slot, erasure::commit_logs_last_until(state, slot)?)));
    let Some((slot, gone_at)) = holder else { return Ok(()) };
    if state.snapshot.now < gone_at {
        out.wake_at(gone_at);
    }
    let message = format!("the name {name} is held until {} has dropped its earlier commit logs", slot.name);
    Err(Blocked::waiting(Gate::NamespacesReady, format!("namespace {name}"), message))
}
