//! The feed's series, the rules for them, and what each window must hold.

use serde_json::{Value, json};

use crate::{Samples, TimeSeries};

/// In milliseconds.
pub const WINDOW: u64 = 5000;
/// Of each metric. With `GROUPS`, enough for some inputs and some results to move in any resize.
pub(crate) const SERIES: u64 = 12;
const GROUPS: u64 = 6;

/// One sample of the gauge, and one of the counter.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub number: u64,
    pub round: u64,
    pub time: u64,
}

impl Reading {
    fn gauge(&self) -> f64 {
        (1 + (self.round * 7 + self.number * 13) % 97) as f64
    }

    fn counter(&self) -> f64 {
        (1000 + self.round * (self.number + 1)) as f64
    }

    pub fn series(&self) -> [TimeSeries; 2] {
        let (group, number) = ((self.number % GROUPS).to_string(), self.number.to_string());
        [("depth", self.gauge()), ("requests", self.counter())].map(|(name, value)| {
            TimeSeries::new(&[("__name__", name), ("g", &group), ("n", &number)], self.time, value)
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    SumMapping,
    PlainRollup,
    IncreaseRollup,
    /// What the namespace does with a series that no mapping rule names.
    Last,
}

impl Rule {
    pub(crate) const ALL: [Self; 4] = [Self::SumMapping, Self::PlainRollup, Self::IncreaseRollup, Self::Last];

    /// `spec.rules`.
    pub fn spec(namespace: &str) -> Value {
        let rule = |name: &str, filter: &str| json!({"name": name, "filter": filter, "aggregations": ["Sum"], "namespaces": [namespace]});
        let rollup = |result: Self, filter: &str| {
            let mut rule = rule(result.metric(), filter);
            (rule["metricName"], rule["groupBy"]) = (result.metric().into(), json!(["g"]));
            rule
        };
        let mut increase = rollup(Self::IncreaseRollup, "__name__:req* n:*");
        increase["transform"] = "Increase".into();
        json!({"mapping": [rule("sums", "__name__:depth")], "rollup": [rollup(Self::PlainRollup, "__name__:depth"), increase]})
    }

    /// The name of its results.
    pub fn metric(self) -> &'static str {
        match self {
            Self::SumMapping => "depth",
            Self::PlainRollup => "total_depth",
            Self::IncreaseRollup => "new_requests",
            Self::Last => "requests",
        }
    }

    /// The readings of each series must be in order.
    pub(crate) fn apply(self, readings: &[Reading]) -> Samples {
        let (mut results, mut counters) = (Samples::new(), [0.0; SERIES as usize]);
        for reading in readings {
            let (name, group, number) = (self.metric(), reading.number % GROUPS, reading.number);
            let id = match self {
                Self::SumMapping | Self::Last => format!(r#"{{__name__="{name}",g="{group}",n="{number}"}}"#),
                _ => format!(r#"{{__name__="{name}",__rollup__="true",g="{group}"}}"#),
            };
            let point = results.entry(id).or_default().entry((reading.time / WINDOW + 1) * WINDOW).or_default();
            let before = std::mem::replace(&mut counters[number as usize], reading.counter());
            match self {
                Self::SumMapping | Self::PlainRollup => *point += reading.gauge(),
                Self::IncreaseRollup => *point += reading.counter() - before,
                Self::Last => *point = reading.counter(),
            }
        }
        results
    }
}
