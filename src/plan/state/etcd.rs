//! A managed etcd: its record, and for each member the pod, the claim and what etcd itself says of it.

use super::seat::Seat;
use crate::api::{self, names};
use crate::plan::input::view::{ClaimView, ConfigView, Held, Meta, VolumeCheck};
use crate::plan::input::{EtcdAnswer, ListedMember, Objects, Snapshot};
use crate::render::etcd_record::{Record, Terms};

pub struct Etcd<'a> {
    /// `None` too if its ConfigMap is damaged, or older than the claims.
    pub record: Option<&'a Record>,
    pub stored: Option<&'a ConfigView>,
    /// The members' Secret.
    pub secret: Option<&'a Meta>,
    /// As many as there can be.
    pub members: Vec<Member<'a>>,
}

pub struct Member<'a> {
    pub index: u32,
    pub seat: Seat<'a>,
    pub claim: Option<&'a ClaimView>,
    /// False for a claim that an earlier etcd has left.
    pub has_own_claim: bool,
    pub answer: Option<EtcdAnswer>,
    /// `None` for every member while there is no quorum.
    pub listed: Option<ListedMember>,
}

pub fn token_of(claim: &ClaimView) -> Option<i64> {
    claim.meta.annotation(names::ETCD_TOKEN)?.parse().ok()
}

pub fn terms_of(secret: &Meta) -> Option<Terms> {
    Terms::from_stored(secret.annotation(names::TERMS))
}

fn stored(objects: &Objects) -> Option<(&ConfigView, Option<&Record>)> {
    objects.configs.iter().find_map(|config| match &config.held {
        Some(Held::Etcd(record)) => Some((config.as_ref(), record.as_ref())),
        _ => None,
    })
}

pub fn record(objects: &Objects) -> Option<&Record> {
    stored(objects)?.1.filter(|it| objects.etcd.claims.iter().all(|claim| token_of(claim) <= Some(it.token)))
}

impl<'a> Etcd<'a> {
    pub(super) fn of(snapshot: &'a Snapshot) -> Option<Self> {
        let (objects, probes, cluster) = (&snapshot.objects, &snapshot.tiers, snapshot.cluster.name());
        let is_wanted = snapshot.cluster.spec.manages_etcd() || snapshot.desired.iter().any(|it| it.etcd().is_some());
        let (stored, record) = (stored(objects).map(|(config, _)| config), record(objects));
        if snapshot.imagines_tiers || !(is_wanted || stored.is_some() || !objects.etcd.sets.is_empty()) {
            return None;
        }
        let member = |index| {
            let seat = Seat::find(&objects.etcd, &names::etcd_set(cluster, index));
            let mut claims = objects.etcd.claims.iter().map(AsRef::as_ref);
            let claim = claims.find(|it| names::pod_of_claim(&it.meta.name) == Some(&seat.name));
            let is_earlier = |claim| token_of(claim).zip(record).is_some_and(|(token, record)| token < record.token);
            Member {
                index,
                claim,
                has_own_claim: claim.is_some_and(|claim| !is_earlier(claim)),
                answer: seat
                    .live_pod()
                    .filter(|pod| pod.is_running)
                    .and_then(|it| probes.etcd.get(&it.meta.uid))
                    .copied(),
                listed: probes.etcd_members.iter().find(|it| it.member == Some(index)).copied(),
                seat,
            }
        };
        let name = names::etcd_record(cluster);
        let secret = objects.secrets.iter().map(AsRef::as_ref).find(|it| it.name == name);
        Some(Self { record, stored, secret, members: (0..api::Etcd::MOST_MEMBERS).map(member).collect() })
    }

    pub fn is_in_use(&self) -> bool {
        self.record.is_some_and(|it| it.is_in_use)
    }

    pub fn is_moving(&self) -> bool {
        self.record.is_some_and(|it| it.is_moving)
    }

    /// Without one there is no quorum.
    pub fn leader(&self) -> Option<&Member<'a>> {
        self.voters().find(|it| it.is_serving() && it.answer.is_some_and(|answer| answer.is_leader))
    }

    pub fn voters(&self) -> impl Iterator<Item = &Member<'a>> {
        self.members.iter().filter(|it| it.is_voter())
    }

    /// Those that a spec of this size has, or that etcd lists.
    pub fn expected(&self, size: u32) -> impl Iterator<Item = &Member<'a>> {
        self.members.iter().filter(move |it| it.index < size || it.listed.is_some())
    }

    pub fn is_healthy(&self, size: u32) -> bool {
        self.leader().is_some() && self.expected(size).all(Member::is_healthy)
    }
}

impl Member<'_> {
    pub fn is_voter(&self) -> bool {
        self.listed.is_some_and(|it| !it.is_learner)
    }

    pub fn is_serving(&self) -> bool {
        self.is_voter() && self.answer.zip(self.listed).is_some_and(|(answer, it)| answer.serves && answer.id == it.id)
    }

    pub fn is_healthy(&self) -> bool {
        self.is_serving() && self.seat.is_in_step()
    }

    /// Nothing is left that could speak for it. A pod without a machine has never run.
    pub fn is_gone(&self) -> bool {
        !self.has_own_claim && self.seat.pod.is_none_or(|pod| pod.machine.is_none())
    }

    /// Its claim lasts only as long as its pod.
    pub fn is_doomed(&self) -> bool {
        !self.has_own_claim || self.claim.is_some_and(|claim| claim.meta.is_deleting)
    }

    /// By its own word, which one that has never started also gives when it cannot reach its peers.
    pub fn finds_no_data(&self) -> bool {
        self.seat.live_pod().is_some_and(|pod| pod.check == VolumeCheck::Failed)
    }

    pub fn has_replace_consent(&self) -> bool {
        self.seat.pod.is_some_and(|pod| pod.has_replace_consent())
    }
}
