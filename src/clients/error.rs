//! How a call can fail.

use std::time::Duration;

pub use crate::control::Failure as Error;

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
