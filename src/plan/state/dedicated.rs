//! The dedicated coordinators, and whether the Service leads to them.

use super::cluster::ClusterState;
use crate::api::{Tier, names};
use crate::plan::input::view::{BudgetView, DeploymentView, Meta};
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

pub fn take_traffic(state: &ClusterState) -> bool {
    let cluster = state.snapshot.cluster.name();
    let selector = component_labels(cluster, names::COMPONENT_COORDINATOR);
    state
        .snapshot
        .objects
        .services
        .iter()
        .any(|it| it.meta.name == names::coordinator_service(cluster) && it.selector == selector)
}

/// The coordinator Service as it should be just now, where that is not yet as the spec has it.
pub fn service_meanwhile(state: &ClusterState, desired: &Desired, wanted: &WantedService) -> Option<WantedService> {
    let is_up =
        |have: &DeploymentView, needed| !have.meta.is_deleting && (take_traffic(state) || have.available >= needed);
    let needed = desired.coordinator.as_ref().map_or(Some(u32::MAX), |it| Some(it.as_ref()?.replicas));
    let needed = needed.filter(|_| !wanted.headless)?;
    let are_up = deployment(state).is_some_and(|have| is_up(have, needed));
    let nodes = || component_labels(state.snapshot.cluster.name(), names::COMPONENT_NODE);
    (!are_up).then(|| WantedService { selector: nodes(), ..wanted.clone() })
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
