//! What `spec.rollout` promises: a pause holds, a release that fails its analysis gets no further than its first
//! step, and a rollback goes only to what has run everywhere.

use m3db_operator::api::{Steering, names};
use m3db_operator::plan::{Action, Kind};

use super::{Rule, Verdict, Write};
use crate::incident::Incident;
use crate::manifest::{GROUPS, Release};
use crate::policy::Steps;
use crate::world::{Pod, Seat, World, group_of_set};

#[derive(Clone, Default)]
pub(super) struct Steered {
    last_unpaused: u64,
    /// For each group, when its template was last written.
    pub last_template: [u64; GROUPS.len()],
    was_promoted: bool,
    was_aborted: bool,
    /// After a failure, a retry or a promote approves every group.
    pub was_taken_up: bool,
    /// The releases that every pod has had at once.
    proven: Vec<Release>,
}

impl Steered {
    pub fn before_incident(&mut self, incident: Incident) {
        if let Incident::Steer(request) = incident {
            self.was_promoted |= matches!(request, Steering::Promote | Steering::PromoteAll);
            self.was_aborted |= request == Steering::Abort;
            self.was_taken_up |= request != Steering::Abort;
        }
    }

    pub fn after_step(&mut self, world: &World, step: u64) {
        if world.cluster.annotation(names::PAUSED).is_none() {
            self.last_unpaused = step;
        }
        let mut releases = world.sets.iter().flatten().map(|set| set.release);
        if let Some(first) = releases.next().filter(|first| !self.proven.contains(first))
            && releases.all(|release| release == first)
            && world
                .seats()
                .filter_map(|seat| world.pod(seat))
                .all(|it| it.release == first || it.view.meta.is_deleting)
        {
            self.proven.push(first);
        }
    }
}

impl Write<'_> {
    /// Whether it renders from another spec than the one that the user had written.
    pub(super) fn is_rollback(&self) -> bool {
        let rollout = self.from.cluster.status.as_ref().and_then(|status| status.rollout.as_ref());
        matches!((self.action, rollout), (Action::WriteTemplate { template, .. }, Some(of))
            if of.phase.is_rollback() && of.revision != template.revision)
    }

    pub(super) fn follows_the_course(&self) -> Verdict {
        let (world, steered) = (self.world, &self.checker.steered);
        let require = |holds, why| self.require(Rule::OnlyWhatIsApproved, holds, why);
        let has_regression = |group: usize| {
            world.sets[group].as_ref().is_some_and(|set| set.release == Release::REGRESSING && set.is_from_rollout)
        };
        let is_vouched_for = steered.was_promoted || steered.proven.contains(&Release::REGRESSING);
        match self.action {
            Action::WriteTemplate { target, .. } if self.is_rollback() && group_of_set(&target.name).is_some() => {
                require(steered.was_aborted || world.manifest.policy.rolls_back, "in a rollback that nobody asked for")
            }
            Action::Delete { target, .. } if target.kind == Kind::Pod && self.checker.was_bootstrapped(self.began) => {
                let Some(seat) = Seat::of(target).filter(|seat| self.is_rollout_of(*seat)) else { return Ok(()) };
                // Another operator may have added it since.
                let placement = self.from.topology.iter().find_map(|topology| topology.placement.as_ref());
                let id = world.pod(seat).and_then(|pod| pod.view.identity());
                let was_member = placement.zip(id).is_some_and(|(placement, id)| placement.instances.contains_key(id));
                let is_repair = world.uses_managed_etcd() && self.from.cluster.restored_at().is_some();
                require(
                    is_repair || !was_member || steered.last_unpaused + 1 >= self.began,
                    "though the rollout is paused",
                )?;
                let is_current = |seat: Seat, pod: &Pod| {
                    world.sets[seat.group].as_ref().is_some_and(|set| set.revision == pod.view.revision)
                };
                let is_canary = |other: &Seat| {
                    let is_known =
                        |pod: &&Pod| self.from.objects.pods.iter().any(|it| it.meta.uid == pod.view.meta.uid);
                    let pod = world.pod(*other).filter(is_known).filter(|pod| is_current(*other, pod));
                    let is_counted =
                        world.sets[other.group].iter().any(|set| other.ordinal < set.view.replicas as usize);
                    let has_config = |pod: &Pod| self.from.desired.iter().any(|it| it.config.copy == pod.view.config);
                    // A group that had the release before this rollout began is no part of it.
                    let last_edit = self.checker.manifests.last().map(|(step, _)| *step);
                    let is_part =
                        Some(steered.last_template[other.group]) > last_edit.max(self.checker.bootstrapped_since);
                    is_part
                        && self.checker.last_turn[other.group] > steered.last_template[other.group]
                        && is_counted
                        && has_regression(other.group)
                        && pod.is_some_and(has_config)
                };
                let spreads =
                    has_regression(seat.group) && world.pod(seat).is_some_and(|it| it.release != Release::REGRESSING);
                let is_beyond_first_step = match world.manifest.policy.steps {
                    Steps::None | Steps::Background => false,
                    Steps::Canary | Steps::Manual => world.seats().any(|other| is_canary(&other)),
                    Steps::ByGroup => (0..world.sets.len()).filter(|group| *group != seat.group).any(|group| {
                        let mut seats =
                            world.seats().filter(|it| it.group == group && world.pod(*it).is_some()).peekable();
                        seats.peek().is_some() && seats.all(|it| is_canary(&it))
                    }),
                };
                let is_excused = is_vouched_for || self.was_overtaken_by_fault() || self.checker.was_edited_by_hand;
                require(!spreads || !is_beyond_first_step || is_excused, "beyond a step that the release cannot pass")
            }
            _ => Ok(()),
        }
    }
}
