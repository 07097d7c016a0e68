//! The part of M3's configs that leads to etcd.

use serde_json::{Value, json};

use super::json::compact;
use crate::api::{M3DBCluster, names};

pub(super) fn etcd_tls(cluster: &M3DBCluster) -> Option<Value> {
    let path = |file: &str| format!("{}/{file}", names::CERTIFICATE_PATH);
    let files = || json!({"caCrtPath": path("ca.crt"), "crtPath": path("tls.crt"), "keyPath": path("tls.key")});
    cluster.etcd_secret().map(|_| files())
}

/// How a client finds the cluster.
pub(super) fn etcd_service(cluster: &M3DBCluster, endpoints: &[String]) -> Value {
    let zone = cluster.spec.zone();
    let etcd = compact(json!({"zone": zone, "endpoints": endpoints, "tls": etcd_tls(cluster)}));
    json!({"env": cluster.environment(), "zone": zone, "service": "m3db", "cacheDir": "/var/lib/m3kv", "etcdClusters": [etcd]})
}
