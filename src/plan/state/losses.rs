//! `accept-data-loss` covers the losses that status showed when it was set, and no others. So status keeps that list
//! as it is for as long as the annotation stands.

use std::collections::BTreeSet;

use super::cluster::ClusterState;
use super::slot::Slot;
use crate::api::{Gate, names};
use crate::plan::output::{Blocked, NeedsConsent};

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

pub fn is_set(state: &ClusterState) -> bool {
    state.snapshot.cluster.annotation(names::ACCEPT_DATA_LOSS) == Some("true")
}

fn shown<'a>(state: &ClusterState<'a>) -> &'a [String] {
    state.snapshot.cluster.status.as_ref().map_or(&[], |status| &status.losses)
}

fn all<'a>(state: &ClusterState<'a>) -> BTreeSet<&'a str> {
    if state.has_gone_back() || (state.topology.is_some() && state.placement.is_none() && state.was_initialised) {
        return [PLACEMENT].into();
    }
    let lost = state.slots().filter(|slot| slot.needs_repair()).flat_map(|slot| slot.member);
    let replaced = state.slots().flat_map(|slot| slot.departing.iter().copied());
    lost.chain(replaced).map(|member| member.id.as_str()).collect()
}

pub fn covers_every_loss(state: &ClusterState) -> bool {
    let shown = shown(state);
    is_set(state) && !shown.is_empty() && all(state).iter().all(|loss| shown.iter().any(|it| it == loss))
}

/// Whether it also covers the data that would go with this pod. If not, status is to show that loss.
pub fn covers_restart(state: &ClusterState, slot: &Slot, consent: &mut NeedsConsent) -> bool {
    let id = slot.member.map(|member| member.id.as_str()).or(slot.pod.and_then(|pod| pod.identity()));
    consent.is_needed = true;
    consent.at_stake.extend(id.map(String::from));
    state.accepts_data_loss() && shown(state).iter().any(|loss| Some(loss.as_str()) == id)
}

pub fn is_asked_for(blockers: &[Blocked]) -> bool {
    blockers.iter().any(|blocked| GATES.contains(&blocked.gate))
}

/// For `status.losses`.
pub fn to_show(state: &ClusterState, blockers: &[Blocked], consent: &NeedsConsent) -> Vec<String> {
    if is_set(state) {
        return shown(state).to_vec();
    }
    let mut losses = if is_asked_for(blockers) { all(state) } else { return Vec::new() };
    losses.extend(consent.at_stake.iter().map(String::as_str));
    losses.into_iter().map(String::from).collect()
}
