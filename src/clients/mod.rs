//! Talking to Kubernetes, etcd and M3. Every call has a deadline, so that nothing can hang a cluster's worker.

pub mod admin;
pub(crate) mod calls;
mod dns;
mod error;
pub mod etcd;
pub mod http;
pub mod kubernetes;
pub mod node;
pub mod provider;
pub mod watched;

pub use error::{Error, Result};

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
