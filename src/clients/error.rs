//! How a call can fail.

use std::time::Duration;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The world moved on since we read it. The next plan knows better.
    #[error("{0}")]
    Stale(String),
    /// The server understood, and said no.
    #[error("{0}")]
    Refused(String),
    /// There was no answer, or none that settles anything: a write may have happened.
    #[error("{0}")]
    Failed(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// The innermost cause is the one that says what went wrong.
    pub(super) fn failed(what: impl std::fmt::Display, mut error: &dyn std::error::Error) -> Self {
        while let Some(cause) = error.source() {
            error = cause;
        }
        Self::Failed(format!("{what}: {error}"))
    }
}

pub(super) async fn within<T>(
    limit: Duration,
    what: impl std::fmt::Display,
    call: impl Future<Output = Result<T>>,
) -> Result<T> {
    let late = |_| Error::Failed(format!("{what} did not answer in {} s", limit.as_secs()));
    tokio::time::timeout(limit, call).await.map_err(late)?
}
