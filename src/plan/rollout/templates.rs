//! The update annotations: a changed spec reaches a set's template only once approved, and only when its turn has come.

use std::collections::BTreeSet;

use super::progress::RolloutLimits;
use crate::api::{Gate, names};
use crate::plan::gates;
use crate::plan::input::view::SetView;
use crate::plan::output::{
    Action, Blocked, Disruption, Kind, NeedsConsent, PlanBuilder, Purpose, RetentionChange, Target, Verdict,
};
use crate::plan::state::{ClusterState, Group, Request, Slot, defaults, sets, updates};
use crate::plan::storage::migrate;
use crate::plan::workloads::pulls;
use crate::render::Desired;
use crate::render::metadata::MarkChanges;

fn without_request() -> MarkChanges {
    MarkChanges::default().annotate(names::UPDATE, None).annotate(names::PARALLEL_UPDATE, None)
}

fn is_move_refused(state: &ClusterState, group: &Group, set: &SetView) -> bool {
    group.has_other_class() && group.wanted.is_some_and(|it| gates::set_can_change(state, group, set, it).is_err())
}

#[derive(Default)]
pub struct TemplateWork {
    /// A template cannot be written until the spec's config has its copy.
    pub awaits_config: bool,
}

pub fn plan(
    state: &ClusterState,
    desired: &Desired,
    limits: &RolloutLimits,
    retention: RetentionChange,
    out: &mut PlanBuilder,
) -> (TemplateWork, NeedsConsent) {
    let (mut work, mut consent) = (TemplateWork::default(), NeedsConsent::default());
    if hand_down(state, out) {
        return (work, consent);
    }
    // Or the order of the groups would be that in which their machines finish pulling.
    let mut earlier_pulls = Ok(());
    let has_failed = state.stored_rollout().is_some_and(|rollout| rollout.phase.has_failed());
    for (group, set) in state.sets().filter(|(_, set)| set.is_adopted() && !set.meta.is_deleting) {
        let Some(wanted) = group.wanted else { continue };
        let write = |changes, restarts| sets::write_template(state, desired, (wanted, set), changes, restarts);
        let is_pending = group.has_update_pending();
        let (target, is_failed_spec) = (|| Kind::Set.target(&set.meta), limits.is_known_bad && is_pending);
        match updates::group_request(state, group, set) {
            Err(blocked) => out.block(blocked),
            _ if is_failed_spec && has_failed && updates::set_request(set) != Ok(None) => out.mark(
                target(),
                without_request(),
                Purpose::Progress,
                "withdraw its approval, since the rollout failed",
            ),
            // Its own blocker says why, and the approval keeps.
            _ if is_failed_spec || is_move_refused(state, group, set) => {}
            Ok(None) if is_pending => out.block(gates::unapproved(state, group)),
            Ok(request) if !sets::has_config(state, desired) => {
                work.awaits_config |= request.is_some() || set.was_edited_by_hand()
            }
            Ok(_) if !is_pending && set.was_edited_by_hand() => {
                out.act(write(defaults::when_undoing_an_edit(group, set), None))
            }
            Ok(None) => {}
            Ok(Some(_)) if is_pending && retention.is_next && !group.has_other_revision() => {}
            Ok(Some(request)) => {
                let count = match request {
                    Request::Update => state.snapshot.cluster.spec.rollout().max_unavailable(set.replicas),
                    Request::Parallel(count) => count,
                };
                let mut changes = without_request().annotate(names::UPDATE_IN_PROGRESS, Some(&count.to_string()));
                if !is_pending {
                    if !retention.is_waiting {
                        out.mark(
                            target(),
                            changes,
                            Purpose::Progress,
                            "take the update request; its template is current",
                        );
                    }
                    continue;
                }
                if set.is_updating() {
                    // Pods may have this template before the set reports its revision.
                    let Some(latest) = set.update_revision.as_deref() else { continue };
                    let revisions: BTreeSet<_> = updates::unproven_revisions(group).chain([latest]).collect();
                    changes = changes.annotate(names::SUPERSEDED, Some(&Vec::from_iter(revisions).join(",")));
                }
                let restarts = set.needs_restart().then(|| set.generation.to_string());
                let changes = changes.annotate(names::RESTART_FOR, None).annotate(names::KEPT_REVISION, None);
                let action = write(migrate::approve(group, set, changes), restarts);
                // A pod that came back on the former etcd would not hear of its own repair.
                let is_urgent = state.is_moving_etcd() || updates::needs_correction(state, group, set);
                if !state.was_initialised || (!limits.is_unbegun && is_urgent) {
                    out.act(action);
                } else {
                    let verdict = limits
                        .may_start_group(state)
                        .and_then(|()| gates::window_open(state))
                        .and_then(|()| turn_has_come(state, group, &mut consent));
                    let pulled = has_images(state, group, &action, out);
                    earlier_pulls = earlier_pulls.and(if verdict.is_ok() { pulled } else { Ok(()) });
                    out.propose(Disruption::Update, group.name, verdict.and(earlier_pulls.clone()), vec![action]);
                }
            }
        }
    }
    (work, consent)
}

/// A failure is told at once, though the group's turn or its window may be hours away.
fn has_images(state: &ClusterState, group: &Group, write: &Action, out: &mut PlanBuilder) -> Verdict {
    let Action::WriteTemplate { template, .. } = write else { return Ok(()) };
    let pods = group.slots.iter().filter_map(Slot::live_pod);
    let pulled = pulls::ensure(state, &template.manifest["spec"], pods, "spec.image", out);
    out.block_all(pulled.clone().err().filter(|it| it.gate == Gate::ImagePullable));
    pulled
}

/// Copies the cluster's request to every set, and then removes it. Returns whether that is under way: a set that
/// took its copy meanwhile would be given another.
fn hand_down(state: &ClusterState, out: &mut PlanBuilder) -> bool {
    let cluster = &state.snapshot.cluster;
    let request = match updates::cluster_request(state) {
        Ok(Some(request)) => request,
        Ok(None) => return false,
        Err(blocked) => {
            out.block(blocked);
            return false;
        }
    };
    let mut is_handed_down = !state.groups.iter().any(|group| sets::is_between_sets(state, group));
    for (_, set) in state.sets().filter(|(_, set)| updates::set_request(set) != Ok(Some(request))) {
        let changes = match request {
            Request::Update => {
                MarkChanges::default().annotate(names::UPDATE, Some("enabled")).annotate(names::PARALLEL_UPDATE, None)
            }
            Request::Parallel(count) => {
                MarkChanges::default().annotate(names::PARALLEL_UPDATE, Some(&count.to_string()))
            }
        };
        out.mark(Kind::Set.target(&set.meta), changes, Purpose::Progress, "approve its update");
        is_handed_down = false;
    }
    if is_handed_down {
        out.mark(Target::cluster(cluster), without_request(), Purpose::Progress, "take the update request");
    }
    true
}

fn turn_has_come(state: &ClusterState, group: &Group, consent: &mut NeedsConsent) -> Verdict {
    let goes_first = |other: &Group| {
        let is_corrected = |set| {
            other.has_update_pending()
                && updates::is_approved(state, other)
                && updates::needs_correction(state, other, set)
        };
        // A group that is left half-way goes before any that has not begun, and two such do not wait for each other.
        (other.is_rolling() && !(updates::is_held_as_stale(state, other) && updates::is_held_as_stale(state, group)))
            || other.set.is_some_and(is_corrected)
    };
    let rolling = state.groups.iter().find(|other| other.name != group.name && goes_first(other));
    state.gate(rolling.map(|other| {
        if updates::holds_up_others(state, other) {
            return gates::unapproved(state, other);
        }
        let message = format!("group {} is updated after group {}", group.name, other.name);
        Blocked::waiting(Gate::NoRolloutUnderWay, group.object(), message)
    }))?;
    gates::no_shards_moving(state)?;
    gates::other_groups_healthy(state, group)?;
    gates::other_indexes_loaded(state, group)?;
    gates::data_can_be_refilled(state, &group.slots, consent)
}
