//! Restarting aggregators, one at a time: a follower, and once that is in step again its leader resigns and is the next
//! follower. One that takes over too soon loses windows, and emits whole counters as their increase.

use super::pods;
use crate::api::{Gate, Tier};
use crate::plan::gates;
use crate::plan::output::{Blocked, Disruption, Exemption, Kind, PlanBuilder, TierAction};
use crate::plan::state::ClusterState;
use crate::plan::state::aggregators::{Aggregators, Side};
use crate::plan::workloads::seats;
use crate::render::aggregator::WantedAggregators;

pub fn plan(state: &ClusterState, tier: &Aggregators, wanted: &WantedAggregators, out: &mut PlanBuilder) {
    if matches!(state.snapshot.certificate, Some(Err(_))) || state.config(&wanted.config_name).is_none() {
        return;
    }
    if restart_after_restore(state, tier, wanted.spec.pairs(), out) {
        return;
    }
    let all = pods::wanted_seats(state, tier, wanted);
    let sides = tier.pairs.iter().flat_map(|pair| &pair.sides).zip(&all);
    let outdated =
        sides.filter(|(side, (_, wanted))| side.answer.is_some() && side.seat.is_outdated(&wanted.annotations));
    let Some((side, (seat, wanted))) = outdated.min_by_key(|(side, _)| side.leads()) else { return };
    let action = match seat.live_pod().filter(|_| side.leads()) {
        Some(pod) => Some(TierAction::Resign(Kind::Pod.target(&pod.meta)).into()),
        None => seats::update(seat, wanted),
    };
    let message = format!("{} restarts once every aggregator is in step", seat.name);
    let waiting = Blocked::waiting(Gate::AggregatorsReady, "spec.aggregator", message);
    let verdict = state
        .gate((!tier.are_healthy()).then_some(waiting))
        .and_then(|()| gates::other_tiers_healthy(state, Tier::Aggregators, &seat.name))
        .and(seats::has_images(state, seat, wanted, "spec.aggregator.image", out));
    out.propose_in(Tier::Aggregators, Disruption::Update, &seat.name, verdict, action.into_iter().collect());
}

/// A leader that is stopped just after it has emitted a window takes that with it, since M3 counts it as done before it
/// is stored. One that resigns while its pod waits to stop has time to deliver it.
pub fn relieve_stopping_leaders(tier: &Aggregators, out: &mut PlanBuilder) {
    for pair in tier.pairs.iter().filter(|pair| pair.sides.iter().any(Side::is_healthy)) {
        for pod in pair.sides.iter().filter(|side| side.leads_while_stopping).filter_map(|side| side.seat.pod) {
            out.act_out_of_turn(TierAction::Resign(Kind::Pod.target(&pod.meta)).into(), Exemption::IsStopping);
        }
    }
}

/// Such a pod ignores the new etcd, and its lease went with the old, so it is asked for nothing. Returns whether there is one.
fn restart_after_restore(state: &ClusterState, tier: &Aggregators, pairs: u32, out: &mut PlanBuilder) -> bool {
    let Some(stamp) = state.snapshot.cluster.restored_at().filter(|at| *at <= state.snapshot.now) else { return false };
    let is_older = |side: &&Side| side.seat.live_pod().is_some_and(|pod| pod.meta.created < stamp);
    let mut has_older = false;
    for pair in &tier.pairs {
        let Some(side) = pair.sides.iter().filter(is_older).min_by_key(|it| (it.is_healthy(), it.leads())) else {
            continue;
        };
        let is_free = !side.is_healthy() || pair.sides.iter().all(Side::is_healthy);
        // Nothing mends the partner in a pair that the spec has dropped.
        if !is_free && pair.index >= pairs {
            continue;
        }
        let message = format!("{} restarts, since etcd was restored", side.seat.name);
        out.block(Blocked::waiting(Gate::AggregatorsReady, side.seat.object(), message));
        let action = seats::evict(&side.seat, "it started before etcd was restored").filter(|_| is_free);
        out.propose_in(Tier::Aggregators, Disruption::Repair, &side.seat.name, Ok(()), action.into_iter().collect());
        has_older = true;
    }
    has_older
}
