//! Somebody who reads the status and follows its advice, and does nothing else.

use m3db_operator::api::{Blocker, Gate, Remedy, Steering, condition};

use crate::checker::{Rule, Verdict};
use crate::incident::{Fault, Incident};
use crate::manifest::{CLASSES, Edit, Release};
use crate::simulation::{Pace, Simulation};
use crate::world::{Post, Seat, TierFault, World, group_of_set};

const MOST_VISITS: usize = 24;
const APPROVE: Incident = Incident::Approve { group: None, at_once: 3 };

impl Simulation {
    /// The cluster must come to rest, and at each rest be Ready, be gone, or name a way forward that works.
    pub fn see_through(&mut self, pace: Pace) -> Verdict {
        for _ in 0..MOST_VISITS {
            self.settle(pace)?;
            if self.stage.world.has_unnoticed_machine() && self.status().is_some() {
                self.inflict(Incident::Fault(Fault::MachinesAreNoticed))?;
                continue;
            }
            // No coordinator shows the bootstrap level, so it is set back only once etcd can be reached.
            if self.stage.world.is_cut_off && self.stage.world.etcd.needs_one_peer() && self.status().is_some() {
                self.inflict(Incident::Fault(Fault::CutOffFromEtcd(false)))?;
                continue;
            }
            let Some(status) = self.status().filter(|status| !status.is_true(condition::READY)) else { return Ok(()) };
            match next_remedies(&self.stage.world, &status.blockers, status.is_true(condition::STALLED)) {
                Some(remedies) => remedies.into_iter().try_for_each(|remedy| self.inflict(remedy))?,
                None => return Rule::ComesToRest.broken("the cluster waits for ever, and names no way out"),
            }
        }
        Rule::ComesToRest.broken("following the advice does not make the cluster Ready")
    }
}

/// The first blocker's advice; but a rollout is held for a reason, which has to go before it does.
fn next_remedies(world: &World, blockers: &[Blocker], is_stalled: bool) -> Option<Vec<Incident>> {
    let is_any = |remedies: &Vec<Incident>| !remedies.is_empty();
    let mut others = blockers.iter().filter(|it| steering(world, it).is_none());
    let remedy = |blocker| remedies(world, blocker, is_stalled);
    let is_cause = |it: &&Blocker| ![Gate::UpdateApproved, Gate::ResizeApproved].map(Gate::name).contains(&&*it.gate);
    let is_only_paused = world.manifest.release.is_good() && blockers.first()?.gate == Gate::NotPaused.name();
    match blockers.iter().filter_map(|it| steering(world, it)).find(is_any) {
        Some(steering) if is_only_paused => Some(steering),
        Some(steering) => others.filter(is_cause).map(remedy).find(is_any).or(Some(steering)),
        None => others.next().map(remedy).filter(is_any),
    }
}

/// `None` for a gate that is not a rollout's own.
fn steering(world: &World, blocker: &Blocker) -> Option<Vec<Incident>> {
    let can_pass = world.manifest.release.is_good() && world.manifest.release != Release::REGRESSING;
    Some(match Gate::named(&blocker.gate)? {
        Gate::RolloutNotFailed | Gate::NotRolledBack if can_pass => vec![Incident::Steer(Steering::Retry)],
        Gate::RolloutNotFailed | Gate::NotRolledBack => vec![Incident::Edit(Edit::Release(Release::Good(9))), APPROVE],
        Gate::Promoted | Gate::NotPaused => vec![Incident::Steer(Steering::Promote)],
        Gate::ProgressMade => Vec::new(),
        _ => return None,
    })
}

fn remedies(world: &World, blocker: &Blocker, is_stalled: bool) -> Vec<Incident> {
    let seat = blocker.object.split_once('/').and_then(|(_, name)| Seat::named(name));
    let post = blocker.object.strip_prefix("pod/").and_then(Post::named);
    let good_image = Incident::Edit(Edit::Release(Release::Good(9)));
    let releases = || world.seats().filter_map(|seat| Some(world.pod(seat)?.release));
    let is_stranded = |seat: Seat| {
        let machine = world.at(seat).claim.as_ref().and_then(|claim| claim.machine.as_ref());
        machine.is_some_and(|name| world.dead_machine(name).is_some())
            && world.pod(seat).is_some_and(|pod| !pod.view.has_replace_consent())
    };
    // Guarantee 4 reaches a pod that hangs only if a rollout started it.
    let hangs_unaided =
        |seat: &Seat| world.pod(*seat).is_some_and(|it| it.release == Release::Hanging && !it.is_from_rollout);
    let recreations = world.seats().filter(hangs_unaided).map(|it| Fault::DeleteSet { group: it.group, orphan: false });
    let correction = || {
        let edit = (!world.manifest.release.is_good()).then_some(good_image);
        edit.into_iter().chain([APPROVE]).chain(recreations.map(Incident::Fault)).collect()
    };
    let rollout = world.cluster.status.as_ref().and_then(|status| status.rollout.as_ref());
    // Approving a rollout that has failed does nothing, so here the way out is a retry or another spec.
    let is_stopped =
        rollout.is_some_and(|it| it.phase.has_failed() && !it.revision.is_empty()) && !world.manifest.frozen;
    let is_recorded = |seat| {
        world
            .at(seat)
            .claim
            .iter()
            .any(|it| it.view.meta.annotation(m3db_operator::api::names::VOLUME_STATE) == Some("member"))
    };
    match Gate::named(&blocker.gate) {
        Some(Gate::LegacyOperatorStopped) => vec![Incident::Fault(Fault::LegacyOperator(false))],
        Some(Gate::SpecValid | Gate::PodNotBroken) if blocker.advice.contains("spec.coordinator") => {
            vec![Incident::Edit(Edit::Coordinators(Some((Release::Good(9), 2))))]
        }
        Some(Gate::SpecValid | Gate::PodNotBroken) if blocker.advice.contains("spec.etcd") => {
            let edit = |(_, members, gibibytes)| Incident::Edit(Edit::Etcd(Release::Good(9), members, gibibytes));
            let replace = post.filter(|_| blocker.remedy == Remedy::Replace).map(TierFault::ConsentToReplace);
            let replace = replace.map(|it| Incident::Fault(Fault::Tier(it)));
            world.manifest.etcd.filter(|it| !it.0.is_good()).map(edit).or(replace).into_iter().collect()
        }
        Some(Gate::SpecValid | Gate::PodNotBroken) if blocker.advice.contains("spec.aggregator") => {
            let edit = |(_, pairs)| Incident::Edit(Edit::Aggregators(Some((Release::Good(9), pairs))));
            world.manifest.aggregators.filter(|it| !it.0.is_good()).map(edit).into_iter().collect()
        }
        Some(Gate::EtcdHasQuorum) if world.manifest.frozen => vec![Incident::Edit(Edit::Frozen(false))],
        Some(Gate::EtcdHasQuorum) if is_stalled => {
            let pod = blocker.advice.split_once("pod/").and_then(|(_, rest)| Post::named(rest));
            pod.map(|post| Incident::Fault(Fault::Tier(TierFault::ConsentToReplace(post)))).into_iter().collect()
        }
        Some(Gate::EtcdMoveConsented) if blocker.remedy == Remedy::MoveEtcd => vec![Incident::MoveEtcd],
        Some(Gate::EtcdMoveConsented) if blocker.object == "spec.aggregator" => {
            vec![Incident::Edit(Edit::Aggregators(None))]
        }
        Some(Gate::PlacementExists) if blocker.remedy == Remedy::Restore && blocker.message.contains("rebuilt") => {
            vec![Incident::Restore]
        }
        Some(Gate::SpecValid) => vec![good_image],
        Some(Gate::WriteAccepted | Gate::TopologyKnown | Gate::CopyMatchesVolumes) if world.is_cut_off => {
            vec![Incident::Fault(Fault::CutOffFromEtcd(false))]
        }
        Some(Gate::WriteAccepted) if is_stalled && world.refused.is_some() => {
            vec![Incident::Fault(Fault::Refuse(None)), Incident::Touch]
        }
        // Back to what the sets have.
        Some(Gate::VolumesMatchSpec | Gate::StorageClassFits) => {
            let sets = || world.sets.iter().flatten().map(|set| &set.view);
            let size = sets().filter_map(|set| set.volume_size.trim_end_matches("Gi").parse().ok()).max().unwrap_or(1);
            let class = sets().next().and_then(|set| CLASSES.into_iter().find(|it| set.approved_class() == Some(it)));
            match (size == world.manifest.gibibytes, class.filter(|it| *it != world.manifest.class)) {
                (_, Some(class)) => vec![Incident::Edit(Edit::Class(class))],
                (false, None) => vec![Incident::Edit(Edit::VolumeSize(size))],
                (true, None) => vec![Incident::Fault(Fault::ClassesExpand)],
            }
        }
        Some(Gate::WriteAccepted) if blocker.message.contains("does not support resize") => {
            vec![Incident::Fault(Fault::ClassesExpand), Incident::Touch]
        }
        Some(Gate::WriteAccepted) if is_stalled => vec![Incident::Touch],
        Some(Gate::NotFrozen) => vec![Incident::Edit(Edit::Frozen(false))],
        Some(Gate::ScaleDownAllowed) => vec![Incident::Edit(Edit::PreventScaleDown(false))],
        Some(Gate::UpdateApproved | Gate::ResizeApproved | Gate::NamespaceErased) => vec![APPROVE],
        // Without a mark of its own in sight, a cluster that has lost every pod may have nothing to know its keys by.
        Some(Gate::KeysAreOurs)
            if world.is_inherited
                || world.is_cut_off
                || (world.etcd.owner.token.is_empty() && !world.seats().any(is_recorded)) =>
        {
            vec![Incident::TakeOverKeys]
        }
        Some(Gate::CopyMatchesVolumes) if !world.accepts_data_loss() => vec![Incident::AcceptDataLoss],
        Some(Gate::RetentionConsented) => vec![Incident::ConsentToShorten],
        Some(Gate::RefillsLast) => group_of_set(&blocker.object).map(Incident::RetryRefills).into_iter().collect(),
        Some(Gate::PlacementIsCurrent) if blocker.remedy == Remedy::Restore => vec![Incident::Restore],
        Some(Gate::PodNotBroken) if blocker.message.contains("cannot use its volume") => {
            vec![Incident::Fault(Fault::UnlockVolumes)]
        }
        Some(Gate::PlacementMatchesSpec) => {
            world.etcd.placement.iter().map(|placement| Incident::Edit(Edit::Shards(placement.num_shards))).collect()
        }
        Some(
            Gate::PlacementExists
            | Gate::PlacementIsCurrent
            | Gate::MajoritySurvives
            | Gate::OneGroupLost
            | Gate::DataCanBeRefilled,
        ) if is_stalled && !world.accepts_data_loss() => {
            vec![Incident::AcceptDataLoss]
        }
        Some(Gate::MachinePresent) => seat.map(Incident::ConsentToReplace).into_iter().collect(),
        Some(Gate::NoLeftoverVolume) => {
            seat.map(|seat| Incident::Fault(Fault::DeleteClaim(seat))).into_iter().collect()
        }
        Some(Gate::PodNotBroken) if is_stalled && world.full_group.is_some() => {
            vec![Incident::Fault(Fault::FillGroup(None))]
        }
        Some(Gate::PodNotBroken)
            if is_stalled && seat.is_some_and(is_stranded) && blocker.advice.contains("replace=true") =>
        {
            seat.map(Incident::ConsentToReplace).into_iter().collect()
        }
        Some(Gate::PodNotBroken) if is_stalled && !is_stopped && releases().any(|release| !release.is_good()) => {
            correction()
        }
        // Nothing tells a node that hangs from one with a long bootstrap, so here a person has to lose patience.
        _ if releases().any(|release| release == Release::Hanging) && !is_stopped => match world.manifest.frozen {
            true => vec![Incident::Edit(Edit::Frozen(false))],
            false => correction(),
        },
        // One restart shows whether it helps, and for a node that hangs it does not.
        Some(Gate::LostShardsGivenUp) => {
            let seat = seat.filter(|seat| world.pod(*seat).is_some_and(|pod| pod.release != Release::Hanging));
            seat.map(|seat| Incident::Fault(Fault::CrashProcess(seat))).into_iter().collect()
        }
        Some(Gate::PodsCanBeCreated) => vec![Incident::Edit(Edit::ParallelPods)],
        _ => Vec::new(),
    }
}
