//! The copy of the placement and the namespaces that Kubernetes keeps. No copy is worse than the one it replaces.

use std::sync::Arc;

use super::action::{Action, Kind};
use super::draft::{Exemption, Halt, PlanBuilder, delete};
use super::fleet::ClusterState;
use super::snapshot::{Objects, Topology};
use super::view::{ConfigView, Held};
use super::{gates, handover, recovery, rewind};
use crate::m3::placement::Placement;
use crate::render::backup::{Backup, Versions};

pub(super) fn config(objects: &Objects) -> Option<(&ConfigView, &Result<Backup, String>)> {
    objects.configs.iter().find_map(|config| match &config.held {
        Some(Held::Backup(backup)) => Some((config.as_ref(), backup)),
        _ => None,
    })
}

pub fn readable_copy(objects: &Objects) -> Option<&Backup> {
    config(objects)?.1.as_ref().ok()
}

/// A coordinator tells only the placement's version, so the others are taken to be as they were.
pub(super) fn versions(topology: &Topology, copy: Option<&Backup>) -> Versions {
    match copy.filter(|_| topology.detour.is_some()) {
        Some(copy) => Versions { placement: topology.versions.placement, ..copy.versions },
        None => topology.versions,
    }
}

/// What the copy should hold of this topology, if there is anything to keep.
pub(super) fn wanted(state: &ClusterState, topology: &Topology) -> Option<Backup> {
    let earlier = readable_copy(&state.snapshot.objects);
    let placement = placement_to_keep(topology, earlier).filter(|_| !topology.registry.namespaces.is_empty())?;
    let registry = topology.stored_registry.clone().unwrap_or_else(|| {
        let merged = earlier.and_then(|copy| topology.registry.to_bytes_over(&copy.registry).ok());
        merged.unwrap_or_else(|| topology.registry.to_bytes()).into()
    });
    let uid = state.snapshot.cluster.uid();
    let owner = if topology.owner.token == uid { uid } else { earlier.map_or("", |copy| &copy.owner) };
    Some(Backup { placement, registry, owner: owner.into(), versions: versions(topology, earlier) })
}

/// As it will read back. A coordinator's account of it lacks the fields that we do not know.
fn placement_to_keep(topology: &Topology, earlier: Option<&Backup>) -> Option<Arc<Placement>> {
    let placement = topology.placement.as_ref()?;
    if topology.detour.is_none() && placement.is_sharded {
        return Some(placement.clone());
    }
    let is_unchanged = |copy: &&Backup| {
        [0, topology.versions.placement].contains(&copy.versions.placement)
            && placement.follows(&copy.placement)
            && copy.placement.follows(placement)
    };
    match earlier.filter(is_unchanged) {
        Some(copy) => Some(copy.placement.clone()),
        None => Some(Placement { is_sharded: true, ..Placement::decode(&placement.encode()).ok()? }.into()),
    }
}

pub(super) fn save(state: &ClusterState, backup: Backup) -> Action {
    let target = config(&state.snapshot.objects).map(|(config, _)| Kind::Config.target(&config.meta));
    Action::SaveTopology { target, backup }
}

pub(super) fn plan(state: &ClusterState, out: &mut PlanBuilder) -> Result<(), Halt> {
    if keep(state, out) && rewind::is_unrecorded(state) {
        out.block(recovery::restarts_are_due());
        return Err(Halt::Rewind);
    }
    Ok(())
}

/// Returns whether the copy is about to be written.
pub(super) fn keep(state: &ClusterState, out: &mut PlanBuilder) -> bool {
    // What only the present copy shows is noted elsewhere first.
    if handover::note_what_is_seen(state, out) | rewind::stamp_for_restarts(state, out) {
        return true;
    }
    let Some(topology) = state.topology.filter(|_| gates::mismatch(state).is_none()) else { return false };
    let have = readable_copy(&state.snapshot.objects);
    let Some(backup) = wanted(state, topology).filter(|wanted| have != Some(wanted)) else { return false };
    let action = save(state, backup);
    let is_refused = state.snapshot.refusals.contains_key(&action.key());
    out.act(action);
    !is_refused
}

/// Whether the keys could be put back from the copy.
pub(super) fn is_current(state: &ClusterState, topology: &Topology) -> bool {
    let copy = readable_copy(&state.snapshot.objects);
    let Some(placement) = placement_to_keep(topology, copy) else { return topology.placement.is_none() };
    copy.is_some_and(|copy| {
        copy.placement == placement && wanted(state, topology).is_none_or(|wanted| wanted.registry == copy.registry)
    })
}

/// A first placement would look older than the copy of an earlier one. Returns whether such a copy is still there.
pub(super) fn discard(state: &ClusterState, out: &mut PlanBuilder) -> bool {
    let found = config(&state.snapshot.objects).map(|(config, _)| Kind::Config.target(&config.meta));
    found.map(|target| out.act(delete(target, "its placement is given up"))).is_some()
}

/// A placement that was restored from a copy of 0.15 can lack the flag without which no move ends.
pub(super) fn mend_placement(state: &ClusterState, out: &mut PlanBuilder) {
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
