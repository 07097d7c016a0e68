//! The protocol on port 9000, which is the stand-in's own: JSON over HTTP.
//! As in M3, nothing in it says which host ID answers.

use std::{collections::BTreeSet, fmt, io, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::model::series::{Selection, Series};

pub trait Call: Serialize {
    const PATH: &str;
    const TIMEOUT: Duration = Duration::from_secs(5);
    type Reply: DeserializeOwned;
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Write {
    pub namespace: String,
    pub series: Series,
}

impl Call for Write {
    const PATH: &str = "/write";
    /// Where the node believes that the shard's copies are, which may be news to the caller.
    type Reply = BTreeSet<String>;
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Read {
    pub namespace: String,
    pub selection: Selection,
}

impl Call for Read {
    const PATH: &str = "/read";
    type Reply = Vec<Series>;
}

#[derive(Deserialize, Serialize)]
pub struct Stream {
    pub shards: BTreeSet<u32>,
    /// The peer answers only once it has seen this placement.
    pub placement_revision: i64,
}

#[derive(Deserialize, Serialize)]
pub struct ShardData {
    pub shard: u32,
    pub namespaces: Vec<(String, Vec<Series>)>,
}

impl Call for Stream {
    const PATH: &str = "/stream";
    const TIMEOUT: Duration = Duration::from_secs(20);
    /// Leaves out the shards that the peer cannot serve.
    type Reply = Vec<ShardData>;
}

#[derive(Debug, Deserialize, Serialize)]
pub enum PeerError {
    BadRequest(String),
    Internal(String),
    Unreachable(String),
}

impl PeerError {
    pub fn kind_and_text(&self) -> (&'static str, &str) {
        match self {
            Self::BadRequest(text) => ("BAD_REQUEST", text),
            Self::Internal(text) | Self::Unreachable(text) => ("INTERNAL_ERROR", text),
        }
    }
}

impl fmt::Display for PeerError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self, self.kind_and_text()) {
            (Self::Unreachable(text), _) => f.write_str(text),
            (_, (kind, text)) => write!(f, "Error({{Type:{kind} Message:{text} Flags:0}})"),
        }
    }
}

impl From<io::Error> for PeerError {
    fn from(error: io::Error) -> Self {
        Self::Internal(error.to_string())
    }
}

#[derive(Clone)]
pub struct Peers(reqwest::Client);

/// A plain HTTP client that needs no certificates on disk, since a BusyBox image has none.
pub fn http_client() -> reqwest::Result<reqwest::Client> {
    // Fails only when a provider is installed already.
    #[allow(deprecated, reason = "reqwest needs a provider, but no call here uses TLS")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
        .tls_certs_only([])
        .no_proxy()
        .connect_timeout(Duration::from_secs(2))
        .pool_idle_timeout(Duration::from_secs(10))
        .build()
}

impl Peers {
    pub fn new() -> reqwest::Result<Self> {
        http_client().map(Self)
    }

    pub async fn call<C: Call>(&self, endpoint: &str, call: &C) -> Result<C::Reply, PeerError> {
        let request = self.0.post(format!("http://{endpoint}{}", C::PATH));
        let reply = async { request.timeout(C::TIMEOUT).json(call).send().await?.json().await };
        reply.await.unwrap_or_else(|error: reqwest::Error| {
            let error = anyhow::Error::new(error);
            let cause = match error.root_cause().downcast_ref().map(io::Error::kind) {
                Some(io::ErrorKind::ConnectionRefused) => "connect: connection refused".to_owned(),
                _ => error.root_cause().to_string(),
            };
            Err(PeerError::Unreachable(format!("dial tcp {endpoint}: {cause}")))
        })
    }
}
