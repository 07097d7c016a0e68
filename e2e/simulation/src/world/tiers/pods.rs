//! What Kubernetes does for these pods, and the eviction API.

use std::sync::Arc;

use m3db_operator::api::{Tier, names};
use m3db_operator::plan::view::{Fault, FaultKind, PodView, SetView, VolumeCheck};

use super::Post;
use crate::manifest::{CLUSTER, Release};
use crate::world::{Event, Source, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    ObserveSet,
    CreatePod,
    Schedule,
    Fail(FaultKind),
    FindNoData,
    Start,
    RemovePod,
    ReleaseClaim,
    Elect,
}

impl World {
    pub(in crate::world) fn tiers_due(&self, events: &mut Vec<Event>) {
        for (post, place) in &self.tiers.places {
            let mut push = |step| events.push(Event::Tier(*post, step));
            match (&place.set, &place.pod) {
                (Some((set, _)), _) if set.update_revision.is_none() => push(Step::ObserveSet),
                (Some(_), None) => push(Step::CreatePod),
                _ => {}
            }
            let is_held = place.pod.as_ref().is_some_and(|(pod, _)| pod.machine.is_some());
            if !is_held && place.claim.as_ref().is_some_and(|claim| claim.meta.is_deleting) {
                push(Step::ReleaseClaim);
            }
            let Some((pod, release)) = &place.pod else { continue };
            let has_claim = post.tier() != Tier::Etcd || place.claim.as_ref().is_some_and(|it| !it.meta.is_deleting);
            let next = match () {
                () if pod.machine.is_none() && has_claim && *release != Release::Unschedulable && !place.is_away => {
                    Some(Step::Schedule)
                }
                () if pod.machine.is_none() => Some(Step::Fail(FaultKind::Unschedulable)),
                () if place.is_away => None,
                () if pod.meta.is_deleting => Some(Step::RemovePod),
                () if pod.is_running => self.election_is_due(*post).then_some(Step::Elect),
                () if *release == Release::Unpullable => Some(Step::Fail(FaultKind::ImagePull)),
                () if !release.is_good() => Some(Step::Fail(FaultKind::CrashLoop)),
                () if post.tier() == Tier::Etcd => self.start_of_member(*post),
                () => self.start_of_aggregator(pod),
            };
            let is_shown = |step: &Step| match step {
                Step::Fail(kind) => pod.fault.as_ref().is_some_and(|fault| fault.kind == *kind),
                Step::FindNoData => pod.check == VolumeCheck::Failed,
                _ => false,
            };
            next.filter(|step| !is_shown(step)).into_iter().for_each(push);
        }
    }

    pub(in crate::world) fn tier_step(&mut self, post: Post, step: Step) {
        let now = self.now;
        let fail = |pod: &mut PodView, kind| pod.fault = Some(Fault { kind, message: "it fails".into() });
        match step {
            Step::ObserveSet => self.edit_tier_set(post, |set| set.update_revision = Some(set.generation.to_string())),
            Step::CreatePod => {
                let Some((set, release)) = self.tiers.at(post).set.clone() else { return };
                let meta = self.new_meta(Source::Pods, post.to_string(), set.template_marks.clone());
                let pod = PodView { meta, config: set.config.clone(), since: now, ..Default::default() };
                self.tiers.at(post).pod = Some((pod.into(), release));
            }
            Step::Schedule => {
                self.touch(Source::Claims);
                self.tiers.at(post).claim.iter_mut().for_each(|claim| Arc::make_mut(claim).is_bound = true);
                self.edit_tier_pod(post, |pod| (pod.machine, pod.fault) = (Some(format!("of-{post}")), None));
            }
            Step::Fail(kind) => self.edit_tier_pod(post, |pod| fail(pod, kind)),
            Step::FindNoData => self.edit_tier_pod(post, |pod| {
                pod.check = VolumeCheck::Failed;
                fail(pod, FaultKind::CrashLoop);
            }),
            Step::Start => {
                if post.tier() == Tier::Etcd {
                    self.start_member(post)
                } else {
                    self.start_aggregator(post)
                }
                self.edit_tier_pod(post, |pod| {
                    pod.restarts += i32::from(pod.started != 0);
                    (pod.is_running, pod.started, pod.fault, pod.check) = (true, now, None, VolumeCheck::Absent);
                });
            }
            Step::RemovePod => self.remove_tier_pod(post),
            Step::ReleaseClaim => {
                self.touch(Source::Claims);
                let place = self.tiers.at(post);
                (place.claim, place.data, place.is_damaged, place.is_away) = (None, None, false, false);
            }
            Step::Elect => {
                self.touch(Source::Pods);
                self.tiers.at(post).leads = true;
            }
        }
    }

    pub(super) fn edit_tier_set(&mut self, post: Post, edit: impl FnOnce(&mut SetView)) {
        let version = self.touch(Source::Sets);
        if let Some(set) = self.tiers.at(post).set.as_mut().map(|(set, _)| Arc::make_mut(set)) {
            set.meta.version = version;
            edit(set);
        }
    }

    pub(super) fn edit_tier_pod(&mut self, post: Post, edit: impl FnOnce(&mut PodView)) {
        let (version, now, place) = (self.touch(Source::Pods), self.now, self.tiers.at(post));
        let Some(pod) = place.pod.as_mut().map(|(pod, _)| Arc::make_mut(pod)) else { return };
        pod.meta.version = version;
        edit(pod);
        let is_ready = pod.is_running && pod.gate_opened_for.is_some() && !place.is_away;
        pod.since = if pod.is_ready == is_ready { pod.since } else { now };
        (pod.is_ready, pod.was_ever_ready) = (is_ready, pod.was_ever_ready || is_ready);
        place.leads &= pod.is_running && !pod.meta.is_deleting && !place.is_away;
    }

    pub(super) fn remove_tier_pod(&mut self, post: Post) {
        self.touch(Source::Pods);
        (self.tiers.at(post).pod, self.tiers.at(post).leads) = (None, false);
    }

    pub(super) fn delete_tier_pod(&mut self, post: Post) {
        match self.tiers.pod(post).is_some_and(|pod| pod.machine.is_some()) {
            true => self.edit_tier_pod(post, |pod| pod.meta.is_deleting = true),
            false => self.remove_tier_pod(post),
        }
    }

    pub fn tier_budget(&self, post: Post) -> Option<u32> {
        let name = match post.tier() {
            Tier::Etcd => names::etcd_service(CLUSTER),
            _ => names::aggregator_budget(CLUSTER, post.pair() as u32),
        };
        self.tiers.budgets.iter().find(|it| it.meta.name == name)?.min_available
    }

    /// Returns whether it is admitted.
    pub fn evict_from_tier(&mut self, post: Post) -> bool {
        let Some(pod) = self.tiers.pod(post) else { return false };
        let is_peer =
            |other: &Post| other.tier() == post.tier() && (post.tier() == Tier::Etcd || other.pair() == post.pair());
        let others = self.tiers.places.keys().filter(|other| is_peer(other) && **other != post);
        let healthy =
            others.filter_map(|it| self.tiers.pod(*it)).filter(|it| it.is_ready && !it.meta.is_deleting).count();
        let is_admitted = pod.started == 0 || self.tier_budget(post).is_none_or(|least| healthy as u32 >= least);
        if is_admitted {
            self.delete_tier_pod(post);
        }
        is_admitted
    }
}
