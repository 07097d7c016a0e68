//! How status spells the times and the steps of a rollout.

use serde_json::json;

use crate::api::{Rollout, time};
use crate::render::{digest, drop_nulls};

/// `None` too for a time that has yet to come, by more than clocks differ: whatever counts from it would never end.
pub fn past_seconds(time: &str, now: i64) -> Option<i64> {
    time::seconds(time).filter(|at| *at <= now + 60)
}

pub fn steps_digest(policy: &Rollout) -> String {
    if !policy.has_checks() {
        return String::new();
    }
    // Without what is unset, so that a field added later restarts no rollout.
    let mut steps = policy.analysis.as_ref().map_or(json!(policy.steps), |it| json!([policy.steps, it]));
    drop_nulls(&mut steps);
    digest(steps)
}
