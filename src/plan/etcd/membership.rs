//! Changing who is in etcd, and restarting them: one step at a time, repairs first. A new member has no vote until it
//! has caught up, and one that serves leaves by eviction, so that a drain cannot take a second at the same moment.

use super::founded::Founded;
use crate::api::{Gate, Tier};
use crate::plan::gates;
use crate::plan::output::{Action, Blocked, Disruption, EtcdCall, Kind, PlanBuilder, TierAction, Verdict, delete};
use crate::plan::state::etcd::Member;
use crate::plan::workloads::seats;

/// `is_counted` says that the disruption budget is ready for a further voter.
pub fn plan(founded: &Founded, leader: &Member, is_counted: bool, out: &mut PlanBuilder) {
    let call = |call| Action::from(TierAction::Call { via: leader.seat.name.clone(), call });
    match repair(founded) {
        Some(EtcdCall::Promote { .. }) if !is_counted => {}
        Some(repair) => out.act(call(repair)),
        None => next_disruption(founded, leader, call, out),
    }
}

fn remove(member: &Member, why: &'static str) -> Option<EtcdCall> {
    Some(EtcdCall::Remove { pod: member.seat.name.clone(), id: member.listed?.id, why })
}

/// What takes no vote away from a member that serves.
fn repair(founded: &Founded) -> Option<EtcdCall> {
    let (members, size) = (&founded.etcd.members, founded.size());
    let lone = founded.etcd.voters().next().filter(|_| founded.etcd.voters().count() == 1);
    let needs_spare = lone.is_some_and(|it| it.index < size && founded.wants_replacing(it));
    let has_started = |it: &Member| it.listed.is_some_and(|it| it.has_started);
    if let Some(lost) = members.iter().find(|it| has_started(it) && !it.is_serving() && it.is_doomed()) {
        return remove(lost, "its data is gone");
    }
    let is_surplus = |it: &&Member| it.listed.is_some() && it.index >= size && !it.is_serving() && !needs_spare;
    if let Some(surplus) = members.iter().find(is_surplus) {
        return remove(surplus, "the spec has fewer members");
    }
    if let Some((learner, listed)) = members.iter().find_map(|it| Some((it, it.listed.filter(|it| it.is_learner)?))) {
        let promote = EtcdCall::Promote { pod: learner.seat.name.clone(), id: listed.id };
        return (listed.has_started && learner.answer.is_some()).then_some(promote);
    }
    // etcd takes a learner only while it hears from every voter.
    let is_missing = |it: &&Member| it.listed.is_none() && (it.index < size || needs_spare);
    let next = members.iter().find(is_missing).filter(|it| it.claim.is_none() && it.is_gone())?;
    let add = EtcdCall::AddLearner { pod: next.seat.name.clone(), member: next.index };
    founded.etcd.voters().all(Member::is_serving).then_some(add)
}

/// The leader goes last, so that there is one election.
fn next_disruption(founded: &Founded, leader: &Member, call: impl Fn(EtcdCall) -> Action, out: &mut PlanBuilder) {
    let Founded { state, etcd, .. } = founded;
    let (voters, size) = (etcd.voters().count(), founded.size());
    let first = |test: &dyn Fn(&Member) -> bool| {
        etcd.voters().filter(|it| it.is_serving() && test(it)).min_by_key(|it| it.index == leader.index)
    };
    let leaving = first(&|it| it.is_doomed())
        .or_else(|| first(&|it| it.index < size && founded.wants_replacing(it)))
        .or_else(|| first(&|it| it.index >= size));
    let mut pulled = Ok(());
    let (member, action) = match leaving {
        Some(_) if voters == 1 => return,
        // Of two, neither can stop while it has a vote.
        Some(member) if voters == 2 => (member, remove(member, "it is to go, and the other votes alone").map(call)),
        Some(member) if member.is_doomed() => (member, seats::evict(&member.seat, "its volume is given up")),
        Some(member) => {
            let why = if member.index < size { "its member gets a new volume" } else { "the spec has fewer members" };
            (member, member.claim.map(|claim| delete(Kind::Claim.target(&claim.meta), why)))
        }
        None => {
            let Some(member) = first(&|it| founded.is_outdated(it)) else { return };
            let Some(wanted) = founded.wanted_of(member) else { return };
            pulled = seats::has_images(state, &member.seat, &wanted, "spec.etcd.image", out);
            (member, seats::update(&member.seat, &wanted))
        }
    };
    let name = &member.seat.name;
    // A full etcd may be why the nodes are unwell.
    let is_repair = member.is_doomed() || etcd.voters().any(|it| it.answer.is_some_and(|it| it.has_space_alarm));
    let (kind, tiers) = match is_repair {
        true => (Disruption::Repair, Ok(())),
        false => (Disruption::Update, gates::other_tiers_healthy(state, Tier::Etcd, name)),
    };
    let verdict = members_healthy(founded, member).and(tiers).and(pulled);
    out.propose_in(Tier::Etcd, kind, name, verdict, action.into_iter().collect());
}

fn members_healthy(founded: &Founded, next: &Member) -> Verdict {
    let message = format!("{} waits until every other member of etcd is healthy", next.seat.name);
    let blocked = Blocked::waiting(Gate::EtcdMembersHealthy, next.seat.object(), message);
    founded.state.gate((!founded.etcd.is_healthy(founded.size())).then_some(blocked))
}
