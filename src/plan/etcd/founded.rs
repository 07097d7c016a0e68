//! An etcd whose record and certificates are as they should be, so that its members can be looked after.

use crate::api::names;
use crate::plan::state::etcd::{Etcd, Member};
use crate::plan::state::{BROKEN_FOR, ClusterState};
use crate::plan::workloads::seats::Wanted;
use crate::render::etcd::WantedEtcd;
use crate::render::etcd_record::{Record, Terms};

pub struct Founded<'a> {
    pub state: &'a ClusterState<'a>,
    pub etcd: &'a Etcd<'a>,
    pub record: &'a Record,
    pub terms: Terms,
    /// `None` while the spec is invalid or names another etcd. Members are then mended, and nothing else.
    pub wanted: Option<&'a WantedEtcd>,
}

impl<'a> Founded<'a> {
    /// Without a spec, as many as have had a StatefulSet.
    pub fn size(&self) -> u32 {
        let last = || self.etcd.members.iter().rfind(|it| it.seat.set.is_some()).map_or(0, |it| it.index + 1);
        self.wanted.map_or_else(last, |it| it.spec.members())
    }

    /// Those that the record names, that are being replaced, or that a quorum may depend on.
    pub fn members(&self) -> impl Iterator<Item = &'a Member<'a>> {
        let is_named =
            |it: &Member| self.record.voters.contains(&it.index) || self.is_admitted(it) || it.listed.is_some();
        let may_vote = |it: &Member| self.etcd.leader().is_none() && !it.is_doomed();
        self.etcd
            .members
            .iter()
            .filter(move |it| is_named(it) || may_vote(it) || (it.seat.set.is_some() && it.index < self.size()))
    }

    /// Those that have run, and are not gone. One may have got its vote since the record was written.
    pub fn holders(&self) -> impl Iterator<Item = &'a Member<'a>> {
        self.etcd.members.iter().filter(|it| !it.is_gone() && !self.is_admitted(it))
    }

    /// A survivor that has not led by then never will, as when it had no vote yet.
    pub fn awaits_survivor(&self) -> bool {
        self.state.snapshot.now < self.record.survivor_since + 3 * BROKEN_FOR
    }

    pub fn is_admitted(&self, member: &Member) -> bool {
        self.record.admitted.contains(&member.index)
    }

    pub fn wanted_of(&self, member: &Member) -> Option<Wanted<'a>> {
        let (wanted, index, record, terms) = (self.wanted?, member.index, self.record, self.terms);
        let (cluster, rendered) = (&self.state.snapshot.cluster, wanted.members.get(index as usize)?);
        Some(Wanted {
            annotations: wanted.annotations(rendered, terms),
            manifest: Box::new(move || wanted.stateful_set(cluster, index, rendered, record, terms)),
        })
    }

    pub fn is_outdated(&self, member: &Member) -> bool {
        self.wanted_of(member).is_some_and(|it| member.seat.is_outdated(&it.annotations))
    }

    pub fn has_other_volume(&self, member: &Member) -> bool {
        self.wanted.zip(member.claim).is_some_and(|(wanted, it)| !wanted.fits(it.meta.annotation(names::CLAIM_DETAILS)))
    }

    /// Whether it is to get a new volume although it serves.
    pub fn wants_replacing(&self, member: &Member) -> bool {
        member.is_doomed() || member.has_replace_consent() || self.has_other_volume(member)
    }
}
