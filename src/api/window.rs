//! `spec.rollout.windows`: the times at which a group's pods may begin to restart.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::duration;
use super::schedule::{Schedule, time_zone};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Window {
    /// When it opens, in the five fields of a CronJob, such as `0 2 * * 1-5`.
    pub schedule: String,
    /// How long it stays open, such as `3h`, however the clocks are set meanwhile.
    pub duration: String,
    /// Such as `Europe/Paris`. Defaults to UTC.
    pub time_zone: String,
}

/// Each schedule, with its length in seconds. All times are in Unix seconds.
pub struct Windows(Vec<(Schedule, i64)>);

impl Windows {
    /// `None` if there is none, so that any time will do. One that is invalid never opens.
    pub fn of(windows: &[Window]) -> Option<Self> {
        let read = |it: &Window| {
            let schedule = Schedule::new(&it.schedule, time_zone(&it.time_zone)?).ok()?;
            Some((schedule, duration::parse(&it.duration)? / duration::SECOND))
        };
        (!windows.is_empty()).then(|| Self(windows.iter().filter_map(read).collect()))
    }

    pub fn contain(&self, time: i64) -> bool {
        self.0.iter().any(|(schedule, length)| schedule.after(time - length).is_some_and(|start| start <= time))
    }

    pub fn next_start(&self, time: i64) -> Option<i64> {
        self.0.iter().filter_map(|(schedule, _)| schedule.after(time)).min()
    }
}
