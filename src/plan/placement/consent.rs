//! Removing `accept-data-loss`, which would otherwise cover a loss that nobody has seen.

use crate::api::names;
use crate::plan::output::{NeedsConsent, PlanBuilder, Purpose, Target};
use crate::plan::state::{ClusterState, losses};
use crate::render::metadata::MarkChanges;

fn remove(state: &ClusterState, is_asked_for: bool, out: &mut PlanBuilder, what: &'static str) {
    let changes = MarkChanges::default().annotate(names::ACCEPT_DATA_LOSS, None);
    // Even in a frozen cluster, where it would otherwise stand in the way of the next consent.
    let is_withdrawn_now = state.snapshot.cluster.spec.frozen && (!state.accepts_data_loss() || is_asked_for);
    let purpose = if is_withdrawn_now { Purpose::Identity } else { Purpose::Progress };
    out.mark(Target::cluster(&state.snapshot.cluster), changes, purpose, what);
}

pub fn remove_if_spent(state: &ClusterState, consent: &NeedsConsent, is_asked_for: bool, out: &mut PlanBuilder) {
    if !state.accepts_data_loss() || is_asked_for {
        return;
    }
    if consent.is_needed || state.placement.is_none() {
        out.notice(format!("{} is set, and is removed once the cluster is repaired.", names::ACCEPT_DATA_LOSS));
    } else {
        remove(state, is_asked_for, out, "remove the consent to lose data, now that it is spent");
    }
}

pub fn withdraw_if_exceeded(state: &ClusterState, is_asked_for: bool, out: &mut PlanBuilder) {
    let is_exceeded = !state.accepts_data_loss() || (is_asked_for && !state.has_gone_back());
    if losses::is_set(state) && is_exceeded {
        remove(
            state,
            is_asked_for,
            out,
            "remove the consent to lose data, which covers only the losses that status showed",
        );
    }
}
