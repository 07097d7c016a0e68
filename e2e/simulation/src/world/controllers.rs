//! The StatefulSet controller, the scheduler, claim protection and the collector of pods without a Node.

use m3db_operator::api::names;
use m3db_operator::plan::view::{ClaimView, Fault, FaultKind, PodView, VolumeCheck};
use m3db_operator::render::metadata::Marks;

use super::{Claim, Disk, Event, ORDINALS, Pod, Seat, Set, Source, World};
use crate::manifest::Release;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    CreateClaim,
    CreatePod,
    DeleteSurplus,
    Schedule,
    RefuseToSchedule,
    ReleaseClaim,
    ExpandVolume,
    CollectPod,
}

impl World {
    pub(super) fn controllers_due(&self, events: &mut Vec<Event>) {
        for (group, set) in self.sets.iter().enumerate() {
            match set {
                Some(set) if set.view.update_revision.is_none() => events.push(Event::ObserveSet(group)),
                Some(set) => self.set_due(group, set, events),
                None => {}
            }
        }
        for seat in self.seats() {
            let place = self.at(seat);
            let machine = place.pod.as_ref().and_then(|pod| pod.view.machine.as_ref());
            let mut push = |step| events.push(Event::Controller(seat, step));
            if machine.is_none() && place.claim.as_ref().is_some_and(|claim| claim.view.meta.is_deleting) {
                push(Step::ReleaseClaim);
            }
            if place.claim.as_ref().is_some_and(|claim| claim.view.capacity < claim.view.requested) {
                push(Step::ExpandVolume);
            }
            match (&place.pod, machine) {
                (Some(pod), None) if self.fits(seat, pod) => push(Step::Schedule),
                (Some(pod), None) if pod.view.fault.is_none() => push(Step::RefuseToSchedule),
                (_, Some(name)) if self.dead_machine(name).is_some_and(|it| it.is_absent) => push(Step::CollectPod),
                _ => {}
            }
        }
    }

    fn set_due(&self, group: usize, set: &Set, events: &mut Vec<Event>) {
        let (replicas, is_ordered) = (set.view.replicas as usize, !set.view.fixed.parallel);
        for seat in (0..replicas).map(|ordinal| Seat { group, ordinal }) {
            let place = self.at(seat);
            let lacks_claim = set.view.fixed.volume.is_some() && place.claim.is_none();
            match &place.pod {
                None if lacks_claim => events.push(Event::Controller(seat, Step::CreateClaim)),
                None => events.push(Event::Controller(seat, Step::CreatePod)),
                Some(_) if lacks_claim && self.platform.remakes_claims => {
                    events.push(Event::Controller(seat, Step::CreateClaim));
                }
                Some(_) => {}
            }
            if is_ordered && !place.pod.as_ref().is_some_and(|pod| pod.view.is_ready && !pod.view.meta.is_deleting) {
                return;
            }
        }
        for seat in (replicas..ORDINALS).rev().map(|ordinal| Seat { group, ordinal }) {
            let Some(pod) = self.pod(seat) else { continue };
            if !pod.view.meta.is_deleting {
                events.push(Event::Controller(seat, Step::DeleteSurplus));
            }
            if is_ordered {
                return;
            }
        }
    }

    fn fits(&self, seat: Seat, pod: &Pod) -> bool {
        let is_usable = |claim: &Claim| {
            !claim.view.meta.is_deleting && claim.machine.as_ref().is_none_or(|name| self.dead_machine(name).is_none())
        };
        pod.release != Release::Unschedulable
            && self.full_group != Some(seat.group)
            && (pod.scratch.is_some() || self.at(seat).claim.as_ref().is_some_and(is_usable))
    }

    pub(super) fn observe_set(&mut self, group: usize) {
        let revision = self.sets[group].as_ref().map(|set| set.revision.clone());
        self.edit_set(group, |set| set.update_revision = revision);
    }

    pub(super) fn controller_step(&mut self, seat: Seat, step: Step) {
        match step {
            Step::CreateClaim => self.create_claim(seat, Some("new"), Disk::default()),
            Step::CreatePod => self.create_pod(seat),
            Step::DeleteSurplus => self.delete_pod(seat, false),
            Step::Schedule => self.schedule(seat),
            Step::RefuseToSchedule => self.edit_pod(seat, |pod| {
                pod.fault = Some(Fault { kind: FaultKind::Unschedulable, message: "no machine fits".into() });
            }),
            Step::ReleaseClaim => {
                self.touch(Source::Claims);
                self.at_mut(seat).claim = None;
            }
            Step::ExpandVolume => self.edit_claim(seat, |claim| claim.capacity = claim.requested),
            Step::CollectPod => self.delete_pod(seat, true),
        }
    }

    pub fn create_claim(&mut self, seat: Seat, state: Option<&str>, disk: Disk) {
        let marks = Marks {
            labels: self.sets[seat.group].as_ref().map(|set| set.view.selector.clone()).unwrap_or_default(),
            annotations: state.map(|state| (names::VOLUME_STATE, state)).into_iter().collect(),
        };
        let meta = self.new_meta(Source::Claims, format!("{}-{seat}", names::DATA_VOLUME), marks);
        let volume = self.sets[seat.group].as_ref().and_then(|set| set.view.fixed.volume.clone()).unwrap_or_default();
        let (class, size) = (volume.storage_class, volume.millibytes);
        let view = ClaimView { meta, class, requested: size, capacity: size, ..Default::default() };
        self.at_mut(seat).claim = Some(Claim { view: view.into(), disk, machine: None });
    }

    fn create_pod(&mut self, seat: Seat) {
        let Some(set) = self.sets[seat.group].clone() else { return };
        let group = set.view.meta.group().map(|group| (names::ISOLATION_GROUP, group));
        let sends = set.view.uses_aggregators().then_some((names::USES_AGGREGATORS, "true"));
        let marks = Marks { labels: group.into_iter().collect(), annotations: sends.into_iter().collect() };
        let view = PodView {
            meta: self.new_meta(Source::Pods, seat.to_string(), marks),
            revision: set.revision,
            config: set.view.config.clone(),
            since: self.now,
            check: VolumeCheck::Pending,
            defaults: set.view.defaults,
            restarts_on_request: set.view.restarts_on_request,
            ..Default::default()
        };
        self.at_mut(seat).pod = Some(Pod {
            view: view.into(),
            release: set.release,
            is_from_rollout: set.is_from_rollout,
            scratch: set.view.fixed.volume.is_none().then(Disk::default),
            has_passed_init: false,
            process: None,
            was_misled: false,
            is_being_evicted: false,
        });
    }

    fn schedule(&mut self, seat: Seat) {
        let is_local = self.platform.has_local_volumes;
        let place = self.at_mut(seat);
        let mut machine = format!("m{}{}.{}", seat.group, seat.ordinal, place.moves);
        if let Some(claim) = &mut place.claim {
            if is_local {
                machine = claim.machine.get_or_insert(machine).clone();
            }
            if !claim.view.is_bound {
                self.edit_claim(seat, |claim| claim.is_bound = true);
            }
        }
        self.edit_pod(seat, |pod| (pod.machine, pod.fault) = (Some(machine), None));
    }
}
