//! Aggregators that the spec has dropped. They run until nothing sends to them, and their last windows are out.

use super::{keys, pods};
use crate::api::{Gate, Tier, names, time};
use crate::plan::output::{Blocked, PlanBuilder, TierAction};
use crate::plan::state::ClusterState;
use crate::plan::state::aggregators::{Aggregators, senders, settles_in};
use crate::plan::workloads::services;

const WHY: &str = "the spec has no aggregator";

/// Returns `status.aggregators.unusedSince`, or `None` once nothing is left.
pub fn plan(state: &ClusterState, tier: &Aggregators, out: &mut PlanBuilder) -> Option<i64> {
    let snapshot = state.snapshot;
    if senders(&snapshot.objects).any(|uses| uses) {
        return Some(0);
    }
    let stored = snapshot.cluster.status.as_ref().and_then(|it| it.aggregators.as_ref()).map(|it| it.unused_since);
    let since = stored.filter(|since| (1..=snapshot.now).contains(since)).unwrap_or(snapshot.now);
    let due = since + settles_in(&snapshot.objects).unwrap_or(0);
    let objects = &snapshot.objects.aggregators;
    let message = if snapshot.now < due {
        format!("the aggregators emit their last windows, until {}", time::text(due))
    } else if pods::remove_pairs(state, tier, |_| false, WHY, out) || objects.pods.iter().any(|pod| pod.is_running) {
        "the aggregators are stopping".into()
    } else if remove_the_rest(state, tier, out) {
        "the aggregators' keys are being deleted".into()
    } else {
        return None;
    };
    out.block(Blocked::waiting(Gate::AggregatorsReady, "spec.aggregator", message));
    Some(since)
}

/// Returns whether keys of ours may be left.
fn remove_the_rest(state: &ClusterState, tier: &Aggregators, out: &mut PlanBuilder) -> bool {
    let cluster = state.snapshot.cluster.name();
    pods::remove_configs(state, |_| true, out);
    for name in [names::aggregator_service(cluster), names::results_service(cluster)] {
        services::remove(state, &name, WHY, out);
    }
    let has_keys = tier.placement.as_ref().is_some_and(|it| keys::is_ours(cluster, it));
    if has_keys {
        out.act(TierAction::DeleteAggregatorKeys);
    }
    let has_service = state.snapshot.objects.services.iter().any(|it| it.meta.tier() == Some(Tier::Aggregators));
    has_keys || has_service || state.topology.is_none()
}
