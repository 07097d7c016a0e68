//! Without cold writes, a restart leaves the series of the open block out of the index. M3's API cannot switch them,
//! but a node reads the switch from the registry at each start, whatever its template and its config.

use std::collections::BTreeMap;

use super::action::Action;
use super::copy::readable_copy;
use super::draft::{Blocked, PlanBuilder};
use super::fleet::ClusterState;
use crate::api::Gate;
use crate::m3::namespace::{Options, Registry};
use crate::render::Desired;

pub(super) fn start_would_hide_series(state: &ClusterState) -> bool {
    let hides = |registry: &Registry| registry.namespaces.values().any(Options::hides_series_at_restart);
    match state.topology.filter(|_| state.placement.is_some() || !state.was_initialised) {
        Some(topology) => hides(&topology.registry),
        None => {
            let copied = readable_copy(&state.snapshot.objects).and_then(|it| Registry::from_bytes(&it.registry).ok());
            copied.map_or(state.was_initialised && !state.knows_members(), |registry| hides(&registry))
        }
    }
}

/// Returns what holds every restart until the switch is made.
pub(super) fn plan(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) -> Option<Blocked> {
    // An external coordinator would write to its own environment, which need not be this cluster's.
    let can_write = |is_direct: bool| is_direct || !state.snapshot.cluster.spec.has_external_coordinator();
    let topology = state.topology.filter(|it| can_write(it.detour.is_none()) && !state.snapshot.cluster.spec.frozen)?;
    let switches: BTreeMap<_, _> = (desired.namespaces.iter())
        .filter_map(|wanted| {
            let (is_on, stored) = (wanted.settings.as_ref().ok()?.has_cold_writes(), &topology.registry.namespaces);
            (stored.get(&wanted.name)?.cold_writes_enabled != is_on).then(|| (wanted.name.clone(), is_on))
        })
        .collect();
    let action = (!switches.is_empty()).then_some(Action::SwitchColdWrites(switches))?;
    let hold = Blocked::waiting(Gate::ChangesApplied, action.object(), format!("before any restart: {action}"));
    let is_refused = state.snapshot.refusals.contains_key(&action.key());
    out.act(action);
    (!is_refused).then_some(hold)
}
