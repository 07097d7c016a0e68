//! Stopping every pod but etcd's. Waking needs no stage: each tier's own brings its pods back.

use super::coordinators;
use crate::api::{AggregatorsStatus, CoordinatorsStatus, Gate, time};
use crate::plan::output::{Action, Blocked, CoordinatorChange, Kind, PlanBuilder};
use crate::plan::state::{ClusterState, dedicated, hibernation};

const FIELD: &str = "spec.hibernate";

/// For a cluster that is to hibernate, and cannot yet.
pub fn waiting(state: &ClusterState) -> Option<Blocked> {
    let message = format!("the pods are stopped once {}", hibernation::obstacle(state)?);
    Some(match hibernation::stops_at(state).filter(|_| hibernation::awaits_windows(state)) {
        Some(end) => Blocked::waiting(Gate::PodsStopped, FIELD, format!("{message}, at {}", time::text(end))),
        None => Blocked::new(Gate::PodsStopped, FIELD, message, "See to the other blockers."),
    })
}

/// Returns what status says of the tiers that have no pods meanwhile.
pub fn plan(state: &ClusterState, out: &mut PlanBuilder) -> (Option<CoordinatorsStatus>, Option<AggregatorsStatus>) {
    let objects = &state.snapshot.objects;
    let sets = state.sets().map(|(_, set)| set).chain(objects.aggregators.sets.iter().map(AsRef::as_ref));
    for set in sets.filter(|set| set.replicas > 0 && !set.meta.is_deleting) {
        out.act(Action::ScaleSet { target: Kind::Set.target(&set.meta), from: set.replicas, to: 0 });
    }
    let deployment = dedicated::deployment(state);
    if let Some(have) = deployment.filter(|it| it.replicas > 0 && !it.meta.is_deleting) {
        out.act(Action::UpdateCoordinators(Kind::Deployment.target(&have.meta), CoordinatorChange::Replicas(0)));
    }
    let ours = objects.coordinators.iter().filter(|_| deployment.is_some());
    out.block(match objects.pods.iter().chain(&objects.aggregators.pods).chain(ours).next() {
        Some(pod) => Blocked::waiting(Gate::PodsStopped, FIELD, format!("{} has yet to stop", pod.meta.name)),
        None => {
            let message = "the cluster hibernates, and keeps its volumes, its host IDs and its placement";
            Blocked::new(Gate::NotHibernating, FIELD, message, "Set spec.hibernate to false to wake it.")
        }
    });
    let stopped = |it| CoordinatorsStatus { desired: 0, updated: 0, scaling: false, ..it };
    let aggregators = state.snapshot.cluster.status.as_ref().and_then(|it| it.aggregators.as_ref());
    (coordinators::unchanged_status(state).map(stopped), aggregators.map(|_| AggregatorsStatus::default()))
}
