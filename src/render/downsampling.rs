//! How the coordinators that take the Service's writes downsample. Each aggregates only what it receives, and where
//! several write the same point, one of them wins.

use serde_json::{Value, json};

use super::config::Config;
use super::coordinator::WantedCoordinator;
use super::json::digest;
use super::own_config;
use crate::api::{Invalid, M3DBCluster, names};

#[derive(Clone, Debug)]
pub struct LocalDownsampling {
    pub coordinators: u32,
    pub rules: Option<Rules>,
    /// Whether the config itself lists a namespace into which every series is downsampled.
    pub has_static_namespace: bool,
}

#[derive(Clone, Debug)]
pub struct Rules {
    /// The part of the spec that has them.
    pub field: &'static str,
    pub digest: String,
    /// A rollup joins the series of many senders, so keeping each sender on one coordinator is not enough.
    pub has_rollup: bool,
    /// Only the nodes' own coordinators have them, and dedicated ones take the writes.
    pub are_unused: bool,
}

/// How many coordinators take the writes, their part of the config, and the field that it comes from.
fn writers(cluster: &M3DBCluster, nodes: &Config, dedicated: Option<&WantedCoordinator>) -> (u32, Value, &'static str) {
    let spec = &cluster.spec;
    let embedded = spec.isolation_groups.iter().map(|group| group.size()).sum();
    let (coordinators, config, path, field) = match (dedicated, spec.own_config_map()) {
        (Some(it), _) => (it.replicas, &it.config, "", "spec.coordinator.configOverrides"),
        (None, Some(_)) => (embedded, &nodes.content, "/coordinator", "spec.configMapName"),
        (None, None) => (embedded, &nodes.content, "/coordinator", "spec.configOverrides"),
    };
    let text =
        config.data.get(names::CONFIG_KEY).filter(|text| text.contains("downsample") || text.contains("aggregated"));
    let mut config = text.and_then(|text| own_config::parse(cluster, text).ok()).unwrap_or_default();
    (coordinators, config.pointer_mut(path).map(Value::take).unwrap_or_default(), field)
}

/// A coordinator whose config has rules ignores those in etcd.
pub(super) fn rules_in_config(
    cluster: &M3DBCluster,
    nodes: &Config,
    dedicated: Option<&WantedCoordinator>,
) -> Option<Invalid> {
    let (_, coordinator, field) = cluster.spec.rules.as_ref().map(|_| writers(cluster, nodes, dedicated))?;
    let problem = format!("would be ignored, since {field} has downsample.rules; keep one of them");
    (!coordinator["downsample"]["rules"].is_null()).then(|| Invalid::new("spec.rules", problem))
}

/// `None` where aggregators do it, or coordinators whose config we do not know.
pub(super) fn local(
    cluster: &M3DBCluster,
    nodes: &Config,
    dedicated: Option<&WantedCoordinator>,
) -> Option<LocalDownsampling> {
    let (coordinators, coordinator, field) = writers(cluster, nodes, dedicated);
    let downsample = &coordinator["downsample"];
    if cluster.spec.has_external_coordinator() || !downsample["remoteAggregator"].is_null() {
        return None;
    }
    let listed = |kind: &str| downsample["rules"][kind].as_array().into_iter().flatten();
    let mappings: Vec<_> = listed("mappingRules").filter(|rule| rule["drop"] != true).collect();
    let rollups: Vec<_> = listed("rollupRules").collect();
    let rules = (mappings.len() + rollups.len() > 0).then(|| Rules {
        field,
        digest: digest(json!([mappings, rollups])),
        has_rollup: !rollups.is_empty(),
        are_unused: false,
    });
    let left_behind = || {
        let Rules { field, digest, .. } = dedicated.and_then(|_| local(cluster, nodes, None))?.rules?;
        Some(Rules { field, digest: format!("unused-{digest}"), has_rollup: false, are_unused: true })
    };
    let rules = rules.or_else(left_behind);
    let clusters = coordinator["clusters"].as_array().into_iter().flatten().chain([&coordinator["local"]]);
    let mut namespaces = clusters.filter_map(|cluster| cluster["namespaces"].as_array()).flatten();
    let has_static_namespace = namespaces.any(|it| it["type"] == "aggregated" && it["downsample"]["all"] != false);
    Some(LocalDownsampling { coordinators, rules, has_static_namespace })
}
