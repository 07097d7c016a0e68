//! Whether several coordinators would get the spec's downsampling rules right.

use crate::api::Gate;
use crate::plan::output::Blocked;
use crate::plan::state::{ClusterState, downsampling};
use crate::render::Desired;

/// As many as a history can have revisions.
const MOST_ACCEPTED: usize = 20;
pub const ROLLUP_ADVICE: &str = "Use one dedicated coordinator, spec.aggregator, or recording rules in Prometheus.";
pub const MOVE_ADVICE: &str = "Move its `downsample` section to spec.coordinator.configOverrides.";
pub const AFFINITY_ADVICE: &str =
    "Set spec.sessionAffinity to ClientIP, which sends all the writes of each sender to one coordinator.";

pub fn inexact_rules(state: &ClusterState, desired: &Desired) -> Option<Blocked> {
    let rules = downsampling::rules(desired).filter(|rules| !downsampling::were_in_use(state, rules))?;
    let (what, advice) = match downsampling::inexact_rollups(desired) {
        _ if rules.are_unused => ("downsampling rules, which the dedicated coordinators would not have", MOVE_ADVICE),
        Some(_) => ("rollup rules, and each coordinator would store a result for its own share", ROLLUP_ADVICE),
        None if downsampling::are_senders_spread(state, desired) => {
            ("mapping rules, and each coordinator would store a result for its own share", AFFINITY_ADVICE)
        }
        None => return None,
    };
    state
        .gate(Some(Blocked::new(Gate::RulesAreExact, rules.field, format!("{} has {what}", rules.field), advice)))
        .err()
}

/// For `status.acceptedRules`.
pub fn accepted_rules(state: &ClusterState) -> Option<Vec<String>> {
    let mut accepted = downsampling::status(state).and_then(|status| status.accepted_rules.clone());
    // Without the coordinators' config, the rules that 0.15 ran would pass for new ones later.
    let Some(desired) = state.snapshot.desired.iter().find(|it| it.coordinator.is_ok()) else { return accepted };
    let list = accepted.get_or_insert_default();
    if let Some(rules) =
        downsampling::rules(desired).filter(|it| !list.contains(&it.digest) && inexact_rules(state, desired).is_none())
    {
        list.push(rules.digest.clone());
        list.drain(..list.len().saturating_sub(MOST_ACCEPTED));
    }
    accepted
}
