//! `accept-data-loss` covers the losses that status showed when it was set, and no others. So status keeps that list
//! as it is for as long as the annotation stands.

use std::collections::BTreeSet;

use super::action::{Purpose, Target};
use super::draft::{Blocked, Draft, NeedsConsent};
use super::fleet::{Fleet, Slot};
use crate::api::{Gate, names};
use crate::render::metadata::MarkChanges;

/// Stands for whatever the placement that etcd has lost would have kept.
const PLACEMENT: &str = "placement";
/// Those that ask for the consent.
const GATES: [Gate; 5] = [
    Gate::PlacementExists,
    Gate::PlacementIsCurrent,
    Gate::MajoritySurvives,
    Gate::OneGroupLost,
    Gate::DataCanBeRefilled,
];

fn is_set(fleet: &Fleet) -> bool {
    fleet.snapshot.cluster.annotation(names::ACCEPT_DATA_LOSS) == Some("true")
}

fn shown<'a>(fleet: &Fleet<'a>) -> &'a [String] {
    fleet.snapshot.cluster.status.as_ref().map_or(&[], |status| &status.losses)
}

fn losses<'a>(fleet: &Fleet<'a>) -> BTreeSet<&'a str> {
    if fleet.has_gone_back() || (fleet.topology.is_some() && fleet.placement.is_none() && fleet.was_initialised) {
        return [PLACEMENT].into();
    }
    let lost = fleet.slots().filter(|slot| slot.needs_repair()).flat_map(|slot| slot.member);
    let replaced = fleet.slots().flat_map(|slot| slot.departing.iter().copied());
    lost.chain(replaced).map(|member| member.id.as_str()).collect()
}

pub(super) fn covers_every_loss(fleet: &Fleet) -> bool {
    let shown = shown(fleet);
    is_set(fleet) && !shown.is_empty() && losses(fleet).iter().all(|loss| shown.iter().any(|it| it == loss))
}

/// Whether it also covers the data that would go with this pod. If not, status is to show that loss.
pub(super) fn covers_restart(fleet: &Fleet, slot: &Slot, consent: &mut NeedsConsent) -> bool {
    let id = slot.member.map(|member| member.id.as_str()).or(slot.pod.and_then(|pod| pod.identity()));
    consent.is_needed = true;
    consent.at_stake.extend(id.map(String::from));
    fleet.accepts_data_loss() && shown(fleet).iter().any(|loss| Some(loss.as_str()) == id)
}

pub(super) fn is_asked_for(blockers: &[Blocked]) -> bool {
    blockers.iter().any(|blocked| GATES.contains(&blocked.gate))
}

/// For `status.losses`.
pub(super) fn to_show(fleet: &Fleet, blockers: &[Blocked], consent: &NeedsConsent) -> Vec<String> {
    if is_set(fleet) {
        return shown(fleet).to_vec();
    }
    let mut losses = if is_asked_for(blockers) { losses(fleet) } else { return Vec::new() };
    losses.extend(consent.at_stake.iter().map(String::as_str));
    losses.into_iter().map(String::from).collect()
}

fn remove(fleet: &Fleet, is_asked_for: bool, draft: &mut Draft, what: &'static str) {
    let changes = MarkChanges::default().annotate(names::ACCEPT_DATA_LOSS, None);
    // Even in a frozen cluster, where it would otherwise stand in the way of the next consent.
    let is_withdrawn_now = fleet.snapshot.cluster.spec.frozen && (!fleet.accepts_data_loss() || is_asked_for);
    let purpose = if is_withdrawn_now { Purpose::Identity } else { Purpose::Progress };
    draft.mark(Target::cluster(&fleet.snapshot.cluster), changes, purpose, what);
}

pub(super) fn spend(fleet: &Fleet, consent: &NeedsConsent, is_asked_for: bool, draft: &mut Draft) {
    if !fleet.accepts_data_loss() || is_asked_for {
        return;
    }
    if consent.is_needed || fleet.placement.is_none() {
        draft.notice(format!("{} is set, and is removed once the cluster is repaired.", names::ACCEPT_DATA_LOSS));
    } else {
        remove(fleet, is_asked_for, draft, "remove the consent to lose data, now that it is spent");
    }
}

pub(super) fn withdraw_if_exceeded(fleet: &Fleet, is_asked_for: bool, draft: &mut Draft) {
    let is_exceeded = !fleet.accepts_data_loss() || (is_asked_for && !fleet.has_gone_back());
    if is_set(fleet) && is_exceeded {
        remove(
            fleet,
            is_asked_for,
            draft,
            "remove the consent to lose data, which covers only the losses that status showed",
        );
    }
}
