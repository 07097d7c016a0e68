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

use crate::api::{Gate, Status, names};
use crate::render::Desired;
use draft::Draft;
use fleet::Fleet;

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

pub fn plan(snapshot: &Snapshot) -> Plan {
    plan_without(snapshot, None)
}

/// Plans as if one gate were always open. The simulation uses it to show that each gate is needed.
pub fn plan_without(snapshot: &Snapshot, gate: Option<Gate>) -> Plan {
    let basis = course::rollback::basis(snapshot);
    let fleet = Fleet::new(snapshot, basis.as_deref(), gate);
    let mut draft = Draft::new(snapshot);
    if let Err(blocked) = gates::legacy_operator_stopped(&fleet) {
        draft.block(blocked);
    } else if snapshot.cluster.metadata.deletion_timestamp.is_some() {
        deletion::plan(&fleet, &mut draft);
    } else {
        live_cluster(&fleet, &mut draft);
    }
    draft.drop_repeated_deletions();
    report::refusals(&fleet, &mut draft);
    // Whatever else is awaited may itself be waiting for the thaw.
    draft.blockers.sort_by_key(|blocked| (!blocked.is_stalled, blocked.gate != Gate::NotFrozen, blocked.gate));
    let (first_ids, others): (Vec<_>, Vec<_>) =
        draft.actions.iter().filter(|it| it.needs_confirmation()).partition(|it| identity::is_first_id(&fleet, it));
    let shown = snapshot.cluster.status.iter().flat_map(|status| &status.blockers);
    let is_shown = |blocked: Blocked| shown.clone().any(|it| it.gate == blocked.gate.name());
    // A topology that lags behind the copy or the claims looks just like one that has gone back.
    let is_news = fleet.distrust.is_some() && !gates::topology_unknown(&fleet).is_some_and(is_shown);
    let is_grave = draft.doubts_caches || is_news || !others.is_empty();
    Plan {
        status: status::status(&fleet, &draft),
        needs_confirmation: is_grave && !snapshot.is_live,
        assumes_no_placement: !first_ids.is_empty() && !snapshot.is_live,
        needs_polling: draft.turn.is_some()
            || draft.blockers.iter().any(|blocked| blocked.gate.needs_polling())
            || (fleet.placement.is_some() && !fleet.is_healthy()),
        actions: draft.actions,
        blockers: draft.blockers,
        wake_at: draft.wake_at,
        measure: draft.measure,
        basis,
    }
}

fn live_cluster(fleet: &Fleet, draft: &mut Draft) {
    // Whatever is wrong with the spec, a restarted pod must get its ID back.
    adoption::record_claims(fleet, draft);
    identity::plan(fleet, draft);
    index::keep_records(fleet, draft);
    rewind::watch_for_erasures(fleet, draft);
    silence::plan(fleet, draft);
    report::health(fleet, draft);
    match fleet.snapshot.desired.as_ref() {
        Ok(desired) => converge(fleet, desired, draft),
        Err(problems) => problems.iter().for_each(|invalid| draft.block(gates::invalid(Gate::SpecValid, invalid))),
    }
    consent::withdraw_if_exceeded(fleet, draft);
    if fleet.snapshot.cluster.spec.frozen {
        draft.freeze(fleet.snapshot);
    }
    turn::pick(fleet, draft);
    budget::plan(fleet, draft);
}

fn converge(fleet: &Fleet, desired: &Desired, draft: &mut Draft) {
    let refused_rules = downsampling::refusal(fleet, desired);
    draft.blockers.extend(refused_rules.clone());
    let is_refused_outright = refused_rules.is_some() && !fleet.was_initialised && fleet.sets().next().is_none();
    if fleet.has_foreign_keys() || is_refused_outright || namespaces::refuse_if_none_can_work(fleet, desired, draft) {
        return;
    }
    let cluster = &fleet.snapshot.cluster;
    if !cluster.metadata.finalizers.iter().flatten().any(|finalizer| finalizer == names::FINALIZER) {
        return draft.act(Action::AddFinalizer);
    }
    ownership::plan(fleet, draft);
    let cold_writes = cold_writes::plan(fleet, desired, draft);
    if adoption::adopt_sets(fleet, draft) {
        return;
    }
    children::plan(fleet, desired, draft);
    downsampling::spend_acceptance(fleet, draft);
    if copy::keep(fleet, draft) && rewind::is_unrecorded(fleet) {
        return draft.block(recovery::restarts_are_due());
    }
    if certificate::plan(fleet, draft) || recovery::restore(fleet, draft) || defaults::plan(fleet, desired, draft) {
        return;
    }
    let mut permit = course::plan(fleet, desired, draft);
    permit.hold = permit.hold.or_else(|| certificate::unusable(fleet)).or(cold_writes);
    permit.is_known_bad |= refused_rules.is_some();
    let is_undoing = undo::plan(fleet, draft);
    if let Err(blocked) = gates::placement_is_ours(fleet) {
        draft.block(blocked.stalled_if(!is_undoing));
        // A correction still gets through, such as one that points the nodes back at the right etcd.
        approval::plan(fleet, desired, &permit, draft);
        rollout::plan(fleet, &permit, draft);
        return draft.proposals.clear();
    }
    copy::mend_placement(fleet, draft);
    retention::remember_restarts(fleet, draft);
    if !is_undoing {
        sets::plan(fleet, desired, draft);
    }
    coordinators::plan(fleet, desired, draft);
    settings::plan(fleet, &desired.settings, draft);
    volumes::plan(fleet, draft);
    relocation::plan(fleet, draft);
    repair::plan(fleet, draft);
    giving_up::plan(fleet, draft);
    refills::forget_once_filled(fleet, draft);
    index::plan(fleet, draft);
    let repairs = draft.proposals.len();
    namespaces::plan(fleet, desired, draft);
    bootstrap::plan(fleet, draft);
    membership::plan(fleet, draft);
    approval::plan(fleet, desired, &permit, draft);
    rollout::plan(fleet, &permit, draft);
    consent::spend(fleet, draft);
    if draft.is_changing_namespaces {
        draft.proposals.truncate(repairs);
    }
}
