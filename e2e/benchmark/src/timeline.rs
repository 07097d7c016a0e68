//! Whom an operation was waiting for, moment by moment. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

/// Of several at once, the first counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wait {
    ShardsMoving,
    /// A pod has a machine, and no host ID.
    Identity,
    /// A pod is stopping, missing or starting, or a set's controller has yet to catch up.
    Pods,
    /// A node does not answer or is bootstrapping, or a coordinator does not reach every replica.
    Nodes,
    Readiness,
}

#[derive(Default)]
pub struct Timeline(Vec<(SystemTime, Wait, bool)>);

#[derive(Debug, Default, PartialEq)]
pub struct Breakdown {
    pub m3: Duration,
    pub kubernetes: Duration,
    /// The stretches in which nothing but the operator was awaited.
    pub operator: Vec<(SystemTime, SystemTime)>,
}

fn between(start: SystemTime, end: SystemTime) -> Duration {
    end.duration_since(start).unwrap_or_default()
}

impl Timeline {
    pub fn set(&mut self, at: SystemTime, wait: Wait, holds: bool) {
        self.0.push((at, wait, holds));
    }

    pub fn breakdown(&self, start: SystemTime, end: SystemTime) -> Breakdown {
        let mut changes: BTreeMap<SystemTime, Vec<(Wait, bool)>> = [(end, Vec::new())].into();
        for (at, wait, holds) in self.0.iter().filter(|(at, ..)| *at < end) {
            changes.entry(start.max(*at)).or_default().push((*wait, *holds));
        }
        let (mut breakdown, mut waits, mut since) = (Breakdown::default(), BTreeSet::new(), start);
        for (at, changes) in changes {
            match waits.first() {
                Some(Wait::ShardsMoving | Wait::Nodes) => breakdown.m3 += between(since, at),
                Some(Wait::Pods | Wait::Readiness) => breakdown.kubernetes += between(since, at),
                None | Some(Wait::Identity) => match breakdown.operator.last_mut() {
                    Some((_, until)) if *until == since => *until = at,
                    _ => breakdown.operator.extend((since < at).then_some((since, at))),
                },
            }
            for (wait, holds) in changes {
                _ = if holds { waits.insert(wait) } else { waits.remove(&wait) };
            }
            since = at;
        }
        breakdown
    }
}

impl Breakdown {
    pub fn operator_time(&self) -> Duration {
        self.operator.iter().map(|(start, end)| between(*start, *end)).sum()
    }

    /// For each of the operator's stretches, the time until its first action, or until the stretch ended without one.
    pub fn reactions(&self, actions: &[SystemTime]) -> Vec<Duration> {
        let first = |start, end| actions.iter().copied().find(|at| (start..end).contains(at)).unwrap_or(end);
        self.operator.iter().map(|&(start, end)| between(start, first(start, end))).collect()
    }
}

/// By nearest rank.
pub fn percentile(times: &[Duration], percent: usize) -> Duration {
    let mut times = times.to_vec();
    times.sort();
    times.get((times.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(second)
    }

    #[test]
    fn each_moment_goes_to_one_party() {
        let mut timeline = Timeline::default();
        for (wait, from, to) in
            [(Wait::Readiness, 2, 12), (Wait::Pods, 2, 6), (Wait::Identity, 3, 4), (Wait::Nodes, 5, 10)]
        {
            timeline.set(at(from), wait, true);
            timeline.set(at(to), wait, false);
        }
        timeline.set(at(13), Wait::Pods, false);
        let breakdown = timeline.breakdown(at(0), at(17));
        assert_eq!((breakdown.m3.as_secs(), breakdown.kubernetes.as_secs()), (4, 5));
        assert_eq!(breakdown.operator, [(at(0), at(2)), (at(3), at(4)), (at(12), at(17))]);
        assert_eq!(breakdown.reactions(&[at(1), at(5), at(15)]), [1, 1, 3].map(Duration::from_secs));
    }

    #[test]
    fn a_percentile_is_one_of_the_times() {
        let times: Vec<_> = (1..=20).rev().map(Duration::from_secs).collect();
        assert_eq!([50, 95, 100].map(|percent| percentile(&times, percent).as_secs()), [10, 19, 20]);
    }
}
