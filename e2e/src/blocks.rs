//! When a namespace's blocks end. Unless a scenario chooses that, its outcome depends on the time of day.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::text;

/// M3 counts blocks from the year 1, as Go counts times.
const SECONDS_BEFORE_1970: u64 = 62_135_596_800;
const MINUTE: u64 = 60;

/// In Unix seconds.
pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

/// Both in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blocks {
    pub size: u64,
    /// A block closes this long after its end.
    pub buffer_past: u64,
}

impl Blocks {
    /// The present one began over `bufferPast` ago, and has an hour to go. A scenario gets the same each time.
    pub fn staying_open() -> Self {
        thread_local!(static CHOSEN: Blocks = Blocks::open_at(now()));
        CHOSEN.with(|blocks| *blocks)
    }

    fn open_at(time: u64) -> Self {
        let mut sizes = (120..).map(|minutes| Self { size: minutes * MINUTE, buffer_past: 10 * MINUTE });
        let has_room = |it: &Self| (15 * MINUTE..it.size - 60 * MINUTE).contains(&(time - it.start_of(time)));
        sizes.find(has_room).expect("the sizes have no end")
    }

    /// These or somewhat longer ones, of which the present one ends in about `seconds`.
    pub fn ending_in(self, seconds: u64) -> Self {
        self.ending_near(now() + seconds)
    }

    fn ending_near(self, time: u64) -> Self {
        let sizes = (self.size..=self.size * 5 / 4).map(|size| Self { size, ..self });
        sizes.min_by_key(|it| it.start_of(time + it.size - 1)).unwrap_or(self)
    }

    /// From a namespace's options, as a coordinator gives them.
    pub(crate) fn stored(options: &Value) -> Result<Self> {
        let seconds = |field: &str| {
            let nanos = text(&options["retentionOptions"][field]).parse::<u64>();
            nanos.map(|nanos| nanos / 1_000_000_000).with_context(|| format!("{field} in {options}"))
        };
        Ok(Self { size: seconds("blockSizeNanos")?.max(1), buffer_past: seconds("bufferPastNanos")? })
    }

    /// An entry of `spec.namespaces` that keeps two blocks, or an hour if that is longer.
    pub fn namespace(self, name: &str) -> Value {
        let seconds = |seconds: u64| format!("{seconds}s");
        let retention = json!({
            "retentionPeriod": seconds((2 * self.size).max(60 * MINUTE)),
            "blockSize": seconds(self.size),
            "bufferPast": seconds(self.buffer_past),
        });
        json!({"name": name, "options": {"retentionOptions": retention}})
    }

    pub fn start_of(self, time: u64) -> u64 {
        time - (time + SECONDS_BEFORE_1970) % self.size
    }

    /// When the block that holds `time` closes.
    pub(crate) fn closing_of(self, time: u64) -> u64 {
        self.start_of(time) + self.size + self.buffer_past
    }

    /// Waits until the block that holds `time` has closed.
    pub async fn wait_closed(self, time: u64) {
        sleep(Duration::from_secs(self.closing_of(time).saturating_sub(now()) + 1)).await;
    }

    /// Waits until no block ends or closes in the next `seconds`.
    pub async fn wait_for_room(self, seconds: u64) {
        let next_closing = self.closing_of(now() - self.buffer_past);
        if next_closing < now() + seconds + self.buffer_past {
            sleep(Duration::from_secs(next_closing.saturating_sub(now()) + 1)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weeks_begin_on_monday_as_in_go() {
        let (thursday, day) = (1_798_675_200, 86_400);
        assert_eq!(Blocks { size: 7 * day, buffer_past: 0 }.start_of(thursday), thursday - 3 * day);
    }

    #[test]
    fn at_any_time_a_block_can_stay_open_or_end_soon() {
        for time in (1_798_675_200..).step_by(97).take(5000) {
            assert!(Blocks::open_at(time).size <= 4 * 60 * MINUTE, "at {time}");
            let ending = Blocks { size: 600, buffer_past: 30 }.ending_near(time);
            assert!(ending.start_of(time + 90) >= time, "{ending:?} at {time}");
        }
    }
}
