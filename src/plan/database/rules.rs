//! Refusing downsampling rules that several coordinators would get wrong, unless they are accepted.

use crate::api::names;
use crate::plan::gates;
use crate::plan::output::{Halt, PlanBuilder, Purpose, Target};
use crate::plan::state::{ClusterState, downsampling};
use crate::render::Desired;
use crate::render::metadata::MarkChanges;

/// Nothing is created for a new cluster that has such rules.
pub fn refuse_inexact_rules(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) -> Result<(), Halt> {
    let Some(blocked) = gates::inexact_rules(state, desired) else { return Ok(()) };
    out.block(blocked);
    if state.was_initialised || state.sets().next().is_some() { Ok(()) } else { Err(Halt::InexactRules) }
}

pub fn spend_acceptance(state: &ClusterState, out: &mut PlanBuilder) {
    let cluster = &state.snapshot.cluster;
    let is_recorded =
        || downsampling::status(state).is_some_and(|it| it.accepted_rules == gates::accepted_rules(state));
    if cluster.annotation(names::ACCEPT_RULES).is_some() && is_recorded() {
        let changes = MarkChanges::default().annotate(names::ACCEPT_RULES, None);
        out.mark(Target::cluster(cluster), changes, Purpose::Upkeep, "note that its rules are accepted");
    }
}
