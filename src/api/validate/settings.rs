//! The rules for etcd's TLS, coordinators, repair, the network policy, topics and runtime options.

use std::collections::BTreeSet;

use k8s_openapi::api::networking::v1::NetworkPolicyPeer;

use super::findings::{Findings, LABEL_RULE, is_label_value, is_subdomain, limits};
use crate::api::{RuntimeOptions, Spec, Topic, duration};

pub(super) fn check(found: &mut Findings, spec: &Spec) {
    check_etcd(found, spec);
    let has_both = spec.own_config_map().is_some() && !spec.config_overrides.is_empty();
    found.require(!has_both, "spec.configOverrides", "cannot go with configMapName; edit that ConfigMap instead");
    check_coordinator(found, spec);
    check_repair(found, spec);
    for policy in spec.network_policy.iter() {
        check_peers(found, "clients", &policy.clients);
        check_peers(found, "monitoring", &policy.monitoring);
    }
    let most = limits::TOPICS;
    found.require(spec.topics.len() <= most, "spec.topics", format_args!("has more than {most} entries"));
    found.unique("spec.topics", &[], spec.topics.iter().map(|topic| &topic.name));
    for (index, topic) in spec.topics.iter().enumerate() {
        check_topic(found, &format!("spec.topics[{index}]"), topic);
    }
    spec.runtime_options.iter().for_each(|options| check_options(found, options));
}

fn check_etcd(found: &mut Findings, spec: &Spec) {
    if let Some(name) = spec.own_etcd_secret() {
        found.require(is_subdomain(name), "spec.etcd.tlsSecretName", format_args!("is {name:?}, which is no name"));
        for (index, url) in spec.etcd_endpoints.iter().enumerate() {
            let field = format_args!("spec.etcdEndpoints[{index}]");
            found.require(
                url.starts_with("https://"),
                field,
                "must start with https://, since spec.etcd.tlsSecretName is set",
            );
        }
    }
}

fn check_coordinator(found: &mut Findings, spec: &Spec) {
    if let Some(coordinator) = &spec.coordinator {
        let at = "spec.coordinator";
        found.require(!spec.has_external_coordinator(), at, "cannot go with externalCoordinator; keep one of them");
        found.image("spec.coordinator.image", &coordinator.image, "quay.io/m3db/m3coordinator:v1.5.0");
        found.within(at, "replicas", coordinator.replicas, 1, limits::NODES_PER_GROUP);
        found.resources("spec.coordinator.resources", coordinator.resources.as_ref());
    }
}

fn check_repair(found: &mut Findings, spec: &Spec) {
    if let Some(repair) = &spec.repair {
        let problem = "cannot go with configMapName; set db.repair in that ConfigMap instead";
        found.require(!repair.enabled || spec.own_config_map().is_none(), "spec.repair", problem);
        found.duration("spec.repair", "throttle", &repair.throttle);
        found.duration("spec.repair", "checkInterval", &repair.check_interval);
    }
}

fn check_peers(found: &mut Findings, list: &str, peers: &[NetworkPolicyPeer]) {
    for (index, peer) in peers.iter().enumerate() {
        let has_selector = peer.pod_selector.is_some() || peer.namespace_selector.is_some();
        let problem = "must have either an ipBlock, or a podSelector, a namespaceSelector or both";
        found.require(
            has_selector != peer.ip_block.is_some(),
            format_args!("spec.networkPolicy.{list}[{index}]"),
            problem,
        );
    }
}

fn check_topic(found: &mut Findings, at: &str, topic: &Topic) {
    let is_name = |name: &str| !name.is_empty() && is_label_value(name);
    found.require(is_name(&topic.name), format_args!("{at}.name"), LABEL_RULE);
    found.within(at, "numberOfShards", Some(topic.number_of_shards), 1, limits::SHARDS);
    let mut seen = BTreeSet::new();
    for (index, consumer) in topic.consumer_services.iter().enumerate() {
        let at = &format!("{at}.consumerServices[{index}]");
        found.require(is_name(&consumer.name), format_args!("{at}.name"), LABEL_RULE);
        found.require(seen.insert((&consumer.name, &consumer.environment, &consumer.zone)), at, "is listed twice");
        found.duration(at, "messageTTL", &consumer.message_ttl);
    }
}

fn check_options(found: &mut Findings, options: &RuntimeOptions) {
    let at = "spec.runtimeOptions";
    for (field, level, allowed) in [
        ("writeConsistencyLevel", &options.write_consistency_level, &RuntimeOptions::WRITE_LEVELS[..]),
        ("readConsistencyLevel", &options.read_consistency_level, &RuntimeOptions::READ_LEVELS),
        ("bootstrapConsistencyLevel", &options.bootstrap_consistency_level, &RuntimeOptions::BOOTSTRAP_LEVELS),
    ] {
        let is_allowed = level.as_deref().is_none_or(|level| allowed.contains(&level));
        found.require(is_allowed, format_args!("{at}.{field}"), format_args!("must be {}", allowed.join(" or ")));
    }
    for (field, limit) in [
        ("newSeriesInsertLimit", options.new_series_insert_limit),
        ("encodersPerBlockLimit", options.encoders_per_block_limit),
    ] {
        found.require(limit.unwrap_or(0) >= 0, format_args!("{at}.{field}"), "must not be negative");
    }
    for (field, limit) in options.query_limits.iter().flat_map(|limits| limits.each()) {
        let Some(limit) = limit else { continue };
        found.require(limit.limit >= 0, format_args!("{at}.queryLimits.{field}.limit"), "must not be negative");
        let is_period = duration::parse(&limit.lookback).is_some_and(|nanos| nanos >= duration::SECOND);
        found.require(is_period, format_args!("{at}.queryLimits.{field}.lookback"), "must be a duration of 1s or more");
    }
}
