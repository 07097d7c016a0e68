//! HTTP to M3's processes: directly, or from outside the cluster through the API server's proxy.

use std::fmt;
use std::time::Duration;

use reqwest::Method;
use serde_json::Value;
use url::Url;

use super::error::{Error, Result, within};
use super::{calls, dns};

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
    },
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
}

pub struct Reply {
    pub status: u16,
    pub body: String,
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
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
    longest_reply: usize,
}

impl Http {
    pub fn new(proxy: Option<kube::Client>) -> Result<Self> {
        let builder = || {
            let builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
            builder.connect_timeout(Duration::from_secs(2)).pool_idle_timeout(Duration::from_secs(5))
        };
        // Without system certificates, plain HTTP still works.
        let direct = builder().build().or_else(|_| builder().tls_certs_only([]).build());
        let direct = direct.map_err(|error| Error::failed("cannot make an HTTP client", &error))?;
        Ok(Self { direct, proxy, longest_reply: usize::MAX })
    }

    /// For servers that a user names, which may send anything.
    pub fn with_longest_reply(&self, bytes: usize) -> Self {
        Self { longest_reply: bytes, ..self.clone() }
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
        let origin = match to {
            Address::Pod { ip, port, .. } if ip.contains(':') => format!("http://[{ip}]:{port}"),
            Address::Pod { ip, port, .. } => format!("http://{ip}:{port}"),
            Address::Service { namespace, name, port } => format!("http://{name}.{namespace}.svc:{port}"),
            // The Go operator resolved it from its own namespace, so that remains the fallback.
            Address::Url { namespace, url } => {
                dns::resolve_from(namespace, url).await.unwrap_or_else(|_| url.clone()).origin().ascii_serialization()
            }
        };
        let mut call = self.direct.request(request.method, origin + request.path);
        for (name, value) in request.headers {
            call = call.header(*name, *value);
        }
        if let Some(body) = &request.body {
            call = call.json(body);
        }
        // Without the URL, whose query may hold a token.
        let failed = |error: reqwest::Error| Error::failed(to, &error.without_url());
        let mut reply = call.send().await.map_err(failed)?;
        let mut body = Vec::new();
        while let Some(chunk) = reply.chunk().await.map_err(failed)? {
            body.extend(chunk);
            if body.len() > self.longest_reply {
                return Err(Error::Failed(format!("{to}: the reply is longer than {} bytes", self.longest_reply)));
            }
        }
        Ok(Reply { status: reply.status().as_u16(), body: String::from_utf8_lossy(&body).into_owned() })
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
        Address::Url { namespace, url } => match url.domain()?.split('.').collect::<Vec<_>>()[..] {
            [name] => Some(path(namespace, "services", name, url.port_or_known_default()?)),
            [name, namespace] | [name, namespace, "svc", ..] => {
                Some(path(namespace, "services", name, url.port_or_known_default()?))
            }
            _ => None,
        },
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
    let status = reply.status().as_u16();
    let bytes = reply.into_body().collect_bytes().await.map_err(|error| Error::failed(to, &error))?;
    let reply = Reply { status, body: String::from_utf8_lossy(&bytes).into_owned() };
    // The API server's own answer, such as a 404 for the pod, must not pass for M3's.
    if reply.json()["kind"] == "Status" { Err(Error::Failed(format!("{to}: {}", reply.error()))) } else { Ok(reply) }
}
