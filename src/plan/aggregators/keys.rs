//! The two placements and the two topics. An aggregator exits without them, and a coordinator that starts without them
//! downsamples nothing until it restarts.

use crate::api::duration::SECOND;
use crate::api::{Gate, names};
use crate::m3::mirrored::Mirrored;
use crate::plan::output::{Blocked, Halt, PlanBuilder, TierAction};
use crate::plan::state::ClusterState;
use crate::plan::state::aggregators::Aggregators;
use crate::render::aggregator::{self, WantedAggregators};

const WHAT: [&str; 4] =
    ["the aggregators' placement", "the coordinators' placement", "the topic of samples", "the topic of results"];

fn exist(state: &ClusterState) -> bool {
    let keys = aggregator::keys(&state.snapshot.cluster.environment());
    state.topology.is_some_and(|topology| keys.iter().all(|key| topology.settings.contains_key(key)))
}

/// For a cluster that has no nodes yet.
pub fn come_first(state: &ClusterState) -> Result<(), Halt> {
    let are_wanted = state.aggregators.is_some() && state.snapshot.cluster.spec.aggregator.is_some();
    if are_wanted && state.snapshot.objects.sets.is_empty() && !exist(state) {
        Err(Halt::AggregatorKeys)
    } else {
        Ok(())
    }
}

/// Returns whether they are there, and ours.
pub fn plan(state: &ClusterState, tier: &Aggregators, wanted: &WantedAggregators, out: &mut PlanBuilder) -> bool {
    let (cluster, Some(topology)) = (&state.snapshot.cluster, state.topology) else { return false };
    if let Some(why) = &topology.detour {
        let message = format!("spec.aggregator can be kept only with access to etcd: {why}");
        out.block(Blocked::new(Gate::TopologyKnown, "spec.aggregator", message, "Let the operator reach etcd."));
        return false;
    }
    let keys = aggregator::keys(&cluster.environment());
    let [coordinators, samples, results] = wanted.fixed_values(cluster);
    let values = [None, Some(coordinators), Some(samples), Some(results)];
    let is_foreign = |key: &String, value: &Option<Vec<u8>>| match value {
        Some(value) => topology.settings.get(key).is_some_and(|stored| stored.value != *value),
        None => tier.placement.as_ref().is_some_and(|it| !is_ours(cluster.name(), it)),
    };
    let foreign = keys.iter().zip(&values).find(|(key, value)| is_foreign(key, value)).map(|(key, _)| key);
    if let Some(blocked) = other_shards(state, tier, wanted).or_else(|| foreign.map(|key| foreign_key(key))) {
        out.block(blocked);
        return false;
    }
    for ((key, value), what) in
        keys.into_iter().zip(values).zip(WHAT).filter(|((key, _), _)| !topology.settings.contains_key(key))
    {
        let first =
            || Mirrored::new(wanted.spec.shards(), &wanted.instances(cluster)).to_bytes(state.snapshot.now * SECOND);
        out.act(TierAction::WriteKey {
            key,
            version: 0,
            value: value.unwrap_or_else(first),
            what: format!("create {what}"),
        });
    }
    exist(state)
}

pub fn is_ours(cluster: &str, placement: &Mirrored) -> bool {
    !placement.instances.is_empty()
        && placement.instances.keys().all(|id| names::aggregator_pair(cluster, id).is_some())
}

fn other_shards(state: &ClusterState, tier: &Aggregators, wanted: &WantedAggregators) -> Option<Blocked> {
    let placement = tier.placement.as_ref().filter(|it| is_ours(state.snapshot.cluster.name(), it))?;
    let (field, have, want) = ("spec.aggregator.numberOfShards", placement.shards, wanted.spec.shards());
    let message = format!("{field} is {want}, but the aggregators have {have}, which M3 cannot change");
    let advice = "Set it back. To change it, remove spec.aggregator, wait until they are gone, and add it again.";
    (have != want).then(|| Blocked::new(Gate::TierKeysAreOurs, field, message, advice))
}

fn foreign_key(key: &str) -> Blocked {
    let message = format!("etcd has the key {key}, and not as spec.aggregator would write it");
    let advice = "If it is left from aggregators of your own that are gone, delete it with etcdctl.";
    Blocked::new(Gate::TierKeysAreOurs, "spec.aggregator", message, advice)
}
