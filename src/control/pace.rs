//! When a worker looks again, and when it writes status.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::time::Instant;

use crate::api::{Status, condition};
use crate::m3::placement::ShardState;
use crate::plan::view::PodView;
use crate::plan::{Coordinators, Health, Snapshot};

/// The shortest wait, and the fraction of the time without news that it grows to: a moment matters ever less.
const CLOSE_POLL: (Duration, u32) = (Duration::from_millis(50), 100);
const POLL: (Duration, u32) = (Duration::from_secs(1), 20);
const LONGEST_POLL: Duration = Duration::from_secs(5);
/// Without etcd there is no watch on the topology.
const POLL_THROUGH_COORDINATOR: Duration = Duration::from_secs(30);
/// More than any one step takes; beyond it, something is undoing our writes.
const MOST_ROUNDS_WITHOUT_REST: u32 = 30;
/// How long a change of wording or of a count waits for the next, and how long while other clusters queue.
const DETAILS_WAIT: Duration = Duration::from_secs(1);
const DETAILS_WAIT_WHILE_BUSY: Duration = Duration::from_secs(30);

pub(super) enum Next {
    AtOnce,
    PollClosely,
    Poll,
    PollSlowly,
    WhenWoken,
}

pub(super) struct Pace {
    last_news: Instant,
    rounds_without_rest: u32,
    /// Since when the stored status has differed from the planned one.
    status_behind_since: Option<Instant>,
    /// When the last plan wanted to be made again, in Unix seconds.
    pub wake_at: Option<i64>,
}

/// A day at most, since the clock may be set meanwhile.
fn time_until(unix_seconds: i64) -> Duration {
    let millis = unix_seconds.saturating_mul(1000).saturating_sub(Timestamp::now().as_millisecond());
    Duration::from_millis(millis.clamp(10, 86_400_000).unsigned_abs())
}

/// Whether someone relies on this change, so that it is written even beside other writes.
pub(super) fn is_urgent(before: &Status, after: &Status) -> bool {
    // Once a set exists, nothing shows that the cluster started empty.
    after.moves_on_from(before)
        || after.started_empty != before.started_empty
        || (before.is_true(condition::READY) && !after.is_true(condition::READY))
}

/// Whether the next gate may open on a node's or a coordinator's word alone, with no watch to tell of it.
pub(super) fn awaits_an_answer(snapshot: &Snapshot) -> bool {
    let (probes, placement) = (&snapshot.probes, snapshot.topology.iter().find_map(|it| it.placement.as_ref()));
    let is_settled = placement.is_some_and(|it| it.instances.values().all(|it| it.all(ShardState::Available)));
    let is_awaited = |pod: &Arc<PodView>| match probes.nodes.get(&pod.meta.uid) {
        None => pod.is_running,
        Some(health) => *health == Health::Bootstrapping && is_settled,
    };
    matches!(probes.coordinators, Coordinators::Lagging(_) | Coordinators::Down(_))
        || !probes.unknown_namespaces.is_empty()
        || snapshot.objects.pods.iter().any(is_awaited)
}

fn is_notable(before: &Status, after: &Status) -> bool {
    is_urgent(before, after)
        || before.observed_generation != after.observed_generation
        || before.state != after.state
        || after.conditions.iter().any(|it| before.condition(&it.r#type).is_none_or(|was| was.status != it.status))
}

impl Pace {
    pub fn new() -> Self {
        Self { last_news: Instant::now(), rounds_without_rest: 0, status_behind_since: None, wake_at: None }
    }

    pub fn hear_news(&mut self) {
        self.last_news = Instant::now();
    }

    pub fn is_status_due(&mut self, before: &Status, after: &Status, is_busy: bool) -> bool {
        if before == after {
            self.status_is_current();
            return false;
        }
        let waited = self.status_behind_since.get_or_insert_with(Instant::now).elapsed();
        is_notable(before, after) || waited >= if is_busy { DETAILS_WAIT_WHILE_BUSY } else { DETAILS_WAIT }
    }

    pub fn status_is_current(&mut self) {
        self.status_behind_since = None;
    }

    /// How long to wait for news after a round that took `took`; `None` is for ever.
    pub fn pause(&mut self, next: Next, took: Duration) -> Option<Duration> {
        self.rounds_without_rest = if matches!(next, Next::AtOnce) { self.rounds_without_rest + 1 } else { 0 };
        let silence = self.last_news.elapsed();
        let poll = |(shortest, fraction): (Duration, u32)| (silence / fraction).max(took).clamp(shortest, LONGEST_POLL);
        let pause = match next {
            Next::AtOnce if self.rounds_without_rest < MOST_ROUNDS_WITHOUT_REST => {
                self.hear_news();
                Some(Duration::ZERO)
            }
            Next::AtOnce => Some(LONGEST_POLL),
            Next::PollClosely => Some(poll(CLOSE_POLL)),
            Next::Poll => Some(poll(POLL)),
            Next::PollSlowly => Some(POLL_THROUGH_COORDINATOR),
            Next::WhenWoken => None,
        };
        let status =
            self.status_behind_since.map(|since| DETAILS_WAIT.checked_sub(since.elapsed()).unwrap_or(DETAILS_WAIT));
        pause.into_iter().chain(status).chain(self.wake_at.take().map(time_until)).min()
    }
}
