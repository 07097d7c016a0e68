//! The condition `AnswersComplete`: what may make a query wrong although the cluster is healthy, and the remedy.

use crate::api::Gate;
use crate::plan::gates;
use crate::plan::state::aggregators::{self, Pair, Side};
use crate::plan::state::{ClusterState, downsampling, hibernation, index, restorable};

/// Its status, reason and message.
pub fn condition(state: &ClusterState, is_available: Option<bool>) -> (Option<bool>, &'static str, String) {
    match (state.placement, doubt(state)) {
        _ if hibernation::is_asleep(state) => (None, Gate::NotHibernating.reason(), "No query is answered.".into()),
        (None, _) => (None, "TopologyUnknown", "No placement can be read.".into()),
        (_, Some((reason, message))) => (Some(false), reason, message),
        (_, None) if is_available == Some(false) => (None, "NoMajority", "Some shards lack a serving majority.".into()),
        (_, None) => (Some(true), "Complete", "Nothing is known that would leave a sample out of an answer.".into()),
    }
}

/// Causes come before their effects, since a restart cures nothing while cold writes are off.
fn doubt(state: &ClusterState) -> Option<(&'static str, String)> {
    let cluster = &state.snapshot.cluster;
    let namespaces = &state.topology?.registry.namespaces;
    if let Some((name, _)) = namespaces.iter().find(|(_, options)| options.hides_series_at_restart()) {
        let message = format!(
            "Namespace {name} has cold writes off, so a restart hides its recent series from queries. \
             List it in spec.namespaces without coldWritesEnabled: false, and let the operator reach etcd."
        );
        return Some(("ColdWritesOff", message));
    }
    if let Some(slot) = state.slots().find(|slot| slot.unindexed > 0) {
        let message = format!("{} has yet to load the index of the shards that it received.", slot.name);
        return Some((Gate::IndexesLoaded.reason(), message));
    }
    if restorable::has_pods_from_before_restore(state) {
        let message = "Nodes from before etcd was restored may lack series until they restart; see the blockers.";
        return Some(("IndexSuspect", message.into()));
    }
    let suspects = state.slots().filter(|slot| index::is_suspect(slot)).count();
    if suspects > 0 {
        let message = format!(
            "The index of {suspects} nodes may lack series, from an earlier move or restart. \
             Restart them: kubectl m3db -n {} restart {}",
            cluster.namespace(),
            cluster.name()
        );
        return Some(("IndexSuspect", message));
    }
    let mut pairs = state.aggregators.iter().filter(|it| !it.is_moving()).flat_map(|it| it.placed());
    let are_in_use = || aggregators::senders(&state.snapshot.objects).any(|uses| uses);
    let is_down = |pair: &&Pair| !pair.sides.iter().any(Side::is_healthy);
    if let Some(pair) = pairs.find(is_down).filter(|_| are_in_use()) {
        let message = format!("Both aggregators of pair {} are down, so downsampled data lacks windows.", pair.index);
        return Some(("AggregatorsDown", message));
    }
    let desired =
        state.snapshot.desired.as_ref().as_ref().ok().filter(|it| gates::inexact_rules(state, it).is_none())?;
    if let Some(rules) = downsampling::rules(desired).filter(|rules| rules.are_unused) {
        let problem = format!("{} has downsampling rules, which the dedicated coordinators lack", rules.field);
        return Some(("RulesUnused", format!("{problem}. {}", gates::MOVE_ADVICE)));
    }
    if let Some(rules) = downsampling::inexact_rollups(desired) {
        let problem =
            format!("{} has rollup rules, and each coordinator stores a result for its own share", rules.field);
        return Some(("RulesInexact", format!("{problem}. {}", gates::ROLLUP_ADVICE)));
    }
    downsampling::are_senders_spread(state, desired).then(|| {
        let problem = "Several coordinators downsample, each its own share of a series";
        ("SendersSpread", format!("{problem}. {}", gates::AFFINITY_ADVICE))
    })
}
