//! What status says of the managed etcd.

use super::founded::Founded;
use crate::api::{EtcdStatus, Gate, names};
use crate::plan::gates;
use crate::plan::input::view::FaultKind;
use crate::plan::output::{Blocked, PlanBuilder};
use crate::plan::state::etcd::Member;
use crate::plan::state::{Ask, ClusterState, MACHINE_UNREADY_FOR};
use crate::plan::workloads::seats;
use crate::render::etcd::WantedEtcd;

/// While the record or the certificates are being written.
pub fn unfounded(state: &ClusterState, wanted: Option<&WantedEtcd>, out: &mut PlanBuilder) -> Option<EtcdStatus> {
    let earlier = state.snapshot.cluster.status.as_ref().and_then(|status| status.etcd.clone());
    if wanted.is_some() && state.etcd.iter().all(|etcd| etcd.leader().is_none()) {
        out.block(gates::awaiting_quorum());
    }
    earlier.or(wanted.map(|it| EtcdStatus { desired: it.spec.members(), ..Default::default() }))
}

pub fn status(founded: &Founded, out: &mut PlanBuilder) -> EtcdStatus {
    let Founded { state, etcd, terms, .. } = founded;
    if etcd.leader().is_none() {
        out.block_in_place_of(Gate::EtcdHasQuorum, no_quorum(founded));
    }
    out.block_all(etcd.expected(founded.size()).filter_map(|member| trouble(founded, member)));
    let is_renewal_pending =
        state.sets().any(|(_, set)| set.meta.annotation(names::RESTART_FOR) == Some(names::FOR_A_CERTIFICATE));
    let earlier = Some(terms.earlier_authority_ends).filter(|ends| *ends != 0 && is_renewal_pending);
    EtcdStatus {
        desired: founded.size(),
        healthy: etcd.members.iter().filter(|it| it.is_healthy()).count() as u32,
        leader: etcd.leader().map(|it| it.seat.name.clone()).unwrap_or_default(),
        outdated: founded.members().filter(|it| founded.is_outdated(it)).map(|it| it.seat.name.clone()).collect(),
        certificates_end: terms.members_end.min(earlier.unwrap_or(terms.authority_ends)),
        writing_since: 0,
    }
}

fn no_quorum(founded: &Founded) -> Blocked {
    let Founded { state, record, .. } = founded;
    // One that runs and votes is the last to be given up.
    let is_well = |it: &Member| it.seat.live_pod().is_some_and(|pod| pod.is_running) && !it.is_doomed();
    let away = founded.holders().min_by_key(|it| (is_well(it), record.voters.contains(&it.index), it.answer.is_some()));
    let is_restarting = |it: &Member| {
        founded.awaits_survivor() && record.survivor == Some(it.index) && it.seat.fault().is_none() && !it.is_doomed()
    };
    let Some(away) = away.filter(|it| !record.is_founding && !is_restarting(it)) else {
        return gates::awaiting_quorum();
    };
    let is_lasting =
        away.seat.pod.is_some_and(|it| !it.is_ready && state.snapshot.now >= it.since + MACHINE_UNREADY_FOR);
    if !is_lasting && founded.holders().filter(|it| it.answer.is_some()).count() > record.voters.len() / 2 {
        return gates::awaiting_quorum();
    }
    let name = &away.seat.name;
    let message = format!("etcd has no quorum, and waits for members that may have its latest writes, such as {name}");
    let advice =
        "The nodes serve meanwhile; do not restart them. Bring the members back. If one's data is gone for good";
    state.asking(Ask::Replace(name), Blocked::new(Gate::EtcdHasQuorum, "etcd", message, advice)).stalled_if(is_lasting)
}

fn trouble(founded: &Founded, member: &Member) -> Option<Blocked> {
    let (seat, gate) = (&member.seat, Gate::EtcdMembersHealthy);
    let waiting = |what: &str| Some(Blocked::waiting(gate, seat.object(), format!("{} {what}", seat.name)));
    let what = match member.listed {
        _ if member.is_healthy() && member.index >= founded.size() => return waiting("has yet to leave etcd"),
        _ if member.is_healthy() && founded.wants_replacing(member) => return waiting("has yet to get a new volume"),
        _ if member.is_healthy() && founded.is_outdated(member) => return waiting("has yet to restart with the spec"),
        _ if member.is_healthy() => return None,
        // Its pod cannot be scheduled for lack of a claim, which is no fault.
        _ if member.is_doomed() || member.finds_no_data() => return waiting("has yet to join etcd on a new volume"),
        Some(listed) if listed.is_learner && member.answer.is_some() => "is catching up",
        _ if member.answer.is_some() => "is not in step with the others yet",
        _ => seat.trouble(),
    };
    let blocked = seats::trouble(founded.state, seat, what, (gate, "spec.etcd"));
    let may_be_its_volume =
        seat.fault().is_some_and(|it| it.kind != FaultKind::ImagePull) && founded.etcd.leader().is_some();
    if !may_be_its_volume {
        return Some(blocked);
    }
    let advice = format!("{} If only its volume is at fault", blocked.advice);
    Some(founded.state.asking(Ask::Replace(&seat.name), Blocked { advice, ..blocked }))
}
