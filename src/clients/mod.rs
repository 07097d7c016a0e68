//! Talking to Kubernetes, etcd and M3. Every call has a deadline, so that nothing can hang a cluster's worker.

pub mod admin;
pub(crate) mod calls;
mod dns;
pub mod etcd;
pub mod http;
pub mod kubernetes;
pub mod node;
pub mod provider;
pub mod watched;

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
    fn failed(what: impl std::fmt::Display, mut error: &dyn std::error::Error) -> Self {
        while let Some(cause) = error.source() {
            error = cause;
        }
        Self::Failed(format!("{what}: {error}"))
    }
}

async fn within<T>(limit: Duration, what: impl std::fmt::Display, call: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Error::Failed(format!("{what} did not answer in {} s", limit.as_secs()));
    tokio::time::timeout(limit, call).await.map_err(late)?
}

#[derive(Clone)]
pub struct Clients {
    pub kubernetes: kubernetes::Kubernetes,
    pub etcd: etcd::Pool,
    pub http: http::Http,
}

/// Makes ring the one TLS provider of the process, as kube has it.
pub fn install_tls_provider() {
    #[allow(deprecated, reason = "the alternative needs a C toolchain and doubles the binary's crypto")]
    let _already_installed = rustls::crypto::ring::default_provider().install_default();
}
