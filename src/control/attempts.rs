//! Backoff for each action by itself, so that one that keeps failing slows no other.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use super::pace::{REST_PER_REQUEST, STANDS_STILL_AFTER};
use crate::plan::{Action, Refusal, Snapshot};

/// A failure or two is routine, as when a coordinator is still starting.
const FAILURES_WORTH_REPORTING: u32 = 6;
/// An action can drop out of a few plans while it waits for its turn.
const REMEMBERED_FOR: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const USUAL_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(4 * 3600);

/// How a call can fail.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    /// The world moved on since we read it. The next plan knows better.
    #[error("{0}")]
    Stale(String),
    /// The server understood, and said no.
    #[error("{0}")]
    Refused(String),
    /// There was no answer, or none that settles anything: a write may have happened.
    #[error("{0}")]
    Failed(String),
}

#[derive(Clone)]
struct Failing {
    count: u32,
    /// Since when it has failed under the present circumstances.
    since: Duration,
    refusal: Refusal,
    next_try: Duration,
}

/// What tells a repeat. A new object is known by its name, since a fleet that kept their manifests would double its memory.
#[derive(Clone, PartialEq)]
enum Write {
    Creation(String),
    Other(Box<Action>),
}

impl Write {
    fn of(action: &Action) -> Self {
        match action {
            Action::Create(_) => Self::Creation(action.key()),
            other => Self::Other(other.clone().into()),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Attempts {
    failing: BTreeMap<String, Failing>,
    /// The writes that succeeded last, and how many rounds in a row each has.
    repeated: Vec<(Write, u32)>,
    generation: Option<i64>,
    circumstances: Option<u64>,
    /// Requests to Kubernetes since the last failure: what one more try would cost, with its turn and its live reads.
    spent: u32,
}

/// What may let a failing write succeed. Nothing here changes through a try itself, as status and the budget do.
fn circumstances(snapshot: &Snapshot) -> u64 {
    let mut hasher = DefaultHasher::new();
    snapshot.cluster.metadata.annotations.hash(&mut hasher);
    snapshot.objects.pods.iter().for_each(|pod| (&pod.meta.uid, pod.is_ready).hash(&mut hasher));
    snapshot.topology.iter().for_each(|it| (it.version, it.is_full, it.detour.is_some()).hash(&mut hasher));
    hasher.finish()
}

impl Attempts {
    /// A new spec deserves a try at once, and new circumstances deserve one soon.
    pub fn refusals(&mut self, snapshot: &Snapshot, now: Duration) -> BTreeMap<String, Refusal> {
        let generation = snapshot.cluster.metadata.generation;
        let is_same_spec = std::mem::replace(&mut self.generation, generation) == generation;
        self.failing.retain(|_, failing| is_same_spec && now < failing.next_try + REMEMBERED_FOR);
        let latest = (!self.failing.is_empty()).then(|| circumstances(snapshot));
        if std::mem::replace(&mut self.circumstances, latest).is_some_and(|earlier| Some(earlier) != latest) {
            self.failing
                .values_mut()
                .for_each(|it| (it.since, it.next_try) = (now, it.next_try.min(now + FIRST_PAUSE)));
        }
        let reported =
            self.failing.iter().filter(|(_, it)| it.refusal.is_final || it.count >= FAILURES_WORTH_REPORTING);
        reported.map(|(key, it)| (key.clone(), Refusal { is_due: now >= it.next_try, ..it.refusal.clone() })).collect()
    }

    pub fn is_due(&self, action: &Action, now: Duration) -> bool {
        self.failing.is_empty() || self.failing.get(&action.key()).is_none_or(|failing| now >= failing.next_try)
    }

    pub fn next_try(&self, now: Duration) -> Option<Duration> {
        self.failing.values().filter(|it| it.next_try > now).map(|it| it.next_try - now).min()
    }

    pub fn spend(&mut self, requests: u32) {
        self.spent = self.spent.saturating_add(requests);
    }

    /// A write that is accepted again and again, and changes nothing, counts as failing.
    pub fn record(&mut self, outcomes: &mut [(Action, Result<(), Failure>)], now: Duration) {
        if outcomes.is_empty() && !self.failing.is_empty() {
            return;
        }
        let before = std::mem::take(&mut self.repeated);
        let mut failures = Vec::new();
        for (action, outcome) in outcomes {
            if outcome.is_ok() {
                let write = Write::of(action);
                let count = before.iter().find(|(earlier, _)| *earlier == write).map_or(1, |(_, count)| count + 1);
                self.repeated.push((write, count));
                if count > 2 {
                    *outcome = Err(Failure::Failed("the write is accepted, but has no effect".into()));
                }
            }
            match outcome {
                Ok(()) => drop(self.failing.remove(&action.key())),
                Err(Failure::Stale(_)) => {}
                Err(failure) => failures.push((action.key(), failure.clone())),
            }
        }
        // Actions that fail in rounds of their own share the one request that is allowed.
        let Some(rounds) = self.failing.len().checked_div(failures.len()) else { return };
        let rest = (REST_PER_REQUEST * std::mem::take(&mut self.spent).max(1)).saturating_mul(rounds.max(1) as u32);
        for (key, failure) in failures {
            let (count, since) = self.failing.get(&key).map_or((0, now), |it| (it.count, it.since));
            let has_lasted = now >= since + STANDS_STILL_AFTER;
            let pause = match has_lasted {
                true => rest.min(LONGEST_PAUSE),
                false => (FIRST_PAUSE * (1 << count.min(10))).min(USUAL_PAUSE.max((now - since) / 4)),
            };
            let next_try = if has_lasted { now + pause } else { (now + pause).min(since + STANDS_STILL_AFTER) };
            let is_final = has_lasted || matches!(failure, Failure::Refused(_));
            let refusal = Refusal { message: failure.to_string(), is_final, is_due: false };
            self.failing.insert(key, Failing { count: count + 1, since, refusal, next_try });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::M3DBCluster;

    const ACTION: Action = Action::AddFinalizer;

    fn snapshot(generation: i64, annotation: &str) -> Snapshot {
        let mut cluster = M3DBCluster::new("metrics", Default::default());
        cluster.metadata.generation = Some(generation);
        cluster.metadata.annotations = Some([(annotation.into(), String::new())].into());
        Snapshot::empty(cluster.into(), Err(Vec::new()).into(), "test".into(), 0)
    }

    /// Tries the action whenever it is due, at six requests a try.
    #[derive(Default)]
    struct Trial {
        attempts: Attempts,
        now: Duration,
    }

    impl Trial {
        fn after(outcome: Result<(), Failure>, tries: u32) -> Self {
            let mut trial = Self::default();
            for _ in 0..tries {
                trial.now += trial.attempts.next_try(trial.now).unwrap_or_default();
                trial.refusal();
                trial.attempts.spend(6);
                trial.attempts.record(&mut [(ACTION, outcome.clone())], trial.now);
            }
            trial
        }

        fn refusal(&mut self) -> Option<Refusal> {
            self.attempts.refusals(&snapshot(1, ""), self.now).remove(&ACTION.key())
        }
    }

    fn failing(tries: u32) -> Trial {
        Trial::after(Err(Failure::Failed("no answer".into())), tries)
    }

    #[test]
    fn a_refusal_is_reported_at_once_a_failure_once_it_recurs_and_a_conflict_never() {
        assert!(Trial::after(Err(Failure::Refused("no".into())), 1).refusal().unwrap().is_final);
        assert_eq!(failing(FAILURES_WORTH_REPORTING - 1).refusal(), None);
        assert!(!failing(FAILURES_WORTH_REPORTING).refusal().unwrap().is_final);
        assert_eq!(Trial::after(Err(Failure::Stale("changed".into())), 20).refusal(), None);
    }

    #[test]
    fn a_failure_that_lasts_is_final_and_costs_under_a_request_a_minute() {
        let mut trial = failing(30);
        assert!(trial.refusal().is_some_and(|it| it.is_final && !it.is_due));
        assert!(trial.attempts.next_try(trial.now) > Some(Duration::from_secs(6 * 60)));
        assert!(trial.attempts.is_due(&Action::ReadyNamespace("other".into()), trial.now));
    }

    #[test]
    fn any_edit_of_the_resource_brings_a_try() {
        for edited in [snapshot(2, ""), snapshot(1, "again")] {
            let mut trial = failing(30);
            trial.attempts.refusals(&edited, trial.now);
            assert!(trial.attempts.is_due(&ACTION, trial.now + FIRST_PAUSE));
        }
    }

    #[test]
    fn a_write_that_is_needed_again_and_again_counts_as_failing() {
        assert!(Trial::after(Ok(()), 3 + FAILURES_WORTH_REPORTING).refusal().unwrap().message.contains("no effect"));
    }
}
