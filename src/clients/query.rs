//! Where the query of an analysis goes.

use url::{Url, form_urlencoded};

use crate::api::{M3DBCluster, PrometheusQuery, endpoint, names};

/// In bytes, of any provider's.
pub const LONGEST_REPLY: usize = 1 << 20;

/// The server, and the escaped path that asks it.
pub fn place(cluster: &M3DBCluster, query: &PrometheusQuery) -> Option<(Url, String)> {
    let url = query.address.as_deref().map_or_else(|| coordinator(cluster), endpoint::web_url)?;
    let given = url.query().unwrap_or_default().to_owned();
    let parameters = form_urlencoded::Serializer::for_suffix(given, 0).append_pair("query", &query.query).finish();
    let path = format!("{}/api/v1/query?{parameters}", url.path().trim_end_matches('/'));
    Some((url, path))
}

fn coordinator(cluster: &M3DBCluster) -> Option<Url> {
    let external = cluster.spec.external_coordinator.as_ref().map(|it| it.service_endpoint.as_str());
    let own = format!("{}:{}", names::coordinator_service(cluster.name()), names::port::COORDINATOR);
    endpoint::server_url(external.filter(|it| !it.is_empty()).unwrap_or(&own))
}
