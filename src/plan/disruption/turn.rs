//! The one place that chooses a group to disturb.
//!
//! The choice is first written to status, under the resource's version, and acted on only by a later plan that reads
//! it back live. Of two processes that both believe they lead, one therefore waits out the other's turn.

use super::budget;
use crate::api::{Gate, Turn};
use crate::plan::gates;
use crate::plan::output::{self, Blocked, PlanBuilder, Proposal, Verdict};
use crate::plan::state::ClusterState;

/// For how long after taking a turn its holder may start to act.
pub const TURN_USABLE_SECONDS: i64 = 8;
/// By when whatever it started has landed or been abandoned, with room for clocks that differ.
pub const TURN_SECONDS: i64 = 25;
/// A plan is dated before its reads. After slow ones, a turn that is still in use seems to lie in the future.
const LONGEST_READ_SECONDS: i64 = 120;

/// Returns the turn that status is to have.
pub fn pick(state: &ClusterState, out: &mut PlanBuilder) -> Option<Turn> {
    let (now, me) = (state.snapshot.now, &*state.snapshot.operator);
    // One that is dated in the future would hold every other group until then, so it counts as taken just now.
    let held =
        state.stored_turn().cloned().map(|turn| match turn.since.max(turn.shared_until) > now + LONGEST_READ_SECONDS {
            true => Turn { since: turn.since.min(now), shared_until: now + TURN_SECONDS, ..turn },
            false => turn,
        });
    let shared_until = held.as_ref().map_or(0, |turn| match turn.holder == me {
        true => turn.shared_until,
        false => turn.shared_until.max(turn.since.saturating_add(TURN_SECONDS)),
    });
    let mut proposals = std::mem::take(&mut out.collected().proposals);
    out.block_all(proposals.iter().flat_map(|it| &it.actions).filter_map(|it| gates::write_refused(state, it)));
    proposals.retain(|it| !it.actions.iter().all(|action| state.is_backing_off(action)));
    // Something that keeps being refused lets the others go first.
    let is_refused = |it: &Proposal| it.actions.iter().all(|action| state.is_refused(action));
    let Some(proposal) = proposals.into_iter().min_by_key(|it| (is_refused(it), it.kind)) else {
        return held.filter(|_| now < shared_until);
    };
    let (tier, group, subject) = (proposal.tier, &proposal.group, proposal.subject());
    let is_same_group = held.as_ref().is_some_and(|turn| turn.tier == tier && turn.group == *group);
    let contested = held.as_ref().filter(|_| !is_same_group && now < shared_until).map(|turn| {
        let other = output::subject(turn.tier, &turn.group);
        let message = format!("{subject} waits until another operator process is surely done with {other}");
        Blocked::waiting(Gate::TurnIsFree, "status.turn", message)
    });
    if let Err(blocked) = state.gate(contested) {
        out.block(blocked);
        return held;
    }
    // A seal can last for as long as a set is refused, and renewing a turn meanwhile would never let status rest.
    if let Some(Err(blocked)) =
        (tier.is_nodes() && budget::has_seal(state)).then(|| budget::budget_closed(state, group))
    {
        out.block(blocked);
        return held.filter(|_| now < shared_until);
    }
    let usable = held
        .filter(|turn| is_same_group && turn.holder == me && (0..TURN_USABLE_SECONDS).contains(&(now - turn.since)));
    // The other tiers' pods go by eviction, which their own budgets guard.
    let verdict = if tier.is_nodes() { nodes_are_guarded(state, group, usable.as_ref(), out) } else { Ok(()) };
    match verdict {
        Ok(()) if usable.is_some() => out.collected().actions.extend(proposal.actions),
        Ok(()) => out.block(Blocked::waiting(Gate::TurnIsFree, "status.turn", format!("it is the turn of {subject}"))),
        Err(blocked) => out.block(blocked),
    }
    usable.or_else(|| {
        let shared_until = if now < shared_until { shared_until } else { 0 };
        Some(Turn { tier, group: group.clone(), holder: me.into(), since: now, shared_until })
    })
}

fn nodes_are_guarded(state: &ClusterState, group: &str, turn: Option<&Turn>, out: &mut PlanBuilder) -> Verdict {
    gates::coordinators_connected(state)?;
    budget::budget_closed(state, group)?;
    turn.map_or(Ok(()), |turn| budget::claim_for_turn(state, turn, out))
}
