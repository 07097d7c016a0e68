//! Talking to Kubernetes, etcd and M3. Every call has a deadline, so that nothing can hang a cluster's worker.

pub(crate) mod admin;
#[cfg(feature = "operator")]
pub(crate) mod aggregator;
pub(crate) mod calls;
pub(crate) mod credentials;
pub(crate) mod destination;
mod dns;
mod error;
#[cfg(feature = "operator")]
pub(crate) mod etcd;
pub(crate) mod http;
#[cfg(feature = "operator")]
pub(crate) mod kubelet;
pub mod kubernetes;
pub(crate) mod node;
#[cfg(feature = "operator")]
pub(crate) mod provider;
pub(crate) mod query;
pub(crate) mod watched;

pub use error::{Error, Result};

#[cfg(feature = "operator")]
#[derive(Clone)]
pub(crate) struct Clients {
    pub kubernetes: kubernetes::Kubernetes,
    pub etcd: etcd::Pool,
    pub http: http::Http,
    /// Where an analysis may go besides the Services of its cluster's namespace.
    pub allowed_hosts: std::sync::Arc<[destination::AllowedHost]>,
    /// The namespace and the name of the operator's own ServiceAccount, if it has one.
    pub account: Option<std::sync::Arc<(String, String)>>,
    pub mover_image: Option<std::sync::Arc<str>>,
    /// `None` if they are not to be asked.
    pub kubelets: Option<std::sync::Arc<kubelet::Kubelets>>,
}

/// Makes ring the one TLS provider of the process, as kube has it.
pub fn install_tls_provider() {
    #[allow(deprecated, reason = "the alternative needs a C toolchain and doubles the binary's crypto")]
    let _already_installed = rustls::crypto::ring::default_provider().install_default();
}
