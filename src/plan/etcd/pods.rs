//! The members' Service, StatefulSets, readiness gates and disruption budget.

use super::founded::Founded;
use crate::api::names;
use crate::plan::output::{Exemption, Kind, PlanBuilder, delete};
use crate::plan::state::etcd::Member;
use crate::plan::workloads::{ensure, seats, services};
use crate::render::etcd::{budget, service};

/// Returns whether the budget counts on the learner already, which it must before that gets a vote.
pub fn plan(founded: &Founded, out: &mut PlanBuilder) -> bool {
    let Founded { state, etcd, record, .. } = founded;
    let cluster = &state.snapshot.cluster;
    services::keep(state, &service(cluster.name()), out);
    let learners = etcd.members.iter().filter(|it| it.listed.is_some_and(|it| it.is_learner) && it.answer.is_some());
    let is_counted = seats::keep_budget(state, budget(cluster, (record.voters.len() + learners.count()) as u32), out);
    // The one that is away keeps the budget closed, and the others' readiness must not flap whenever a leader stops.
    let is_electing = etcd.leader().is_none() && founded.holders().any(|it| it.answer.is_none());
    let mut unfenced = Vec::new();
    for member in founded.members() {
        let (seat, wanted) = (&member.seat, founded.wanted_of(member));
        seats::keep_set(seat, wanted.as_ref(), out);
        if !(is_electing && member.answer.is_some() && seat.is_in_step()) {
            seats::set_gate(seat, member.is_serving(), out);
        }
        // One whose gate is only about to open would pass for broken.
        let is_opening = member.is_serving() && !seat.is_in_step();
        if !fence_off(founded, member, wanted.as_ref(), out) && !is_opening {
            unfenced.extend(wanted.map(|wanted| (seat, wanted)));
        }
    }
    seats::correct(state, &unfenced, out);
    for member in etcd.members.iter().filter(|it| founded.members().all(|known| known.index != it.index)) {
        ensure::gone(Kind::Set, member.seat.set.map(|it| &it.meta), "etcd has no such member any more", out);
    }
    is_counted
}

/// A pod that was made for another token or authority can talk to no peer, so there is no quorum to keep. Returns
/// whether this member has such a pod or template.
fn fence_off(founded: &Founded, member: &Member, wanted: Option<&seats::Wanted>, out: &mut PlanBuilder) -> bool {
    let (seat, fence) = (&member.seat, founded.terms.fence());
    let Some(wanted) = wanted else { return false };
    if seat.set.is_some_and(|set| set.template_marks.annotation(names::ETCD_FENCE) != Some(&fence)) {
        out.act_all(seats::write_template(seat, wanted));
        return true;
    }
    let Some(pod) = seat.live_pod().filter(|pod| pod.meta.annotation(names::ETCD_FENCE) != Some(&fence)) else {
        return false;
    };
    if seat.set.is_none_or(|set| set.update_revision.is_some()) {
        let action = delete(Kind::Pod.target(&pod.meta), "it was made for an earlier etcd or authority");
        out.act_out_of_turn(action, Exemption::HasNoVote);
    }
    true
}
