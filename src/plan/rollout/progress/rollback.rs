//! A rollback never edits the spec. It plans as if the spec had the pods of the last revision that completed, so it
//! passes the same gates as any update.

use std::sync::Arc;

use super::encoding;
use crate::api::{M3DBCluster, Spec, last_completed, names, uses_of_account};
use crate::plan::input::Snapshot;
use crate::render::config_map::ConfigData;
use crate::render::coordinator::WantedCoordinator;
use crate::render::revision::{DOLLARS_KEY, Revision};
use crate::render::{self, Desired};

pub type Rendered = (M3DBCluster, Desired);

/// That other snapshot, for as long as the spec is the one that failed.
pub fn basis(snapshot: &Snapshot) -> Option<Box<Snapshot>> {
    let cluster = &*snapshot.cluster;
    let status = cluster.status.as_ref()?;
    let failed = status.rollout.as_ref().filter(|rollout| rollout.phase.is_rollback())?;
    let desired = snapshot.desired.as_ref().as_ref().ok()?;
    if failed.revision != desired.revision || failed.steps_digest != encoding::steps_digest(cluster.spec.rollout()) {
        return None;
    }
    let (cluster, desired) = with_last_completed(snapshot, |revision| revision.restore(&cluster.spec))?;
    Some(Box::new(Snapshot { cluster: cluster.into(), desired: Arc::new(Ok(desired)), ..snapshot.clone() }))
}

/// While the spec is invalid, the one from which a deleted StatefulSet or Service can still be rendered.
pub fn last_valid(snapshot: &Snapshot) -> Option<Rendered> {
    snapshot.desired.as_ref().as_ref().err()?;
    with_last_completed(snapshot, |revision| revision.nodes_alone(&snapshot.cluster.spec))
}

fn with_last_completed(snapshot: &Snapshot, spec: impl Fn(&Revision) -> Spec) -> Option<Rendered> {
    let cluster = &*snapshot.cluster;
    let entry = last_completed(&cluster.status.as_ref()?.history)?;
    let revision = Revision::from_stored(stored(snapshot, &entry.revision)?)?;
    let cluster = M3DBCluster { spec: spec(&revision), ..cluster.clone() };
    if snapshot.operator_account.iter().any(|account| !uses_of_account(&cluster.spec, account).is_empty()) {
        return None;
    }
    let desired = render::desired(&cluster, revision.own_config.as_ref()).ok()?;
    Some((cluster, with_stored_meaning(snapshot, &desired).unwrap_or(desired)))
}

/// A revision that 0.15 stored keeps the config that it had, or a restart would change a password.
pub fn as_stored(snapshot: &Snapshot) -> Option<Box<Snapshot>> {
    let desired = with_stored_meaning(snapshot, snapshot.desired.as_ref().as_ref().ok()?)?;
    Some(Box::new(Snapshot { desired: Arc::new(Ok(desired)), ..snapshot.clone() }))
}

fn with_stored_meaning(snapshot: &Snapshot, desired: &Desired) -> Option<Desired> {
    let is_of_0_15 = || stored(snapshot, &desired.revision).is_some_and(|it| !it.data.contains_key(DOLLARS_KEY));
    let config = desired.config.as_0_15_meant_it(&snapshot.cluster).filter(|_| is_of_0_15());
    let coordinators = desired.coordinators().and_then(|wanted| coordinators_of_0_15(snapshot, wanted));
    (config.is_some() || coordinators.is_some()).then(|| Desired {
        config: config.unwrap_or_else(|| desired.config.clone()),
        coordinator: coordinators.map_or_else(|| desired.coordinator.clone(), |it| Ok(Some(it))),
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

fn stored<'a>(snapshot: &'a Snapshot, revision: &str) -> Option<&'a ConfigData> {
    let name = names::revision(snapshot.cluster.name(), revision);
    snapshot.objects.configs.iter().find(|config| config.meta.name == name)?.revision.as_ref()
}
