//! Waiting on conditions.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::time::{Instant, sleep, timeout};

use crate::on_real_m3;

const POLL: Duration = Duration::from_millis(400);
const LONGEST_ATTEMPT: Duration = Duration::from_secs(120);

/// How long any one wait may take; `E2E_TIMEOUT` gives other seconds.
pub(crate) fn patience() -> Duration {
    let chosen = std::env::var("E2E_TIMEOUT").ok().and_then(|seconds| seconds.parse().ok());
    Duration::from_secs(chosen.unwrap_or(if on_real_m3() { 1200 } else { 300 }))
}

/// Repeats `attempt` until it succeeds. A time-out carries its last error, so say with `ensure!` what is amiss.
pub async fn eventually<T>(what: &str, attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    within(patience(), what, attempt).await
}

pub async fn within<T>(limit: Duration, what: &str, mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + limit;
    loop {
        match timeout(LONGEST_ATTEMPT, attempt()).await.unwrap_or_else(|_| Err(anyhow!("no answer"))) {
            Ok(value) => return Ok(value),
            Err(error) if Instant::now() >= deadline => {
                return Err(error.context(format!("waited {limit:?} for {what}")));
            }
            Err(_) => sleep(POLL).await,
        }
    }
}
