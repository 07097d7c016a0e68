//! Go's way of writing durations, in nanoseconds.

use anyhow::{Result, anyhow, bail};

pub const SECOND: i64 = 1_000_000_000;

pub fn parse(text: &str) -> Result<i64> {
    let mut units = text.split(|c: char| c.is_ascii_digit() || ".+-".contains(c));
    if let Some(unit) = units.find(|unit| !["", "ns", "us", "µs", "ms", "s", "m", "h"].contains(unit)) {
        bail!("time: unknown unit {unit:?} in duration {text:?}");
    }
    if text == "0" {
        return Ok(0);
    }
    text.parse::<jiff::SignedDuration>()
        .ok()
        .and_then(|duration| duration.as_nanos().try_into().ok())
        .ok_or_else(|| anyhow!("time: invalid duration {text:?}"))
}

/// To the second, which is all that M3's messages need.
pub fn format(nanos: i64) -> String {
    let seconds = nanos / SECOND;
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, seconds) => format!("{seconds}s"),
        (0, minutes, seconds) => format!("{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{hours}h{minutes}m{seconds}s"),
    }
}
