//! The tier of dedicated coordinators. The Service turns to them once they are up, and away from them before they go.
//! They hold no data and their Deployment surges, so a change needs no approval and waits for no turn.

use super::ensure;
use crate::api::{CoordinatorsStatus, Gate, HistoryEntry, Outcome, names};
use crate::plan::gates;
use crate::plan::input::Coordinators;
use crate::plan::input::view::{DeploymentView, PodView};
use crate::plan::output::{Action, Blocked, CoordinatorChange, Kind, Object, PlanBuilder, Purpose};
use crate::plan::state::{BROKEN_FOR, ClusterState, dedicated, history};
use crate::render::Desired;
use crate::render::coordinator::{WantedCoordinator, budget, selector};
use crate::render::metadata::MarkChanges;

/// For a plan in which this stage does not run.
pub fn unchanged_status(state: &ClusterState) -> Option<CoordinatorsStatus> {
    let earlier = state.snapshot.cluster.status.as_ref()?.coordinators.clone()?;
    Some(CoordinatorsStatus { ready: dedicated::deployment(state).map_or(0, |it| it.available), ..earlier })
}

pub fn plan(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) -> Option<CoordinatorsStatus> {
    let (wanted, spec) = match (&desired.coordinator, &state.snapshot.cluster.spec.coordinator) {
        (Ok(Some(wanted)), Some(spec)) => (wanted, spec),
        (Err(_), _) => return unchanged_status(state),
        _ => {
            remove(state, out);
            return None;
        }
    };
    let have = dedicated::deployment(state);
    let current = have.filter(|have| has_template(state, have, wanted));
    let may_start = state.placement.is_some()
        && !matches!(state.snapshot.certificate, Some(Err(_)))
        && gates::inexact_rules(state, desired).is_none()
        && !awaits_switch(state, have);
    ensure::exists(dedicated::budget(state), || Object::CoordinatorBudget(budget(&state.snapshot.cluster)), out);
    if ensure::config_exists(state, &wanted.config_name, &wanted.config, out).is_some() && may_start {
        follow_spec(state, have, wanted, out);
    }
    if let Some(have) = current.filter(|it| it.config != wanted.config_name) {
        let (namespace, object) = (state.snapshot.cluster.namespace(), Kind::Deployment.named(&have.meta.name));
        out.notice(format!(
            "The coordinators have the config of 0.15, which lacks the consistency levels of spec.runtimeOptions. \
             To restart them with today's: kubectl -n {namespace} annotate {object} {}-",
            names::LACKED_CONFIG
        ));
    }
    if wanted.with_dollars_read.as_ref() == Some(&wanted.config) {
        out.notice(
            "From the next edit of spec.coordinator on, $word and $$ in its configOverrides are text. For a variable, \
             write ${NAME}."
                .into(),
        );
    }
    let is_done = current.is_some_and(|it| is_rolled_out(state, it) && it.replicas == wanted.replicas)
        && !dedicated::have_pods_from_before_restore(state);
    let is_connecting = matches!(state.snapshot.probes.coordinators, Coordinators::Lagging(_) | Coordinators::Down(_));
    let scaling = (!is_done || is_connecting) && current.is_some() && dedicated::are_scaling(state);
    let mut blocked = (!is_done && !awaits_switch(state, have)).then(|| waiting(state, current, wanted));
    // An autoscaler may well ask for more than there are machines for just now.
    let passing = blocked.take_if(|it| scaling && !it.is_stalled).filter(|it| it.gate == Gate::PodNotBroken);
    out.notice_all(passing.map(|it| format!("{}.", it.message)));

    let mut history = unchanged_status(state).unwrap_or_default().history;
    if history.last().is_some_and(|last| last.revision != wanted.own_revision) {
        history::supersede(&mut history);
    }
    let outcome = blocked
        .as_ref()
        .map_or(Outcome::Completed, |it| if it.is_stalled { Outcome::Failed } else { Outcome::InProgress });
    history::note(state, &mut history, &wanted.own_revision, &spec.image, outcome);
    let name = names::coordinator_revision(state.snapshot.cluster.name(), &wanted.own_revision);
    let stored = ensure::config_exists(state, &name, &wanted.stored_revision, out);
    let damaged = stored.filter(|it| it.digest != wanted.stored_revision.digest());
    ensure::gone(Kind::Config, damaged.map(|it| &it.meta), "it is damaged", out);
    forget_revisions(state, &history, out);
    out.block_all(blocked);
    Some(CoordinatorsStatus {
        desired: wanted.replicas,
        ready: have.map_or(0, |it| it.available),
        updated: current.map_or(0, |it| it.updated),
        scaling,
        selector: selector(&state.snapshot.cluster),
        revision: wanted.own_revision.clone(),
        history,
    })
}

/// Turning to the aggregators or away from them costs windows, so it begins with the approved update of the nodes.
fn awaits_switch(state: &ClusterState, have: Option<&DeploymentView>) -> bool {
    let is_wanted = state.snapshot.cluster.spec.aggregator.is_some();
    have.is_none_or(|it| it.uses_aggregators != is_wanted)
        && state.sets().next().is_some()
        && state.sets().all(|(_, set)| set.uses_aggregators() != is_wanted)
}

/// An annotation raises a Deployment's generation, and Ready must not drop until its controller has seen that.
fn is_rolled_out(state: &ClusterState, have: &DeploymentView) -> bool {
    let pods = &state.snapshot.objects.coordinators;
    let is_current = |pod: &PodView| {
        pod.is_ready && pod.config == have.config && pod.meta.annotation(names::REVISION) == Some(&have.revision)
    };
    have.is_rolled_out
        || ([have.available, have.updated, pods.len() as u32] == [have.replicas; 3]
            && pods.iter().all(|pod| is_current(pod)))
}

fn remove(state: &ClusterState, out: &mut PlanBuilder) {
    let why = "the spec has no coordinator";
    let unused = dedicated::deployment(state).filter(|_| !dedicated::take_traffic(state));
    ensure::gone(Kind::Deployment, unused.map(|it| &it.meta), why, out);
    ensure::gone(Kind::Budget, dedicated::budget(state).map(|it| &it.meta), why, out);
    forget_revisions(state, &[], out);
}

fn forget_revisions(state: &ClusterState, history: &[HistoryEntry], out: &mut PlanBuilder) {
    let prefix = names::coordinator_revision(state.snapshot.cluster.name(), "");
    let is_forgotten = |revision: &str| history.iter().all(|entry| entry.revision != revision);
    for config in state.own_configs().filter(|it| it.meta.name.strip_prefix(&prefix).is_some_and(is_forgotten)) {
        ensure::gone(Kind::Config, Some(&config.meta), "its revision is not in the history", out);
    }
}

/// Admission may rewrite the image that we ask for, so an edit by hand shows against the one that was stored.
fn stored_image(have: &DeploymentView) -> Option<&str> {
    have.meta.annotation(names::FINGERPRINT).filter(|image| !image.is_empty())
}

fn has_template(state: &ClusterState, have: &DeploymentView, wanted: &WantedCoordinator) -> bool {
    have.revision == wanted.revision(state.snapshot.certificate_digest())
        && stored_image(have).is_none_or(|image| image == have.image)
        && (have.config == wanted.config_name || is_excused(have, wanted))
}

/// Upgrading the operator restarts nothing, so coordinators that 0.15 made keep their config until something changes.
fn is_excused(have: &DeploymentView, wanted: &WantedCoordinator) -> bool {
    have.meta.annotation(names::FINGERPRINT).is_none()
        || have.meta.annotation(names::LACKED_CONFIG) == Some(&wanted.config_name)
}

fn follow_spec(state: &ClusterState, have: Option<&DeploymentView>, wanted: &WantedCoordinator, out: &mut PlanBuilder) {
    let deployment = || wanted.deployment(&state.snapshot.cluster, state.snapshot.certificate_digest()).into();
    let Some(have) = ensure::exists(have, || Object::Coordinators(deployment()), out) else { return };
    let target = Kind::Deployment.target(&have.meta);
    let restore = state.snapshot.cluster.restored_at().filter(|at| *at <= state.snapshot.now);
    let change = match restore.filter(|_| dedicated::have_pods_from_before_restore(state)) {
        _ if !has_template(state, have, wanted) => CoordinatorChange::Template(deployment()),
        _ if have.replicas != wanted.replicas => CoordinatorChange::Replicas(wanted.replicas),
        Some(at) if have.restarted_for != Some(at) => CoordinatorChange::Restart(at),
        _ if stored_image(have).is_some() => return,
        _ => {
            let changes = MarkChanges::default().annotate(names::FINGERPRINT, Some(&have.image));
            let changes =
                changes.annotate(names::LACKED_CONFIG, Some(&*wanted.config_name).filter(|it| *it != have.config));
            return out.mark(target, changes, Purpose::Upkeep, "record its image");
        }
    };
    out.act(Action::UpdateCoordinators(target, change));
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
    let message = format!("{} {}: {}", pod.meta.name, fault.kind.symptom(), fault.message);
    Blocked::new(Gate::PodNotBroken, Kind::Pod.named(&pod.meta.name), message, "Correct spec.coordinator.")
        .stalled_if(state.snapshot.now >= pod.since + BROKEN_FOR)
}
