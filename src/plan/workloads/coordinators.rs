//! Dedicated coordinators. The Service turns to them once they are up, and away from them before they go.

use crate::api::{Gate, names};
use crate::plan::gates;
use crate::plan::input::view::{DeploymentView, FaultKind};
use crate::plan::output::{Action, Blocked, Kind, PlanBuilder, delete};
use crate::plan::state::{BROKEN_FOR, ClusterState, dedicated};
use crate::render::Desired;
use crate::render::coordinator::WantedCoordinator;

pub fn plan(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) {
    let (have, budget) = (dedicated::deployment(state), dedicated::budget(state));
    let Ok(wanted) = &desired.coordinator else { return };
    let Some(wanted) = wanted else {
        let why = "the spec has no coordinator";
        let unused = have.filter(|it| !it.meta.is_deleting && !dedicated::take_traffic(state));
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
        && gates::inexact_rules(state, desired).is_none();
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
