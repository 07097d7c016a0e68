//! Durations in Go's notation, with an optional whole number of days in front: `90m`, `1.5h`, `1d12h`.

pub const SECOND: i64 = 1_000_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// The same grammar, for the API server.
pub const PATTERN: &str = r"^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$";

const UNITS: [(&str, i64); 7] =
    [("h", HOUR), ("m", MINUTE), ("s", SECOND), ("ms", 1_000_000), ("us", 1_000), ("µs", 1_000), ("ns", 1)];

/// Nanoseconds, or `None` if the text is no duration or is too long for M3 to store.
pub fn parse(text: &str) -> Option<i64> {
    if text == "0" {
        return Some(0);
    }
    let (mut total, mut rest) = match text.split_once('d') {
        Some((days, rest)) => (whole(days)?.checked_mul(DAY)?, rest),
        None if text.is_empty() => return None,
        None => (0, text),
    };
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|c| !in_number(c))?);
        let (unit, tail) = tail.split_at(tail.find(in_number).unwrap_or(tail.len()));
        let (_, scale) = UNITS.iter().find(|(name, _)| *name == unit)?;
        total = total.checked_add(scaled(number, *scale)?)?;
        rest = tail;
    }
    Some(total)
}

fn whole(digits: &str) -> Option<i64> {
    digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())?
}

fn scaled(number: &str, scale: i64) -> Option<i64> {
    let (integer, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (integer.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return None;
    }
    let integer = if integer.is_empty() { 0 } else { whole(integer)? };
    let fraction = fraction.bytes().rev().fold(0, |sum, digit| (sum + i64::from(digit - b'0') * scale) / 10);
    integer.checked_mul(scale)?.checked_add(fraction)
}

pub fn format(nanos: i64) -> String {
    if nanos <= 0 {
        return format!("{nanos}s");
    }
    let mut rest = nanos;
    let mut text = String::new();
    for (unit, scale) in [("d", DAY)].into_iter().chain(UNITS) {
        if rest >= scale {
            text += &format!("{}{unit}", rest / scale);
            rest %= scale;
        }
    }
    text
}

pub fn format_seconds(seconds: i64) -> String {
    format(seconds.saturating_mul(SECOND))
}
