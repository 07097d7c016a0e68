//! Reading these tiers into a snapshot.

use std::collections::BTreeSet;

use m3db_operator::api::{Tier, names};
use m3db_operator::plan::view::{ConfigView, Held};
use m3db_operator::plan::{AggregatorAnswer, EtcdAnswer, Holdings, Objects, Snapshot, TierObjects, readable_copy};

use super::{Place, Post};
use crate::manifest::CLUSTER;
use crate::world::{Source, World};

const QUOTA_MEBIBYTES: u64 = 800;

fn is_record(config: &ConfigView) -> bool {
    matches!(config.held, Some(Held::Etcd(_)))
}

impl World {
    pub(in crate::world) fn read_tiers(&self, source: Source, into: &mut Objects) {
        let fill = |tier: Tier, into: &mut TierObjects| {
            let places = self.tiers.places.iter().filter(|(post, _)| post.tier() == tier).map(|(_, place)| place);
            match source {
                Source::Sets => into.sets = places.flat_map(|it| &it.set).map(|it| it.0.clone()).collect(),
                Source::Pods => into.pods = places.flat_map(|it| &it.pod).map(|it| it.0.clone()).collect(),
                Source::Claims => into.claims = places.flat_map(|it| it.claim.clone()).collect(),
                _ => {}
            }
        };
        fill(Tier::Etcd, &mut into.etcd);
        fill(Tier::Aggregators, &mut into.aggregators);
        if source == Source::Configs {
            into.secrets.clone_from(&self.tiers.secrets);
        }
    }

    /// The part of the configs that a live read takes.
    pub fn read_record(&self, into: &mut Objects) {
        into.configs.retain(|it| !is_record(it));
        into.configs.extend(self.configs.iter().filter(|it| is_record(it)).cloned());
        self.read_tiers(Source::Configs, into);
    }

    pub fn read_all_but_the_record(&self, into: &mut Objects) {
        into.configs.retain(|it| is_record(it));
        into.configs.extend(self.configs.iter().filter(|it| !is_record(it)).cloned());
    }

    pub(in crate::world) fn probe_tiers(&self, into: &mut Snapshot) {
        into.tiers = Default::default();
        let terms = self.terms(&names::etcd_client_secret(CLUSTER));
        let digest =
            || terms.map(|it| format!("{}-{}", it.authority, it.authority_ends)).ok_or("which does not exist".into());
        into.certificate = self.uses_managed_etcd().then(digest);
        for (post, place) in self.tiers.places.iter().filter(|(post, _)| self.tiers.is_up(**post)) {
            let uid = self.tiers.pod(*post).map(|pod| pod.meta.uid.clone()).unwrap_or_default();
            if post.tier() == Tier::Aggregators {
                let can_lead = self.gets_samples(*post) && self.is_informed(*post);
                into.tiers.aggregators.insert(uid, AggregatorAnswer { leads: place.leads, can_lead });
            } else if terms.is_some() {
                into.tiers.etcd.extend(self.answer_of_member(*post, place).map(|answer| (uid, answer)));
            }
        }
        if self.tiers.raft.leader.is_some() && terms.is_some() {
            into.tiers.etcd_members.clone_from(&self.tiers.raft.members);
        }
        if self.etcd.placement.is_none() && self.record().is_some_and(|it| it.is_rebuilt) {
            self.probe_holdings(into);
        }
    }

    fn answer_of_member(&self, post: Post, place: &Place) -> Option<EtcdAnswer> {
        let (raft, mebibytes) = (&self.tiers.raft, place.mebibytes);
        let listed = raft.listed(post).filter(|it| self.takes_part(it))?;
        let (is_leader, serves) = (raft.leader == Some(post), raft.leader.is_some() && !listed.is_learner);
        Some(EtcdAnswer {
            id: listed.id,
            is_leader,
            serves,
            index: 0,
            mebibytes,
            has_space_alarm: mebibytes >= QUOTA_MEBIBYTES,
        })
    }

    fn probe_holdings(&self, into: &mut Snapshot) {
        let Some(copy) = readable_copy(&into.objects) else { return };
        for member in self.etcd.members.iter().filter(|it| self.process_of(it).is_some_and(|it| it.is_loaded)) {
            let (Some(pod), Some(copied)) = (self.pod(member.seat), copy.placement.instances.get(&*member.id)) else {
                continue;
            };
            let has_copied_shards = copied.shards.iter().all(|shard| member.owned() & (1 << shard.id) != 0);
            let namespaces = BTreeSet::from_iter(self.etcd.lost_namespaces.iter().cloned());
            into.tiers.holdings.insert(pod.view.meta.uid.clone(), Holdings { has_copied_shards, namespaces });
        }
    }
}
