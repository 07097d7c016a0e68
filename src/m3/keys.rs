//! A cluster's keys in etcd. Always exact keys: `ns/a` and `ns/ab` share a prefix.

pub const BOOTSTRAP_LEVEL: &str = "m3db.client.bootstrap-consistency-level";
pub const READ_LEVEL: &str = "m3db.client.read-consistency-level";
pub const WRITE_LEVEL: &str = "m3db.client.write-consistency-level";
pub const NEW_SERIES_LIMIT: &str = "m3db.node.cluster-new-series-insert-limit";
pub const ENCODERS_LIMIT: &str = "m3db.node.encoders-per-block-limit";
pub const QUERY_LIMITS: &str = "m3db.query.limits";

pub fn placement(env: &str) -> String {
    format!("_sd.placement/{env}/m3db")
}

pub fn setting(env: &str, name: &str) -> String {
    format!("_kv/{env}/{name}")
}

pub fn namespaces(env: &str) -> String {
    setting(env, "m3db.node.namespaces")
}

pub fn bootstrap_level(env: &str) -> String {
    setting(env, BOOTSTRAP_LEVEL)
}

/// Ours, and not M3's. It holds the owner's token, a space, and the epoch.
pub fn owner(env: &str) -> String {
    setting(env, "m3db-operator.owner")
}

pub fn topic(env: &str, name: &str) -> String {
    format!("/topic/{env}/{name}")
}

pub fn aggregator_placement(env: &str) -> String {
    format!("/placement/{env}/m3aggregator")
}

pub fn coordinator_placement(env: &str) -> String {
    format!("_sd.placement/{env}/m3coordinator")
}

/// The prefix of what each pair's leader has flushed.
pub fn flush_times(env: &str) -> String {
    setting(env, "shardset/")
}

/// Coordinators read a rule set only if this lists it.
pub fn rule_namespaces(env: &str) -> String {
    setting(env, "/namespaces")
}

pub fn rule_set(env: &str) -> String {
    setting(env, "/ruleset/default")
}

/// Between them, they cover every key that M3 keeps for the cluster. The last slash keeps other clusters out.
pub fn prefixes(env: &str) -> [String; 5] {
    ["_kv", "_sd.placement", "_sd.metadata", "/topic", "/placement"].map(|root| format!("{root}/{env}/"))
}

/// Everything but topics that the next cluster of the same name would otherwise inherit.
pub fn all(env: &str) -> Vec<String> {
    let settings = ["/namespaces", READ_LEVEL, WRITE_LEVEL, NEW_SERIES_LIMIT, ENCODERS_LIMIT, QUERY_LIMITS];
    [placement(env), namespaces(env), bootstrap_level(env), owner(env), format!("_sd.metadata/{env}/m3db")]
        .into_iter()
        .chain(settings.map(|name| setting(env, name)))
        .collect()
}
