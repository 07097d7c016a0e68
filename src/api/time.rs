//! Moments as status spells them, and in Unix seconds.

use k8s_openapi::jiff::Timestamp;

pub fn text(seconds: i64) -> String {
    Timestamp::from_second(seconds).unwrap_or_default().to_string()
}

pub fn seconds(text: &str) -> Option<i64> {
    text.parse().ok().map(Timestamp::as_second)
}
