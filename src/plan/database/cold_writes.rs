//! Without cold writes, a restart leaves the series of the open block out of the index. M3's API cannot switch them,
//! but a node reads the switch from the registry at each start, whatever its template and its config.

use std::collections::BTreeMap;

use crate::api::Gate;
use crate::plan::output::{Action, Blocked, PlanBuilder};
use crate::plan::state::ClusterState;
use crate::render::Desired;

/// Returns what holds every restart until the switch is made.
pub fn plan(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) -> Option<Blocked> {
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
    let is_refused = state.is_refused(&action);
    out.act(action);
    (!is_refused).then_some(hold)
}
