//! The planner: from a snapshot of the world to what should be done about it. No I/O, clock or randomness.
//!
//! The actions of one plan do not depend on each other. A sequence comes about by planning again after each write,
//! so there is no progress to lose when the process dies.

mod action;
mod adoption;
mod answers;
mod approval;
mod bootstrap;
mod budget;
mod certificate;
mod children;
mod cold_writes;
mod consent;
mod coordinators;
mod copy;
mod course;
mod defaults;
mod deletion;
mod downsampling;
mod draft;
mod erasure;
mod fleet;
pub mod forecast;
mod gates;
mod giving_up;
mod handover;
mod holds;
mod identity;
mod index;
mod membership;
mod namespaces;
mod ownership;
mod recovery;
mod refills;
mod relocation;
mod repair;
mod report;
mod reshape;
mod retention;
mod rewind;
mod rollout;
mod sets;
mod settings;
mod silence;
mod snapshot;
mod spread;
mod status;
mod turn;
mod undo;
pub mod view;
mod volumes;

pub use action::{Action, Cleanup, Kind, Purpose, Target};
pub use copy::readable_copy;
pub use course::{Measure, Reading};
pub use draft::Blocked;
pub use recovery::usable_copy;
pub use snapshot::*;
pub use turn::{TURN_SECONDS, TURN_USABLE_SECONDS};

use crate::api::{Gate, Status, Turn};
use crate::render::Desired;
use approval::TemplateWork;
use course::RolloutLimits;
use draft::{Collected, Halt, NeedsConsent, PlanBuilder};
use fleet::ClusterState;
use holds::Hold;
use namespaces::NamespaceWork;
use sets::SetWork;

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
    pub measure: Option<Measure>,
    /// In a rollback, the snapshot with the earlier spec. The actions render their objects from it.
    pub basis: Option<Box<Snapshot>>,
}

/// What the stages that follow the spec hand to those that come after them.
#[derive(Default)]
struct Work {
    hold: Option<Hold>,
    sets: SetWork,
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
    let basis = course::rollback::basis(snapshot);
    let state = ClusterState::new(snapshot, basis.as_deref(), gate);
    let mut out = PlanBuilder::new(snapshot);
    let (work, turn) = if let Err(blocked) = gates::legacy_operator_stopped(&state) {
        out.block(blocked);
        (Work::default(), state.stored_turn().cloned())
    } else if snapshot.cluster.metadata.deletion_timestamp.is_some() {
        deletion::plan(&state, &mut out);
        (Work::default(), state.stored_turn().cloned())
    } else {
        live_cluster(&state, &mut out)
    };
    let plan = conclude(&state, out, work, turn);
    Plan { basis, ..plan }
}

fn live_cluster(state: &ClusterState, out: &mut PlanBuilder) -> (Work, Option<Turn>) {
    let notes = look_after_pods(state, out);
    let work = match state.snapshot.desired.as_ref() {
        Ok(desired) => converge(state, desired, &notes, out).unwrap_or_default(),
        Err(problems) => {
            out.block_all(problems.iter().map(|invalid| gates::invalid(Gate::SpecValid, invalid)));
            Work::default()
        }
    };
    consent::withdraw_if_exceeded(state, consent::is_asked_for(&out.collected().blockers), out);
    holds::apply(state, work.hold, work.sets.awaits_config || work.templates.awaits_config, out);
    let turn = turn::pick(state, out);
    budget::plan(state, turn.as_ref(), work.sets.is_recreating, out);
    (work, turn)
}

/// Whatever is wrong with the spec, a restarted pod must get its ID back.
fn look_after_pods(state: &ClusterState, out: &mut PlanBuilder) -> Notes {
    adoption::record_claims(state, out);
    identity::plan(state, out);
    let is_recording_indexes = index::keep_records(state, out);
    let is_noting_erasures = rewind::watch_for_erasures(state, out);
    silence::plan(state, out);
    report::health(state, out);
    Notes { is_recording_indexes, is_noting_erasures }
}

fn converge(state: &ClusterState, desired: &Desired, notes: &Notes, out: &mut PlanBuilder) -> Result<Work, Halt> {
    let cold_writes = prepare(state, desired, notes, out)?;
    let limits = course::plan(state, desired, out)
        .or_held_by(certificate::unusable(state).or(cold_writes))
        .or_known_bad(downsampling::refusal(state, desired).is_some());
    let is_undoing = undo::plan(state, out);
    if let Err(blocked) = gates::placement_is_ours(state) {
        out.block(blocked.stalled_if(!is_undoing));
        return Ok(corrections_only(state, desired, &limits, out));
    }
    let sets = infrastructure(state, desired, is_undoing, out);
    let repairs = repair::plan(state, out) | giving_up::plan(state, out);
    refills::forget_once_filled(state, out);
    let cures = index::plan(state, out);
    let namespaces = namespaces::plan(state, desired, out);
    bootstrap::plan(state, out);
    membership::plan(state, notes.is_recording_indexes, out);
    let (templates, updates) = approval::plan(state, desired, &limits, namespaces.retention(state), out);
    let consent = repairs | cures | updates | rollout::plan(state, &limits, out);
    consent::spend(state, &consent, consent::is_asked_for(&out.collected().blockers), out);
    let hold = namespaces.is_changing.then_some(Hold::NamespacesChanging);
    Ok(Work { hold, sets, templates, namespaces, consent })
}

/// Returns what holds every restart until cold writes are switched.
fn prepare(
    state: &ClusterState,
    desired: &Desired,
    notes: &Notes,
    out: &mut PlanBuilder,
) -> Result<Option<Blocked>, Halt> {
    downsampling::refuse_inexact_rules(state, desired, out)?;
    if state.has_foreign_keys() {
        return Err(Halt::ForeignKeys);
    }
    namespaces::refuse_if_none_can_work(state, desired, out)?;
    deletion::add_finalizer(state, out)?;
    ownership::plan(state, out);
    let cold_writes = cold_writes::plan(state, desired, out);
    adoption::adopt_sets(state, out)?;
    children::services(state, desired, out);
    children::configs(state, desired, out);
    children::own_orphans(state, desired, out);
    downsampling::spend_acceptance(state, out);
    copy::plan(state, out)?;
    certificate::plan(state, out)?;
    recovery::finish(state, out.collected().actions.is_empty(), out);
    recovery::restore(state, notes.is_noting_erasures, out)?;
    defaults::plan(state, desired, out)?;
    Ok(cold_writes)
}

fn infrastructure(state: &ClusterState, desired: &Desired, is_undoing: bool, out: &mut PlanBuilder) -> SetWork {
    copy::mend_placement(state, out);
    retention::remember_restarts(state, out);
    let sets = if is_undoing { SetWork::default() } else { sets::plan(state, desired, out) };
    coordinators::plan(state, desired, out);
    settings::plan(state, &desired.settings, out);
    volumes::plan(state, out);
    relocation::plan(state, out);
    sets
}

/// A correction still gets through, such as one that points the nodes back at the right etcd.
fn corrections_only(state: &ClusterState, desired: &Desired, limits: &RolloutLimits, out: &mut PlanBuilder) -> Work {
    let (templates, updates) = approval::plan(state, desired, limits, Default::default(), out);
    let consent = updates | rollout::plan(state, limits, out);
    Work { hold: Some(Hold::ForeignPlacement), templates, consent, ..Work::default() }
}

fn conclude(state: &ClusterState, out: PlanBuilder, work: Work, turn: Option<Turn>) -> Plan {
    let (Collected { actions, blockers, notices, measure, wake_at, needs_live_read, .. }, record) = out.finish();
    let blockers = report::all_blockers(state, &actions, blockers);
    let (first_ids, others): (Vec<_>, Vec<_>) =
        actions.iter().filter(|it| it.needs_confirmation()).partition(|it| identity::is_first_id(state, it));
    let is_grave = needs_live_read || report::is_distrust_new(state) || !others.is_empty();
    let is_cached = !state.snapshot.is_live;
    Plan {
        needs_confirmation: is_grave && is_cached,
        assumes_no_placement: !first_ids.is_empty() && is_cached,
        needs_polling: turn.is_some()
            || blockers.iter().any(|blocked| blocked.gate.needs_polling())
            || (state.placement.is_some() && !state.is_healthy()),
        status: Status {
            notices,
            losses: consent::to_show(state, &blockers, &work.consent),
            namespaces: work.namespaces.statuses,
            turn,
            ..status::status(state, &blockers, record)
        },
        actions,
        blockers,
        wake_at,
        measure,
        basis: None,
    }
}
