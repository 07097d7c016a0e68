//! Checks that a user's own config makes nodes that belong to this cluster and answer to the IDs we give them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::config_map::ConfigData;
use crate::api::{M3DBCluster, endpoint, names};

/// Stands for a variable whose value only the pod knows.
const UNKNOWN: &str = "m3db_operator_unknown";

const LONGEST_VALUE: usize = 4096;
const LONGEST_EXPANSION: usize = 2 << 20;

/// The etcd endpoints in the config, if they are spelt out and need no certificate that we lack. An error continues "names X, ...".
pub(super) fn check(cluster: &M3DBCluster, content: &ConfigData) -> Result<Option<Vec<String>>, String> {
    let key = names::CONFIG_KEY;
    let text = content.data.get(key).ok_or(format!("which has no key {key}; put the config there"))?;
    let config = parse(cluster, text).map_err(|error| {
        let error = error.to_string();
        format!("whose {key} is not valid YAML: {}", error.lines().next().unwrap_or_default())
    })?;
    let expect = |path: &str, default: &str, wanted: &str| {
        let found = match at(&config, path) {
            Value::Null => default.to_owned(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let fits = found == wanted || found.contains(UNKNOWN);
        if fits { Ok(()) } else { Err(format!("in which {path} is {found:?}; set it to {wanted:?}")) }
    };

    expect("db.hostID.resolver", "", "file")?;
    expect("db.hostID.file.path", "", names::IDENTITY_FILE)?;
    let zone = cluster.spec.zone();
    let shorthand = "db.discovery.m3dbCluster";
    let etcd = if at(&config, shorthand).is_object() {
        expect(&format!("{shorthand}.env"), "", &cluster.environment())?;
        expect(&format!("{shorthand}.zone"), names::DEFAULT_ZONE, zone)?;
        Some(at(&config, shorthand))
    } else {
        let service =
            if at(&config, "db.config").is_object() { "db.config.service" } else { "db.discovery.config.service" };
        expect(&format!("{service}.env"), "", &cluster.environment())?;
        expect(&format!("{service}.zone"), "", zone)?;
        expect(&format!("{service}.service"), "", "m3db")?;
        let clusters = at(&config, service)["etcdClusters"].as_array();
        clusters.into_iter().flatten().find(|etcd| etcd["zone"] == zone)
    };
    if config["coordinator"].is_null() && !cluster.spec.has_external_coordinator() {
        return Err("which has no coordinator; add `coordinator: {}`, or set spec.externalCoordinator".into());
    }

    let usable = |url: &Value| {
        url.as_str().filter(|url| !url.contains(UNKNOWN) && endpoint::server_url(url).is_some()).map(String::from)
    };
    let endpoints = etcd
        .filter(|etcd| etcd["tls"].is_null() || cluster.etcd_secret().is_some())
        .and_then(|etcd| etcd["endpoints"].as_array());
    Ok(endpoints.filter(|urls| !urls.is_empty()).and_then(|urls| urls.iter().map(usable).collect()))
}

pub(super) fn data_directory(cluster: &M3DBCluster, content: &ConfigData) -> Option<String> {
    let config = parse(cluster, content.data.get(names::CONFIG_KEY)?).ok()?;
    at(&config, "db.filesystem.filePathPrefix").as_str().filter(|path| !path.contains(UNKNOWN)).map(String::from)
}

pub(super) fn parse(cluster: &M3DBCluster, text: &str) -> Result<Value, serde_saphyr::Error> {
    // It is read on the thread that every cluster shares, and no config of M3's comes near these.
    let budget = serde_saphyr::budget! { max_nodes: 50_000, max_events: 100_000, max_recorded_anchor_events: 100_000, max_total_scalar_bytes: 4 << 20 };
    serde_saphyr::from_str_with_options(&expand(cluster, text), serde_saphyr::options! { budget: budget })
}

fn at<'a>(config: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(config, |value, key| &value[key])
}

/// `${NAME}` and `${NAME:default}`, as M3 will expand them in the pod. A long value that is used often ends it early.
fn expand(cluster: &M3DBCluster, text: &str) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    let variables: BTreeMap<_, _> = cluster.spec.env_vars.iter().map(|it| (it.name.as_str(), it)).collect();
    while let Some((before, (variable, after))) =
        rest.split_once("${").and_then(|(before, tail)| Some((before, tail.split_once('}')?)))
        && expanded.len() < LONGEST_EXPANSION
    {
        let (name, default) = variable.split_once(':').unwrap_or((variable, UNKNOWN));
        expanded += before;
        expanded += &match (variables.get(name), name) {
            (Some(variable), _) => variable
                .value
                .clone()
                .filter(|value| value.len() < LONGEST_VALUE && !value.contains("$("))
                .unwrap_or(UNKNOWN.into()),
            (None, "NAMESPACE") => cluster.namespace().to_owned(),
            (None, "M3CLUSTER_ENVIRONMENT") => cluster.environment(),
            (None, _) => default.to_owned(),
        };
        rest = after;
    }
    expanded + rest
}
