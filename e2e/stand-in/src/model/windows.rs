//! An aggregator's open windows. Times are Unix milliseconds, and a window is known by its end.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::series::{Series, Tags};

const PER_SECOND: i32 = 2;

#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Policy {
    pub resolution: i64,
    pub retention: i64,
}

/// Samples that give one value for each window.
#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Stream {
    pub tags: Tags,
    pub policy: Policy,
    /// By M3's number.
    pub function: i32,
    pub transform: Option<Transform>,
    /// Whether its samples come from a transform, and so from an aggregator.
    pub is_forwarded: bool,
}

/// `Increase` or `PerSecond`, and the rollup that follows it.
#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Transform {
    pub kind: i32,
    pub result: Tags,
    pub function: i32,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Sample {
    pub stream: Stream,
    /// The ID of the series that it came from.
    pub source: String,
    pub time: i64,
    pub value: f64,
}

/// What a closed window gives.
pub enum Output {
    Forward(Sample),
    Store(Policy, Series),
}

/// The last window that is closed, by resolution: for samples from coordinators, and for forwarded ones.
pub type FlushTimes = [BTreeMap<i64, i64>; 2];

pub struct Windows {
    /// How long each of those two kinds is waited for, on top of one resolution.
    waits: [i64; 2],
    /// Values by time and source, so that one which is sent twice counts once.
    open: BTreeMap<(i64, Stream), BTreeMap<(i64, String), f64>>,
    /// For a transform, the last window and its value.
    previous: BTreeMap<Stream, (i64, f64)>,
    due: FlushTimes,
}

impl Policy {
    pub fn from_nanos(resolution: i64, retention: i64) -> Self {
        Self { resolution: (resolution / 1_000_000).max(1), retention: retention / 1_000_000 }
    }
}

impl Stream {
    pub const LAST: i32 = 1;

    pub fn new(tags: Tags, policy: Policy, function: i32) -> Self {
        Self { tags, policy, function, transform: None, is_forwarded: false }
    }

    /// What its shard goes by.
    pub fn id(&self) -> String {
        Series::with_point(self.tags.clone(), 0, 0.0).id
    }
}

impl Windows {
    pub fn new(buffer: i64, delay: i64) -> Self {
        Self { waits: [buffer, delay], open: BTreeMap::new(), previous: BTreeMap::new(), due: FlushTimes::default() }
    }

    /// One that is late is dropped, and nobody is told.
    pub fn add(&mut self, Sample { stream, source, time, value }: Sample, now: i64) {
        let (kind, resolution) = (usize::from(stream.is_forwarded), stream.policy.resolution.max(1));
        let end = (time / resolution + 1) * resolution;
        self.due[kind].entry(resolution).or_default();
        if now < end + resolution + self.waits[kind] {
            self.open.entry((end, stream)).or_default().insert((time, source), value);
        }
    }

    /// How far a leader closes the windows now.
    pub fn due(&mut self, now: i64) -> FlushTimes {
        for (ends, wait) in self.due.iter_mut().zip(self.waits) {
            ends.iter_mut().for_each(|(resolution, end)| *end = ((now - wait) / resolution - 1) * resolution);
        }
        self.due.clone()
    }

    /// Returns what each window gives, if `is_owned` says so of its stream and its end.
    pub fn close(&mut self, until: &FlushTimes, is_owned: impl Fn(&Stream, i64) -> bool) -> Vec<Output> {
        let is_due = |end: &i64, stream: &Stream| {
            until[usize::from(stream.is_forwarded)].get(&stream.policy.resolution).is_some_and(|last| end <= last)
        };
        let closed: Vec<_> = self.open.extract_if(.., |(end, stream), _| is_due(end, stream)).collect();
        let mut outputs = Vec::new();
        for ((end, stream), samples) in closed {
            let output = self.output(&stream, end, reduce(stream.function, samples.into_values()));
            outputs.extend(output.filter(|_| is_owned(&stream, end)));
        }
        outputs
    }

    fn output(&mut self, stream: &Stream, end: i64, value: f64) -> Option<Output> {
        let Some(Transform { kind, result, function }) = stream.transform.clone() else {
            return Some(Output::Store(stream.policy, Series::with_point(stream.tags.clone(), end, value)));
        };
        let value = match (kind, self.previous.insert(stream.clone(), (end, value))) {
            (PER_SECOND, previous) => previous.map(|(then, was)| (value - was) * 1000.0 / (end - then) as f64)?,
            // So a process that has missed the window before emits the whole counter.
            (_, previous) => value - previous.map_or(0.0, |(_, was)| was),
        };
        let onward = Stream { is_forwarded: true, ..Stream::new(result, stream.policy, function) };
        (value >= 0.0).then(|| Output::Forward(Sample { stream: onward, source: stream.id(), time: end - 1, value }))
    }
}

fn reduce(function: i32, values: impl Iterator<Item = f64>) -> f64 {
    let reduced = match function {
        2 => values.reduce(f64::min),
        3 => values.reduce(f64::max),
        6 => Some(values.count() as f64),
        7 => Some(values.sum()),
        _ => values.last(),
    };
    reduced.unwrap_or_default()
}
