//! An etcd without a quorum. Members that may come back are waited for, however long, since they may have the latest
//! writes. Otherwise a survivor goes on alone, or a new etcd is founded, into which `placement::restore` puts the copy.

use super::founded::Founded;
use super::record;
use crate::plan::output::{Exemption, Kind, PlanBuilder, delete};
use crate::plan::state::BROKEN_FOR;
use crate::plan::state::etcd::Member;
use crate::render::etcd_record::Record;

pub fn plan(founded: &Founded, out: &mut PlanBuilder) {
    let Founded { state, etcd, record, .. } = founded;
    if record.is_founding {
        return;
    }
    let now = state.snapshot.now;
    let left: Vec<_> = founded.holders().collect();
    let is_voter = |it: &Member| record.voters.contains(&it.index);
    let electorate = record.voters.len() + left.iter().filter(|it| !is_voter(it)).count();
    if left.is_empty() {
        let next = Record::founding(now.max(record.token.saturating_add(1)), founded.size().max(1));
        let (is_in_use, is_moving, default_image) = (record.is_in_use, record.is_moving, record.default_image.clone());
        let next = Record { is_in_use, is_moving, is_rebuilt: true, default_image, ..next };
        return record::write(etcd, next, "found a new etcd, since every member's data is gone", out);
    }
    match left.iter().find(|it| Some(it.index) == record.survivor) {
        Some(survivor) => restart_alone(founded, survivor, out),
        None if left.len() > electorate / 2 => {}
        None => {
            // Any of them may have the latest writes, and a restart would take a claim that is being deleted.
            let is_present = |it: &&Member| it.seat.live_pod().is_some_and(|pod| pod.is_running) && !it.is_doomed();
            let best = left.iter().max_by_key(|it| (is_voter(it), it.answer.map(|answer| answer.index)));
            if let Some(best) = best.filter(|_| left.iter().all(is_present)) {
                let next = Record { survivor: Some(best.index), survivor_since: now, ..(*record).clone() };
                let what = format!("have {} go on alone, since too many members' data is gone", best.seat.name);
                record::write(etcd, next, what, out);
            }
        }
    }
}

/// It reads the record only at start. A kubelet can lag behind that, so one that has had its time goes again.
fn restart_alone(founded: &Founded, survivor: &Member, out: &mut PlanBuilder) {
    let Some(pod) = survivor.seat.live_pod().filter(|pod| pod.is_running && !survivor.is_doomed()) else { return };
    let (now, since) = (founded.state.snapshot.now, founded.record.survivor_since);
    if now <= since {
        // Its successor would be made in this same second, and look as old.
        out.wake_at(since + 1);
    } else if pod.meta.created <= since || (now >= pod.started + BROKEN_FOR && founded.awaits_survivor()) {
        out.act_out_of_turn(delete(Kind::Pod.target(&pod.meta), "it starts again, alone"), Exemption::HasNoVote);
    }
}
