//! The parts of M3's config file that the stand-in obeys, and the mistakes that are fatal to M3.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{host_id::HostId, model::duration, static_topology::StaticTopology};

const DB_KEYS: &str = "index transforms logging metrics listenAddress clusterListenAddress \
    httpNodeListenAddress httpClusterListenAddress debugListenAddress hostID client gcPercentage \
    tick bootstrap blockRetrieve cache filesystem commitlog repair replication pooling discovery \
    hashing writeNewSeriesAsync writeNewSeriesBackoffDuration proto tracing limits tchannel debug \
    forceColdWritesEnabled";
const COORDINATOR_KEYS: &str = "metrics logging tracing clusters local clusterManagement \
    prometheusRemoteBackend listenAddress filter rpc http backend tagOptions readWorkerPoolPolicy \
    writeWorkerPoolPolicy writeForwarding downsample ingest carbon middleware query limits \
    lookbackDuration resultOptions experimental storeMetricsType multiProcess debug";
const TOPIC: &str = "/client/m3msg/producer/writer/topicName";

type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Debug)]
pub struct Config {
    pub service: Service,
    pub db: Option<Db>,
    pub coordinator: Option<CoordinatorSettings>,
    pub aggregator: Option<(HostId, AggregatorSettings)>,
}

#[derive(Debug)]
pub struct Db {
    pub host_id: HostId,
    pub peer_address: String,
    pub http_address: String,
    pub debug_address: String,
    pub data_dir: PathBuf,
    /// In place of etcd.
    pub static_topology: Option<Arc<StaticTopology>>,
}

#[derive(Clone, Debug)]
pub struct CoordinatorSettings {
    pub embedded: bool,
    pub address: String,
    pub carbon_address: Option<String>,
    /// Where it sends samples, if it does not downsample by itself.
    pub aggregator_topic: Option<String>,
    pub results_address: Option<String>,
    pub add_all_candidates: bool,
    pub allow_partial_replace: bool,
}

/// Times are in milliseconds.
#[derive(Clone, Debug)]
pub struct AggregatorSettings {
    pub sample_address: String,
    pub http_address: String,
    pub topic: String,
    pub buffer: i64,
    pub delay: i64,
    pub lease: i64,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Service {
    pub env: String,
    pub zone: String,
    etcd_clusters: Vec<EtcdCluster>,
}

#[derive(Debug, Deserialize)]
struct EtcdCluster {
    zone: String,
    endpoints: Vec<String>,
    tls: Option<Tls>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tls {
    pub ca_crt_path: PathBuf,
    pub crt_path: PathBuf,
    pub key_path: PathBuf,
}

impl Service {
    pub fn etcd(&self) -> Result<(&[String], Option<&Tls>)> {
        let cluster = self.etcd_clusters.iter().find(|cluster| cluster.zone == self.zone);
        let cluster = cluster.with_context(|| format!("no etcd cluster found for zone: {}", self.zone))?;
        Ok((&cluster.endpoints, cluster.tls.as_ref()))
    }
}

impl Config {
    /// Later files override earlier ones, key by key.
    pub fn parse(files: &[String], environment: Environment) -> Result<Self> {
        let mut root = Value::Null;
        for file in files {
            merge(&mut root, serde_saphyr::from_str(file).context("unable to load config")?);
        }
        expand_strings(&mut root, environment)?;

        if let Some(host_id) = optional(&root, "/aggregator/hostID")? {
            let aggregator = Some((host_id, aggregator_settings(&root)?));
            return Ok(Self { service: required(&root, "/kvClient/etcd")?, db: None, coordinator: None, aggregator });
        }
        let (db, embedded) = (&root["db"], &root["coordinator"]);
        if db.is_null() {
            return Ok(Self {
                coordinator: Some(coordinator_settings(&root, false)?),
                service: required(&root, "/clusters/0/client/config/service")?,
                db: None,
                aggregator: None,
            });
        }
        check_keys(&root, "db coordinator", "config.Configuration")?;
        check_keys(db, DB_KEYS, "config.DBConfiguration")?;
        let coordinator = (!embedded.is_null()).then(|| coordinator_settings(embedded, true));
        let static_topology =
            db.pointer("/discovery/config/statics/0").map(StaticTopology::parse).transpose()?.map(Arc::new);
        anyhow::ensure!(
            static_topology.is_none() || db["debugListenAddress"] == "",
            "panic: runtime error: invalid memory address or nil pointer dereference"
        );
        Ok(Self {
            service: if static_topology.is_some() {
                Service::default()
            } else {
                required(db, "/discovery/config/service")?
            },
            coordinator: coordinator.transpose()?,
            aggregator: None,
            db: Some(Db {
                static_topology,
                host_id: optional(db, "/hostID")?.unwrap_or_default(),
                peer_address: text_or(db, "/listenAddress", "0.0.0.0:9000")?,
                debug_address: text_or(db, "/debugListenAddress", "0.0.0.0:9004")?,
                http_address: text_or(db, "/httpNodeListenAddress", "0.0.0.0:9002")?,
                data_dir: text_or(db, "/filesystem/filePathPrefix", "/var/lib/m3db")?.into(),
            }),
        })
    }
}

fn coordinator_settings(section: &Value, embedded: bool) -> Result<CoordinatorSettings> {
    check_keys(section, COORDINATOR_KEYS, "config.Configuration")?;
    let placement = |key| optional(section, &format!("/clusterManagement/placement/{key}"));
    let carbon_address = optional::<Value>(section, "/carbon/ingester")?
        .map(|ingester| text_or(&ingester, "/listenAddress", "0.0.0.0:7204"));
    Ok(CoordinatorSettings {
        embedded,
        address: text_or(section, "/listenAddress", "0.0.0.0:7201")?,
        carbon_address: carbon_address.transpose()?,
        aggregator_topic: optional(section, &format!("/downsample/remoteAggregator{TOPIC}"))?,
        results_address: optional(section, "/ingest/m3msg/server/listenAddress")?,
        add_all_candidates: placement("addAllCandidates")?.unwrap_or(false),
        allow_partial_replace: placement("allowPartialReplace")?.unwrap_or(true),
    })
}

fn aggregator_settings(root: &Value) -> Result<AggregatorSettings> {
    let section = &root["aggregator"];
    let millis = |pointer, default| anyhow::Ok(duration::parse(&text_or(section, pointer, default)?)? / 1_000_000);
    Ok(AggregatorSettings {
        sample_address: text_or(root, "/m3msg/server/listenAddress", "0.0.0.0:6000")?,
        http_address: text_or(root, "/http/listenAddress", "0.0.0.0:6001")?,
        topic: required(section, TOPIC)?,
        buffer: millis("/bufferDurationForPastTimedMetric", "1m")?,
        delay: millis("/forwarding/maxConstDelay", "0s")?,
        lease: 1000 * i64::from(optional::<u16>(section, "/electionManager/election/ttlSeconds")?.unwrap_or(60)),
    })
}

fn check_keys(section: &Value, known: &str, go_type: &str) -> Result<()> {
    let section = section.as_object().with_context(|| format!("{go_type} must be a mapping"))?;
    match section.keys().find(|key| !known.split(' ').any(|name| name == *key)) {
        Some(key) => bail!("unable to load config: field {key} not found in type {go_type}"),
        None => Ok(()),
    }
}

fn optional<T: DeserializeOwned>(section: &Value, pointer: &str) -> Result<Option<T>> {
    Option::deserialize(section.pointer(pointer).unwrap_or(&Value::Null))
        .with_context(|| format!("unable to load config: {pointer}"))
}

fn required<T: DeserializeOwned>(section: &Value, pointer: &str) -> Result<T> {
    optional(section, pointer)?.with_context(|| format!("the config has no {pointer}"))
}

fn text_or(section: &Value, pointer: &str, default: &str) -> Result<String> {
    Ok(optional(section, pointer)?.unwrap_or_else(|| default.to_owned()))
}

fn merge(base: &mut Value, overlay: Value) {
    match (base, overlay) {
        (Value::Object(base), Value::Object(overlay)) => {
            for (key, value) in overlay {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, overlay) => *base = overlay,
    }
}

fn expand_strings(value: &mut Value, environment: Environment) -> Result<()> {
    match value {
        Value::String(text) => expand(text, environment).map(|expanded| *text = expanded),
        Value::Array(items) => items.iter_mut().try_for_each(|item| expand_strings(item, environment)),
        Value::Object(map) => map.values_mut().try_for_each(|item| expand_strings(item, environment)),
        _ => Ok(()),
    }
}

fn expand(mut text: &str, environment: Environment) -> Result<String> {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once('$') {
        let is_in_name = |c: char| c == '_' || c.is_ascii_alphanumeric();
        let (reference, after) = match rest.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
            Some(braced) => braced,
            None if rest.starts_with(|c: char| is_in_name(c) && !c.is_ascii_digit()) => {
                rest.split_at(rest.find(|c| !is_in_name(c)).unwrap_or(rest.len()))
            }
            None => {
                expanded = expanded + before + "$";
                text = rest.strip_prefix('$').unwrap_or(rest);
                continue;
            }
        };
        let (name, default) = reference.split_once(':').unwrap_or((reference, ""));
        let default = (!default.is_empty()).then(|| default.trim_matches('"').to_owned());
        let value = environment(name).or(default);
        expanded += before;
        expanded += &value.with_context(|| format!("{name} is not set and has no default"))?;
        text = after;
    }
    Ok(expanded + text)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SERVICE: &str = r#"{service: {env: "${CLUSTER}", zone: "${ZONE:embedded}",
        etcdClusters: [{zone: embedded, endpoints: ["http://etcd:2379"]}]}}"#;

    fn parse(files: &[&str]) -> Result<Config> {
        let files: Vec<_> = files.iter().map(|file| file.replace("SERVICE", SERVICE)).collect();
        Config::parse(&files, &|name| (name == "CLUSTER").then(|| "ns/m3".to_owned()))
    }

    fn node_with(extra: &str) -> Result<Config> {
        parse(&["db: {discovery: {config: SERVICE}}", extra])
    }

    #[test]
    fn a_dollar_begins_a_variable_unless_it_is_doubled_or_no_name_follows() {
        let expand = |text| expand(text, &|name| (name == "A").then(|| "1".to_owned())).ok();
        assert_eq!(expand("$A ${A} $$A $1 $").as_deref(), Some("1 1 $A $1 $"));
        assert_eq!(expand("pa$word"), None);
    }

    #[test]
    fn variables_are_expanded() {
        let service = node_with("{}").unwrap().service;
        assert_eq!((service.env.as_str(), service.zone.as_str()), ("ns/m3", "embedded"));
    }

    #[test]
    fn mistakes_are_fatal() {
        for (mistake, text) in [
            ("bogus: 1", "field bogus not found"),
            ("db: {bogus: 1}", "field bogus not found"),
            ("coordinator: {bogus: 1}", "field bogus not found"),
            ("db: {listenAddress: '${UNSET}'}", "UNSET is not set"),
        ] {
            let error = node_with(mistake).unwrap_err().to_string();
            assert!(error.contains(text), "{mistake}: {error}");
        }
    }

    #[test]
    fn a_coordinator_and_its_ingester_run_only_when_configured() {
        assert!(node_with("{}").unwrap().coordinator.is_none());
        let carbon = |extra| node_with(extra).unwrap().coordinator.unwrap().carbon_address;
        assert_eq!(carbon("coordinator: {}"), None);
        assert_eq!(carbon("coordinator: {carbon: {ingester: {}}}").unwrap(), "0.0.0.0:7204");
    }

    #[test]
    fn a_config_without_db_is_a_standalone_coordinator() {
        let config = parse(&["clusters: [{client: {config: SERVICE}}]"]).unwrap();
        assert!(config.db.is_none());
        assert!(!config.coordinator.unwrap().embedded);
    }
}
