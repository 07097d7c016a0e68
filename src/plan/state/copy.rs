//! The copy of the placement and the namespaces that Kubernetes keeps. No copy is worse than the one it replaces.

use std::sync::Arc;

use super::cluster::ClusterState;
use crate::m3::placement::Placement;
use crate::plan::input::view::{ConfigView, Held};
use crate::plan::input::{Objects, Topology};
use crate::render::copy::{TopologyCopy, Versions};

pub fn config(objects: &Objects) -> Option<(&ConfigView, &Result<TopologyCopy, String>)> {
    objects.configs.iter().find_map(|config| match &config.held {
        Some(Held::Copy(saved)) => Some((config.as_ref(), saved)),
        _ => None,
    })
}

pub fn readable_copy(objects: &Objects) -> Option<&TopologyCopy> {
    config(objects)?.1.as_ref().ok()
}

/// A coordinator tells only the placement's version, so the others are taken to be as they were.
pub fn versions(topology: &Topology, copy: Option<&TopologyCopy>) -> Versions {
    match copy.filter(|_| topology.detour.is_some()) {
        Some(copy) => Versions { placement: topology.versions.placement, ..copy.versions },
        None => topology.versions,
    }
}

/// What the copy should hold of this topology, if there is anything to keep.
pub fn wanted(state: &ClusterState, topology: &Topology) -> Option<TopologyCopy> {
    let earlier = readable_copy(&state.snapshot.objects);
    let placement = placement_to_keep(topology, earlier).filter(|_| !topology.registry.namespaces.is_empty())?;
    let registry = topology.stored_registry.clone().unwrap_or_else(|| {
        let merged = earlier.and_then(|copy| topology.registry.to_bytes_over(&copy.registry).ok());
        merged.unwrap_or_else(|| topology.registry.to_bytes()).into()
    });
    let uid = state.snapshot.cluster.uid();
    let owner = if topology.owner.token == uid { uid } else { earlier.map_or("", |copy| &copy.owner) };
    Some(TopologyCopy { placement, registry, owner: owner.into(), versions: versions(topology, earlier) })
}

/// As it will read back. A coordinator's account of it lacks the fields that we do not know.
fn placement_to_keep(topology: &Topology, earlier: Option<&TopologyCopy>) -> Option<Arc<Placement>> {
    let placement = topology.placement.as_ref()?;
    if topology.detour.is_none() && placement.is_sharded {
        return Some(placement.clone());
    }
    let is_unchanged = |copy: &&TopologyCopy| {
        [0, topology.versions.placement].contains(&copy.versions.placement)
            && placement.follows(&copy.placement)
            && copy.placement.follows(placement)
    };
    match earlier.filter(is_unchanged) {
        Some(copy) => Some(copy.placement.clone()),
        None => Some(Placement { is_sharded: true, ..Placement::decode(&placement.encode()).ok()? }.into()),
    }
}

/// Whether the keys could be put back from the copy.
pub fn is_current(state: &ClusterState, topology: &Topology) -> bool {
    let copy = readable_copy(&state.snapshot.objects);
    let Some(placement) = placement_to_keep(topology, copy) else { return topology.placement.is_none() };
    copy.is_some_and(|copy| {
        copy.placement == placement && wanted(state, topology).is_none_or(|wanted| wanted.registry == copy.registry)
    })
}

/// Which of etcd's keys have had fewer writes than when they were copied.
pub struct Older {
    pub placement: bool,
    pub namespaces: bool,
}

impl Older {
    pub fn than(copy: &TopologyCopy, topology: &Topology) -> Self {
        let (now, then) = (versions(topology, Some(copy)), copy.versions);
        Self {
            placement: (now.epoch, now.placement) < (then.epoch, then.placement),
            namespaces: (now.epoch, now.namespaces) < (then.epoch, then.namespaces),
        }
    }
}
