//! What a Secret gives for reaching etcd.

/// A client certificate, its key and the authority to trust, in PEM.
#[derive(Clone, PartialEq)]
pub struct Credentials {
    pub authority: Vec<u8>,
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
    /// Of the two that are not secret.
    pub digest: String,
}
