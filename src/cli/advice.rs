//! The blockers, and the commands that a person could run next.

use super::output::{self, Tone, plain};
use super::session::Session;
use super::verdict::Sight;
use crate::api::{Blocker, Gate, Outcome, Phase, Remedy, Severity, Steering};

pub(super) fn tone(blocker: &Blocker) -> Tone {
    let is_grave = Gate::named(&blocker.gate).is_some_and(|gate| gate.severity() == Severity::Stalled);
    if is_grave { Tone::Bad } else { Tone::Busy }
}

/// The command that is its remedy, if the cluster's state calls for that.
pub(super) fn remedy(sight: &Sight, blocker: &Blocker) -> Option<&'static str> {
    let verb = match blocker.remedy {
        Remedy::Update => "update",
        Remedy::Promote => "promote",
        Remedy::Retry => "retry",
        _ => return None,
    };
    choices(sight).iter().any(|(it, _)| *it == verb).then_some(verb)
}

pub(super) fn blockers(sight: &Sight) -> String {
    let line = |blocker| output::blocker(blocker, tone(blocker), remedy(sight, blocker).is_some());
    sight.status().blockers.iter().map(line).collect()
}

/// Of the requests that apply, those that the cluster's state calls for.
pub(super) fn choices(sight: &Sight) -> Vec<(&'static str, &'static str)> {
    let status = sight.status();
    let (rollout, phase) = (status.rollout.as_ref(), status.rollout.as_ref().map(|rollout| rollout.phase));
    let is_troubled = rollout.is_some_and(|it| it.failed > 0 || matches!(it.phase, Phase::Failed | Phase::Paused))
        || sight.pods.iter().any(|pod| pod.fault.is_some());
    let coordinators = status.coordinators.iter().flat_map(|tier| &tier.history);
    let can_undo_coordinators = coordinators.clone().any(|entry| entry.outcome == Outcome::Completed)
        && sight.coordinators.iter().any(|pod| pod.fault.is_some() && sight.is_current(pod))
        && coordinators.last().is_some_and(|entry| entry.outcome != Outcome::Completed);
    let applies = |request: Steering| status.requests.iter().any(|it| it == request.name());
    [
        ("update", "approve the update", sight.needs_approval()),
        ("promote", "go on", applies(Steering::Promote)),
        ("undo", "set the spec back", phase.is_some_and(Phase::is_rollback) || can_undo_coordinators),
        ("retry", "try it again", applies(Steering::Retry)),
        (
            "abort",
            "roll the pods back",
            applies(Steering::Abort) && is_troubled && rollout.is_some_and(|it| !it.revision.is_empty()),
        ),
    ]
    .into_iter()
    .filter_map(|(verb, why, is_offered)| is_offered.then_some((verb, why)))
    .collect()
}

pub(super) fn next(session: &Session, sight: &Sight) -> String {
    let row = |(verb, why)| {
        vec![plain(format!("  {}", session.command(verb, sight.cluster.name()))), (Tone::Dim, format!("# {why}"))]
    };
    let rows: Vec<_> = choices(sight).into_iter().map(row).collect();
    if rows.is_empty() {
        String::new()
    } else {
        format!("\n{}\n{}", Tone::Bold.paint("Next"), output::table(&[], rows))
    }
}
