//! etcd itself: who is a member, what a process makes of its disk and its flags, and when there is a quorum.

use m3db_operator::api::{Tier, names};
use m3db_operator::plan::view::{FaultKind, Held};
use m3db_operator::plan::{EtcdCall, ListedMember};
use m3db_operator::render::etcd_record::{Record, Terms};

use super::{Post, Step};
use crate::manifest::CLUSTER;
use crate::world::writes::require;
use crate::world::{Failure, Source, World};

#[derive(Clone, Default)]
pub struct Raft {
    pub token: i64,
    pub members: Vec<ListedMember>,
    pub leader: Option<Post>,
    /// A member has voted with no memory of its earlier votes.
    pub has_amnesia: bool,
    last_id: u64,
}

fn post_of(member: &ListedMember) -> Post {
    Post::member(member.member.unwrap_or(0) as usize)
}

impl Raft {
    pub fn voters(&self) -> impl Iterator<Item = &ListedMember> {
        self.members.iter().filter(|it| !it.is_learner)
    }

    pub fn listed(&self, post: Post) -> Option<&ListedMember> {
        self.members.iter().find(|it| post_of(it) == post)
    }

    fn add(&mut self, index: u32, is_learner: bool) {
        self.last_id += 1;
        self.members.push(ListedMember { id: self.last_id, member: Some(index), is_learner, has_started: false });
    }
}

impl World {
    pub fn record(&self) -> Option<&Record> {
        self.configs.iter().find_map(|config| match &config.held {
            Some(Held::Etcd(record)) => record.as_ref(),
            _ => None,
        })
    }

    pub(super) fn terms(&self, secret: &str) -> Option<Terms> {
        Terms::from_stored(self.tiers.secrets.iter().find(|it| it.name == secret)?.annotation(names::TERMS))
    }

    /// The token and the authority that its pod was made for.
    fn fence(&self, post: Post) -> Option<(i64, i64)> {
        let (token, authority) = self.tiers.pod(post)?.meta.annotation(names::ETCD_FENCE)?.split_once('.')?;
        token.parse().ok().zip(authority.parse().ok())
    }

    pub fn has_data(&self, member: &ListedMember) -> bool {
        let place = self.tiers.places.get(&post_of(member));
        place.is_some_and(|it| it.data == Some((self.tiers.raft.token, member.id)))
    }

    /// Whether it runs, and can talk to the others. A Secret that is missing leaves its files in place.
    pub fn takes_part(&self, member: &ListedMember) -> bool {
        let (post, terms) = (post_of(member), self.terms(&names::etcd_record(CLUSTER)));
        let is_trusted = |(_, authority)| terms.is_none_or(|it| it.authority == authority);
        self.tiers.is_up(post) && self.has_data(member) && self.fence(post).is_some_and(is_trusted)
    }

    fn has_holder(&self) -> bool {
        self.tiers.raft.members.iter().any(|it| self.has_data(it))
    }

    pub(super) fn start_of_member(&self, post: Post) -> Option<Step> {
        let (record, (token, _), raft) = (self.record()?, self.fence(post)?, &self.tiers.raft);
        self.terms(&names::etcd_record(CLUSTER)).filter(|terms| terms.token == token)?;
        let (place, index, crash) = (&self.tiers.places[&post], post.0 as u32, Step::Fail(FaultKind::CrashLoop));
        let listed = raft.listed(post).filter(|_| raft.token == token);
        Some(match place.data.filter(|(of, _)| *of == token) {
            Some(_) if place.is_damaged => crash,
            Some((_, id)) if listed.is_some_and(|it| it.id == id) => Step::Start,
            Some(_) => crash,
            None if record.is_founding && listed.is_some_and(|it| it.has_started) && self.has_holder() => {
                raft.members.iter().any(|it| self.takes_part(it)).then_some(Step::FindNoData)?
            }
            None if record.is_founding && record.token == token && record.voters.contains(&index) => Step::Start,
            None if record.admitted.contains(&index) && listed.is_some() && raft.leader.is_some() => Step::Start,
            None => Step::FindNoData,
        })
    }

    pub(super) fn start_member(&mut self, post: Post) {
        let (Some(record), Some((token, _))) = (self.record().cloned(), self.fence(post)) else { return };
        if self.tiers.raft.token != token || (record.is_founding && !self.has_holder()) {
            (self.tiers.raft.token, self.tiers.raft.members) = (token, Vec::new());
            record.voters.iter().for_each(|index| self.tiers.raft.add(*index, false));
            if record.is_in_use {
                self.erase_keys();
            }
        }
        let Some(listed) = self.tiers.raft.listed(post).copied() else { return };
        self.tiers.raft.has_amnesia |= listed.has_started && !listed.is_learner && !self.has_data(&listed);
        self.tiers.at(post).data = Some((token, listed.id));
        if record.survivor == listed.member {
            self.tiers.raft.members = vec![listed];
        }
    }

    /// After every change.
    pub fn hold_election(&mut self) {
        if self.tiers.places.is_empty() && self.manifest.etcd.is_none() {
            return;
        }
        let raft = &self.tiers.raft;
        let up: Vec<_> = raft.voters().filter(|it| self.takes_part(it)).map(post_of).collect();
        let leader = raft.leader.filter(|it| up.contains(it)).or(up.last().copied());
        let leader = leader.filter(|_| up.len() > raft.voters().count() / 2);
        let started: Vec<_> =
            raft.members.iter().map(|it| it.has_started || (leader.is_some() && self.takes_part(it))).collect();
        if leader != raft.leader || raft.members.iter().map(|it| it.has_started).ne(started.iter().copied()) {
            self.touch(Source::Pods);
        }
        self.tiers.raft.leader = leader;
        self.tiers.raft.members.iter_mut().zip(started).for_each(|(it, has_started)| it.has_started = has_started);
        let is_down = self.uses_managed_etcd() && leader.is_none();
        if std::mem::replace(&mut self.etcd.is_down, is_down) != is_down {
            self.touch(Source::Topology);
        }
    }

    pub fn uses_managed_etcd(&self) -> bool {
        self.manifest.etcd.is_some() && (!self.had_own_etcd || self.tiers.moved_at.is_some())
    }

    pub(super) fn call_etcd(&mut self, via: Post, call: &EtcdCall) -> Result<(), Failure> {
        if self.tiers.raft.leader.is_none() || !self.tiers.is_up(via) || via.tier() != Tier::Etcd {
            return Err(Failure::Unavailable);
        }
        self.touch(Source::Pods);
        let raft = &self.tiers.raft;
        match *call {
            EtcdCall::AddLearner { member, .. } => {
                let is_free = raft.members.iter().all(|it| it.member != Some(member) && !it.is_learner);
                require(is_free && raft.voters().all(|it| self.takes_part(it)))?;
                self.tiers.raft.add(member, true);
            }
            EtcdCall::Promote { id, .. } => {
                require(raft.members.iter().any(|it| it.id == id && it.is_learner && self.takes_part(it)))?;
                self.tiers.raft.members.iter_mut().for_each(|it| it.is_learner &= it.id != id);
            }
            EtcdCall::Remove { id, .. } => {
                let removed = raft.members.iter().find(|it| it.id == id).map(post_of).ok_or(Failure::Conflict)?;
                self.tiers.raft.members.retain(|it| it.id != id);
                self.edit_tier_pod(removed, |pod| pod.is_running = false);
            }
            EtcdCall::Reclaim => self.tiers.at(via).mebibytes = 1,
        }
        Ok(())
    }
}
