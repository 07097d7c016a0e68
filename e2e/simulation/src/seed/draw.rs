//! Drawing clusters and incidents.

use fastrand::Rng;
use m3db_operator::api::Steering;

use crate::incident::{Fault, Incident};
use crate::manifest::{CLASSES, Edit, Identity, Manifest, Release, SecondNamespace};
use crate::policy::{Policy, Steps};
use crate::world::{ORDINALS, Platform, Refused, Seat, World};

pub fn one_in(rng: &mut Rng, times: u32) -> bool {
    rng.u32(..times) == 0
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.u32(..choices.len() as u32) as usize]
}

pub fn cluster(rng: &mut Rng) -> (Manifest, Platform) {
    let replicas = pick(rng, &[1, 1, 2, 2, 3, 3, 3, 3, 3, 3, 3, 5]);
    let mut manifest = Manifest::new(replicas, 1);
    // Most of what can go wrong needs only one group of several nodes.
    manifest.sizes[0] = pick(rng, &[1, 1, 2, 2, 3]);
    manifest.sizes[1] = pick(rng, &[1, 1, 2]);
    manifest.has_volumes = !one_in(rng, 4);
    manifest.identity = pick(rng, &[Identity::PodUid, Identity::NameAlone, Identity::NodeName, Identity::ProviderId]);
    manifest.is_ordered = one_in(rng, 6);
    manifest.on_delete_strategy = one_in(rng, 8);
    manifest.delete_retired = one_in(rng, 4);
    manifest.coordinators = one_in(rng, 8).then_some((Release::Good(1), 2));
    if one_in(rng, 3) {
        manifest.policy = Policy {
            is_automatic: rng.bool(),
            steps: pick(rng, &[Steps::None, Steps::Canary, Steps::Canary, Steps::Manual, Steps::ByGroup]),
            max_unavailable: rng.u32(..=2),
            has_deadline: rng.bool(),
            rolls_back: rng.bool(),
        };
    }
    let platform =
        Platform { has_local_volumes: rng.bool(), remakes_claims: rng.bool(), adds_one_candidate: one_in(rng, 4) };
    (manifest, platform)
}

/// Mostly one that has a pod, and often one that has shards on the move.
pub fn seat(rng: &mut Rng, world: &World) -> Seat {
    let mut taken: Vec<_> = world.etcd.members.iter().filter(|it| !it.is_settled()).map(|it| it.seat).collect();
    if taken.is_empty() || rng.bool() {
        taken = world.seats().filter(|seat| world.pod(*seat).is_some()).collect();
    }
    if taken.is_empty() || one_in(rng, 12) { pick(rng, &world.seats().collect::<Vec<_>>()) } else { pick(rng, &taken) }
}

/// One incident, or a few that come together.
pub fn incidents(rng: &mut Rng, world: &World) -> Vec<Incident> {
    let seat = seat(rng, world);
    let group = seat.group;
    let approve = Incident::Approve { group: rng.bool().then_some(group), at_once: pick(rng, &[1, 1, 2, 3]) };
    let edit = |edit| vec![Incident::Edit(edit)];
    let bad = [Release::Unschedulable, Release::Unpullable, Release::Crashing, Release::Hanging];
    let shows_losses = world.cluster.status.as_ref().is_some_and(|status| !status.losses.is_empty());
    if shows_losses && rng.bool() {
        let second_fault = Incident::Fault(pick(rng, &[Fault::WipeDisk(seat), Fault::LoseVolume(seat)]));
        return vec![if world.accepts_data_loss() { second_fault } else { Incident::AcceptDataLoss }];
    }
    if world.etcd.older_members.is_some() && one_in(rng, 3) {
        return vec![Incident::Restore];
    }
    if world.can_rewind() && !world.is_cut_off && one_in(rng, 5) {
        return vec![Incident::Fault(Fault::RewindEtcd(rng.usize(1..=world.etcd.moments.len())))];
    }
    if one_in(rng, if world.manifest.policy == Policy::default() { 20 } else { 2 }) {
        let release = [Release::Good(1), Release::Good(2), Release::REGRESSING, Release::REGRESSING, pick(rng, &bad)];
        let is_under_way = world.cluster.status.as_ref().is_some_and(|status| status.rollout.is_some());
        return match rng.u32(..if is_under_way { 16 } else { 8 }) {
            0..6 => vec![Incident::Edit(Edit::Release(pick(rng, &release))), approve],
            6 => edit(Edit::RestartAt(world.now + rng.i64(1..5))),
            7 | 8 => vec![Incident::Pause],
            9 => vec![Incident::Fault(Fault::ProviderDown(!world.is_provider_down))],
            10 | 11 => vec![Incident::Steer(Steering::Abort)],
            _ => vec![Incident::Steer(pick(rng, &Steering::ALL))],
        };
    }
    if one_in(rng, 8) {
        return vec![obstacle(rng, world)];
    }
    match rng.u32(..100) {
        0..16 => edit(Edit::Resize { group, size: rng.u32(1..=3) }),
        16..20 => edit(Edit::ResizeAll(rng.u32(1..=2))),
        20..28 => vec![Incident::Edit(Edit::Release(Release::Good(rng.u8(1..=3)))), approve],
        28..32 => vec![Incident::Edit(Edit::Release(pick(rng, &bad))), approve],
        32 => vec![approve],
        33 => vec![Incident::Edit(Edit::Class(pick(rng, &CLASSES[..3]))), approve],
        34..44 => edit(rare_edit(rng, world)),
        44..47 => vec![Incident::ConsentToReplace(seat)],
        47 if one_in(rng, 2) => vec![pick(rng, &[Incident::AcceptDataLoss, Incident::Reindex])],
        47 => vec![Incident::DeleteCluster],
        48..54 => vec![Incident::Evict(seat)],
        54..56 => [seat, self::seat(rng, world)].map(|seat| Incident::Fault(Fault::LoseVolume(seat))).into(),
        56..86 => vec![Incident::Fault(node_fault(rng, world, seat))],
        _ => vec![Incident::Fault(other_fault(rng, world, group))],
    }
}

/// Something that is in the way of whatever else happens.
fn obstacle(rng: &mut Rng, world: &World) -> Incident {
    let release = pick(rng, &[Release::Good(1), Release::Good(2), Release::Unpullable, Release::Missing]);
    match rng.u32(..10) {
        0..3 => Incident::Fault(Fault::Refuse(Some(pick(rng, &Refused::ALL)))),
        3 | 4 => Incident::Edit(Edit::Release(Release::Missing)),
        // Only etcd itself can show that it has gone back.
        5 | 6 if !world.was_rewound => Incident::Fault(Fault::CutOffFromEtcd(!world.is_cut_off)),
        7 => Incident::Fault(Fault::RestartCoordinators),
        _ => Incident::Edit(Edit::Coordinators((!one_in(rng, 4)).then(|| (release, rng.u32(1..=3))))),
    }
}

/// Something that an operator answers by disturbing a group.
pub fn work(rng: &mut Rng, world: &World) -> Incident {
    let seat = seat(rng, world);
    let (group, size) = (seat.group, world.manifest.sizes[seat.group] % 3 + 1);
    let faults = [Fault::RolloutRestart(group), Fault::LoseVolume(seat)].map(Incident::Fault);
    pick(rng, &[faults[0], faults[1], Incident::Edit(Edit::Resize { group, size })])
}

fn rare_edit(rng: &mut Rng, world: &World) -> Edit {
    let manifest = &world.manifest;
    let second =
        [SecondNamespace::Listed, SecondNamespace::Listed, SecondNamespace::Unlisted, SecondNamespace::ToDelete];
    match rng.u32(..19) {
        14 | 15 => Edit::VolumeSize(rng.u32(1..=3)),
        16 | 17 => Edit::Class(pick(rng, &CLASSES)),
        18 => Edit::ParallelPods,
        0 => Edit::ToggleCarbon,
        1 => Edit::Release(pick(rng, &[Release::Good(2), Release::Missing])),
        2 => Edit::Shards(if manifest.shards == Manifest::SHARDS { 5 } else { Manifest::SHARDS }),
        // The model pairs a group with the set of the same position, as the first manifest does.
        3 if world.written != 0 => Edit::ReorderGroups,
        3..6 => Edit::Retention(rng.u32(1..=3)),
        6..10 => Edit::SecondNamespace(pick(rng, &second)),
        10..12 => Edit::Frozen(!manifest.frozen),
        _ => Edit::PreventScaleDown(!manifest.prevent_scale_down),
    }
}

fn node_fault(rng: &mut Rng, world: &World, seat: Seat) -> Fault {
    match rng.u32(..19) {
        16 => Fault::MachineFallsSilent(seat),
        // The volume check of 0.15 takes such a volume for empty, and cannot be replaced while an update is pending.
        17 | 18 if !world.is_inherited => Fault::LockVolume(seat),
        0..3 => Fault::DeletePod(seat),
        3..5 => Fault::MovePod(seat),
        5..8 => Fault::CrashProcess(seat),
        8..11 => Fault::WipeDisk(seat),
        11 => Fault::DeleteClaim(seat),
        12..14 => Fault::LoseVolume(seat),
        _ => Fault::LoseMachine { seat, is_node_deleted: rng.bool() },
    }
}

fn other_fault(rng: &mut Rng, world: &World, group: usize) -> Fault {
    match rng.u32(..18) {
        0 => Fault::MachinesReturn,
        1 => Fault::LeaveForeignClaim(Seat { group, ordinal: rng.u32(1..3) as usize }),
        2 => Fault::FillGroup(world.full_group.is_none().then_some(group)),
        3..5 => Fault::DeleteSet { group, orphan: rng.bool() },
        5..7 => Fault::ScaleSet { group, replicas: rng.u32(..=ORDINALS as u32) },
        7 => Fault::EditTemplate(group),
        8..10 => Fault::RolloutRestart(group),
        10 => Fault::DeleteServices,
        11 => Fault::DeleteConfigs,
        12 => Fault::DeleteBudget,
        13..16 => Fault::EtcdDown(!world.etcd.is_down),
        16 => Fault::EraseEtcd,
        _ => Fault::LegacyOperator(!world.is_legacy_operator_running),
    }
}
