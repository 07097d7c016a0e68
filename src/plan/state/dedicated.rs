//! The dedicated coordinators, and whether the Service leads to them.

use super::cluster::ClusterState;
use crate::api::names;
use crate::plan::input::view::{BudgetView, DeploymentView};
use crate::render::Desired;
use crate::render::metadata::component_labels;
use crate::render::service::WantedService;

pub fn deployment<'a>(state: &ClusterState<'a>) -> Option<&'a DeploymentView> {
    let cluster = &state.snapshot.cluster;
    let deployments = state.snapshot.objects.deployments.iter().map(AsRef::as_ref);
    deployments.into_iter().find(|it| it.meta.owner.as_deref() == Some(cluster.uid()))
}

pub fn budget<'a>(state: &ClusterState<'a>) -> Option<&'a BudgetView> {
    let cluster = &state.snapshot.cluster;
    let mut budgets = state.snapshot.objects.budgets.iter().map(AsRef::as_ref);
    budgets.find(|it| {
        it.meta.owner.as_deref() == Some(cluster.uid()) && it.meta.name == names::coordinator_service(cluster.name())
    })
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
    let needed = desired.coordinator.as_ref().filter(|_| !wanted.headless)?.replicas;
    let are_up =
        deployment(state).is_some_and(|it| !it.meta.is_deleting && (take_traffic(state) || it.available >= needed));
    let nodes = || component_labels(state.snapshot.cluster.name(), names::COMPONENT_NODE);
    (!are_up).then(|| WantedService { selector: nodes(), ..wanted.clone() })
}
