//! Our own changes to the pod. They reach a set only when it is about to make a pod anyway, and the pods that it has
//! stay current, so that upgrading the operator restarts nothing.

use crate::api::names;
use crate::plan::input::view::SetView;
use crate::plan::output::{Exemption, Halt, Kind, PlanBuilder, Purpose, delete};
use crate::plan::state::{ClusterState, Group, Slot, defaults, index, sets};
use crate::render::metadata::MarkChanges;
use crate::render::{Desired, pod};

fn is_about_to_make_a_pod(state: &ClusterState, group: &Group) -> bool {
    let is_due = |slot: &Slot| slot.is_overdue || slot.needs_newer_check || slot.needs_repair() || slot.unindexed > 0;
    group.slots.iter().any(is_due)
        || group.size() > group.replicas()
        || index::reindex_request(state.snapshot.cluster.annotation(names::REINDEX)).is_some()
}

/// It halts while a template is about to be written, for which its restarts and new pods should wait.
pub fn plan(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) -> Result<(), Halt> {
    let mut outcome = Ok(());
    for (group, set) in state.sets().filter(|(_, set)| set.is_adopted() && set.is_on_delete) {
        let Some(revision) = set.update_revision.as_deref() else { continue };
        if set.has_current_defaults() {
            pin_kept_revisions(group, set, revision, out);
            let unchecked = group.slots.iter().filter(|slot| slot.needs_newer_check).filter_map(Slot::live_pod);
            let why = "it has not started, and its successor has a better volume check";
            for pod in unchecked {
                out.act_out_of_turn(delete(Kind::Pod.target(&pod.meta), why), Exemption::BrokenPod);
            }
        } else if is_about_to_make_a_pod(state, group)
            && defaults::can_refresh(state.snapshot, group)
            && sets::has_config(state, desired)
        {
            let changes = defaults::keeping([revision].into_iter());
            out.act_all(group.wanted.map(|wanted| sets::write_template(state, desired, (wanted, set), changes, None)));
            outcome = Err(Halt::NewerDefaults);
        }
    }
    let older = state.slots().filter_map(Slot::live_pod).filter(|pod| !pod.has_current_defaults()).count();
    if older > 0 {
        let lacking = pod::NEWER_DEFAULTS;
        out.notice(format!("{older} pods lack {lacking}. They get these at the next update or restart."));
    }
    outcome
}

/// Tied to the revision that has the newer defaults, so that any later one makes the kept pods outdated.
fn pin_kept_revisions(group: &Group, set: &SetView, revision: &str, out: &mut PlanBuilder) {
    let Some(kept) = set.meta.annotation(names::KEPT_REVISION).filter(|_| !set.was_edited_by_hand()) else { return };
    let is_in_use = group.slots.iter().filter_map(|slot| slot.pod).any(|pod| set.keeps(&pod.revision));
    if !is_in_use || !kept.contains('=') {
        let pinned = is_in_use.then(|| format!("{kept}={revision}"));
        let changes = MarkChanges::default().annotate(names::KEPT_REVISION, pinned.as_deref());
        out.mark(Kind::Set.target(&set.meta), changes, Purpose::Identity, "note which pods lack only newer defaults");
    }
}
