//! Backoff for each action by itself, so that one that keeps failing slows no other.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::clients::{Error, Result};
use crate::observe::pauses;
use crate::plan::{Action, Refusal};

/// A failure or two is routine, as when a coordinator is still starting.
const FAILURES_WORTH_REPORTING: usize = 6;
/// An action can drop out of a few plans while it waits for its turn.
const REMEMBERED_FOR: Duration = Duration::from_secs(60);

struct Failing {
    count: usize,
    refusal: Refusal,
    next_try: Instant,
}

#[derive(Default)]
pub(super) struct Attempts {
    failing: BTreeMap<String, Failing>,
    /// The writes that succeeded last, and how many rounds in a row each has.
    repeated: Vec<(Action, u32)>,
    generation: Option<i64>,
}

impl Attempts {
    pub fn refusals(&self) -> BTreeMap<String, Refusal> {
        let reported =
            self.failing.iter().filter(|(_, it)| it.refusal.is_final || it.count >= FAILURES_WORTH_REPORTING);
        reported.map(|(key, failing)| (key.clone(), failing.refusal.clone())).collect()
    }

    /// Those that are not backing off. A new spec deserves a try at once.
    pub fn due(&mut self, actions: &[Action], generation: Option<i64>) -> Vec<Action> {
        let now = Instant::now();
        let is_same_spec = std::mem::replace(&mut self.generation, generation) == generation;
        self.failing.retain(|_, failing| is_same_spec && now < failing.next_try + REMEMBERED_FOR);
        let is_due = |action: &&Action| self.failing.get(&action.key()).is_none_or(|failing| now >= failing.next_try);
        actions.iter().filter(is_due).cloned().collect()
    }

    /// A write that is accepted again and again, and changes nothing, counts as failing.
    pub fn record(&mut self, outcomes: &mut [(Action, Result<()>)]) {
        let before = std::mem::take(&mut self.repeated);
        for (action, outcome) in outcomes {
            if outcome.is_ok() {
                let count = before.iter().find(|(earlier, _)| earlier == action).map_or(1, |(_, count)| count + 1);
                self.repeated.push((action.clone(), count));
                if count > 2 {
                    *outcome = Err(Error::Failed("the write is accepted, but has no effect".into()));
                }
            }
            match outcome {
                Ok(()) => drop(self.failing.remove(&action.key())),
                Err(Error::Stale(_)) => {}
                Err(error) => {
                    let count = self.failing.get(&action.key()).map_or(0, |failing| failing.count);
                    let pause = pauses(Duration::from_millis(100), Duration::from_secs(10)).nth(count.min(10));
                    let refusal = Refusal { message: error.to_string(), is_final: matches!(error, Error::Refused(_)) };
                    self.failing.insert(
                        action.key(),
                        Failing { count: count + 1, refusal, next_try: Instant::now() + pause.unwrap_or_default() },
                    );
                }
            }
        }
    }
}
