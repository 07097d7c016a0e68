//! HTTP to M3's processes: directly, or from outside the cluster through the API server's proxy.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use http_body::Body;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use reqwest::{ClientBuilder, Method};
use serde_json::Value;
use url::Url;

use super::error::{Error, Result, within};
use super::{calls, dns};
use crate::api::endpoint::service_of;

/// A longer reply is no error of M3's or of the API server's, and as JSON it would take thirty times its size.
const LONGEST_SMALL_REPLY: usize = 64 << 10;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    Pod {
        namespace: String,
        name: String,
        ip: String,
        port: u16,
    },
    Service {
        namespace: String,
        name: String,
        port: u16,
    },
    /// A short host name in it is relative to `namespace`.
    Url {
        namespace: String,
        url: Url,
        lookup: Lookup,
    },
}

/// How a URL's host is found. The request names it as it was written, for gateways and certificates go by that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lookup {
    FromNamespace,
    /// Or else from the operator's own, as the Go operator did.
    FromNamespaceOrOurs,
    At(IpAddr),
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pod { name, port, .. } | Self::Service { name, port, .. } => write!(f, "{name}:{port}"),
            Self::Url { url, .. } => f.write_str(url.authority()),
        }
    }
}

pub struct Request<'a> {
    pub method: Method,
    /// With its query, and already escaped.
    pub path: &'a str,
    pub headers: &'a [(&'a str, &'a str)],
    pub body: Option<Value>,
    pub deadline: Duration,
    /// In bytes. Whoever writes a spec chooses the image and the server, which may send anything.
    pub longest_reply: usize,
}

pub struct Reply {
    pub status: u16,
    pub body: String,
}

impl Reply {
    pub fn json(&self) -> Value {
        let small = Some(&self.body).filter(|body| body.len() <= LONGEST_SMALL_REPLY);
        small.and_then(|body| serde_json::from_str(body).ok()).unwrap_or_default()
    }

    /// The text of one of M3's errors, cut to a length that suits status.
    pub fn error(&self) -> String {
        let json = self.json();
        let text = json["error"].as_str().or(json["error"]["message"].as_str()).or(json["message"].as_str());
        text.unwrap_or(self.body.trim()).chars().take(300).collect()
    }
}

#[derive(Clone)]
pub struct Http {
    direct: reqwest::Client,
    proxy: Option<kube::Client>,
}

/// Loading the system's certificates takes milliseconds, which plain HTTP need not spend.
pub(super) fn client(is_tls: bool, edit: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Result<reqwest::Client> {
    let builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    // Otherwise a fleet holds the buffers of an idle connection to each of its nodes.
    let builder = builder.connect_timeout(Duration::from_secs(2)).pool_max_idle_per_host(0);
    let builder = if is_tls { builder } else { builder.tls_certs_only([]) };
    edit(builder).build().map_err(|error| Error::failed("cannot make an HTTP client", &error))
}

async fn client_for(namespace: &str, url: &Url, lookup: Lookup) -> Result<reqwest::Client> {
    let addresses = match lookup {
        Lookup::At(ip) => vec![SocketAddr::new(ip, 0)],
        Lookup::FromNamespace => dns::resolve_from(namespace, url).await?.1,
        Lookup::FromNamespaceOrOurs => dns::resolve_from(namespace, url).await.map(|it| it.1).unwrap_or_default(),
    };
    client(url.scheme() == "https", |builder| match url.domain().filter(|_| !addresses.is_empty()) {
        Some(host) => builder.resolve_to_addrs(host, &addresses),
        None => builder,
    })
}

pub(super) async fn read(
    to: impl fmt::Display,
    status: u16,
    body: impl Body<Error: Into<BoxError>>,
    longest: usize,
) -> Result<Reply> {
    let bytes = Limited::new(body, longest).collect().await.map_err(|error| match error.is::<LengthLimitError>() {
        true => Error::Failed(format!("{to}: the reply is longer than {longest} bytes")),
        false => Error::failed(to, &*error),
    })?;
    Ok(Reply { status, body: String::from_utf8_lossy(&bytes.to_bytes()).into_owned() })
}

impl Http {
    pub fn new(proxy: Option<kube::Client>) -> Result<Self> {
        Ok(Self { direct: client(false, |builder| builder)?, proxy })
    }

    pub async fn send(&self, to: &Address, request: Request<'_>) -> Result<Reply> {
        let call = within(request.deadline, to, async {
            match self.proxy.as_ref().zip(proxy_path(to)) {
                Some((client, prefix)) => proxied(client, &prefix, to, request).await,
                None => self.direct(to, request).await,
            }
        });
        calls::counted(calls::HTTP, call).await
    }

    async fn direct(&self, to: &Address, request: Request<'_>) -> Result<Reply> {
        let shared = |origin| (self.direct.clone(), origin);
        let (client, origin) = match to {
            Address::Pod { ip, port, .. } if ip.contains(':') => shared(format!("http://[{ip}]:{port}")),
            Address::Pod { ip, port, .. } => shared(format!("http://{ip}:{port}")),
            Address::Service { namespace, name, port } => shared(format!("http://{name}.{namespace}.svc:{port}")),
            Address::Url { namespace, url, lookup } => {
                (client_for(namespace, url, *lookup).await?, url.origin().ascii_serialization())
            }
        };
        let mut call = client.request(request.method, origin + request.path);
        for (name, value) in request.headers {
            call = call.header(*name, *value);
        }
        if let Some(body) = &request.body {
            call = call.json(body);
        }
        // Without the URL, whose query may hold a token.
        let reply = call.send().await.map_err(|error| Error::failed(to, &error.without_url()))?;
        read(to, reply.status().as_u16(), reqwest::Body::from(reply), request.longest_reply).await
    }
}

/// `None` for a host that is no Service of the cluster.
fn proxy_path(to: &Address) -> Option<String> {
    let path = |namespace: &str, kind: &str, name: &str, port: u16| {
        format!("/api/v1/namespaces/{namespace}/{kind}/{name}:{port}/proxy")
    };
    match to {
        Address::Pod { namespace, name, port, .. } => Some(path(namespace, "pods", name, *port)),
        Address::Service { namespace, name, port } => Some(path(namespace, "services", name, *port)),
        Address::Url { namespace, url, .. } => {
            let (name, namespace) = service_of(url, namespace)?;
            Some(path(namespace, "services", name, url.port_or_known_default()?))
        }
    }
}

async fn proxied(client: &kube::Client, prefix: &str, to: &Address, request: Request<'_>) -> Result<Reply> {
    let mut call = http::Request::builder().method(request.method).uri(format!("{prefix}{}", request.path));
    for (name, value) in request.headers.iter().chain(&[("Content-Type", "application/json")]) {
        call = call.header(*name, *value);
    }
    let body = request.body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
    let call = call.body(body.into()).map_err(|error| Error::failed(to, &error))?;
    let reply = client.send(call).await.map_err(|error| Error::failed(to, &error))?;
    let reply = read(to, reply.status().as_u16(), reply.into_body(), request.longest_reply).await?;
    // The API server's own answer, such as a 404 for the pod, must not pass for M3's.
    if reply.json()["kind"] == "Status" { Err(Error::Failed(format!("{to}: {}", reply.error()))) } else { Ok(reply) }
}
