//! Following something until a verdict: the lines that it prints, and how long it waits.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::arguments::Patience;
use super::failure::{Failure, Result};
use super::output::{Tone, printable, say};
use crate::api::duration;

pub(super) const POLL: Duration = Duration::from_millis(500);
/// How long a failure must stand. A controller's writes to several objects are not one step.
const CONFIRMATION: Duration = Duration::from_secs(3);

pub(super) struct Progress {
    subject: String,
    began: Instant,
    last_line: String,
    failing_since: Option<Instant>,
}

impl Progress {
    pub fn of(subject: String) -> Self {
        Self { subject, began: Instant::now(), last_line: String::new(), failing_since: None }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// Says nothing twice in a row.
    pub fn waiting(&mut self, what: &str) -> Result {
        self.failing_since = None;
        let line = printable(what);
        if !line.is_empty() && line != self.last_line {
            self.tell(&line)?;
            self.last_line = line;
        }
        Ok(())
    }

    /// Fails once it has been told so for long enough.
    pub fn failing(&mut self, why: String) -> Result {
        match self.failing_since.get_or_insert_with(Instant::now).elapsed() >= CONFIRMATION {
            true => Err(Failure::new(why)),
            false => Ok(()),
        }
    }

    pub fn done(&self, how: &str) -> Result {
        self.tell(&format!("{} {}", Tone::Good.paint("✔"), printable(how)))
    }

    pub async fn rest(&self) {
        sleep(if self.elapsed().as_secs() < 60 { POLL } else { 4 * POLL }).await;
    }

    pub fn tell(&self, line: &str) -> Result {
        let seconds = self.elapsed().as_secs();
        say(&format!(
            "{} {}: {line}",
            Tone::Dim.paint(&format!("[{}:{:02}]", seconds / 60, seconds % 60)),
            self.subject
        ))
    }
}

impl Patience {
    /// A failure's message begins with `cannot`, or with `has_not` if the time ran out.
    pub async fn with(
        &self,
        began: Instant,
        (cannot, has_not): (&str, &str),
        waiting: impl Future<Output = Result>,
    ) -> Result {
        let limit = Some(self.timeout).filter(|it| !it.is_zero()).unwrap_or(Duration::MAX);
        let Ok(outcome) = timeout(limit.saturating_sub(began.elapsed()), waiting).await else {
            let length = duration::format(i64::try_from(limit.as_nanos()).unwrap_or(i64::MAX));
            return Err(Failure { message: format!("{has_not} after {length}"), code: Failure::TIMED_OUT });
        };
        outcome.map_err(|failure| Failure::new(format!("{cannot}: {}", failure.message)))
    }
}
