//! `spec.rules`, in the key from which coordinators read them live.

use crate::api::duration::SECOND;
use crate::api::{Gate, Rules};
use crate::m3::keys;
use crate::m3::rules::{RuleSet, listing_ours};
use crate::plan::input::Topology;
use crate::plan::output::{Blocked, PlanBuilder, TierAction};
use crate::plan::state::{ClusterState, aggregators, dedicated};
use crate::render::Desired;
use crate::render::rules::{snapshots, wrong_with_several_coordinators};

const FIELD: &str = "spec.rules";
/// Seconds until every coordinator has heard of a change.
const NOTICE: i64 = 5;

/// Returns `status.rules`.
pub fn plan(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) -> Option<u32> {
    let cluster = &state.snapshot.cluster;
    let shown = cluster.status.as_ref().and_then(|status| status.rules);
    let is_idle = (cluster.spec.rules.is_none() && shown.is_none()) || state.snapshot.imagines_tiers;
    // Without access to etcd, a set that was emptied long ago must not hold Ready.
    let is_spent = |it: &Topology| it.detour.is_some() && cluster.spec.rules.is_none() && shown == Some(0);
    let Some(topology) = state.topology.filter(|it| !is_idle && !is_spent(it) && desired.rules.is_ok()) else {
        return shown;
    };
    let outcome = match shown {
        // Status comes first, or rules that the spec then drops would stay for good.
        None => Err(Blocked::waiting(Gate::ChangesApplied, FIELD, "the rules are about to be written")),
        Some(_) => converge(state, desired, topology, out),
    };
    match outcome {
        Ok(count) => count,
        Err(blocked) => {
            out.block(blocked);
            shown.or(Some(0))
        }
    }
}

/// Returns how many rules etcd has. An emptied set counts as 0, since only status leads a deletion to its key.
fn converge(
    state: &ClusterState,
    desired: &Desired,
    topology: &Topology,
    out: &mut PlanBuilder,
) -> Result<Option<u32>, Blocked> {
    let (cluster, now) = (&state.snapshot.cluster, state.snapshot.now);
    if let Some(why) = &topology.detour {
        let message = format!("{FIELD} can be kept only with access to etcd: {why}");
        return Err(Blocked::new(Gate::TopologyKnown, FIELD, message, "Let the operator reach etcd."));
    }
    let key = keys::rule_set(&cluster.environment());
    let stored = topology.settings.get(&key);
    let Some(have) = stored.map_or(Some(RuleSet::default()), |it| RuleSet::from_bytes(&it.value)) else {
        return if cluster.spec.rules.is_some() { Err(foreign(&key)) } else { Ok(None) };
    };
    // A coordinator that still downsamples by itself would store results for its own share.
    if cluster.spec.aggregator.is_some() && !aggregators::senders(&state.snapshot.objects).all(|uses| uses) {
        out.notice(format!("{FIELD} is applied once every coordinator sends to the aggregators."));
        return Ok(Some(have.count()));
    }
    let objects = &state.snapshot.objects;
    let writers = if dedicated::take_traffic(state) { objects.coordinators.len() } else { objects.pods.len() };
    if writers > 1 && desired.downsampling.is_some() && wrong_with_several_coordinators(&cluster.spec).is_some() {
        out.notice(format!("{FIELD} is applied once a single coordinator takes the writes."));
        return Ok(Some(have.count()));
    }
    let none = Rules::default();
    let [mapping, rollup] =
        snapshots(cluster.spec.rules.as_ref().unwrap_or(&none), &topology.registry).map_err(|name| {
            Blocked::waiting(Gate::NamespacesReady, FIELD, format!("{FIELD} waits for namespace {name}"))
        })?;
    if let Some(next) = have.towards(&mapping, &rollup, now * SECOND, (now + NOTICE) * SECOND) {
        let (version, what) = (stored.map_or(0, |it| it.version), format!("write {} rules to etcd", next.count()));
        out.act(TierAction::WriteKey { key, version, value: next.to_bytes(), what });
    } else if have.count() > 0 {
        let key = keys::rule_namespaces(&cluster.environment());
        let stored = topology.settings.get(&key);
        if let Some(value) = listing_ours(stored.map_or(&[], |it| &it.value)).map_err(|_| foreign(&key))? {
            let (version, what) = (stored.map_or(0, |it| it.version), "have the coordinators read the rules".into());
            out.act(TierAction::WriteKey { key, version, value, what });
        }
    }
    Ok((stored.is_some() || cluster.spec.rules.is_some()).then(|| have.count()))
}

fn foreign(key: &str) -> Blocked {
    let message = format!("etcd has rules in the key {key} that the operator did not write");
    Blocked::new(Gate::TierKeysAreOurs, FIELD, message, "Put them into spec.rules, and delete that key with etcdctl.")
}
