//! The record, which follows etcd's own list of members. Nothing else is done while it is behind, since it decides who
//! may start on an empty volume.

use std::collections::BTreeSet;

use crate::plan::output::{Kind, PlanBuilder, TierAction};
use crate::plan::state::etcd::{Etcd, Member, token_of};
use crate::plan::state::{ClusterState, Group};
use crate::render::etcd::WantedEtcd;
use crate::render::etcd_record::{Record, Terms};

pub fn write(etcd: &Etcd, record: Record, what: impl Into<String>, out: &mut PlanBuilder) {
    let target = etcd.stored.map(|it| Kind::Config.target(&it.meta));
    out.act(TierAction::Record { target, record, what: what.into() });
}

/// Returns it if it is up to date.
pub fn keep<'a>(
    state: &ClusterState,
    etcd: &Etcd<'a>,
    wanted: Option<&WantedEtcd>,
    terms: Terms,
    out: &mut PlanBuilder,
) -> Option<&'a Record> {
    let cluster = &state.snapshot.cluster;
    let Some(have) = etcd.record else {
        let (record, what) = first(state, etcd, wanted, terms.token)?;
        write(etcd, record, what, out);
        return None;
    };
    let next = followed(state, etcd, have, wanted);
    if next == *have && etcd.stored.is_some_and(|it| it.digest == have.stored(cluster.name()).digest()) {
        return Some(have);
    }
    write(etcd, next, "bring the record of etcd's members up to date", out);
    // Frozen, it is never written, and status would stay blind.
    Some(have).filter(|_| cluster.spec.frozen)
}

fn first(state: &ClusterState, etcd: &Etcd, wanted: Option<&WantedEtcd>, token: i64) -> Option<(Record, String)> {
    let (cluster, size) = (&state.snapshot.cluster, wanted.map_or(0, |it| it.spec.members()));
    let founding = Record { is_in_use: cluster.spec.manages_etcd(), ..Record::founding(token, size) };
    let holders = etcd.members.iter().filter(|it| it.claim.and_then(token_of) == Some(token));
    let voters: BTreeSet<_> = holders.map(|it| it.index).collect();
    if !voters.is_empty() {
        let record = Record { is_founding: false, admitted: Default::default(), voters, ..founding };
        return Some((record, "make the record of etcd's members again, from their claims".into()));
    }
    // The Secret may be left from an etcd whose pods still run, and a new token fences those off.
    let token = if etcd.members.iter().any(|it| it.seat.set.is_some()) { token.saturating_add(1) } else { token };
    let is_rebuilt = state.was_initialised && !state.snapshot.objects.etcd.sets.is_empty();
    wanted.map(|_| (Record { token, is_rebuilt, ..founding }, format!("found an etcd of {size} members")))
}

fn followed(state: &ClusterState, etcd: &Etcd, have: &Record, wanted: Option<&WantedEtcd>) -> Record {
    let (mut next, spec) = (have.clone(), &state.snapshot.cluster.spec);
    let those = |test: fn(&Member) -> bool| etcd.members.iter().filter(|it| test(it)).map(|it| it.index).collect();
    if etcd.leader().is_some() {
        next.voters = those(|it| it.is_voter());
        next.admitted = those(|it| it.listed.is_some_and(|it| !it.has_started));
        (next.is_founding, next.survivor, next.survivor_since) = (false, None, 0);
    } else if have.is_founding && etcd.members.iter().any(Member::finds_no_data) {
        // Its peers say that it has run before, so there was a quorum that we did not see.
        (next.is_founding, next.admitted) = (false, BTreeSet::new());
    } else if let Some(wanted) = wanted.filter(|_| have.is_founding && etcd.members.iter().all(Member::is_gone)) {
        next.voters = (0..wanted.spec.members()).collect();
        next.admitted.clone_from(&next.voters);
    }
    if state.snapshot.desired.is_ok() {
        // A mistaken endpoint leads to no placement, and must not make the way back a move.
        next.is_in_use = spec.manages_etcd() || (have.is_in_use && state.placement.is_none());
    }
    let is_current = |group: &Group| !group.has_other_revision() && !group.is_rolling();
    let coordinators = state.snapshot.cluster.status.as_ref().and_then(|it| it.coordinators.as_ref());
    let have_moved = state.is_healthy()
        && state.groups.iter().all(is_current)
        && coordinators.is_none_or(|it| it.updated == it.desired);
    next.is_moving &= next.is_in_use && !(have_moved && state.snapshot.desired.is_ok());
    next.is_rebuilt &= state.placement.is_none() && state.was_initialised;
    next
}
