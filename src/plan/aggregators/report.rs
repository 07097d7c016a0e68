//! What status says of the aggregators.

use super::pods;
use crate::api::{AggregatorsStatus, Gate};
use crate::plan::output::{Blocked, PlanBuilder};
use crate::plan::state::ClusterState;
use crate::plan::state::aggregators::{Aggregators, Pair};
use crate::plan::workloads::seats;
use crate::render::aggregator::WantedAggregators;

pub fn status(
    state: &ClusterState,
    tier: &Aggregators,
    wanted: Option<&WantedAggregators>,
    out: &mut PlanBuilder,
) -> AggregatorsStatus {
    let all = wanted.map(|wanted| pods::wanted_seats(state, tier, wanted)).unwrap_or_default();
    let outdated = all.iter().filter(|(seat, wanted)| seat.is_outdated(&wanted.annotations));
    let outdated: Vec<_> = outdated.map(|(seat, _)| seat.name.clone()).collect();
    let pairs = wanted.map_or(tier.placed().count() as u32, |it| it.spec.pairs());
    if state.snapshot.cluster.spec.aggregator.is_some() {
        tier.pairs.iter().filter(|it| it.index < pairs).for_each(|pair| trouble(state, tier, pair, out));
    }
    if !outdated.is_empty() {
        let message = format!("{} aggregators have yet to restart with the spec", outdated.len());
        out.block(Blocked::waiting(Gate::AggregatorsReady, "spec.aggregator", message));
    }
    let sides = || tier.pairs.iter().flat_map(|pair| &pair.sides);
    AggregatorsStatus {
        desired: 2 * pairs,
        healthy: sides().filter(|it| it.is_healthy()).count() as u32,
        leaders: sides().filter(|it| it.leads()).map(|it| it.seat.name.clone()).collect(),
        outdated,
        moving_shards: tier.placement.as_ref().map_or(0, |it| it.moving_shards()),
        unused_since: 0,
    }
}

fn trouble(state: &ClusterState, tier: &Aggregators, pair: &Pair, out: &mut PlanBuilder) {
    let gate = Gate::AggregatorsReady;
    for side in pair.sides.iter().filter(|side| !side.is_healthy()) {
        let what =
            side.answer.map_or(side.seat.trouble(), |_| "lacks samples of the windows that were open at its start");
        out.block(seats::trouble(state, &side.seat, what, (gate, "spec.aggregator")));
    }
    // A pair that receives its first shards elects nobody before the cutover.
    if pair.is_placed && !pair.has_leader() && !tier.is_moving() {
        let [first, second] = pair.sides.each_ref().map(|it| &it.seat);
        out.block(Blocked::waiting(
            gate,
            first.object(),
            format!("neither {} nor {} leads yet", first.name, second.name),
        ));
    }
}
