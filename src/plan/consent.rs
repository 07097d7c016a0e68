//! `accept-data-loss` covers the losses that status showed when it was set, and no others. So status keeps that list
//! as it is for as long as the annotation stands.

use std::collections::BTreeSet;

use super::action::{Purpose, Target};
use super::draft::Draft;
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
pub(super) fn covers_restart(fleet: &Fleet, slot: &Slot, draft: &mut Draft) -> bool {
    let id = slot.member.map(|member| member.id.as_str()).or(slot.pod.and_then(|pod| pod.identity()));
    draft.needs_consent = true;
    draft.at_stake.extend(id.map(String::from));
    fleet.accepts_data_loss() && shown(fleet).iter().any(|loss| Some(loss.as_str()) == id)
}

fn is_asked_for(draft: &Draft) -> bool {
    draft.blockers.iter().any(|blocked| GATES.contains(&blocked.gate))
}

/// For `status.losses`.
pub(super) fn to_show(fleet: &Fleet, draft: &Draft) -> Vec<String> {
    if is_set(fleet) {
        return shown(fleet).to_vec();
    }
    let mut losses = if is_asked_for(draft) { losses(fleet) } else { return Vec::new() };
    losses.extend(draft.at_stake.iter().map(String::as_str));
    losses.into_iter().map(String::from).collect()
}

fn remove(fleet: &Fleet, draft: &mut Draft, what: &'static str) {
    let changes = MarkChanges::default().annotate(names::ACCEPT_DATA_LOSS, None);
    // Even in a frozen cluster, where it would otherwise stand in the way of the next consent.
    let is_withdrawn_now = fleet.snapshot.cluster.spec.frozen && (!fleet.accepts_data_loss() || is_asked_for(draft));
    let purpose = if is_withdrawn_now { Purpose::Identity } else { Purpose::Progress };
    draft.mark(Target::cluster(&fleet.snapshot.cluster), changes, purpose, what);
}

/// Call it only once every concern has said whether it needs the consent.
pub(super) fn spend(fleet: &Fleet, draft: &mut Draft) {
    if !fleet.accepts_data_loss() || is_asked_for(draft) {
        return;
    }
    if draft.needs_consent || fleet.placement.is_none() {
        draft.notices.push(format!("{} is set, and is removed once the cluster is repaired.", names::ACCEPT_DATA_LOSS));
    } else {
        remove(fleet, draft, "remove the consent to lose data, now that it is spent");
    }
}

pub(super) fn withdraw_if_exceeded(fleet: &Fleet, draft: &mut Draft) {
    let is_exceeded = !fleet.accepts_data_loss() || (is_asked_for(draft) && !fleet.has_gone_back());
    if is_set(fleet) && is_exceeded {
        remove(fleet, draft, "remove the consent to lose data, which covers only the losses that status showed");
    }
}
