//! Names as a pod in the cluster's namespace sees them. Our own search path may lead to someone else's etcd.

use std::net::SocketAddr;

use url::{Host, Url};

use super::error::{Error, Result};

/// The URL with the whole name, and that name's addresses. An IP address stays as it is, and has none.
pub(super) async fn resolve_from(namespace: &str, url: &Url) -> Result<(Url, Vec<SocketAddr>)> {
    let Some(Host::Domain(host)) = url.host() else { return Ok((url.clone(), Vec::new())) };
    let candidates = match host.ends_with('.') || host.ends_with(".svc") || host == "localhost" {
        true => vec![host.to_owned()],
        false => vec![format!("{host}.{namespace}.svc"), format!("{host}.svc"), format!("{host}.")],
    };
    for candidate in candidates {
        let mut resolved = url.clone();
        if let Ok(addresses) = tokio::net::lookup_host((candidate.as_str(), 0)).await
            && resolved.set_host(Some(&candidate)).is_ok()
        {
            return Ok((resolved, addresses.collect()));
        }
    }
    Err(Error::Failed(format!("{host} does not resolve from namespace {namespace}")))
}
