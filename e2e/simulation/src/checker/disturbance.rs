//! Guarantee 1: one group at a time.

use m3db_operator::api::names;
use m3db_operator::plan::{Action, Health, Kind, Object};
use m3db_operator::render::budget::Budget;

use super::{Checker, Rule, Verdict, Write, restarts_process};
use crate::manifest::GROUPS;
use crate::world::{Admission, ORDINALS, Seat, World, members_of};

const WAYS: [&str; 4] = ["is missing or stopping", "does not serve", "is unready", "has shards on the move"];

#[derive(Clone, Copy, Default)]
pub(super) struct Disturbance {
    /// Since when each of `WAYS` has held.
    since: [Option<u64>; WAYS.len()],
    /// When an operator or an eviction brought it about.
    caused: Option<u64>,
    unreached_since: Option<u64>,
    running_since: Option<u64>,
    /// When it last existed.
    last: u64,
    /// When the pod was last broken, or had yet to come up.
    last_troubled: u64,
}

impl Disturbance {
    fn way(&self, test: impl Fn(u64) -> bool) -> Option<&'static str> {
        self.since.iter().zip(WAYS).find(|(since, _)| since.is_some_and(&test)).map(|(_, way)| way)
    }

    pub(super) fn exists(&self) -> bool {
        self.way(|_| true).is_some()
    }

    pub(super) fn lasted(&self, began: u64) -> bool {
        self.way(|since| since < began).is_some()
    }

    pub(super) fn was_troubled(&self, began: u64) -> bool {
        self.last_troubled + 1 >= began
    }

    pub(super) fn was_moving(&self, began: u64) -> bool {
        self.since[3].is_some_and(|since| since < began)
    }

    pub(super) fn has_run_since(&self, began: u64) -> bool {
        self.running_since.is_some_and(|since| since < began)
    }

    /// How it is disturbed, if a read that began then had to see that, or a fence had to keep it from happening.
    pub(super) fn knowable(&self, began: u64) -> Option<&'static str> {
        self.way(|since| since < began || self.caused.is_some_and(|caused| caused >= began))
    }
}

fn hold(since: &mut Option<u64>, holds: bool, step: u64) {
    *since = holds.then(|| since.unwrap_or(step));
}

impl Checker {
    pub(super) fn track_disturbances(&mut self, world: &World, step: u64, is_deliberate: bool) {
        let mut now = [([false; WAYS.len()], false); GROUPS.len() * ORDINALS];
        for member in &world.etcd.members {
            let (pod, process) = (world.pod(member.seat), world.process_of(member));
            let (ways, is_unreached) = &mut now[member.seat.index()];
            ways[0] |=
                pod.is_none_or(|pod| pod.view.meta.is_deleting || pod.is_being_evicted || pod.is_asked_to_restart());
            ways[1] |= process.is_none() || world.health(member.seat) != Some(Health::Bootstrapped);
            ways[2] |= pod.is_none_or(|pod| !pod.view.is_ready);
            ways[3] |= !member.is_settled();
            *is_unreached |= process.is_some_and(|process| !process.is_connected);
        }
        self.disturbances.resize(world.sets.len() * ORDINALS, Disturbance::default());
        for ((record, (ways, is_unreached)), seat) in self.disturbances.iter_mut().zip(now).zip(world.seats()) {
            hold(&mut record.running_since, world.at(seat).process().is_some(), step);
            if world.pod(seat).is_some_and(|pod| pod.view.fault.is_some() || !pod.view.was_ever_ready) {
                record.last_troubled = step;
            }
            let existed = record.exists();
            record.since.iter_mut().zip(ways).for_each(|(since, holds)| hold(since, holds, step));
            hold(&mut record.unreached_since, is_unreached, step);
            if !ways.contains(&true) {
                record.caused = None;
                continue;
            }
            record.last = step;
            if world.etcd.placement.is_none() {
                // Without one, a node calls itself ready whatever its state.
                record.caused = None;
            } else if is_deliberate && !existed {
                record.caused = Some(step);
            }
        }
        let is_settled = || world.etcd.members.iter().all(|member| member.is_settled());
        let is_open_for_writes = || world.etcd.registry.namespaces.values().any(|options| options.is_ready());
        let is_bootstrapped = match world.etcd.placement {
            Some(_) => self.bootstrapped_since.is_some() || (is_settled() && is_open_for_writes()),
            // The consent is to start over.
            None => self.bootstrapped_since.is_some() && !world.accepts_data_loss(),
        };
        hold(&mut self.bootstrapped_since, is_bootstrapped, step);
    }

    /// From here on the group's trouble is a fault's doing.
    pub(super) fn excuse(&mut self, group: usize) {
        self.disturbances.iter_mut().skip(group * ORDINALS).take(ORDINALS).for_each(|record| record.caused = None);
    }

    /// The budget was all that showed an eviction that has yet to delete its pod.
    pub(super) fn excuse_evictions(&mut self, world: &World) {
        for (record, seat) in self.disturbances.iter_mut().zip(world.seats()) {
            if world.pod(seat).is_some_and(|pod| pod.is_being_evicted) {
                (record.since[0], record.caused) = (None, None);
            }
        }
    }

    pub(super) fn at(&self, seat: Seat) -> Disturbance {
        self.disturbances.get(seat.index()).copied().unwrap_or_default()
    }

    pub(super) fn was_whole(&self, world: &World, group: usize, began: u64) -> bool {
        self.was_bootstrapped(began) && world.seats().all(|seat| seat.group != group || self.at(seat).last + 1 < began)
    }

    pub(super) fn was_bootstrapped(&self, began: u64) -> bool {
        self.bootstrapped_since.is_some_and(|since| since < began)
    }

    fn none_outside(
        &self,
        world: &World,
        group: Option<usize>,
        what: impl Fn() -> String,
        way: impl Fn(Seat, &Disturbance) -> Option<&'static str>,
    ) -> Verdict {
        let mut others = world.seats().filter(|seat| Some(seat.group) != group && self.bootstrapped_since.is_some());
        match others.find_map(|seat| Some((seat, way(seat, &self.at(seat))?))) {
            Some((seat, way)) => Rule::OneGroupAtATime.broken(format!("{} while {seat} {way}", what())),
            None => Ok(()),
        }
    }

    /// A budget follows a fault only once the operator has seen it, so until rest only deliberate trouble counts.
    pub fn judge_eviction(&self, world: &World, seat: Seat, admission: Admission, is_at_rest: bool) -> Verdict {
        let is_member = world.etcd.members.iter().any(|member| member.seat == seat);
        if !is_member || matches!(admission, Admission::NotRunning | Admission::Unguarded) || world.is_deleting() {
            return Ok(());
        }
        let what = || format!("the budget admits the eviction of {seat}");
        self.none_outside(world, Some(seat.group), what, |_, it| it.way(|_| is_at_rest || it.caused.is_some()))
    }
}

impl Write<'_> {
    pub(super) fn keeps_to_one_group(&self) -> Verdict {
        let was_overtaken_by_deletion =
            self.world.is_deleting() && self.from.cluster.metadata.deletion_timestamp.is_none();
        if !self.checker.was_bootstrapped(self.began) || was_overtaken_by_deletion {
            return Ok(());
        }
        if let Action::Create(Object::Budget(budget)) | Action::UpdateBudget { budget, .. } = self.action
            && !matches!(budget, Budget::Closed | Budget::Sealed)
        {
            let spared = GROUPS.iter().position(|name| matches!(budget, Budget::Except(group) if group == name));
            let what = || format!("the operator went on to {}", self.action);
            return self.checker.none_outside(self.world, spared, what, |_, it| it.way(|since| since < self.began));
        }
        let groups = self.disturbed_groups();
        Rule::OneGroupAtATime.require(groups.len() < 2, || format!("it takes two groups to {}", self.action))?;
        groups.into_iter().try_for_each(|group| self.disturbs(group))
    }

    /// The groups in which it restarts a member or moves a shard, unless an exception covers that.
    pub(super) fn disturbed_groups(&self) -> Vec<usize> {
        let members = &self.world.etcd.members;
        let mut groups: Vec<_> = match self.action {
            Action::Delete { target, .. } if target.kind == Kind::Pod => {
                let seat = Seat::of(target).filter(|it| self.restarts_member(*it) && !self.may_go_out_of_turn(*it));
                seat.into_iter().map(|seat| seat.group).collect()
            }
            Action::Mark { target, .. } if restarts_process(self.action) => {
                Seat::of(target).into_iter().map(|seat| seat.group).collect()
            }
            Action::AddInstances(instances) => {
                instances.iter().filter_map(|it| GROUPS.iter().position(|name| *name == it.isolation_group)).collect()
            }
            Action::RemoveInstances(ids) => {
                members.iter().filter(|it| ids.iter().any(|id| *id == *it.id)).map(|it| it.seat.group).collect()
            }
            Action::WritePlacement { placement, .. } if !self.has_consent() => {
                let successors =
                    members_of(placement).into_iter().filter(|new| members.iter().all(|it| it.id != new.id));
                successors.map(|it| it.seat.group).collect()
            }
            _ => Vec::new(),
        };
        groups.dedup();
        groups
    }

    pub(super) fn restarts_member(&self, seat: Seat) -> bool {
        self.world.etcd.members.iter().any(|member| member.seat == seat)
            && self.world.pod(seat).is_some_and(|pod| !pod.view.meta.is_deleting)
    }

    /// Guarantee 4, and repairs that a person has consented to.
    pub(super) fn may_go_out_of_turn(&self, seat: Seat) -> bool {
        let Some(pod) = self.world.pod(seat) else { return true };
        let set = self.world.sets[seat.group].as_ref();
        let was_outdated = self.from.objects.sets.iter().any(|it| {
            Some(&it.meta.name) == set.map(|set| &set.view.meta.name)
                && it.update_revision.as_ref() != Some(&pod.view.revision)
        });
        let has_update = was_outdated || set.is_none_or(|set| set.revision != pod.view.revision);
        let is_broken = pod.view.fault.is_some();
        (has_update && (is_broken || !pod.view.was_ever_ready))
            || (is_broken && pod.view.machine.is_none())
            || (self.has_consent()
                && (self.is_repair(seat) || pod.view.meta.annotation(names::AWAITED_SHARD).is_some()))
    }

    /// Whether the pod is to be discarded, or no longer has a member's data.
    pub(super) fn is_repair(&self, seat: Seat) -> bool {
        let place = self.world.at(seat);
        let id = place.pod.as_ref().and_then(|pod| pod.view.identity());
        let has_own_data = |member: &crate::world::Member| {
            member.seat == seat
                && !member.is_closed
                && place.disk().is_some_and(|it| it.mark.as_ref() == Some(&member.id))
        };
        place.pod.as_ref().is_some_and(|pod| pod.view.meta.annotation(names::REPLACE).is_some())
            || !self.world.etcd.members.iter().any(has_own_data)
            || id.is_some_and(|id| self.world.etcd.members.iter().all(|member| *member.id != *id))
            || place.has_run_under_older_placement()
            || (place.process().is_none() && place.claim.as_ref().is_some_and(|claim| claim.view.meta.is_deleting))
    }

    fn disturbs(&self, group: usize) -> Verdict {
        let what = || format!("the operator went on to {}", self.action);
        let was_healthy = (0..self.world.sets.len()).all(|it| self.checker.was_whole(self.world, it, self.began));
        self.checker.none_outside(self.world, Some(group), what, |seat, it| {
            let is_unreached = was_healthy && it.unreached_since.is_some_and(|since| since < self.began);
            let had_its_turn = it.way(|_| self.checker.last_turn[seat.group] >= self.began);
            it.knowable(self.began).or(had_its_turn).or(is_unreached.then_some("is out of the coordinators' reach"))
        })
    }
}
