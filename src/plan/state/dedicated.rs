//! The dedicated coordinators, and whether the Service leads to them.

use std::sync::Arc;

use super::cluster::ClusterState;
use super::machines::BROKEN_FOR;
use crate::api::{Tier, names};
use crate::plan::input::view::{BudgetView, DeploymentView, Meta, PodView, ServiceView};
use crate::render::Desired;
use crate::render::metadata::component_labels;
use crate::render::service::WantedService;

/// Without an owner, only what has our marks is ours: a user's own coordinators may well have this name.
fn is_ours(state: &ClusterState, meta: &Meta) -> bool {
    let cluster = &state.snapshot.cluster;
    let is_marked = || {
        meta.tier() == Some(Tier::Coordinators)
            && meta.marks.labels.get(names::CLUSTER).is_some_and(|it| it == cluster.name())
    };
    meta.owner
        .as_deref()
        .map_or_else(|| is_marked() && cluster.spec.coordinator.is_some(), |owner| owner == cluster.uid())
        && meta.name.strip_prefix(&names::coordinator_service("")) == Some(cluster.name())
}

pub fn deployment<'a>(state: &ClusterState<'a>) -> Option<&'a DeploymentView> {
    state.snapshot.objects.deployments.iter().map(AsRef::as_ref).find(|it| is_ours(state, &it.meta))
}

pub fn budget<'a>(state: &ClusterState<'a>) -> Option<&'a BudgetView> {
    state.snapshot.objects.budgets.iter().map(AsRef::as_ref).find(|it| is_ours(state, &it.meta))
}

pub fn service<'a>(state: &ClusterState<'a>) -> Option<&'a ServiceView> {
    let name = names::coordinator_service(state.snapshot.cluster.name());
    state.snapshot.objects.services.iter().map(AsRef::as_ref).find(|it| it.meta.name == name)
}

pub fn take_traffic(state: &ClusterState) -> bool {
    let selector = || component_labels(state.snapshot.cluster.name(), names::COMPONENT_COORDINATOR);
    service(state).is_some_and(|it| it.selector == selector())
}

/// Whether the Service leads to coordinators that are gone.
pub fn are_missed(state: &ClusterState) -> bool {
    take_traffic(state) && deployment(state).is_none_or(|it| it.meta.is_deleting)
}

/// The coordinator Service as it should be just now, where that is not yet as the spec has it.
pub fn service_meanwhile(state: &ClusterState, desired: &Desired, wanted: &WantedService) -> Option<WantedService> {
    let cluster = &state.snapshot.cluster;
    let are_up = |needed| {
        deployment(state).is_some_and(|it| !it.meta.is_deleting && (take_traffic(state) || it.available >= needed))
    };
    let selector = match (&desired.coordinator, service(state)) {
        _ if wanted.headless => return None,
        // A mistake moves no traffic.
        (Err(_), Some(have)) if !are_missed(state) => have.selector.clone(),
        (Err(_), _) if cluster.spec.has_external_coordinator() => return None,
        (Ok(None), _) => return None,
        (Ok(Some(coordinators)), _) if are_up(coordinators.replicas) => return None,
        _ => component_labels(cluster.name(), names::COMPONENT_NODE),
    };
    Some(WantedService { selector, ..wanted.clone() })
}

/// Whether the Service leads to fewer of them than it should.
pub fn are_disturbed(state: &ClusterState) -> bool {
    deployment(state).is_some_and(|it| it.available < it.replicas && take_traffic(state))
}

/// Like a node, one that has seen the earlier etcd ignores the new one.
pub fn have_pods_from_before_restore(state: &ClusterState) -> bool {
    let mut pods = state.snapshot.objects.coordinators.iter().filter(|pod| !pod.meta.is_deleting);
    let stamp = state.snapshot.cluster.restored_at().filter(|_| deployment(state).is_some());
    stamp.is_some_and(|at| pods.any(|pod| pod.meta.created < at))
}

/// Whether their number is all that has changed since they were last whole, and some still serve.
pub fn are_scaling(state: &ClusterState) -> bool {
    let (cluster, Some(have)) = (&state.snapshot.cluster, deployment(state)) else { return false };
    let wanted = state.snapshot.desired.iter().find_map(|it| it.coordinator.as_ref().ok()?.as_ref());
    let Some((stored, wanted)) = cluster.status.as_ref().and_then(|it| it.coordinators.as_ref()).zip(wanted) else {
        return false;
    };
    let was_whole = stored.ready == stored.desired && stored.updated == stored.desired && stored.desired > 0;
    let has_other_size = stored.desired != wanted.replicas || have.replicas != wanted.replicas;
    let is_current = |pod: &Arc<PodView>| pod.meta.annotation(names::REVISION) == Some(&have.revision);
    (stored.scaling || (was_whole && has_other_size))
        && have.available > 0
        && have.revision == wanted.revision(state.snapshot.certificate_digest())
        && state.snapshot.objects.coordinators.iter().filter(|pod| !pod.meta.is_deleting).all(is_current)
}

pub fn have_newcomer(state: &ClusterState) -> bool {
    let mut pods = state.snapshot.objects.coordinators.iter();
    are_scaling(state) && pods.any(|pod| state.snapshot.now < pod.since + BROKEN_FOR)
}
