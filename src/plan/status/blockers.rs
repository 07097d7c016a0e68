//! Putting the blockers in order, and the requests that they leave to a person.

use crate::api::{Gate, Phase, Remedy, RolloutStatus, Steering, condition, time};
use crate::plan::gates;
use crate::plan::output::{Action, Blocked};
use crate::plan::state::{ClusterState, STANDS_STILL_SECONDS, hibernation, updates};

/// Most serious first, and with every action accounted for: as refused, or as under way.
pub fn all(state: &ClusterState, actions: &[Action], mut blockers: Vec<Blocked>) -> Vec<Blocked> {
    let is_told_here = |it: &&Action| !it.traits().guards_drains && !it.traits().is_for_jobs;
    for refused in actions.iter().filter(is_told_here).filter_map(|action| gates::write_refused(state, action)) {
        if !blockers.contains(&refused) {
            blockers.push(refused);
        }
    }
    if let Some(action) = actions.iter().find(|action| !action.traits().is_upkeep) {
        let object = action.object();
        if !blockers.iter().any(|known| known.gate == Gate::ChangesApplied && known.object == object) {
            blockers.push(Blocked::waiting(Gate::ChangesApplied, object, format!("next: {action}")));
        }
    } else if blockers.is_empty() && !state.is_healthy() {
        blockers.push(Blocked::waiting(Gate::ChangesApplied, "placement", "the cluster is not up yet"));
    }
    // Whatever else is awaited may itself be waiting for the thaw.
    blockers.sort_by_key(|blocked| (!blocked.is_stalled, blocked.gate != Gate::NotFrozen, blocked.gate));
    if has_stood_still(state, blockers.first()) {
        for blocked in blockers.iter_mut().filter(|blocked| blocked.remedy == Remedy::Wait) {
            let gate = blocked.gate.name();
            blocked.advice = format!("This has not changed for minutes. The runbook says what can hold up {gate}.");
        }
    }
    blockers
}

/// Ready has the first blocker's message, and so tells since when that has been the same.
fn has_stood_still(state: &ClusterState, first: Option<&Blocked>) -> bool {
    let ready = state.snapshot.cluster.status.as_ref().and_then(|status| status.condition(condition::READY));
    ready.zip(first).is_some_and(|(ready, first)| {
        ready.message.starts_with(first.message.trim_end_matches('.'))
            && ready.last_update_time <= time::text(state.snapshot.now - STANDS_STILL_SECONDS)
    })
}

/// For `status.requests`.
pub fn requests(state: &ClusterState, blockers: &[Blocked], rollout: Option<&RolloutStatus>) -> Vec<String> {
    let (cluster, is_paused) = (&state.snapshot.cluster, updates::is_paused(state));
    let asks_for = |remedy| blockers.iter().any(|blocked| blocked.remedy == remedy);
    let steers = |request: Steering| {
        let applies = rollout.is_some_and(|rollout| request.applies_to(rollout, &state.policy));
        let has_other_use =
            (request == Steering::Promote && is_paused) || (request == Steering::Retry && asks_for(Remedy::Retry));
        (request.name(), applies || has_other_use)
    };
    let is_going_on = rollout.is_some_and(|it| matches!(it.phase, Phase::Progressing | Phase::Paused));
    let others =
        [("update", asks_for(Remedy::Update)), ("restart", rollout.is_none()), ("pause", is_going_on && !is_paused)];
    let all = others.into_iter().chain(Steering::ALL.map(steers));
    all.filter(|(_, applies)| {
        *applies && !cluster.spec.frozen && !hibernation::is_asleep(state) && !hibernation::awaits_windows(state)
    })
    .map(|(name, _)| name.into())
    .collect()
}

pub fn unguarded_drains(state: &ClusterState, actions: &[Action]) -> Option<String> {
    let refusal = actions.iter().filter(|it| it.traits().guards_drains).find_map(|action| state.refusal(action))?;
    Some(format!("Drains are unguarded, since a PodDisruptionBudget cannot be written: {}", refusal.message))
}
