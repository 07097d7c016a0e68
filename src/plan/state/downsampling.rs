//! Coordinators that downsample by themselves each see only their share of the writes, and one result wins. Keeping
//! each sender on one of them makes that exact, except for rules that join the series of several senders.

use super::cluster::ClusterState;
use crate::api::{Outcome, Status, names};
use crate::m3::namespace::{Options, Registry};
use crate::render::Desired;
use crate::render::downsampling::Rules;
use crate::render::namespace::WantedNamespace;
use crate::render::service::WantedService;

fn any_downsamples(state: &ClusterState, desired: &Desired) -> bool {
    let empty = Registry::default();
    let registry = state.topology.map_or(&empty, |topology| &topology.registry);
    let raw = stand_in_for_raw(desired, registry, &state.snapshot.cluster.spec.delete_namespaces);
    let will = |wanted: &WantedNamespace| {
        wanted.settings.as_ref().is_ok_and(|it| it.for_creation(raw == Some(&wanted.name)).downsamples_every_series())
    };
    registry.namespaces.values().any(Options::downsamples_every_series) || desired.namespaces.iter().any(will)
}

/// Coordinators take no write and answer no query without a namespace for raw data. If the spec names none, one of
/// its others serves, and stays chosen once M3 has it.
pub fn stand_in_for_raw<'a>(desired: &'a Desired, registry: &Registry, to_delete: &[String]) -> Option<&'a String> {
    let valid = || desired.namespaces.iter().filter_map(|wanted| Some((&wanted.name, wanted.settings.as_ref().ok()?)));
    if valid().any(|(_, settings)| settings.takes_raw_writes()) {
        return None;
    }
    let candidates = || valid().filter_map(|(name, settings)| Some((settings.raw_rank?, name)));
    let mut current =
        registry.namespaces.iter().filter(|(name, stored)| stored.takes_raw_writes() && !to_delete.contains(name));
    match current.find(|(name, _)| valid().all(|(listed, settings)| listed != *name || settings.raw_rank.is_some())) {
        Some((name, _)) => candidates().map(|(_, name)| name).find(|candidate| *candidate == name),
        None => candidates().min_by_key(|(rank, _)| *rank).map(|(_, name)| name),
    }
}

pub fn status<'a>(state: &ClusterState<'a>) -> Option<&'a Status> {
    state.snapshot.cluster.status.as_ref()
}

fn service(desired: &Desired) -> Option<&WantedService> {
    desired.services.iter().find(|service| !service.headless)
}

fn is_local(state: &ClusterState, desired: &Desired) -> bool {
    desired.downsampling.as_ref().is_some_and(|it| {
        it.rules.iter().any(|it| !it.are_unused) || it.has_static_namespace || any_downsamples(state, desired)
    })
}

/// What the Service is to have; `None` leaves it alone, since a change shifts load between the coordinators.
pub fn keeps_senders(state: &ClusterState, desired: &Desired) -> Option<bool> {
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

pub fn rules(desired: &Desired) -> Option<&Rules> {
    desired.downsampling.as_ref()?.rules.as_ref()
}

pub fn are_senders_spread(state: &ClusterState, desired: &Desired) -> bool {
    has_several_coordinators(desired) && is_local(state, desired) && !will_keep_senders(state, desired)
}

/// The rules, if several coordinators would get them wrong whatever the Service does.
pub fn inexact_rollups(desired: &Desired) -> Option<&Rules> {
    rules(desired).filter(|rules| rules.has_rollup && has_several_coordinators(desired))
}

/// Rules that were in use are never refused, or an upgrade, a rollback or an import would stop half-way.
pub fn were_in_use(state: &ClusterState, rules: &Rules) -> bool {
    let accepted = status(state).and_then(|status| status.accepted_rules.as_ref());
    let mut history = status(state).into_iter().flat_map(|status| &status.history);
    let is_embedded = state.snapshot.cluster.spec.coordinator.is_none();
    accepted.map_or(state.was_initialised || !state.snapshot.objects.sets.is_empty(), |it| it.contains(&rules.digest))
        || state.is_rolling_back
        || (is_embedded && history.any(|it| it.revision == state.revision && it.outcome == Outcome::Completed))
        || state.snapshot.cluster.annotation(names::ACCEPT_RULES) == Some("true")
}
