//! The copy of the placement and the namespaces that Kubernetes keeps. No copy is worse than the one it replaces.

use std::sync::Arc;

use super::action::{Action, Kind};
use super::draft::{Draft, Exemption, Halt, delete};
use super::fleet::Fleet;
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
pub(super) fn wanted(fleet: &Fleet, topology: &Topology) -> Option<Backup> {
    let earlier = readable_copy(&fleet.snapshot.objects);
    let placement = placement_to_keep(topology, earlier).filter(|_| !topology.registry.namespaces.is_empty())?;
    let registry = topology.stored_registry.clone().unwrap_or_else(|| {
        let merged = earlier.and_then(|copy| topology.registry.to_bytes_over(&copy.registry).ok());
        merged.unwrap_or_else(|| topology.registry.to_bytes()).into()
    });
    let uid = fleet.snapshot.cluster.uid();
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

pub(super) fn save(fleet: &Fleet, backup: Backup) -> Action {
    let target = config(&fleet.snapshot.objects).map(|(config, _)| Kind::Config.target(&config.meta));
    Action::SaveTopology { target, backup }
}

pub(super) fn plan(fleet: &Fleet, draft: &mut Draft) -> Result<(), Halt> {
    if keep(fleet, draft) && rewind::is_unrecorded(fleet) {
        draft.block(recovery::restarts_are_due());
        return Err(Halt::Rewind);
    }
    Ok(())
}

/// Returns whether the copy is about to be written.
pub(super) fn keep(fleet: &Fleet, draft: &mut Draft) -> bool {
    // What only the present copy shows is noted elsewhere first.
    if handover::note_what_is_seen(fleet, draft) | rewind::restart_deaf_nodes(fleet, draft) {
        return true;
    }
    let Some(topology) = fleet.topology.filter(|_| gates::mismatch(fleet).is_none()) else { return false };
    let have = readable_copy(&fleet.snapshot.objects);
    let Some(backup) = wanted(fleet, topology).filter(|wanted| have != Some(wanted)) else { return false };
    let action = save(fleet, backup);
    let is_refused = fleet.snapshot.refusals.contains_key(&action.key());
    draft.act(action);
    !is_refused
}

/// Whether the keys could be put back from the copy.
pub(super) fn is_current(fleet: &Fleet, topology: &Topology) -> bool {
    let copy = readable_copy(&fleet.snapshot.objects);
    let Some(placement) = placement_to_keep(topology, copy) else { return topology.placement.is_none() };
    copy.is_some_and(|copy| {
        copy.placement == placement && wanted(fleet, topology).is_none_or(|wanted| wanted.registry == copy.registry)
    })
}

/// A first placement would look older than the copy of an earlier one. Returns whether such a copy is still there.
pub(super) fn discard(fleet: &Fleet, draft: &mut Draft) -> bool {
    let found = config(&fleet.snapshot.objects).map(|(config, _)| Kind::Config.target(&config.meta));
    found.map(|target| draft.act(delete(target, "its placement is given up"))).is_some()
}

/// A placement that was restored from a copy of 0.15 can lack the flag without which no move ends.
pub(super) fn mend_placement(fleet: &Fleet, draft: &mut Draft) {
    let Some(topology) = fleet.topology.filter(|topology| topology.detour.is_none()) else { return };
    if let Some(placement) = fleet.placement.filter(|placement| !placement.is_sharded) {
        let placement = Placement { is_sharded: true, ..placement.clone() };
        let what = "mark the placement as sharded, so that moves can end".into();
        draft.act_out_of_turn(
            Action::WritePlacement { version: topology.version, placement, what },
            Exemption::StuckMove,
        );
    }
}
