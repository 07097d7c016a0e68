//! Dedicated coordinators. The Service turns to them once they are up, and away from them before they go.

use super::action::{Action, Kind};
use super::downsampling;
use super::draft::{Blocked, PlanBuilder, delete};
use super::fleet::ClusterState;
use super::report::BROKEN_FOR;
use super::view::{BudgetView, DeploymentView, FaultKind};
use crate::api::{Gate, names};
use crate::render::Desired;
use crate::render::coordinator::WantedCoordinator;
use crate::render::metadata::component_labels;
use crate::render::service::WantedService;

pub(super) fn deployment<'a>(state: &ClusterState<'a>) -> Option<&'a DeploymentView> {
    let cluster = &state.snapshot.cluster;
    let deployments = state.snapshot.objects.deployments.iter().map(AsRef::as_ref);
    deployments.into_iter().find(|it| it.meta.owner.as_deref() == Some(cluster.uid()))
}

fn budget<'a>(state: &ClusterState<'a>) -> Option<&'a BudgetView> {
    let cluster = &state.snapshot.cluster;
    let mut budgets = state.snapshot.objects.budgets.iter().map(AsRef::as_ref);
    budgets.find(|it| {
        it.meta.owner.as_deref() == Some(cluster.uid()) && it.meta.name == names::coordinator_service(cluster.name())
    })
}

fn take_traffic(state: &ClusterState) -> bool {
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
pub(super) fn service_meanwhile(
    state: &ClusterState,
    desired: &Desired,
    wanted: &WantedService,
) -> Option<WantedService> {
    let needed = desired.coordinator.as_ref().filter(|_| !wanted.headless)?.replicas;
    let are_up =
        deployment(state).is_some_and(|it| !it.meta.is_deleting && (take_traffic(state) || it.available >= needed));
    let nodes = || component_labels(state.snapshot.cluster.name(), names::COMPONENT_NODE);
    (!are_up).then(|| WantedService { selector: nodes(), ..wanted.clone() })
}

pub(super) fn plan(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) {
    let (have, budget) = (deployment(state), budget(state));
    let Some(wanted) = &desired.coordinator else {
        let why = "the spec has no coordinator";
        let unused = have.filter(|it| !it.meta.is_deleting && !take_traffic(state));
        out.act_all(unused.map(|it| delete(Kind::Deployment.target(&it.meta), why)));
        return out.act_all(budget.map(|it| delete(Kind::Budget.target(&it.meta), why)));
    };
    if budget.is_none() {
        out.act(Action::CreateCoordinatorBudget);
    }
    let has_config = state.snapshot.objects.configs.iter().any(|config| config.meta.name == wanted.config_name);
    if !has_config {
        out.act(Action::CreateConfig { name: wanted.config_name.clone(), content: wanted.config.clone() });
    }
    let is_current = have.is_some_and(|it| is_current(state, it, wanted));
    let may_start = state.placement.is_some()
        && !matches!(state.snapshot.certificate, Some(Err(_)))
        && downsampling::refusal(state, desired).is_none();
    if !is_current && has_config && may_start {
        out.act(Action::WriteCoordinators(have.map(|it| Kind::Deployment.target(&it.meta))));
    }
    if !is_current || have.is_some_and(|it| !it.is_rolled_out) {
        out.block(waiting(state, have.filter(|_| is_current), wanted));
    }
}

fn is_current(state: &ClusterState, have: &DeploymentView, wanted: &WantedCoordinator) -> bool {
    let revision = wanted.revision(state.snapshot.certificate_digest());
    let image = state.snapshot.cluster.spec.coordinator.as_ref().map(|coordinator| &coordinator.image);
    have.revision == revision && have.replicas == wanted.replicas && Some(&have.image) == image
}

fn waiting(state: &ClusterState, current: Option<&DeploymentView>, wanted: &WantedCoordinator) -> Blocked {
    let pods = state.snapshot.objects.coordinators.iter().filter(|pod| !pod.meta.is_deleting);
    // A pod of an earlier spec says nothing about this one.
    let mut pods =
        pods.filter(|pod| current.is_some_and(|it| pod.meta.annotation(names::REVISION) == Some(&it.revision)));
    let Some((pod, fault)) = pods.find_map(|pod| Some((pod, pod.fault.as_ref()?))) else {
        let object = Kind::Deployment.named(&names::coordinator_service(state.snapshot.cluster.name()));
        let message = format!("the {} coordinators are not all up to date and ready", wanted.replicas);
        return Blocked::waiting(Gate::CoordinatorsReady, object, message);
    };
    let what = match fault.kind {
        FaultKind::Unschedulable => "cannot be scheduled",
        FaultKind::ImagePull => "cannot pull its image",
        _ => "keeps failing",
    };
    let message = format!("{} {what}: {}", pod.meta.name, fault.message);
    Blocked::new(Gate::PodNotBroken, Kind::Pod.named(&pod.meta.name), message, "Correct spec.coordinator.")
        .stalled_if(state.snapshot.now >= pod.since + BROKEN_FOR)
}
