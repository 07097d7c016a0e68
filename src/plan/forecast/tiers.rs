//! What a managed etcd and the aggregators have yet to do. The imagined world has neither, so they are only compared.

use super::step::{Effect, Step};
use crate::api::names;
use crate::plan::input::Snapshot;
use crate::plan::state::aggregators::senders;
use crate::plan::state::{ClusterState, Seat, former_etcd};
use crate::render::Desired;

pub(super) fn steps(snapshot: &Snapshot) -> Vec<Step> {
    let (state, mut steps) = (ClusterState::new(snapshot, None, None), Vec::new());
    if let Ok(desired) = snapshot.desired.as_ref() {
        of_etcd(&state, desired, &mut steps);
        of_aggregators(&state, desired, &mut steps);
        if let Some(from) = snapshot.cluster.spec.restore_from.as_ref().filter(|_| !state.was_initialised) {
            let step = format!(
                "fill the volumes from the backup {} in {}, and check them once the nodes run",
                from.name(),
                from.store.destination
            );
            steps.push(Step::new(Effect::Create, step));
        }
    }
    steps
}

fn restart(seat: &Seat, how: &str) -> Step {
    Step { pods: vec![seat.name.clone()], ..Step::new(Effect::Restart, format!("restart {}: {how}", seat.name)) }
}

fn of_etcd(state: &ClusterState, desired: &Desired, steps: &mut Vec<Step>) {
    let (snapshot, Some((etcd, wanted))) = (state.snapshot, state.etcd.as_ref().zip(desired.etcd())) else { return };
    let is_move = former_etcd::before_the_move(&snapshot.cluster, desired, &snapshot.objects).is_some();
    if is_move && snapshot.cluster.annotation(names::MOVE_ETCD) != Some("true") {
        steps.push(Step::new(Effect::Approval, format!("wait for {}=true", names::MOVE_ETCD)));
    }
    let (have, size) = (snapshot.objects.etcd.sets.len() as u32, wanted.spec.members());
    match have {
        0 => steps.push(Step::new(Effect::Create, format!("create an etcd of {size} members, with mutual TLS"))),
        _ if have != size => steps.push(Step::new(Effect::Change, format!("take etcd from {have} to {size} members"))),
        _ => {}
    }
    for (member, rendered) in etcd.members.iter().zip(&wanted.members).take(size as usize) {
        // The plugin reads no Secret, so what follows from one is left out of the comparison.
        let mut annotations = wanted.annotations(rendered, Default::default());
        annotations.remove(names::ETCD_FENCE);
        annotations.remove(names::CERTIFICATE);
        if member.claim.is_some_and(|claim| !wanted.fits(claim.meta.annotation(names::CLAIM_DETAILS))) {
            steps.push(restart(&member.seat, "it gets a new volume, and catches up with the others"));
        } else if member.seat.is_outdated(&annotations) {
            steps.push(restart(&member.seat, "it is outdated"));
        }
    }
    if is_move {
        steps.push(Step::new(Effect::Change, "copy the cluster's keys from its own etcd into the managed one"));
    }
}

fn of_aggregators(state: &ClusterState, desired: &Desired, steps: &mut Vec<Step>) {
    let objects = &state.snapshot.objects;
    let have = objects.aggregators.sets.len().div_ceil(2) as u32;
    let cost = "which costs a few windows of downsampled data, and one spike where a rule has Increase";
    let Some((tier, wanted)) = state.aggregators.as_ref().zip(desired.aggregators()) else {
        if senders(objects).any(|uses| uses) && desired.aggregators.is_ok() {
            steps.push(Step::new(Effect::Delete, format!("once approved, turn the aggregators off, {cost}")));
        }
        return;
    };
    match (have, wanted.spec.pairs()) {
        (0, pairs) => steps.push(Step::new(Effect::Create, format!("create {} aggregators, in pairs", 2 * pairs))),
        (have, pairs) if have != pairs => {
            let what = format!("move the aggregators' shards from {have} pairs to {pairs}, with no window lost");
            steps.push(Step::new(Effect::Move, what));
        }
        _ => {}
    }
    if senders(objects).any(|uses| !uses) {
        steps.push(Step::new(
            Effect::Delete,
            format!("once approved, turn the coordinators to the aggregators, {cost}"),
        ));
    }
    for (side, member) in tier.pairs.iter().flat_map(|pair| &pair.sides).zip(wanted.pairs.iter().flatten()) {
        if side.seat.is_outdated(&wanted.annotations(member, state.snapshot.certificate_digest())) {
            steps.push(restart(&side.seat, "it is outdated, and restarts as a follower"));
        }
    }
}
