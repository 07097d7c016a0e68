//! Drawing clusters with a managed etcd or aggregators, and what befalls them.

use fastrand::Rng;

use super::draw::{self, one_in, pick};
use crate::incident::{Fault, Incident};
use crate::manifest::{Edit, Manifest, Release, SecondNamespace};
use crate::world::{Platform, Post, TierFault, World};

pub fn cluster(rng: &mut Rng) -> (Manifest, Platform) {
    let mut manifest = Manifest::new(3, 1);
    manifest.etcd = (!one_in(rng, 5)).then(|| (Release::Good(1), pick(rng, &[1, 3, 3, 3, 5]), 2));
    manifest.aggregators = rng.bool().then(|| (Release::Good(1), rng.u32(1..=2)));
    manifest.coordinators = one_in(rng, 5).then_some((Release::Good(1), 2));
    manifest.second_namespace = SecondNamespace::Listed;
    manifest.policy.is_automatic = one_in(rng, 4);
    (manifest, Platform::default())
}

pub fn post(rng: &mut Rng, world: &World) -> Post {
    let taken = Vec::from_iter(world.tiers.places.iter().filter(|(_, it)| it.pod.is_some()).map(|(post, _)| *post));
    if taken.is_empty() { Post(0) } else { pick(rng, &taken) }
}

pub fn incidents(rng: &mut Rng, world: &World) -> Vec<Incident> {
    let (post, seat, manifest) = (post(rng, world), draw::seat(rng, world), &world.manifest);
    let approve = Incident::Approve { group: None, at_once: 1 };
    let (edit, fault) = (Incident::Edit, |fault| Incident::Fault(Fault::Tier(fault)));
    let bad = pick(rng, &[Release::Unschedulable, Release::Unpullable, Release::Crashing, Release::Missing]);
    let release = pick(rng, &[Release::Good(1), Release::Good(2), Release::Good(2), bad]);
    let (image, members, gibibytes) = manifest.etcd.unwrap_or((Release::Good(1), 3, 2));
    let member = Post::member(rng.usize(..members as usize));
    let (of_aggregators, pairs) = manifest.aggregators.unwrap_or((Release::Good(1), 1));
    match rng.u32(..40) {
        // Until a revision has completed, nothing tells which etcd the cluster ran on.
        0..8 if manifest.etcd.is_none() && world.cluster.status.iter().all(|it| it.history.is_empty()) => Vec::new(),
        0..8 if manifest.etcd.is_none() => {
            [edit(Edit::Etcd(image, 3, 2)), Incident::MoveEtcd][..rng.usize(1..=2)].into()
        }
        0..4 => vec![edit(Edit::Etcd(release, members, gibibytes))],
        4..7 => vec![edit(Edit::Etcd(image, pick(rng, &[1, 3, 5]), gibibytes))],
        7 => vec![edit(Edit::Etcd(image, members, 5 - gibibytes))],
        8..11 => vec![edit(Edit::Aggregators(Some((release, pairs)))), approve],
        11..14 => vec![edit(Edit::Aggregators(Some((of_aggregators, rng.u32(1..=3))))), approve],
        14 => vec![edit(Edit::Aggregators(None)), approve],
        15..18 => vec![edit(Edit::Release(release)), approve],
        18 | 19 => vec![edit(Edit::Resize { group: seat.group, size: rng.u32(1..=2) })],
        20 | 21 => vec![Incident::Fault(pick(rng, &[Fault::DeletePod(seat), Fault::LoseVolume(seat)]))],
        22 => vec![pick(rng, &[edit(Edit::Frozen(!manifest.frozen)), Incident::Pause, Incident::DeleteCluster])],
        23..26 => vec![fault(pick(
            rng,
            &[TierFault::DeletePod(post), TierFault::CrashProcess(post), TierFault::DeleteSet(post)],
        ))],
        26 | 27 => vec![fault(pick(rng, &[TierFault::GoAway(post), TierFault::GoAway(post), TierFault::ComeBack]))],
        _ if !world.uses_managed_etcd() => vec![Incident::EvictFromTier(post)],
        28..33 => {
            use TierFault::{ConsentToReplace, DamageDatabase, DeleteClaim, Fill, LoseVolume, WipeDisk};
            vec![fault(pick(
                rng,
                &[LoseVolume, LoseVolume, DeleteClaim, WipeDisk, DamageDatabase, Fill, ConsentToReplace],
            )(member))]
        }
        33..37 => (usize::from(rng.bool())..5).map(|index| fault(TierFault::LoseVolume(Post::member(index)))).collect(),
        37 => vec![fault(if rng.bool() {
            TierFault::DeleteRecord
        } else {
            TierFault::DeleteSecret { of_members: rng.bool() }
        })],
        _ => vec![Incident::EvictFromTier(post)],
    }
}
