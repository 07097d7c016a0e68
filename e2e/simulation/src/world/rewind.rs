//! An etcd that is restored from a snapshot. Running nodes ignore it, and a node that starts believes it.

use std::sync::Arc;

use m3db_operator::api::names;
use m3db_operator::m3::namespace::Registry;
use m3db_operator::m3::placement::Placement;
use m3db_operator::plan::Owner;
use m3db_operator::plan::view::Held;
use m3db_operator::render::copy::{TopologyCopy, Versions};

use super::{Member, Seat, Shards, Source, World, members_of};

/// What a snapshot of etcd would hold.
#[derive(Clone)]
pub struct Moment {
    placement: Arc<Placement>,
    registry: Arc<Registry>,
    owner: Owner,
    versions: Versions,
}

impl World {
    pub fn copy(&self) -> Option<&TopologyCopy> {
        self.configs.iter().find_map(|config| match &config.held {
            Some(Held::Copy(saved)) => saved.as_ref().ok(),
            _ => None,
        })
    }

    /// Before each write.
    pub(super) fn remember_moment(&mut self) {
        let etcd = &mut self.etcd;
        if let Some(placement) = etcd.placement.clone().filter(|_| self.written != 0) {
            let (registry, owner, versions) = (etcd.registry.clone(), etcd.owner.clone(), etcd.versions);
            etcd.moments.push(Moment { placement, registry, owner, versions });
        }
    }

    /// What the copy never had, the operator cannot know that etcd has lost.
    pub fn can_rewind(&self) -> bool {
        let etcd = &self.etcd;
        let is_copied = self.copy().is_some_and(|copy| {
            let has_content =
                etcd.placement.as_ref() == Some(&copy.placement) && *copy.registry == *etcd.registry.to_bytes();
            copy.versions == etcd.versions && !copy.owner.is_empty() && has_content
        });
        is_copied && !etcd.is_down && etcd.placement.is_some() && !etcd.moments.is_empty()
    }

    /// By so many writes, or as far as there are.
    pub fn rewind(&mut self, writes: usize) {
        if !self.can_rewind() {
            return;
        }
        (self.etcd.version, self.was_rewound) = (self.touch(Source::Topology).cast_signed(), true);
        // Even a node that started under an earlier snapshot has seen later revisions by now.
        let running = self.places.iter_mut().filter_map(|place| place.pod.as_mut()?.process.as_mut());
        running.for_each(|process| process.is_misled = false);
        let etcd = &mut self.etcd;
        let Some(moment) = etcd.moments.drain(etcd.moments.len().saturating_sub(writes.max(1))..).next() else {
            return;
        };
        let older = members_of(&moment.placement);
        etcd.older_members = (older != etcd.members || etcd.registry != moment.registry).then_some(older);
        (etcd.placement, etcd.registry) = (Some(moment.placement), moment.registry);
        (etcd.owner, etcd.versions) = (moment.owner, moment.versions);
    }

    /// The older placement becomes the true one, and the shards that have moved since start again.
    pub(super) fn accept_rewind(&mut self) {
        let Some(older) = self.etcd.older_members.take() else { return };
        let held = |members: &[Member], id: &str| {
            members.iter().find(|it| *it.id == *id).map_or((0, 0), |it| (it.available, it.leaving))
        };
        let newer = std::mem::replace(&mut self.etcd.members, older.clone());
        let differing = older.iter().chain(&newer).map(|it| (held(&older, &it.id), held(&newer, &it.id)));
        let differing = differing.map(|(then, now)| (then.0 ^ now.0) | (then.1 & !(now.0 | now.1)));
        self.forget(differing.fold(0, |all: Shards, shards| all | shards));
        self.forget_deleted_namespace();
    }

    /// A pod that runs under the older placement, and goes before the operator has seen it, leaves no trace.
    pub(super) fn excuse_unseen_erasure(&mut self, seat: Seat) {
        let place = self.at(seat);
        let is_unseen = place.pod.as_ref().is_some_and(|pod| pod.was_misled)
            && place.claim.as_ref().is_some_and(|it| it.view.meta.annotation(names::SHARDS_ERASED).is_none());
        if is_unseen && self.etcd.older_members.is_some() {
            let members = self.etcd.members.iter().filter(|member| member.seat == seat);
            self.forget(members.fold(0, |shards, member| shards | member.held()));
        }
    }

    pub(super) fn forget_deleted_namespace(&mut self) {
        self.places.iter_mut().filter_map(|place| place.disk_mut()).for_each(|disk| disk.has_deleted_namespace = false);
    }
}
