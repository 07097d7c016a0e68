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
use course::Permit;
use draft::{Collected, Draft, Halt, NeedsConsent};
use fleet::Fleet;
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
    let fleet = Fleet::new(snapshot, basis.as_deref(), gate);
    let mut draft = Draft::new(snapshot);
    let (work, turn) = if let Err(blocked) = gates::legacy_operator_stopped(&fleet) {
        draft.block(blocked);
        (Work::default(), fleet.stored_turn().cloned())
    } else if snapshot.cluster.metadata.deletion_timestamp.is_some() {
        deletion::plan(&fleet, &mut draft);
        (Work::default(), fleet.stored_turn().cloned())
    } else {
        live_cluster(&fleet, &mut draft)
    };
    let plan = conclude(&fleet, draft, work, turn);
    Plan { basis, ..plan }
}

fn live_cluster(fleet: &Fleet, draft: &mut Draft) -> (Work, Option<Turn>) {
    let notes = look_after_pods(fleet, draft);
    let work = match fleet.snapshot.desired.as_ref() {
        Ok(desired) => converge(fleet, desired, &notes, draft).unwrap_or_default(),
        Err(problems) => {
            draft.block_all(problems.iter().map(|invalid| gates::invalid(Gate::SpecValid, invalid)));
            Work::default()
        }
    };
    consent::withdraw_if_exceeded(fleet, consent::is_asked_for(&draft.collected().blockers), draft);
    holds::apply(fleet, work.hold, work.sets.awaits_config || work.templates.awaits_config, draft);
    let turn = turn::pick(fleet, draft);
    budget::plan(fleet, turn.as_ref(), work.sets.is_recreating, draft);
    (work, turn)
}

/// Whatever is wrong with the spec, a restarted pod must get its ID back.
fn look_after_pods(fleet: &Fleet, draft: &mut Draft) -> Notes {
    adoption::record_claims(fleet, draft);
    identity::plan(fleet, draft);
    let is_recording_indexes = index::keep_records(fleet, draft);
    let is_noting_erasures = rewind::watch_for_erasures(fleet, draft);
    silence::plan(fleet, draft);
    report::health(fleet, draft);
    Notes { is_recording_indexes, is_noting_erasures }
}

fn converge(fleet: &Fleet, desired: &Desired, notes: &Notes, draft: &mut Draft) -> Result<Work, Halt> {
    let cold_writes = prepare(fleet, desired, notes, draft)?;
    let permit = course::plan(fleet, desired, draft)
        .or_held_by(certificate::unusable(fleet).or(cold_writes))
        .or_known_bad(downsampling::refusal(fleet, desired).is_some());
    let is_undoing = undo::plan(fleet, draft);
    if let Err(blocked) = gates::placement_is_ours(fleet) {
        draft.block(blocked.stalled_if(!is_undoing));
        return Ok(corrections_only(fleet, desired, &permit, draft));
    }
    let sets = infrastructure(fleet, desired, is_undoing, draft);
    let repairs = repair::plan(fleet, draft) | giving_up::plan(fleet, draft);
    refills::forget_once_filled(fleet, draft);
    let cures = index::plan(fleet, draft);
    let namespaces = namespaces::plan(fleet, desired, draft);
    bootstrap::plan(fleet, draft);
    membership::plan(fleet, notes.is_recording_indexes, draft);
    let (templates, updates) = approval::plan(fleet, desired, &permit, namespaces.retention(fleet), draft);
    let consent = repairs | cures | updates | rollout::plan(fleet, &permit, draft);
    consent::spend(fleet, &consent, consent::is_asked_for(&draft.collected().blockers), draft);
    let hold = namespaces.is_changing.then_some(Hold::NamespacesChanging);
    Ok(Work { hold, sets, templates, namespaces, consent })
}

/// Returns what holds every restart until cold writes are switched.
fn prepare(fleet: &Fleet, desired: &Desired, notes: &Notes, draft: &mut Draft) -> Result<Option<Blocked>, Halt> {
    downsampling::refuse_inexact_rules(fleet, desired, draft)?;
    if fleet.has_foreign_keys() {
        return Err(Halt::ForeignKeys);
    }
    namespaces::refuse_if_none_can_work(fleet, desired, draft)?;
    deletion::add_finalizer(fleet, draft)?;
    ownership::plan(fleet, draft);
    let cold_writes = cold_writes::plan(fleet, desired, draft);
    adoption::adopt_sets(fleet, draft)?;
    children::services(fleet, desired, draft);
    children::configs(fleet, desired, draft);
    children::own_orphans(fleet, desired, draft);
    downsampling::spend_acceptance(fleet, draft);
    copy::plan(fleet, draft)?;
    certificate::plan(fleet, draft)?;
    recovery::finish(fleet, draft.collected().actions.is_empty(), draft);
    recovery::restore(fleet, notes.is_noting_erasures, draft)?;
    defaults::plan(fleet, desired, draft)?;
    Ok(cold_writes)
}

fn infrastructure(fleet: &Fleet, desired: &Desired, is_undoing: bool, draft: &mut Draft) -> SetWork {
    copy::mend_placement(fleet, draft);
    retention::remember_restarts(fleet, draft);
    let sets = if is_undoing { SetWork::default() } else { sets::plan(fleet, desired, draft) };
    coordinators::plan(fleet, desired, draft);
    settings::plan(fleet, &desired.settings, draft);
    volumes::plan(fleet, draft);
    relocation::plan(fleet, draft);
    sets
}

/// A correction still gets through, such as one that points the nodes back at the right etcd.
fn corrections_only(fleet: &Fleet, desired: &Desired, permit: &Permit, draft: &mut Draft) -> Work {
    let (templates, updates) = approval::plan(fleet, desired, permit, Default::default(), draft);
    let consent = updates | rollout::plan(fleet, permit, draft);
    Work { hold: Some(Hold::ForeignPlacement), templates, consent, ..Work::default() }
}

fn conclude(fleet: &Fleet, draft: Draft, work: Work, turn: Option<Turn>) -> Plan {
    let (Collected { actions, blockers, notices, measure, wake_at, needs_live_read, .. }, record) = draft.finish();
    let blockers = report::all_blockers(fleet, &actions, blockers);
    let (first_ids, others): (Vec<_>, Vec<_>) =
        actions.iter().filter(|it| it.needs_confirmation()).partition(|it| identity::is_first_id(fleet, it));
    let is_grave = needs_live_read || report::is_distrust_new(fleet) || !others.is_empty();
    let is_cached = !fleet.snapshot.is_live;
    Plan {
        needs_confirmation: is_grave && is_cached,
        assumes_no_placement: !first_ids.is_empty() && is_cached,
        needs_polling: turn.is_some()
            || blockers.iter().any(|blocked| blocked.gate.needs_polling())
            || (fleet.placement.is_some() && !fleet.is_healthy()),
        status: Status {
            notices,
            losses: consent::to_show(fleet, &blockers, &work.consent),
            namespaces: work.namespaces.statuses,
            turn,
            ..status::status(fleet, &blockers, record)
        },
        actions,
        blockers,
        wake_at,
        measure,
        basis: None,
    }
}
