//! `accept-data-loss` covers the losses that status showed when it was set, and no others. So status keeps that list
//! as it is for as long as the annotation stands.

use std::collections::BTreeSet;

use super::action::{Purpose, Target};
use super::draft::{Blocked, NeedsConsent, PlanBuilder};
use super::fleet::{ClusterState, Slot};
use crate::api::{Gate, names};
use crate::render::metadata::MarkChanges;

/// Stands for whatever the placement that etcd has lost would have kept.
const PLACEMENT: &str = "placement";
/// Those that ask for the consent.
const GATES: [Gate; 5] = [
    Gate::PlacementExists,
    Gate::PlacementIsCurrent,
    Gate::MajoritySurvives,
    Gate::OneGroupLost,
    Gate::DataCanBeRefilled,
];

fn is_set(state: &ClusterState) -> bool {
    state.snapshot.cluster.annotation(names::ACCEPT_DATA_LOSS) == Some("true")
}

fn shown<'a>(state: &ClusterState<'a>) -> &'a [String] {
    state.snapshot.cluster.status.as_ref().map_or(&[], |status| &status.losses)
}

fn losses<'a>(state: &ClusterState<'a>) -> BTreeSet<&'a str> {
    if state.has_gone_back() || (state.topology.is_some() && state.placement.is_none() && state.was_initialised) {
        return [PLACEMENT].into();
    }
    let lost = state.slots().filter(|slot| slot.needs_repair()).flat_map(|slot| slot.member);
    let replaced = state.slots().flat_map(|slot| slot.departing.iter().copied());
    lost.chain(replaced).map(|member| member.id.as_str()).collect()
}

pub(super) fn covers_every_loss(state: &ClusterState) -> bool {
    let shown = shown(state);
    is_set(state) && !shown.is_empty() && losses(state).iter().all(|loss| shown.iter().any(|it| it == loss))
}

/// Whether it also covers the data that would go with this pod. If not, status is to show that loss.
pub(super) fn covers_restart(state: &ClusterState, slot: &Slot, consent: &mut NeedsConsent) -> bool {
    let id = slot.member.map(|member| member.id.as_str()).or(slot.pod.and_then(|pod| pod.identity()));
    consent.is_needed = true;
    consent.at_stake.extend(id.map(String::from));
    state.accepts_data_loss() && shown(state).iter().any(|loss| Some(loss.as_str()) == id)
}

pub(super) fn is_asked_for(blockers: &[Blocked]) -> bool {
    blockers.iter().any(|blocked| GATES.contains(&blocked.gate))
}

/// For `status.losses`.
pub(super) fn to_show(state: &ClusterState, blockers: &[Blocked], consent: &NeedsConsent) -> Vec<String> {
    if is_set(state) {
        return shown(state).to_vec();
    }
    let mut losses = if is_asked_for(blockers) { losses(state) } else { return Vec::new() };
    losses.extend(consent.at_stake.iter().map(String::as_str));
    losses.into_iter().map(String::from).collect()
}

fn remove(state: &ClusterState, is_asked_for: bool, out: &mut PlanBuilder, what: &'static str) {
    let changes = MarkChanges::default().annotate(names::ACCEPT_DATA_LOSS, None);
    // Even in a frozen cluster, where it would otherwise stand in the way of the next consent.
    let is_withdrawn_now = state.snapshot.cluster.spec.frozen && (!state.accepts_data_loss() || is_asked_for);
    let purpose = if is_withdrawn_now { Purpose::Identity } else { Purpose::Progress };
    out.mark(Target::cluster(&state.snapshot.cluster), changes, purpose, what);
}

pub(super) fn spend(state: &ClusterState, consent: &NeedsConsent, is_asked_for: bool, out: &mut PlanBuilder) {
    if !state.accepts_data_loss() || is_asked_for {
        return;
    }
    if consent.is_needed || state.placement.is_none() {
        out.notice(format!("{} is set, and is removed once the cluster is repaired.", names::ACCEPT_DATA_LOSS));
    } else {
        remove(state, is_asked_for, out, "remove the consent to lose data, now that it is spent");
    }
}

pub(super) fn withdraw_if_exceeded(state: &ClusterState, is_asked_for: bool, out: &mut PlanBuilder) {
    let is_exceeded = !state.accepts_data_loss() || (is_asked_for && !state.has_gone_back());
    if is_set(state) && is_exceeded {
        remove(
            state,
            is_asked_for,
            out,
            "remove the consent to lose data, which covers only the losses that status showed",
        );
    }
}
