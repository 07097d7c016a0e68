//! The aggregators' Services, config, StatefulSets and readiness gates.

use crate::api::{Aggregator, names};
use crate::plan::output::{Kind, Object, PlanBuilder, Purpose};
use crate::plan::state::aggregators::{Aggregators, Pair, Side, senders, settles_in};
use crate::plan::state::{ClusterState, Seat, dedicated};
use crate::plan::workloads::seats::{self, Wanted};
use crate::plan::workloads::{ensure, services};
use crate::render::aggregator::{self, WantedAggregators};
use crate::render::metadata::MarkChanges;
use crate::render::rules;

/// What the spec asks of each aggregator that it has.
pub fn wanted_seats<'a>(
    state: &'a ClusterState,
    tier: &'a Aggregators,
    wanted: &'a WantedAggregators,
) -> Vec<(&'a Seat<'a>, Wanted<'a>)> {
    let (cluster, certificate) = (&state.snapshot.cluster, state.snapshot.certificate_digest());
    let sides = tier.pairs.iter().flat_map(|pair| &pair.sides).zip(wanted.pairs.iter().flatten());
    let of = |member| Wanted {
        annotations: wanted.annotations(member, certificate),
        manifest: Box::new(move || wanted.stateful_set(cluster, member, certificate)),
    };
    sides.map(|(side, member)| (&side.seat, of(member))).collect()
}

pub fn plan(state: &ClusterState, tier: &Aggregators, wanted: &WantedAggregators, out: &mut PlanBuilder) {
    let (cluster, objects) = (&state.snapshot.cluster, &state.snapshot.objects.aggregators);
    // Results go where the writes do, so that they never wait for coordinators that are not up.
    for service in aggregator::services(cluster, dedicated::take_traffic(state)) {
        services::keep(state, &service, out);
    }
    let is_mounted =
        |name: &str| objects.sets.iter().any(|it| it.config == name) || objects.pods.iter().any(|it| it.config == name);
    remove_configs(state, |name| name != wanted.config_name && !is_mounted(name), out);
    let stays = |pair: &Pair| pair.index < wanted.spec.pairs() || pair.is_placed;
    remove_pairs(state, tier, stays, "its pair has no shards", out);
    let create = || Object::OfTier(Kind::Config, wanted.config_map(cluster));
    let Some(config) = ensure::exists(state.config(&wanted.config_name), create, out) else { return };
    ensure::owned(Kind::Config, &config.meta, out);
    if matches!(state.snapshot.certificate, Some(Err(_))) {
        return;
    }
    let (mut all, settles_in) = (wanted_seats(state, tier, wanted), wanted.settles_in().to_string());
    for (seat, wanted) in &all {
        seats::keep_set(seat, Some(wanted), out);
        if let Some(set) = seat.set.filter(|set| set.meta.annotation(names::SETTLES_IN) != Some(&settles_in)) {
            let changes = MarkChanges::default().annotate(names::SETTLES_IN, Some(&settles_in));
            out.mark(Kind::Set.target(&set.meta), changes, Purpose::Upkeep, "note how long its windows stay open");
        }
    }
    // A leader whose gate is only about to open would pass for broken.
    let opening = || tier.pairs.iter().flat_map(|pair| &pair.sides).filter(|it| it.leads() && !it.seat.is_in_step());
    all.retain(|(seat, _)| opening().all(|it| it.seat.name != seat.name));
    seats::correct(state, &all, out);
}

/// After a hibernation, the pairs beyond those `wanted` are needed for as long as samples are sent to them.
pub fn wake_dropped(state: &ClusterState, tier: &Aggregators, wanted: u32, out: &mut PlanBuilder) {
    let is_used = senders(&state.snapshot.objects).any(|uses| uses);
    let sides = tier.placed().filter(|pair| is_used && pair.index >= wanted).flat_map(|pair| &pair.sides);
    for side in sides.filter(|side| side.seat.set.is_some_and(|set| set.replicas == 0)) {
        seats::keep_set(&side.seat, None, out);
    }
}

/// Returns whether there was anything to remove.
pub fn remove_pairs(
    state: &ClusterState,
    tier: &Aggregators,
    stays: impl Fn(&Pair) -> bool,
    why: &'static str,
    out: &mut PlanBuilder,
) -> bool {
    let (kept, gone): (Vec<_>, Vec<_>) = tier.pairs.iter().partition(|pair| stays(pair));
    // A budget can outlast its pair's sets, so it is not found through them.
    let others = (0..Aggregator::MOST_PAIRS.unsigned_abs()).filter(|index| kept.iter().all(|it| it.index != *index));
    let name = |index| names::aggregator_budget(state.snapshot.cluster.name(), index);
    let budgets = others.filter_map(|index| seats::budget(state, &name(index))).map(|it| &it.meta);
    let sets = gone.iter().flat_map(|pair| &pair.sides).filter_map(|side| side.seat.set);
    let all = Vec::from_iter(budgets.map(|it| (Kind::Budget, it)).chain(sets.map(|set| (Kind::Set, &set.meta))));
    all.iter().for_each(|(kind, meta)| ensure::gone(*kind, Some(meta), why, out));
    !all.is_empty()
}

pub fn remove_configs(state: &ClusterState, is_unused: impl Fn(&str) -> bool, out: &mut PlanBuilder) {
    let prefix = names::aggregator_service(state.snapshot.cluster.name());
    for config in state.own_configs().filter(|it| it.meta.name.starts_with(&prefix) && is_unused(&it.meta.name)) {
        ensure::gone(Kind::Config, Some(&config.meta), "nothing mounts it", out);
    }
}

fn settles_at(state: &ClusterState, side: &Side) -> Option<i64> {
    Some(side.seat.pod?.started + settles_in(&state.snapshot.objects)?)
}

pub fn set_gates(state: &ClusterState, tier: &Aggregators, out: &mut PlanBuilder) {
    for pair in &tier.pairs {
        for side in &pair.sides {
            let is_in_step =
                side.answer.is_some() && (side.seat.is_in_step() || has_caught_up(state, tier, pair, side));
            seats::set_gate(&side.seat, is_in_step, out);
            // With an invalid spec, or none, nothing polls.
            if let Some(time) = settles_at(state, side).filter(|_| side.answer.is_some() && !is_in_step) {
                out.wake_at(time);
            }
        }
    }
}

/// Whether it has every sample of the windows that its leader has yet to emit.
fn has_caught_up(state: &ClusterState, tier: &Aggregators, pair: &Pair, side: &Side) -> bool {
    let has_had_no_sample = !state.was_initialised
        || !senders(&state.snapshot.objects).any(|uses| uses)
        || (tier.placement.is_some() && !pair.is_placed);
    // `canLead` stays false for as long as no sample comes.
    let has_waited = settles_at(state, side).is_some_and(|time| state.snapshot.now >= time);
    // It also knows nothing of moves, nor that a transform needs a whole window before the first that it emits.
    let is_trusted = !tier.is_moving() && !rules::may_transform(&state.snapshot.cluster.spec);
    let can_lead = side.answer.is_some_and(|it| it.can_lead) && is_trusted;
    has_had_no_sample || side.leads() || can_lead || has_waited
}
