//! When the loop looks again, and when it writes status.

use std::sync::Arc;
use std::time::Duration;

use crate::api::{Status, condition};
use crate::m3::placement::ShardState;
use crate::plan::view::PodView;
use crate::plan::{Coordinators, Health, Plan, STANDS_STILL_SECONDS, Snapshot};

/// From then on, each request to Kubernetes that gets nowhere is followed by a rest.
pub(super) const STANDS_STILL_AFTER: Duration = Duration::from_secs(STANDS_STILL_SECONDS.unsigned_abs());
/// Looking and trying again each rest this long, so that together they stay under one request a minute.
pub(super) const REST_PER_REQUEST: Duration = Duration::from_secs(130);
/// The shortest wait, and the fraction of the time without news that it grows to: a moment matters ever less.
const CLOSE_POLL: (Duration, u32) = (Duration::from_millis(50), 100);
const POLL: (Duration, u32) = (Duration::from_secs(1), 20);
const LONGEST_POLL: Duration = Duration::from_secs(5);
/// Without etcd there is no watch on the topology.
const POLL_THROUGH_COORDINATOR: Duration = Duration::from_secs(30);
/// More than any one step takes; beyond it, something is undoing our writes.
const MOST_ROUNDS_WITHOUT_REST: u32 = 30;
/// With a pause after each of these, a turn would run out before its holder could act.
const ROUNDS_OF_A_TURN: u32 = 5;
/// How long a change of wording or of a count waits for the next, and how long while other clusters queue.
const DETAILS_WAIT: Duration = Duration::from_secs(1);
const DETAILS_WAIT_WHILE_BUSY: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Next {
    AtOnce,
    PollClosely,
    Poll,
    PollSlowly,
    WhenWoken,
}

impl Next {
    /// After a round that wrote nothing.
    pub fn after(snapshot: &Snapshot, plan: &Plan) -> Self {
        let lacks_watch =
            snapshot.topology.as_ref().map_or(!snapshot.objects.pods.is_empty(), |it| it.detour.is_some());
        match () {
            () if !plan.actions.is_empty() || (plan.needs_polling && awaits_an_answer(snapshot)) => Self::PollClosely,
            () if plan.needs_polling => Self::Poll,
            () if lacks_watch => Self::PollSlowly,
            () => Self::WhenWoken,
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Pace {
    pub last_news: Duration,
    rounds_without_rest: u32,
    /// Since when the stored status has differed from the planned one.
    pub status_behind_since: Option<Duration>,
}

/// Whether someone relies on this change, so that it is written even beside other writes.
pub(super) fn is_urgent(before: &Status, after: &Status) -> bool {
    // Once a set exists, nothing shows that the cluster started empty.
    after.moves_on_from(before)
        || after.started_empty != before.started_empty
        || (before.is_true(condition::READY) && !after.is_true(condition::READY))
}

/// Whether the next gate may open on a node's or a coordinator's word alone, with no watch to tell of it.
fn awaits_an_answer(snapshot: &Snapshot) -> bool {
    let (probes, placement) = (&snapshot.probes, snapshot.topology.iter().find_map(|it| it.placement.as_ref()));
    // Otherwise a node marks its shards when it is done, and etcd tells.
    let is_settled =
        placement.is_some_and(|it| it.is_unused() || it.instances.values().all(|it| it.all(ShardState::Available)));
    let is_awaited = |pod: &Arc<PodView>| match probes.nodes.get(&pod.meta.uid) {
        None => pod.is_running,
        Some(health) => *health == Health::Bootstrapping && is_settled,
    };
    matches!(probes.coordinators, Coordinators::Lagging(_) | Coordinators::Down(_))
        || !probes.unknown_namespaces.is_empty()
        || snapshot.objects.pods.iter().any(is_awaited)
        || snapshot.objects.etcd.pods.iter().any(|pod| pod.is_running && pod.gate_opened_for.is_none())
}

fn is_notable(before: &Status, after: &Status) -> bool {
    is_urgent(before, after)
        || before.observed_generation != after.observed_generation
        || before.state != after.state
        || before.requests != after.requests
        || before.coordinators.as_ref().map(|it| &it.history) != after.coordinators.as_ref().map(|it| &it.history)
        || after.conditions.iter().any(|it| before.condition(&it.r#type).is_none_or(|was| was.status != it.status))
}

impl Pace {
    pub fn is_status_due(&mut self, before: &Status, after: &Status, is_busy: bool, now: Duration) -> bool {
        if before == after {
            self.status_behind_since = None;
            return false;
        }
        let waited = now - *self.status_behind_since.get_or_insert(now);
        is_notable(before, after) || waited >= if is_busy { DETAILS_WAIT_WHILE_BUSY } else { DETAILS_WAIT }
    }

    pub fn until_status_is_due(&self, now: Duration) -> Option<Duration> {
        let behind = now.saturating_sub(self.status_behind_since?);
        Some(DETAILS_WAIT.checked_sub(behind).unwrap_or(behind.min(LONGEST_POLL)))
    }

    /// How long to wait for news after a round that took `took` and made `requests`; `None` is for ever.
    pub fn pause(&mut self, next: Next, took: Duration, requests: u32, now: Duration) -> Option<Duration> {
        self.rounds_without_rest = if next == Next::AtOnce { self.rounds_without_rest + 1 } else { 0 };
        let silence = now - self.last_news;
        let rest = if silence >= STANDS_STILL_AFTER { REST_PER_REQUEST * requests } else { Duration::ZERO };
        let poll = |(shortest, fraction): (Duration, u32)| (silence / fraction).max(took).clamp(shortest, LONGEST_POLL);
        match next {
            Next::AtOnce if self.rounds_without_rest < MOST_ROUNDS_WITHOUT_REST => Some(Duration::ZERO),
            Next::AtOnce => {
                self.rounds_without_rest -= ROUNDS_OF_A_TURN;
                Some(LONGEST_POLL)
            }
            Next::PollClosely => Some(poll(CLOSE_POLL).max(rest)),
            Next::Poll => Some(poll(POLL).max(rest)),
            Next::PollSlowly => Some(POLL_THROUGH_COORDINATOR.max(rest)),
            Next::WhenWoken => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Duration = Duration::ZERO;

    #[test]
    fn a_loop_that_never_comes_to_rest_is_made_to_pause() {
        let mut pace = Pace::default();
        let mut pauses_after =
            |rounds: u32| (0..rounds).map(|_| pace.pause(Next::AtOnce, START, 1, START)).sum::<Option<Duration>>();
        assert_eq!(pauses_after(MOST_ROUNDS_WITHOUT_REST), Some(LONGEST_POLL));
        assert_eq!(pauses_after(ROUNDS_OF_A_TURN - 1), Some(Duration::ZERO), "no turn could be used");
        assert_eq!(pauses_after(1), Some(LONGEST_POLL));
    }

    #[test]
    fn only_a_look_that_costs_requests_becomes_rare() {
        let pause = |requests, now| Pace::default().pause(Next::Poll, START, requests, now);
        assert_eq!(pause(5, STANDS_STILL_AFTER / 2), Some(LONGEST_POLL));
        assert_eq!(pause(0, STANDS_STILL_AFTER), Some(LONGEST_POLL));
        assert!(pause(5, STANDS_STILL_AFTER) > Some(Duration::from_secs(5 * 60)));
    }

    #[test]
    fn a_change_of_wording_waits_and_a_change_of_state_does_not() {
        let (mut pace, before) = (Pace::default(), Status::default());
        let reworded = Status { message: "other words".into(), ..Status::default() };
        assert!(!pace.is_status_due(&before, &reworded, true, START));
        assert!(pace.until_status_is_due(START).is_some(), "the words would never be written");
        assert!(pace.is_status_due(&before, &Status { state: "red".into(), ..Status::default() }, true, START));
    }
}
