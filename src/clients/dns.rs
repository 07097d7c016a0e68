//! Names as a pod in the cluster's namespace sees them. Our own search path may lead to someone else's etcd.

use url::{Host, Url};

use super::error::{Error, Result};

pub(super) async fn resolve_from(namespace: &str, url: &Url) -> Result<Url> {
    let Some(Host::Domain(host)) = url.host() else { return Ok(url.clone()) };
    let candidates = match host.ends_with('.') || host.ends_with(".svc") || host == "localhost" {
        true => vec![host.to_owned()],
        false => vec![format!("{host}.{namespace}.svc"), format!("{host}.svc"), format!("{host}.")],
    };
    for candidate in candidates {
        let mut resolved = url.clone();
        if tokio::net::lookup_host((candidate.as_str(), 0)).await.is_ok() && resolved.set_host(Some(&candidate)).is_ok()
        {
            return Ok(resolved);
        }
    }
    Err(Error::Failed(format!("{host} does not resolve from namespace {namespace}")))
}
