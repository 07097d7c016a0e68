//! Keeping the copy of the placement and the namespaces current.

use super::{handover, stamp};
use crate::m3::placement::Placement;
use crate::plan::gates;
use crate::plan::output::{Action, Exemption, Halt, Kind, PlanBuilder, delete};
use crate::plan::state::{ClusterState, copy, older_etcd};
use crate::render::copy::TopologyCopy;

pub fn save(state: &ClusterState, saved: TopologyCopy) -> Action {
    let target = copy::config(&state.snapshot.objects).map(|(config, _)| Kind::Config.target(&config.meta));
    Action::SaveTopology { target, saved }
}

pub fn plan(state: &ClusterState, out: &mut PlanBuilder) -> Result<(), Halt> {
    if keep(state, out) && older_etcd::is_unrecorded(state) {
        out.block(stamp::restarts_are_due());
        return Err(Halt::Rewind);
    }
    Ok(())
}

/// Returns whether the copy is about to be written.
pub fn keep(state: &ClusterState, out: &mut PlanBuilder) -> bool {
    // What only the present copy shows is noted elsewhere first.
    if handover::note_what_is_seen(state, out) | stamp::write_if_due(state, out) {
        return true;
    }
    let Some(topology) = state.topology.filter(|_| gates::mismatch(state).is_none()) else { return false };
    let have = copy::readable_copy(&state.snapshot.objects);
    let Some(saved) = copy::wanted(state, topology).filter(|wanted| have != Some(wanted)) else { return false };
    let action = save(state, saved);
    let is_refused = state.is_refused(&action);
    out.act(action);
    !is_refused
}

/// A first placement would look older than the copy of an earlier one. Returns whether such a copy is still there.
pub fn discard(state: &ClusterState, out: &mut PlanBuilder) -> bool {
    let found = copy::config(&state.snapshot.objects).map(|(config, _)| Kind::Config.target(&config.meta));
    found.map(|target| out.act(delete(target, "its placement is given up"))).is_some()
}

/// A placement that was restored from a copy of 0.15 can lack the flag without which no move ends.
pub fn mend_placement(state: &ClusterState, out: &mut PlanBuilder) {
    let Some(topology) = state.topology.filter(|topology| topology.detour.is_none()) else { return };
    if let Some(placement) = state.placement.filter(|placement| !placement.is_sharded) {
        let placement = Placement { is_sharded: true, ..placement.clone() };
        let what = "mark the placement as sharded, so that moves can end".into();
        out.act_out_of_turn(
            Action::WritePlacement { version: topology.version, placement, what },
            Exemption::StuckMove,
        );
    }
}
