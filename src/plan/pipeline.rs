//! The order of the stages, and the plan that they add up to.

use super::database::{self, NamespaceWork};
use super::disruption::{self, Hold};
use super::input::{Measure, Snapshot};
use super::output::{Action, Blocked, Collected, Halt, NeedsConsent, PlanBuilder};
use super::rollout::progress::RolloutLimits;
use super::rollout::progress::rollback::Rendered;
use super::rollout::{self, TemplateWork};
use super::state::{ClusterState, hibernation, losses};
use super::workloads::{self, SetWork};
use super::{aggregators, backups, deletion, etcd, gates, identity, placement, status, storage};
use crate::api::{
    AggregatorsStatus, BackupsStatus, CoordinatorsStatus, EtcdStatus, Gate, RestoreStatus, Status, Turn, Windows, time,
};
use crate::render::Desired;

#[derive(Clone, Debug)]
pub struct Plan {
    pub actions: Vec<Action>,
    /// Most serious first.
    pub blockers: Vec<Blocked>,
    pub status: Status,
    /// The snapshot came from caches, and this plan is too grave for that: read everything live and plan again.
    pub needs_confirmation: bool,
    /// It came from caches, and is harmless only if there is no placement: ask etcd, or else do as above.
    pub assumes_no_placement: bool,
    /// Something that no watch reports is awaited, such as a node's health or the passing of time.
    pub needs_polling: bool,
    /// When to plan again even if nothing has changed, in Unix seconds.
    pub wake_at: Option<i64>,
    pub measures: Vec<Measure>,
}

/// What the stages that follow the spec hand to those that come after them.
#[derive(Default)]
struct Work {
    hold: Option<Hold>,
    sets: SetWork,
    /// These four are parts of status, if their stages have run.
    coordinators: Option<Option<CoordinatorsStatus>>,
    rules: Option<Option<u32>>,
    tiers: Option<(Option<EtcdStatus>, Option<AggregatorsStatus>)>,
    backups: Option<(Option<BackupsStatus>, Option<RestoreStatus>)>,
    templates: TemplateWork,
    namespaces: NamespaceWork,
    consent: NeedsConsent,
}

/// The notes on pods and claims that this plan writes, and that later stages have to wait for.
struct Notes {
    is_recording_indexes: bool,
    is_noting_erasures: bool,
}

pub fn plan(snapshot: &Snapshot) -> Plan {
    plan_without(snapshot, None)
}

/// Plans as if one gate were always open. The simulation uses it to show that each gate is needed.
pub fn plan_without(snapshot: &Snapshot, gate: Option<Gate>) -> Plan {
    let as_planned = rollout::as_planned::snapshot(snapshot);
    let snapshot = as_planned.as_deref().unwrap_or(snapshot);
    let basis = rollout::progress::rollback::basis(snapshot);
    let state = ClusterState::new(snapshot, basis.as_deref(), gate);
    let last_valid = rollout::progress::rollback::last_valid(snapshot);
    let mut out = PlanBuilder::new(snapshot);
    let (work, turn) = if let Err(blocked) = gates::legacy_operator_stopped(&state) {
        out.block(blocked);
        // A pod with our volume check cannot start on what the Go operator gives it.
        identity::host_ids::plan(&state, |group| group.set.is_some_and(|set| set.is_adopted()), &mut out);
        (Work::default(), state.stored_turn().cloned())
    } else if snapshot.cluster.metadata.deletion_timestamp.is_some() {
        deletion::plan(&state, &mut out);
        backups::abandon(&state, &mut out);
        (Work::default(), state.stored_turn().cloned())
    } else {
        live_cluster(&state, last_valid.as_ref(), &mut out)
    };
    conclude(&state, out, work, turn)
}

fn live_cluster(state: &ClusterState, last_valid: Option<&Rendered>, out: &mut PlanBuilder) -> (Work, Option<Turn>) {
    let notes = look_after_pods(state, out);
    let desired = state.snapshot.desired.as_ref().as_ref();
    let mistakes = desired.err().into_iter().flatten().chain(desired.into_iter().flat_map(Desired::mistakes));
    out.block_all(mistakes.map(|invalid| gates::invalid(Gate::SpecValid, invalid)));
    let asleep = hibernation::is_asleep(state).then(|| workloads::hibernation::plan(state, out));
    let awaits_windows = hibernation::awaits_windows(state);
    let outcome = match desired {
        _ if asleep.is_some() => Ok(Work { coordinators: asleep.clone().map(|it| it.0), ..Work::default() }),
        Ok(desired) if !awaits_windows => converge(state, desired, &notes, out),
        _ => repairs_only(state, last_valid, out),
    };
    // These two need nothing that the others have done, and must be mended when those can do nothing.
    let is_accepted = !matches!(outcome, Err(Halt::InexactRules | Halt::NoValidNamespace));
    let etcd = etcd::plan(state, is_accepted && (asleep.is_none() || state.was_initialised), out);
    // Status comes first, or keys would stay for good if the spec then dropped them.
    let is_shown = state.snapshot.cluster.status.as_ref().is_some_and(|it| it.aggregators.is_some());
    let may_change = is_accepted && is_shown && !awaits_windows;
    let aggregators = asleep.map_or_else(|| aggregators::plan(state, may_change, out), |it| it.1);
    storage::growth::plan(state, out);
    workloads::pulls::remove_unused(state, &std::mem::take(&mut out.collected().pulls), out);
    let work = outcome.unwrap_or_default();
    placement::consent::withdraw_if_exceeded(state, losses::is_asked_for(&out.collected().blockers), out);
    disruption::holds::apply(state, work.hold, work.sets.awaits_config || work.templates.awaits_config, out);
    // After the holds, since a frozen cluster is still backed up.
    let backups = Some(backups::plan(state, out));
    let turn = disruption::turn::pick(state, out);
    let writing_since = disruption::intent::plan(state, out);
    disruption::budget::plan(state, turn.as_ref(), work.sets.is_recreating, out);
    (Work { tiers: Some((etcd.map(|it| EtcdStatus { writing_since, ..it }), aggregators)), backups, ..work }, turn)
}

/// Whatever is wrong with the spec, a restarted pod must get its ID back.
fn look_after_pods(state: &ClusterState, out: &mut PlanBuilder) -> Notes {
    identity::adoption::record_claims(state, out);
    identity::host_ids::plan(state, |_| true, out);
    let is_recording_indexes = database::indexes::keep_records(state, out);
    let is_noting_erasures = placement::rewind::watch_for_erasures(state, out);
    workloads::silent_pods::plan(state, out);
    if !hibernation::is_asleep(state) {
        status::trouble::health(state, out);
        out.block_all(workloads::hibernation::waiting(state));
    }
    Notes { is_recording_indexes, is_noting_erasures }
}

fn converge(state: &ClusterState, desired: &Desired, notes: &Notes, out: &mut PlanBuilder) -> Result<Work, Halt> {
    let cold_writes = prepare(state, desired, notes, out)?;
    let limits = rollout::progress::advance(state, desired, out)
        .or_held_by(gates::unusable_certificate(state).or(cold_writes).or(gates::aggregators_not_up(state)))
        .or_known_bad(gates::inexact_rules(state, desired).is_some());
    let is_undoing = placement::cancel_move::plan(state, out);
    if let Err(blocked) = gates::placement_is_ours(state) {
        out.block(blocked.stalled_if(!is_undoing));
        return Ok(corrections_only(state, desired, &limits, out));
    }
    let sets = infrastructure(state, desired, is_undoing, out);
    let coordinators = Some(workloads::coordinators::plan(state, desired, out));
    let repairs = repair(state, out);
    let namespaces = database::namespaces::plan(state, desired, out);
    let rules = Some(database::rule_set::plan(state, desired, out));
    placement::init::plan(state, out);
    placement::resize::plan(state, notes.is_recording_indexes, out);
    let (templates, updates) = rollout::templates::plan(state, desired, &limits, namespaces.retention(state), out);
    let consent = repairs | updates | rollout::restarts::plan(state, &limits, out);
    placement::consent::remove_if_spent(state, &consent, losses::is_asked_for(&out.collected().blockers), out);
    let hold = namespaces.is_changing.then_some(Hold::NamespacesChanging).or(Hold::for_other_tiers(state));
    Ok(Work { hold, sets, coordinators, rules, tiers: None, backups: None, templates, namespaces, consent })
}

fn repair(state: &ClusterState, out: &mut PlanBuilder) -> NeedsConsent {
    let consent = placement::repair::plan(state, out) | placement::lost_shards::plan(state, out);
    placement::refills::forget_once_filled(state, out);
    consent | database::indexes::plan(state, out)
}

/// A mistake in the spec must not cost a replica. What has to be made again is made as it last ran.
fn repairs_only(state: &ClusterState, last_valid: Option<&Rendered>, out: &mut PlanBuilder) -> Result<Work, Halt> {
    if state.has_foreign_keys() || state.sets().any(|(_, set)| !set.is_adopted()) {
        return Ok(Work::default());
    }
    workloads::network_policy::create_missing(state, out);
    workloads::services::fall_back_to_nodes(state, out);
    let sets = last_valid.map_or_else(SetWork::default, |(cluster, desired)| {
        workloads::services::create_missing(state, desired, out);
        workloads::config_maps::create_missing(state, desired, out);
        workloads::node_sets::bring_back(state, cluster, desired, out)
    });
    placement::keep_copy::plan(state, out)?;
    let is_undoing = placement::cancel_move::plan(state, out);
    if let Err(blocked) = gates::placement_is_ours(state) {
        out.block(blocked.stalled_if(!is_undoing));
        return Ok(Work { sets, ..Work::default() });
    }
    storage::unused_claims::plan(state, out);
    let consent = repair(state, out);
    placement::consent::remove_if_spent(state, &consent, losses::is_asked_for(&out.collected().blockers), out);
    Ok(Work { sets, consent, ..Work::default() })
}

/// Returns what holds every restart until cold writes are switched.
fn prepare(
    state: &ClusterState,
    desired: &Desired,
    notes: &Notes,
    out: &mut PlanBuilder,
) -> Result<Option<Blocked>, Halt> {
    // A frozen cluster takes none of the writes that these wait for, and its status would stay blind.
    let unless_frozen = |outcome: Result<(), Halt>| if state.snapshot.cluster.spec.frozen { Ok(()) } else { outcome };
    database::rules::refuse_inexact_rules(state, desired, out)?;
    if state.has_foreign_keys() {
        return Err(Halt::ForeignKeys);
    }
    database::namespaces::refuse_if_none_can_work(state, desired, out)?;
    unless_frozen(deletion::add_finalizer(state, out))?;
    placement::ownership::plan(state, out);
    let cold_writes = database::cold_writes::plan(state, desired, out);
    unless_frozen(identity::adoption::adopt_sets(state, out))?;
    workloads::network_policy::plan(state, out);
    workloads::services::plan(state, desired, out);
    workloads::config_maps::plan(state, desired, out);
    workloads::orphans::adopt(state, desired, out);
    database::rules::spend_acceptance(state, out);
    backups::comes_first(state)?;
    unless_frozen(placement::keep_copy::plan(state, out))?;
    unless_frozen(workloads::etcd_access::plan(state, out))?;
    placement::restore::finish(state, out.collected().actions.is_empty(), out);
    placement::restore::restore(state, notes.is_noting_erasures, out)?;
    etcd::comes_first(state)?;
    aggregators::come_first(state)?;
    workloads::pod_defaults::plan(state, desired, out)?;
    Ok(cold_writes)
}

fn infrastructure(state: &ClusterState, desired: &Desired, is_undoing: bool, out: &mut PlanBuilder) -> SetWork {
    placement::keep_copy::mend_placement(state, out);
    database::retention::remember_restarts(state, out);
    let sets = if is_undoing { SetWork::default() } else { workloads::node_sets::plan(state, desired, out) };
    desired.settings.iter().for_each(|settings| database::settings::plan(state, settings, out));
    storage::unused_claims::plan(state, out);
    storage::migrate::plan(state, out);
    sets
}

/// A correction still gets through, such as one that points the nodes back at the right etcd, and members keep their pods.
fn corrections_only(state: &ClusterState, desired: &Desired, limits: &RolloutLimits, out: &mut PlanBuilder) -> Work {
    let (templates, updates) = rollout::templates::plan(state, desired, limits, Default::default(), out);
    let consent = updates | rollout::restarts::plan(state, limits, out);
    let sets = workloads::node_sets::bring_back(state, &state.snapshot.cluster, desired, out);
    Work { hold: Some(Hold::ForeignPlacement), sets, templates, consent, ..Work::default() }
}

fn conclude(state: &ClusterState, out: PlanBuilder, work: Work, turn: Option<Turn>) -> Plan {
    let (Collected { mut actions, blockers, mut notices, measures, wake_at, needs_live_read, .. }, record) =
        out.finish();
    let blockers = status::blockers::all(state, &actions, blockers);
    notices.extend(status::blockers::unguarded_drains(state, &actions));
    actions.retain(|action| !state.is_backing_off(action));
    let (first_ids, others): (Vec<_>, Vec<_>) = actions
        .iter()
        .filter(|it| it.traits().needs_confirmation)
        .partition(|it| identity::host_ids::is_first_id(state, it));
    let is_grave = needs_live_read || status::trouble::is_distrust_new(state) || !others.is_empty();
    let stored = state.snapshot.cluster.status.as_ref();
    let unchanged = || stored.map(|it| (it.etcd.clone(), it.aggregators.clone())).unwrap_or_default();
    let (etcd, aggregators) = work.tiers.unwrap_or_else(unchanged);
    let (backup, restore) =
        work.backups.or(stored.map(|it| (it.backup.clone(), it.restore.clone()))).unwrap_or_default();
    let next_window = Windows::of(&state.policy.windows).and_then(|it| it.next_start(state.snapshot.now));
    let is_cached = !state.snapshot.is_live;
    Plan {
        needs_confirmation: is_grave && is_cached,
        assumes_no_placement: !first_ids.is_empty() && is_cached,
        needs_polling: turn.is_some()
            || blockers.iter().any(|blocked| blocked.gate.needs_polling())
            || (state.placement.is_some() && !state.is_healthy() && !hibernation::is_asleep(state)),
        status: Status {
            notices,
            losses: losses::to_show(state, &blockers, &work.consent),
            namespaces: work.namespaces.statuses(state),
            coordinators: work.coordinators.unwrap_or_else(|| workloads::coordinators::unchanged_status(state)),
            etcd,
            aggregators,
            backup,
            restore,
            rules: work.rules.unwrap_or(stored.and_then(|it| it.rules)),
            next_window: next_window.map(time::text),
            stops_at: hibernation::stops_at(state).map(time::text),
            waking: hibernation::is_asleep(state) || hibernation::is_waking(state),
            turn,
            ..status::conditions::status(state, &blockers, record)
        },
        actions,
        blockers,
        wake_at: wake_at.into_iter().chain(next_window).min(),
        measures,
    }
}
