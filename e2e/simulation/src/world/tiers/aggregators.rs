//! An aggregator: it needs its keys to start, leads if its partner does not, and lacks what came before its start.

use m3db_operator::api::Tier;
use m3db_operator::api::duration::SECOND;
use m3db_operator::m3::keys;
use m3db_operator::m3::mirrored::Mirrored;
use m3db_operator::plan::view::{FaultKind, PodView};

use super::{Post, Step};
use crate::world::World;

/// In seconds: the downsampled namespace's window, and how long after its start a window has been through both hops.
pub const WINDOW: i64 = 60;
pub const SETTLES_IN: i64 = 255;

impl World {
    pub fn mirrored(&self) -> Option<Mirrored> {
        let stored = self.etcd.settings.get(&keys::aggregator_placement(&self.cluster.environment()))?;
        Mirrored::from_bytes(&stored.value).ok()
    }

    /// Whether samples come to its pair.
    pub fn gets_samples(&self, post: Post) -> bool {
        let is_sent = || self.seats().filter_map(|seat| self.pod(seat)).any(|pod| pod.view.uses_aggregators());
        self.written != 0 && is_sent() && self.mirrored().is_some_and(|it| it.instances.contains_key(&post.to_string()))
    }

    pub fn is_informed(&self, post: Post) -> bool {
        self.tiers.is_up(post) && self.now >= self.tiers.places[&post].informed_at
    }

    pub(super) fn start_of_aggregator(&self, pod: &PodView) -> Option<Step> {
        self.configs.iter().find(|config| config.meta.name == pod.config).filter(|_| !self.etcd.is_down)?;
        Some(if self.mirrored().is_some() { Step::Start } else { Step::Fail(FaultKind::CrashLoop) })
    }

    pub(super) fn start_aggregator(&mut self, post: Post) {
        self.tiers.at(post).informed_at = self.now + if self.gets_samples(post) { SETTLES_IN - WINDOW } else { 0 };
    }

    pub(super) fn election_is_due(&self, post: Post) -> bool {
        let leads = |post: Post| self.tiers.places.get(&post).is_some_and(|it| it.leads);
        if post.tier() != Tier::Aggregators || leads(post) || leads(post.partner()) || self.etcd.is_down {
            return false;
        }
        // The one that started first is ahead in the queue.
        let started = |post| self.tiers.pod(post).map(|pod| (pod.started, post));
        if self.tiers.is_up(post.partner()) && started(post.partner()) < started(post) {
            return false;
        }
        let instance = self.mirrored().and_then(|mut it| it.instances.remove(&post.to_string()));
        instance.is_some_and(|it| it.shards.iter().any(|shard| shard.cutover_nanos <= self.now * SECOND))
    }

    pub(super) fn resign(&mut self, post: Post) {
        if self.tiers.at(post).leads && self.tiers.is_up(post.partner()) {
            (self.tiers.at(post).leads, self.tiers.at(post.partner()).leads) = (false, true);
        }
    }
}
