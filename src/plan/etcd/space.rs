//! Keeping each member below its quota, at which etcd takes no write until somebody lifts the alarm.

use super::founded::Founded;
use crate::api::names;
use crate::plan::output::{EtcdCall, PlanBuilder, TierAction};
use crate::plan::state::etcd::Member;

const FULL_PERCENT: u64 = 70;

fn is_nearly_full(member: &Member) -> bool {
    let quota = member.seat.pod.and_then(|pod| pod.meta.annotation(names::ETCD_QUOTA)?.parse::<u64>().ok());
    let is_over = |mebibytes: u64| quota.is_some_and(|quota| mebibytes >= (quota >> 20) * FULL_PERCENT / 100);
    member.answer.is_some_and(|it| it.has_space_alarm || is_over(it.mebibytes))
}

/// One at a time, since a member answers nobody while it is defragmented. Unless writes are refused already, that waits
/// until the others can do without it.
pub fn plan(founded: &Founded, out: &mut PlanBuilder) {
    let full = founded.etcd.voters().filter(|it| it.is_serving() && is_nearly_full(it));
    let Some(member) = full.max_by_key(|it| it.answer.map(|answer| answer.mebibytes)) else { return };
    if member.answer.is_some_and(|it| it.has_space_alarm) || founded.etcd.voters().all(Member::is_serving) {
        out.act(TierAction::Call { via: member.seat.name.clone(), call: EtcdCall::Reclaim });
    }
}
