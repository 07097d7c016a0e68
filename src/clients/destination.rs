//! Where an analysis may send a request. The operator's pod reaches further than a tenant's own pods may.

use std::net::IpAddr;
use std::str::FromStr;

use url::Url;

use super::error::Result;
use super::http::{Address, Lookup};
use super::kubernetes::Kubernetes;
use crate::api::endpoint::service_of;
use crate::plan::{Forbidden, Kind};

/// `host`, `*.domain` or `*`, each with an optional `:port`.
#[derive(Clone, Debug)]
pub struct AllowedHost {
    host: String,
    port: Option<u16>,
}

impl FromStr for AllowedHost {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let with_port = text.rsplit_once(':').and_then(|(host, port)| Some((host, Some(port.parse().ok()?))));
        let (host, port) = with_port.unwrap_or((text, None));
        let plain = host.strip_prefix("*.").unwrap_or(host);
        let is_host = host == "*" || (url::Host::parse(plain).is_ok() && !plain.contains('*'));
        let allowed = Self { host: host.trim_end_matches('.').to_lowercase(), port };
        is_host.then_some(allowed).ok_or("give a host, *.domain or *, with an optional :port, and no scheme or path")
    }
}

impl AllowedHost {
    fn covers(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default().trim_end_matches('.');
        self.host.strip_prefix('*').map_or(host == self.host, |suffix| host.ends_with(suffix))
            && self.port.is_none_or(|port| url.port_or_known_default() == Some(port))
    }
}

pub async fn find(
    kubernetes: &Kubernetes,
    allowed: &[AllowedHost],
    namespace: &str,
    url: &Url,
) -> Result<std::result::Result<Address, Forbidden>> {
    let address = |lookup| Address::Url { namespace: namespace.into(), url: url.clone(), lookup };
    if allowed.iter().any(|it| it.covers(url)) {
        return Ok(Ok(address(Lookup::FromNamespace)));
    }
    let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(0));
    let service = match service_of(url, namespace).filter(|(_, its)| *its == namespace) {
        Some((name, _)) => kubernetes.scope(Kind::Service, Some(namespace)).get(name).await?,
        None => None,
    };
    // Without a selector a Service leads wherever its owner likes, and IPVS takes a port that it lacks to the machine.
    let ip = service.and_then(|service| {
        let spec = &service.data["spec"];
        let has_port = spec["ports"].as_array()?.iter().any(|it| it["port"] == port);
        let has_selector = spec["selector"].as_object().is_some_and(|it| !it.is_empty());
        spec["clusterIP"].as_str()?.parse::<IpAddr>().ok().filter(|_| has_port && has_selector)
    });
    Ok(ip.map(|ip| address(Lookup::At(ip))).ok_or_else(|| Forbidden {
        why: format!("{host}:{port} is no Service of this namespace that has a selector, a cluster IP and that port"),
        advice: format!(
            "Use such a Service, or have {host}:{port} added to analysis.allowedHosts in the operator's chart."
        ),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_covers_its_hosts_and_no_look_alike() {
        for (entry, url, is_covered) in [
            ("prom.example.com", "https://PROM.example.com./x", true),
            ("prom.example.com", "https://prom.example.com.evil.test", false),
            ("prom:9090", "http://prom:9090", true),
            ("prom:9090", "http://prom:7201", false),
            ("*.example.com", "http://a.b.example.com", true),
            ("*.example.com", "http://badexample.com", false),
            ("[fd00::1]:80", "http://[fd00::1]", true),
            ("*", "http://192.0.2.1", true),
        ] {
            assert_eq!(
                entry.parse::<AllowedHost>().unwrap().covers(&url.parse().unwrap()),
                is_covered,
                "{entry} {url}"
            );
        }
        for entry in ["", "http://prom", "prom/api", "*example.com", "a.*.com"] {
            assert!(entry.parse::<AllowedHost>().is_err(), "{entry}");
        }
    }
}
