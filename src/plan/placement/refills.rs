//! A replacement that is lost again and again has a cause that one more would not remove.

use crate::api::{Gate, names};
use crate::plan::output::{Blocked, Kind, PlanBuilder, Purpose, Verdict};
use crate::plan::state::{ClusterState, Group, MOST_IN_A_ROW, lost_refills};
use crate::render::metadata::MarkChanges;

/// Counts the members that were lost before they had a shard, and closes once that has happened too often.
pub fn last(state: &ClusterState, group: &Group, out: &mut PlanBuilder) -> Verdict {
    let Some(set) = group.set else { return Ok(()) };
    let lost = group.slots.iter().filter(|slot| slot.is_lost).flat_map(|slot| slot.member);
    let unfilled = lost.filter(|member| member.held().next().is_none()).map(|member| member.id.as_str());
    let news: Vec<_> = unfilled.filter(|id| lost_refills::failures(group).all(|known| known != *id)).collect();
    if !news.is_empty() {
        let changes =
            MarkChanges::default().annotate_lines(names::FAILED_REFILLS, lost_refills::failures(group).chain(news));
        out.mark(Kind::Set.target(&set.meta), changes, Purpose::Progress, "count a replacement that was lost");
        return Err(Blocked::waiting(
            Gate::ChangesApplied,
            group.object(),
            "a replacement was lost, and is made again",
        ));
    }
    state.gate(lost_refills::failing(group).map(|slot| {
        let message = format!("{} has lost its data {MOST_IN_A_ROW} times in a row before it was filled", slot.name);
        let advice = format!(
            "Find what empties its volume or ends the pod. Then correct the spec and approve the update, or try again: \
             kubectl -n {} annotate {} {}-",
            state.snapshot.cluster.namespace(),
            group.object(),
            names::FAILED_REFILLS
        );
        Blocked::new(Gate::RefillsLast, group.object(), message, advice)
    }))
}

pub fn forget_once_filled(state: &ClusterState, out: &mut PlanBuilder) {
    for (_, set) in
        state.sets().filter(|(group, _)| lost_refills::failures(group).next().is_some() && !state.is_disturbed(group))
    {
        let changes = MarkChanges::default().annotate(names::FAILED_REFILLS, None);
        out.mark(Kind::Set.target(&set.meta), changes, Purpose::Progress, "note that its nodes are filled");
    }
}
