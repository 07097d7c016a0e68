//! Writing through the Service while something is timed.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;
use e2e::{Database, Series, TimeSeries};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::{interval, sleep};

pub const METRIC: &str = "load";
pub const SERIES_PER_HOST: usize = 500;
const BETWEEN_WRITES: Duration = Duration::from_millis(250);

pub fn sample(number: usize, second: u64) -> TimeSeries {
    let (host, n) = (format!("host-{}", number / SERIES_PER_HOST), number.to_string());
    TimeSeries::new(&[("__name__", METRIC), ("instance", &host), ("job", "bench"), ("n", &n)], second * 1000, 1.0)
}

/// Until one succeeds. Each begins without waiting for the last, whose connection may have gone nowhere for seconds.
pub async fn first(database: &Database) {
    let (mut attempts, mut ticks) = (FuturesUnordered::new(), interval(Duration::from_millis(50)));
    loop {
        tokio::select! {
            _ = ticks.tick() => attempts.push(database.write(Series::fresh())),
            Some(Ok(())) = attempts.next() => return,
        }
    }
}

/// Calls `write` about four times a second for as long as `work` takes. Returns how many of the calls failed.
pub async fn during(
    work: impl Future<Output = Result<()>>,
    write: impl AsyncFn(usize) -> Result<()>,
) -> Result<String> {
    let (writes, failures) = (Cell::new(0), Cell::new(0));
    let keep_writing = async {
        loop {
            let outcome = write(writes.get()).await.inspect_err(|error| println!("  a write failed: {error:#}"));
            writes.set(writes.get() + 1);
            failures.set(failures.get() + u32::from(outcome.is_err()));
            sleep(BETWEEN_WRITES).await;
        }
    };
    tokio::select! {
        outcome = work => outcome?,
        () = keep_writing => {}
    }
    Ok(format!("{} of {}", failures.get(), writes.get()))
}
