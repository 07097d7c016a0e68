//! M3 namespaces: added live, edited where M3 allows, and deleted only by name.

use super::{deleted_namespaces, retention};
use crate::api::{Gate, Invalid, NamespaceStatus};
use crate::m3::namespace::{Options, Registry, Update};
use crate::plan::gates;
use crate::plan::output::{Action, Blocked, Halt, PlanBuilder, RetentionChange, Verdict};
use crate::plan::state::{ClusterState, copy, downsampling, updates};
use crate::render::Desired;
use crate::render::namespace::Settings;

#[derive(Default)]
pub struct NamespaceWork {
    pub is_changing: bool,
    awaits_retention: bool,
    statuses: Vec<NamespaceStatus>,
}

impl NamespaceWork {
    /// Where this stage did not run, they are shown as M3 has them.
    pub fn statuses(self, state: &ClusterState) -> Vec<NamespaceStatus> {
        let stored = state.topology.iter().flat_map(|topology| &topology.registry.namespaces);
        let status = |(name, it): (&String, &Options)| NamespaceStatus {
            name: name.clone(),
            ready: it.is_ready(),
            ..Default::default()
        };
        if self.statuses.is_empty() { stored.map(status).collect() } else { self.statuses }
    }

    pub fn retention(&self, state: &ClusterState) -> RetentionChange {
        let is_marked = self.awaits_retention && state.sets().all(|(_, set)| set.needs_restart());
        RetentionChange { is_waiting: self.awaits_retention, is_next: self.is_changing || is_marked }
    }
}

/// A new cluster none of whose namespaces is valid could never start, so nothing is created for it.
pub fn refuse_if_none_can_work(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) -> Result<(), Halt> {
    let problems = || desired.namespaces.iter().filter_map(|namespace| namespace.settings.as_ref().err());
    let is_new = !state.was_initialised && state.snapshot.objects.sets.is_empty();
    let is_hopeless = is_new && !desired.namespaces.is_empty() && problems().count() == desired.namespaces.len();
    if is_hopeless {
        problems().for_each(|invalid| out.block(gates::invalid(Gate::SpecValid, invalid)));
        return Err(Halt::NoValidNamespace);
    }
    Ok(())
}

pub fn plan(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) -> NamespaceWork {
    let mut work = NamespaceWork::default();
    let Some(registry) = state.topology.map(|topology| &topology.registry) else { return work };
    let to_delete = &state.snapshot.cluster.spec.delete_namespaces;
    let raw = downsampling::stand_in_for_raw(desired, registry, to_delete);
    for wanted in &desired.namespaces {
        let (name, stored) = (&wanted.name, registry.namespaces.get(&wanted.name));
        let outcome = match &wanted.settings {
            Ok(settings) => converge(state, name, settings, stored, raw == Some(name), &mut work, out),
            Err(invalid) => Err(gates::invalid(Gate::NamespaceValid, invalid)),
        };
        let message = outcome.as_ref().err().map(|blocked| blocked.message.clone()).unwrap_or_default();
        work.statuses.push(NamespaceStatus {
            name: name.clone(),
            ready: stored.is_some_and(Options::is_ready),
            message,
        });
        outcome.unwrap_or_else(|blocked| out.block(blocked));
    }
    let unlisted =
        registry.namespaces.iter().filter(|(name, _)| desired.namespaces.iter().all(|wanted| wanted.name != **name));
    for (name, stored) in unlisted {
        let message = if to_delete.contains(name) {
            remove(state, desired, name, registry, &mut work, out).unwrap_or_else(|blocked| out.block(blocked));
            "to be deleted".to_owned()
        } else {
            out.notice(format!(
                "Namespace {name} is not in the spec, and is left alone; spec.deleteNamespaces deletes it."
            ));
            "not in the spec, and left alone".to_owned()
        };
        work.statuses.push(NamespaceStatus { name: name.clone(), ready: stored.is_ready(), message });
    }
    deleted_namespaces::forget_what_is_erased(state, registry, out);
    retention::spend_consent(state, registry, out);
    let takes_writes = raw.is_some() || registry.namespaces.values().any(Options::takes_raw_writes);
    if !takes_writes && !registry.namespaces.is_empty() && !work.is_changing {
        out.notice("No namespace takes raw writes; give one the aggregation `aggregated: false`.".into());
    }
    work
}

fn converge(
    state: &ClusterState,
    name: &str,
    settings: &Settings,
    stored: Option<&Options>,
    add_raw: bool,
    work: &mut NamespaceWork,
    out: &mut PlanBuilder,
) -> Verdict {
    let Some(stored) = stored else {
        deleted_namespaces::name_is_free(state, name, out)?;
        if may_be_served_with_another_retention(state, name, settings) && retention::require_restart(state, name, out) {
            work.is_changing = true;
            return Ok(());
        }
        return change(
            state,
            Action::CreateNamespace { name: name.into(), options: settings.for_creation(add_raw).into() },
            work,
            out,
        );
    };
    let readiness = if stored.is_ready() { Ok(()) } else { mark_ready(state, name, work, out) };
    let update = settings.update(stored, add_raw).map_err(|invalid| gates::invalid(Gate::NamespaceValid, &invalid))?;
    if update == Update::default() {
        return readiness;
    }
    if let Some(period) = update.retention_period_nanos {
        retention::consented(state, name, stored.retention_nanos(), period)?;
        work.awaits_retention = true;
        if let Some(group) = state.groups.iter().find(|group| group.set.is_none()) {
            let message = format!("the retention of {name} changes once {} exists", group.object());
            return Err(Blocked::waiting(Gate::NamespacesReady, format!("namespace {name}"), message));
        }
        // Nodes read a retention only at start. That is recorded first, so that no crash can lose it.
        if state.sets().any(|(_, set)| !set.needs_restart()) {
            is_quiet(state)?;
            work.is_changing |= retention::require_restart(state, name, out);
            return Ok(());
        }
    }
    change(state, Action::UpdateNamespace { name: name.into(), update }, work, out)
}

/// Nodes that outlive an erased etcd keep the namespaces that they had.
fn may_be_served_with_another_retention(state: &ClusterState, name: &str, settings: &Settings) -> bool {
    let is_unchanged = || {
        let copied = Registry::from_bytes(&copy::readable_copy(&state.snapshot.objects)?.registry).ok()?;
        Some(copied.namespaces.get(name).is_none_or(|it| it.retention_nanos() == settings.retention_nanos()))
    };
    state.was_initialised && state.placement.is_none() && is_unchanged() != Some(true)
}

fn remove(
    state: &ClusterState,
    desired: &Desired,
    name: &str,
    registry: &Registry,
    work: &mut NamespaceWork,
    out: &mut PlanBuilder,
) -> Verdict {
    let to_delete = &state.snapshot.cluster.spec.delete_namespaces;
    if registry.namespaces.keys().any(|other| !to_delete.contains(other)) {
        if deleted_namespaces::note_deletion(state, name, out) {
            return Err(Blocked::waiting(
                Gate::NamespacesReady,
                format!("namespace {name}"),
                format!("about to delete {name}"),
            ));
        }
        return change(state, Action::DeleteNamespace(name.into()), work, out);
    }
    if desired.namespaces.iter().any(|wanted| wanted.settings.is_ok()) {
        return Err(Blocked::waiting(
            Gate::NamespacesReady,
            format!("namespace {name}"),
            format!("{name} is deleted once another namespace exists"),
        ));
    }
    let problem = "would leave M3 with no namespace, and its nodes unable to start; add another to spec.namespaces";
    Err(gates::invalid(Gate::NamespaceValid, &Invalid::new("spec.deleteNamespaces", problem)))
}

/// Acts if it may, and returns what status should say meanwhile.
fn change(state: &ClusterState, action: Action, work: &mut NamespaceWork, out: &mut PlanBuilder) -> Verdict {
    let object = action.object();
    if !state.snapshot.cluster.spec.has_external_coordinator() && state.slots().all(|slot| slot.health.is_none()) {
        return Err(Blocked::waiting(Gate::NamespacesReady, &object, format!("{object} waits for a pod to run")));
    }
    if state.topology.is_some_and(|topology| !topology.registry.namespaces.is_empty()) {
        is_quiet(state)?;
    }
    let refusal = state.refusal(&action);
    // One that M3 keeps refusing must not hold up anything else.
    work.is_changing |= refusal.is_none();
    let message = refusal.map_or_else(|| format!("about to {action}"), |refusal| refusal.message.clone());
    out.act(action);
    Err(Blocked::waiting(Gate::NamespacesReady, object, message))
}

/// A new namespace makes every node bootstrap, which would blur what a move or a rollout is waiting for.
fn is_quiet(state: &ClusterState) -> Verdict {
    if state.placement.is_none() {
        return Ok(());
    }
    gates::no_shards_moving(state)?;
    let message = "namespaces change once every pod has moved to the managed etcd";
    state
        .gate(state.is_moving_etcd().then(|| Blocked::waiting(Gate::NoRolloutUnderWay, "spec.namespaces", message)))?;
    let is_held_up = state.groups.iter().any(|group| updates::holds_up_others(state, group));
    let goes_on = !is_held_up && state.groups.iter().any(|group| !group.has_update_pending());
    let rolling = state.sets().filter(|(group, _)| !updates::is_held_as_stale(state, group)).find(|(group, set)| {
        group.has_outdated_pods()
            || (set.is_updating() && (group.is_rolling() || state.is_disturbed(group)))
            || (goes_on && group.has_update_pending() && updates::is_approved(state, group))
    });
    state.gate(rolling.map(|(group, _)| {
        Blocked::waiting(
            Gate::NoRolloutUnderWay,
            "spec.namespaces",
            format!("namespaces change after the update of group {}", group.name),
        )
    }))
}

/// M3's own check fails through many coordinators and for many namespaces, so we ask the nodes, and then force it.
fn mark_ready(state: &ClusterState, name: &str, work: &mut NamespaceWork, out: &mut PlanBuilder) -> Verdict {
    let action = Action::ReadyNamespace(name.into());
    let object = action.object();
    // Data can arrive from then on, and an outage of etcd must not make the cluster look new.
    if state.is_healthy() && state.is_recorded && !state.snapshot.probes.unknown_namespaces.contains(name) {
        work.is_changing |= !state.is_refused(&action);
        out.act(action);
    }
    Err(Blocked::waiting(Gate::NamespacesReady, &object, format!("{object} waits for every node to serve it")))
}
