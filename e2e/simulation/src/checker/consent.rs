//! What `accept-data-loss` covers: the losses that status showed when it was set.

use std::sync::Arc;

use m3db_operator::plan::view::VolumeCheck;

use super::Write;
use crate::world::{Member, Seat, World};

#[derive(Clone, Default)]
pub(super) struct Consents {
    /// For each time that the annotation was set: what status showed, and the last step at which it stood.
    given: Vec<(Vec<String>, u64)>,
    /// The members whose data Kubernetes shows to be gone, and since when.
    lost: Vec<(Arc<str>, u64)>,
}

fn is_visibly_lost(world: &World, member: &Member) -> bool {
    let place = world.at(member.seat);
    let recorded = match world.manifest.has_volumes {
        true => place.claim.as_ref().and_then(|claim| claim.view.identity()),
        false => place.pod.as_ref().and_then(|pod| pod.view.identity()),
    };
    let has_failed = place.pod.as_ref().is_some_and(|it| it.view.check == VolumeCheck::Failed && it.view.defaults > 0);
    !member.is_closed
        && member.available & world.written != 0
        && world.data_of(member) == 0
        && (recorded != Some(&member.id) || has_failed)
}

impl Consents {
    pub fn give(&mut self, world: &World, step: u64) {
        if !world.accepts_data_loss() {
            self.given.push((world.cluster.status.iter().flat_map(|status| status.losses.clone()).collect(), step));
        }
    }

    pub fn after_step(&mut self, world: &World, step: u64) {
        if let Some((_, until)) = self.given.last_mut().filter(|_| world.accepts_data_loss()) {
            *until = step;
        }
        let is_known = world.etcd.placement.is_some() && world.etcd.older_members.is_none();
        let lost = world.etcd.members.iter().filter(|member| is_known && is_visibly_lost(world, member));
        let since = |member: &Member| self.lost.iter().find(|(id, _)| *id == member.id).map_or(step, |it| it.1);
        self.lost = lost.map(|member| (member.id.clone(), since(member))).collect();
    }
}

impl Write<'_> {
    /// Whether a consent stood while it was planned that covers this, and every loss that there was to see.
    pub(super) fn has_consent_to_lose(&self, also: Option<&str>) -> bool {
        let consents = &self.checker.consents;
        let lost = consents.lost.iter().filter(|(_, since)| *since < self.began).map(|(id, _)| &**id);
        let covers = |shown: &[String]| lost.clone().chain(also).all(|loss| shown.iter().any(|it| it == loss));
        let mut standing = consents.given.iter().filter(|(shown, until)| !shown.is_empty() && until + 1 >= self.began);
        self.world.is_deleting() || standing.any(|(shown, _)| covers(shown))
    }

    pub(super) fn has_consent(&self) -> bool {
        self.has_consent_to_lose(None)
    }

    pub(super) fn has_consent_for(&self, seat: Seat) -> bool {
        let mut members = self.world.etcd.members.iter().filter(|member| member.seat == seat && !member.is_closed);
        self.has_consent_to_lose(members.next().map(|member| &*member.id))
            || self.has_consent_to_lose(Some("placement"))
    }
}
