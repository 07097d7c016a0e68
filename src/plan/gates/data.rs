//! Whether a pod can be deleted without losing data.

use crate::api::Gate;
use crate::plan::output::{Blocked, NeedsConsent, Verdict};
use crate::plan::state::{Ask, ClusterState, Slot, losses};

/// A pod without a volume takes its data with it, so a majority must be serving elsewhere.
pub fn data_can_be_refilled<'a>(
    state: &ClusterState,
    slots: impl IntoIterator<Item = &'a Slot<'a>>,
    needed: &mut NeedsConsent,
) -> Verdict {
    let at_risk = slots.into_iter().filter(|slot| would_lose_data(state, slot));
    let uncovered: Vec<_> = at_risk.filter(|slot| !losses::covers_restart(state, slot, needed)).collect();
    state.gate(uncovered.first().map(|slot| {
        let message =
            format!("{} has no volume to keep its data, and too few other copies are up to refill it", slot.name);
        let advice = "Bring the other replicas back, or undo the change. To restart it anyway";
        let blocked = Blocked::new(Gate::DataCanBeRefilled, slot.object(), message, advice);
        state.asking(Ask::AcceptDataLoss, blocked).stalled_if(state.replicas() < 3)
    }))
}

fn would_lose_data(state: &ClusterState, slot: &Slot) -> bool {
    let might_hold_data =
        !state.knows_members() && slot.pod.is_some_and(|pod| pod.identity().is_some()) && slot.live_claim().is_none();
    let own = u32::from(slot.is_serving());
    let has_majority = |shard: u32| {
        state.sources_of(shard).zip(state.placement).is_some_and(|(copies, it)| copies >= it.majority() + own)
    };
    // A node that fills from one peer may finish between this read and the deletion, and then has a copy to lose.
    let is_lowered = state.topology.is_some_and(|it| it.bootstrap_level.restored().is_some());
    let is_filling = is_lowered && slot.health.is_some() && slot.arriving > 0 && slot.live_claim().is_none();
    if is_filling {
        return !slot.member.is_some_and(|it| it.shards.iter().all(|shard| has_majority(shard.id)));
    }
    (slot.loses_data_on_restart() || might_hold_data) && !slot.member.is_some_and(|it| it.held().all(has_majority))
}
