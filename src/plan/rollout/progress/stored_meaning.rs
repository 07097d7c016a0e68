//! A revision that 0.15 stored keeps the config that it had, or a restart would change a password.

use crate::api::names;
use crate::plan::input::Snapshot;
use crate::render::Desired;
use crate::render::config_map::ConfigData;
use crate::render::coordinator::WantedCoordinator;
use crate::render::revision::DOLLARS_KEY;

/// `None` unless that differs from what the spec means today.
pub fn of(snapshot: &Snapshot, desired: &Desired) -> Option<Desired> {
    let is_of_0_15 = || stored(snapshot, &desired.revision).is_some_and(|it| !it.data.contains_key(DOLLARS_KEY));
    let config = desired.config.as_0_15_meant_it(&snapshot.cluster).filter(|_| is_of_0_15());
    let coordinators = desired.coordinators().and_then(|wanted| coordinators_of_0_15(snapshot, wanted));
    (config.is_some() || coordinators.is_some()).then(|| Desired {
        config: config.unwrap_or_else(|| desired.config.clone()),
        coordinator: coordinators.map_or_else(|| desired.coordinator.clone(), |it| Ok(Some(it.into()))),
        ..desired.clone()
    })
}

/// 0.15 stored no revision of theirs, so until we have, the config that they mount tells what was meant.
fn coordinators_of_0_15(snapshot: &Snapshot, wanted: &WantedCoordinator) -> Option<WantedCoordinator> {
    let (objects, earlier) = (&snapshot.objects, wanted.as_0_15_meant_it(&snapshot.cluster)?);
    let name = names::coordinator_revision(snapshot.cluster.name(), &wanted.own_revision);
    let is_stored_as = |it: &WantedCoordinator| {
        objects.configs.iter().any(|c| c.meta.name == name && c.digest == it.stored_revision.digest())
    };
    let is_mounted = objects
        .deployments
        .iter()
        .any(|it| it.config == earlier.config_name || it.config == earlier.config_name_of_0_15);
    let status = snapshot.cluster.status.as_ref().and_then(|status| status.coordinators.as_ref());
    let is_edited = status.is_some_and(|it| it.revision != wanted.own_revision);
    (is_stored_as(&earlier) || (is_mounted && !is_edited && !is_stored_as(wanted))).then_some(earlier)
}

pub(super) fn stored<'a>(snapshot: &'a Snapshot, revision: &str) -> Option<&'a ConfigData> {
    let name = names::revision(snapshot.cluster.name(), revision);
    snapshot.objects.configs.iter().find(|config| config.meta.name == name)?.revision.as_ref()
}
