//! A cluster's keys in etcd. Always exact keys: `ns/a` and `ns/ab` share a prefix.

pub fn placement(env: &str) -> String {
    format!("_sd.placement/{env}/m3db")
}

pub fn namespaces(env: &str) -> String {
    format!("_kv/{env}/m3db.node.namespaces")
}

pub fn bootstrap_level(env: &str) -> String {
    format!("_kv/{env}/m3db.client.bootstrap-consistency-level")
}

/// Everything that the next cluster of the same name would otherwise inherit.
pub fn all(env: &str) -> Vec<String> {
    let settings = [
        "/namespaces",
        "m3db.client.read-consistency-level",
        "m3db.client.write-consistency-level",
        "m3db.node.cluster-new-series-insert-limit",
        "m3db.node.encoders-per-block-limit",
        "m3db.query.limits",
    ];
    [placement(env), namespaces(env), bootstrap_level(env), format!("_sd.metadata/{env}/m3db")]
        .into_iter()
        .chain(settings.map(|name| format!("_kv/{env}/{name}")))
        .collect()
}
