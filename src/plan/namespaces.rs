//! M3 namespaces: added live, edited where M3 allows, and deleted only by name.

use super::action::Action;
use super::copy::readable_copy;
use super::course::is_held_as_stale;
use super::draft::{Blocked, Draft, Halt, RetentionChange};
use super::fleet::Fleet;
use super::gates::{self, Verdict};
use super::{approval, erasure, retention};
use crate::api::{Gate, Invalid, NamespaceStatus};
use crate::m3::namespace::{Options, Registry, Update};
use crate::render::Desired;
use crate::render::namespace::{Settings, WantedNamespace};

#[derive(Default)]
pub(super) struct NamespaceWork {
    pub is_changing: bool,
    awaits_retention: bool,
    pub statuses: Vec<NamespaceStatus>,
}

impl NamespaceWork {
    pub fn retention(&self, fleet: &Fleet) -> RetentionChange {
        let is_marked = self.awaits_retention && fleet.sets().all(|(_, set)| set.needs_restart());
        RetentionChange { is_waiting: self.awaits_retention, is_next: self.is_changing || is_marked }
    }
}

/// A new cluster none of whose namespaces is valid could never start, so nothing is created for it.
pub(super) fn refuse_if_none_can_work(fleet: &Fleet, desired: &Desired, draft: &mut Draft) -> Result<(), Halt> {
    let problems = || desired.namespaces.iter().filter_map(|namespace| namespace.settings.as_ref().err());
    let is_new = !fleet.was_initialised && fleet.snapshot.objects.sets.is_empty();
    let is_hopeless = is_new && !desired.namespaces.is_empty() && problems().count() == desired.namespaces.len();
    if is_hopeless {
        problems().for_each(|invalid| draft.block(gates::invalid(Gate::SpecValid, invalid)));
        return Err(Halt::NoValidNamespace);
    }
    Ok(())
}

pub(super) fn plan(fleet: &Fleet, desired: &Desired, draft: &mut Draft) -> NamespaceWork {
    let mut work = NamespaceWork::default();
    let Some(registry) = fleet.topology.map(|topology| &topology.registry) else { return work };
    let to_delete = &fleet.snapshot.cluster.spec.delete_namespaces;
    let raw = stand_in_for_raw(desired, registry, to_delete);
    for wanted in &desired.namespaces {
        let (name, stored) = (&wanted.name, registry.namespaces.get(&wanted.name));
        let outcome = match &wanted.settings {
            Ok(settings) => converge(fleet, name, settings, stored, raw == Some(name), &mut work, draft),
            Err(invalid) => Err(gates::invalid(Gate::NamespaceValid, invalid)),
        };
        let message = outcome.as_ref().err().map(|blocked| blocked.message.clone()).unwrap_or_default();
        work.statuses.push(NamespaceStatus {
            name: name.clone(),
            ready: stored.is_some_and(Options::is_ready),
            message,
        });
        outcome.unwrap_or_else(|blocked| draft.block(blocked));
    }
    let unlisted =
        registry.namespaces.iter().filter(|(name, _)| desired.namespaces.iter().all(|wanted| wanted.name != **name));
    for (name, stored) in unlisted {
        let message = if to_delete.contains(name) {
            remove(fleet, desired, name, registry, &mut work, draft).unwrap_or_else(|blocked| draft.block(blocked));
            "to be deleted".to_owned()
        } else {
            draft.notice(format!(
                "Namespace {name} is not in the spec, and is left alone; spec.deleteNamespaces deletes it."
            ));
            "not in the spec, and left alone".to_owned()
        };
        work.statuses.push(NamespaceStatus { name: name.clone(), ready: stored.is_ready(), message });
    }
    erasure::forget_what_is_erased(fleet, registry, draft);
    retention::spend_consent(fleet, registry, draft);
    let takes_writes = raw.is_some() || registry.namespaces.values().any(Options::takes_raw_writes);
    if !takes_writes && !registry.namespaces.is_empty() && !work.is_changing {
        draft.notice("No namespace takes raw writes; give one the aggregation `aggregated: false`.".into());
    }
    work
}

pub(super) fn any_downsamples(fleet: &Fleet, desired: &Desired) -> bool {
    let empty = Registry::default();
    let registry = fleet.topology.map_or(&empty, |topology| &topology.registry);
    let raw = stand_in_for_raw(desired, registry, &fleet.snapshot.cluster.spec.delete_namespaces);
    let will = |wanted: &WantedNamespace| {
        wanted.settings.as_ref().is_ok_and(|it| it.for_creation(raw == Some(&wanted.name)).downsamples_every_series())
    };
    registry.namespaces.values().any(Options::downsamples_every_series) || desired.namespaces.iter().any(will)
}

/// Coordinators take no write and answer no query without a namespace for raw data. If the spec names none, one of
/// its others serves, and stays chosen once M3 has it.
fn stand_in_for_raw<'a>(desired: &'a Desired, registry: &Registry, to_delete: &[String]) -> Option<&'a String> {
    let valid = || desired.namespaces.iter().filter_map(|wanted| Some((&wanted.name, wanted.settings.as_ref().ok()?)));
    if valid().any(|(_, settings)| settings.takes_raw_writes()) {
        return None;
    }
    let candidates = || valid().filter_map(|(name, settings)| Some((settings.raw_rank?, name)));
    let mut current =
        registry.namespaces.iter().filter(|(name, stored)| stored.takes_raw_writes() && !to_delete.contains(name));
    match current.find(|(name, _)| valid().all(|(listed, settings)| listed != *name || settings.raw_rank.is_some())) {
        Some((name, _)) => candidates().map(|(_, name)| name).find(|candidate| *candidate == name),
        None => candidates().min_by_key(|(rank, _)| *rank).map(|(_, name)| name),
    }
}

fn converge(
    fleet: &Fleet,
    name: &str,
    settings: &Settings,
    stored: Option<&Options>,
    add_raw: bool,
    work: &mut NamespaceWork,
    draft: &mut Draft,
) -> Verdict {
    let Some(stored) = stored else {
        erasure::name_is_free(fleet, name, draft)?;
        if may_be_served_with_another_retention(fleet, name, settings) && retention::require_restart(fleet, name, draft)
        {
            work.is_changing = true;
            return Ok(());
        }
        return change(
            fleet,
            Action::CreateNamespace { name: name.into(), options: settings.for_creation(add_raw).into() },
            work,
            draft,
        );
    };
    let readiness = if stored.is_ready() { Ok(()) } else { mark_ready(fleet, name, work, draft) };
    let update = settings.update(stored, add_raw).map_err(|invalid| gates::invalid(Gate::NamespaceValid, &invalid))?;
    if update == Update::default() {
        return readiness;
    }
    if let Some(period) = update.retention_period_nanos {
        retention::consented(fleet, name, stored.retention_nanos(), period)?;
        work.awaits_retention = true;
        if let Some(group) = fleet.groups.iter().find(|group| group.set.is_none()) {
            let message = format!("the retention of {name} changes once {} exists", group.object());
            return Err(Blocked::waiting(Gate::NamespacesReady, format!("namespace {name}"), message));
        }
        // Nodes read a retention only at start. That is recorded first, so that no crash can lose it.
        if fleet.sets().any(|(_, set)| !set.needs_restart()) {
            is_quiet(fleet)?;
            work.is_changing |= retention::require_restart(fleet, name, draft);
            return Ok(());
        }
    }
    change(fleet, Action::UpdateNamespace { name: name.into(), update }, work, draft)
}

/// Nodes that outlive an erased etcd keep the namespaces that they had.
fn may_be_served_with_another_retention(fleet: &Fleet, name: &str, settings: &Settings) -> bool {
    let is_unchanged = || {
        let copied = Registry::from_bytes(&readable_copy(&fleet.snapshot.objects)?.registry).ok()?;
        Some(copied.namespaces.get(name).is_none_or(|it| it.retention_nanos() == settings.retention_nanos()))
    };
    fleet.was_initialised && fleet.placement.is_none() && is_unchanged() != Some(true)
}

fn remove(
    fleet: &Fleet,
    desired: &Desired,
    name: &str,
    registry: &Registry,
    work: &mut NamespaceWork,
    draft: &mut Draft,
) -> Verdict {
    let to_delete = &fleet.snapshot.cluster.spec.delete_namespaces;
    if registry.namespaces.keys().any(|other| !to_delete.contains(other)) {
        if erasure::note_deletion(fleet, name, draft) {
            return Err(Blocked::waiting(
                Gate::NamespacesReady,
                format!("namespace {name}"),
                format!("about to delete {name}"),
            ));
        }
        return change(fleet, Action::DeleteNamespace(name.into()), work, draft);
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
fn change(fleet: &Fleet, action: Action, work: &mut NamespaceWork, draft: &mut Draft) -> Verdict {
    let object = action.object();
    if !fleet.snapshot.cluster.spec.has_external_coordinator() && fleet.slots().all(|slot| slot.health.is_none()) {
        return Err(Blocked::waiting(Gate::NamespacesReady, &object, format!("{object} waits for a pod to run")));
    }
    if fleet.topology.is_some_and(|topology| !topology.registry.namespaces.is_empty()) {
        is_quiet(fleet)?;
    }
    let refusal = fleet.snapshot.refusals.get(&action.key());
    // One that M3 keeps refusing must not hold up anything else.
    work.is_changing |= refusal.is_none();
    let message = refusal.map_or_else(|| format!("about to {action}"), |refusal| refusal.message.clone());
    draft.act(action);
    Err(Blocked::waiting(Gate::NamespacesReady, object, message))
}

/// A new namespace makes every node bootstrap, which would blur what a move or a rollout is waiting for.
fn is_quiet(fleet: &Fleet) -> Verdict {
    if fleet.placement.is_none() {
        return Ok(());
    }
    gates::no_shards_moving(fleet)?;
    let is_held_up = fleet.groups.iter().any(|group| approval::holds_up_others(fleet, group));
    let goes_on = !is_held_up && fleet.groups.iter().any(|group| !group.has_update_pending());
    let rolling = fleet.sets().filter(|(group, _)| !is_held_as_stale(fleet, group)).find(|(group, set)| {
        group.has_outdated_pods()
            || (set.is_updating() && (group.is_rolling() || fleet.is_disturbed(group)))
            || (goes_on && group.has_update_pending() && approval::is_approved(fleet, group))
    });
    fleet.gate(rolling.map(|(group, _)| {
        Blocked::waiting(
            Gate::NoRolloutUnderWay,
            "spec.namespaces",
            format!("namespaces change after the update of group {}", group.name),
        )
    }))
}

/// M3's own check fails through many coordinators and for many namespaces, so we ask the nodes, and then force it.
fn mark_ready(fleet: &Fleet, name: &str, work: &mut NamespaceWork, draft: &mut Draft) -> Verdict {
    let action = Action::ReadyNamespace(name.into());
    let object = action.object();
    // Data can arrive from then on, and an outage of etcd must not make the cluster look new.
    if fleet.is_healthy() && fleet.is_recorded && !fleet.snapshot.probes.unknown_namespaces.contains(name) {
        work.is_changing |= !fleet.snapshot.refusals.contains_key(&action.key());
        draft.act(action);
    }
    Err(Blocked::waiting(Gate::NamespacesReady, &object, format!("{object} waits for every node to serve it")))
}
