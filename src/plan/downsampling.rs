//! Coordinators that downsample by themselves each see only their share of the writes, and one result wins. Keeping
//! each sender on one of them makes that exact, except for rules that join the series of several senders.

use super::action::{Purpose, Target};
use super::draft::{Blocked, Halt, PlanBuilder};
use super::fleet::ClusterState;
use super::namespaces;
use crate::api::{Gate, Outcome, Status, names};
use crate::render::Desired;
use crate::render::downsampling::Rules;
use crate::render::metadata::MarkChanges;
use crate::render::service::WantedService;

/// As many as a history can have revisions.
const MOST_ACCEPTED: usize = 20;

fn status<'a>(state: &ClusterState<'a>) -> Option<&'a Status> {
    state.snapshot.cluster.status.as_ref()
}

fn service(desired: &Desired) -> Option<&WantedService> {
    desired.services.iter().find(|service| !service.headless)
}

fn is_local(state: &ClusterState, desired: &Desired) -> bool {
    desired
        .downsampling
        .as_ref()
        .is_some_and(|it| it.rules.is_some() || it.has_static_namespace || namespaces::any_downsamples(state, desired))
}

/// What the Service is to have; `None` leaves it alone, since a change shifts load between the coordinators.
pub(super) fn keeps_senders(state: &ClusterState, desired: &Desired) -> Option<bool> {
    let wanted = service(desired)?;
    let is_new = || {
        let has_service = state.snapshot.objects.services.iter().any(|it| it.meta.name == wanted.name);
        !state.is_recorded && (!has_service || !state.was_initialised)
    };
    let by_default = || status(state).is_some_and(|it| it.keeps_senders) || (is_new() && is_local(state, desired));
    wanted.keeps_senders.or_else(|| by_default().then_some(true))
}

fn will_keep_senders(state: &ClusterState, desired: &Desired) -> bool {
    let services = &state.snapshot.objects.services;
    let has_it =
        || services.iter().any(|it| it.keeps_senders && service(desired).is_some_and(|of| of.name == it.meta.name));
    keeps_senders(state, desired).unwrap_or_else(has_it)
}

fn has_several_coordinators(desired: &Desired) -> bool {
    desired.downsampling.as_ref().is_some_and(|it| it.coordinators > 1)
}

fn rules(desired: &Desired) -> Option<&Rules> {
    desired.downsampling.as_ref()?.rules.as_ref()
}

pub(super) fn are_senders_spread(state: &ClusterState, desired: &Desired) -> bool {
    has_several_coordinators(desired) && is_local(state, desired) && !will_keep_senders(state, desired)
}

/// The rules, if several coordinators would get them wrong whatever the Service does.
pub(super) fn inexact_rollups(desired: &Desired) -> Option<&Rules> {
    rules(desired).filter(|rules| rules.has_rollup && has_several_coordinators(desired))
}

pub(super) const ROLLUP_ADVICE: &str =
    "Use one dedicated coordinator, aggregators (downsample.remoteAggregator), or recording rules in Prometheus.";
pub(super) const AFFINITY_ADVICE: &str =
    "Set spec.sessionAffinity to ClientIP, which sends all the writes of each sender to one coordinator.";

/// Rules that were in use are never refused, or an upgrade, a rollback or an import would stop half-way.
fn were_in_use(state: &ClusterState, rules: &Rules) -> bool {
    let accepted = status(state).and_then(|status| status.accepted_rules.as_ref());
    let mut history = status(state).into_iter().flat_map(|status| &status.history);
    let is_embedded = state.snapshot.cluster.spec.coordinator.is_none();
    accepted.map_or(state.was_initialised || !state.snapshot.objects.sets.is_empty(), |it| it.contains(&rules.digest))
        || state.is_rolling_back
        || (is_embedded && history.any(|it| it.revision == state.revision && it.outcome == Outcome::Completed))
        || state.snapshot.cluster.annotation(names::ACCEPT_RULES) == Some("true")
}

pub(super) fn refusal(state: &ClusterState, desired: &Desired) -> Option<Blocked> {
    let rules = rules(desired).filter(|rules| !were_in_use(state, rules))?;
    let (what, advice) = match inexact_rollups(desired) {
        Some(_) => ("rollup rules, and each coordinator would store a result for its own share", ROLLUP_ADVICE),
        None if are_senders_spread(state, desired) => {
            ("mapping rules, and each coordinator would store a result for its own share", AFFINITY_ADVICE)
        }
        None => return None,
    };
    state
        .gate(Some(Blocked::new(Gate::RulesAreExact, rules.field, format!("{} has {what}", rules.field), advice)))
        .err()
}

/// Nothing is created for a new cluster that has such rules.
pub(super) fn refuse_inexact_rules(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) -> Result<(), Halt> {
    let Some(blocked) = refusal(state, desired) else { return Ok(()) };
    out.block(blocked);
    if state.was_initialised || state.sets().next().is_some() { Ok(()) } else { Err(Halt::InexactRules) }
}

/// For `status.acceptedRules`.
pub(super) fn accepted_rules(state: &ClusterState) -> Option<Vec<String>> {
    let mut accepted = status(state).and_then(|status| status.accepted_rules.clone());
    let Ok(desired) = state.snapshot.desired.as_ref() else { return accepted };
    let list = accepted.get_or_insert_default();
    if let Some(rules) = rules(desired).filter(|it| !list.contains(&it.digest) && refusal(state, desired).is_none()) {
        list.push(rules.digest.clone());
        list.drain(..list.len().saturating_sub(MOST_ACCEPTED));
    }
    accepted
}

pub(super) fn spend_acceptance(state: &ClusterState, out: &mut PlanBuilder) {
    let cluster = &state.snapshot.cluster;
    let is_recorded = || status(state).is_some_and(|it| it.accepted_rules == accepted_rules(state));
    if cluster.annotation(names::ACCEPT_RULES).is_some() && is_recorded() {
        let changes = MarkChanges::default().annotate(names::ACCEPT_RULES, None);
        out.mark(Target::cluster(cluster), changes, Purpose::Upkeep, "note that its rules are accepted");
    }
}
