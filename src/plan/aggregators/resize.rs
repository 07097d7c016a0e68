//! Moving shards between pairs. Only the times matter: both pairs get every sample until the move is settled, the
//! receiver needs a whole window before the cutover, and the donor needs its last windows' time after it.

use crate::api::duration::SECOND;
use crate::api::{Gate, Tier, time};
use crate::m3::keys;
use crate::m3::mirrored::Mirrored;
use crate::m3::rules::next_common_start;
use crate::plan::gates;
use crate::plan::output::{Action, Blocked, Disruption, PlanBuilder, TierAction};
use crate::plan::state::ClusterState;
use crate::plan::state::aggregators::{Aggregators, Pair, Side};
use crate::plan::workloads::seats;
use crate::render::aggregator::{WantedAggregators, budget};

/// Seconds from a plan until its write has surely reached every sender.
const WRITE_TAKES: i64 = 15;
const SUBJECT: &str = "the aggregators' placement";

/// Returns whether a move is under way, or about to be.
pub fn plan(state: &ClusterState, tier: &Aggregators, wanted: &WantedAggregators, out: &mut PlanBuilder) -> bool {
    let Some(placement) = &tier.placement else { return false };
    let is_wanted = |pair: &Pair| pair.index < wanted.spec.pairs();
    let is_due = tier.pairs.iter().any(|pair| is_wanted(pair) != pair.is_placed) && !tier.is_moving();
    // Nothing mends a pair that the spec has dropped, so waiting for one could be for ever.
    let is_fit = |pair: &Pair| pair.sides.iter().all(Side::is_healthy) && (pair.has_leader() || !pair.is_placed);
    let can_begin = is_due
        && tier.pairs.iter().filter(|it| is_wanted(it)).all(is_fit)
        && gates::other_tiers_healthy(state, Tier::Aggregators, SUBJECT).map_err(|blocked| out.block(blocked)).is_ok();
    // A follower that restarted during a move would claim that it can lead before it has the new shards' windows.
    let mut are_closed = true;
    for pair in tier.pairs.iter().filter(|pair| is_wanted(pair) || pair.is_placed) {
        are_closed &=
            seats::keep_budget(state, budget(&state.snapshot.cluster, pair.index, can_begin || tier.is_moving()), out);
    }
    if let Some(cutover) = placement.cutover_nanos() {
        let has_leaders = tier.placed().filter(|it| is_wanted(it)).all(Pair::has_leader);
        settle(state, placement, cutover / SECOND + wanted.settles_in(), has_leaders, out);
    } else if can_begin && are_closed {
        let earliest = (state.snapshot.now + WRITE_TAKES) * SECOND + 2 * wanted.windows.iter().max().unwrap_or(&0);
        let cutover = next_common_start(wanted.windows.iter().copied(), earliest);
        let next = placement.towards(&wanted.instances(&state.snapshot.cluster), cutover);
        let what = format!("spread the aggregators' shards over {} pairs", wanted.spec.pairs());
        out.propose_in(
            Tier::Aggregators,
            Disruption::Resize,
            SUBJECT,
            Ok(()),
            write(state, &next, what).into_iter().collect(),
        );
    } else if is_due {
        let message = "the aggregators' shards move once every aggregator is in step";
        out.block(Blocked::waiting(Gate::AggregatorsReady, "spec.aggregator.pairs", message));
    }
    can_begin || tier.is_moving()
}

fn settle(state: &ClusterState, placement: &Mirrored, due: i64, has_leaders: bool, out: &mut PlanBuilder) {
    let message = format!("{} of the aggregators' shards move, until {}", placement.moving_shards(), time::text(due));
    let is_early = state.snapshot.now < due || !has_leaders;
    match state.gate(is_early.then(|| Blocked::waiting(Gate::AggregatorsReady, "spec.aggregator.pairs", message))) {
        Ok(()) => out.act_all(write(state, &placement.settled(), "settle the move of the aggregators' shards".into())),
        Err(blocked) => out.block(blocked),
    }
}

fn write(state: &ClusterState, placement: &Mirrored, what: String) -> Option<Action> {
    let key = keys::aggregator_placement(&state.snapshot.cluster.environment());
    let version = state.topology?.settings.get(&key)?.version;
    Some(TierAction::WriteKey { key, version, value: placement.to_bytes(state.snapshot.now * SECOND), what }.into())
}
