//! The nodes' config: generated, or a user's own.

use serde_json::json;

use super::config_map::ConfigData;
use super::etcd_client::etcd_tls;
use super::json::compact;
use super::{aggregator_config, etcd, overrides, own_config};
use crate::api::{Invalid, M3DBCluster, Spec, duration, names, quantity};

/// What `configOverrides` cannot change.
const FIXED: [&str; 11] = [
    "/db/hostID",
    "/db/config",
    "/db/discovery/type",
    "/db/discovery/m3dbCluster",
    "/db/discovery/config/service/env",
    "/db/discovery/config/service/zone",
    "/db/discovery/config/service/service",
    "/db/filesystem/filePathPrefix",
    "/db/listenAddress",
    "/db/httpNodeListenAddress",
    "/coordinator/listenAddress",
];

pub(super) const FIXED_FOR_AGGREGATORS: [&str; 2] = [
    "/coordinator/downsample/remoteAggregator/client/m3msg/producer/writer/topicName",
    "/coordinator/ingest/m3msg/server/listenAddress",
];

#[derive(Clone, Debug)]
pub struct Config {
    pub content: ConfigData,
    pub digest: String,
    /// The immutable ConfigMap that pods mount.
    pub copy: String,
    /// The content as a revision of 0.15 means it, if that differs: there M3 reads `$word` and `$$`.
    pub with_dollars_read: Option<ConfigData>,
    /// Where the nodes find etcd, as far as we can tell.
    pub etcd_endpoints: Vec<String>,
    /// Where they keep their files, if a config of the user's own says so.
    pub data_directory: Option<String>,
}

pub(super) fn config(cluster: &M3DBCluster, own: Option<&ConfigData>, takes_results: bool) -> Result<Config, Invalid> {
    let spec = &cluster.spec;
    let listed = if spec.manages_etcd() { etcd::endpoints(cluster) } else { spec.etcd_endpoints.clone() };
    let mut with_dollars_read = None;
    let (content, endpoints) = match spec.own_config_map() {
        Some(name) => {
            let refuse = |problem| Invalid::new("spec.configMapName", format!("names {name}, {problem}"));
            let content = own.ok_or_else(|| refuse("which does not exist; create it".into()))?;
            (content.clone(), own_config::check(cluster, content).map_err(refuse)?)
        }
        None => {
            let for_aggregators = spec.aggregator.iter().flat_map(|_| FIXED_FOR_AGGREGATORS);
            let fixed: Vec<_> = FIXED.into_iter().chain(for_aggregators).collect();
            let generated = generated(cluster, &listed, takes_results);
            let text = overrides::config(&generated, &spec.config_overrides, "spec.configOverrides", &fixed)?;
            let content = ConfigData::of_m3(overrides::with_dollars_kept(&text));
            with_dollars_read = Some(ConfigData::of_m3(text)).filter(|it| *it != content);
            if !spec.config_overrides.is_empty() {
                let refuse = |problem| Invalid::new("spec.configOverrides", format!("gives a config {problem}"));
                own_config::check(cluster, &content).map_err(refuse)?;
            }
            (content, None)
        }
    };
    let digest = content.digest();
    Ok(Config {
        copy: format!("{}-{digest}", names::config_map(cluster.name())),
        etcd_endpoints: endpoints.unwrap_or(listed),
        data_directory: spec.own_config_map().and_then(|_| own_config::data_directory(cluster, &content)),
        with_dollars_read,
        content,
        digest,
    })
}

impl Config {
    pub fn as_0_15_meant_it(&self, cluster: &M3DBCluster) -> Option<Self> {
        let content = self.with_dollars_read.clone()?;
        let digest = content.digest();
        Some(Self { copy: format!("{}-{digest}", names::config_map(cluster.name())), content, digest, ..self.clone() })
    }
}

/// `force` covers the namespaces whose `repairEnabled` is false, which M3 cannot change.
fn repair(spec: &Spec) -> Option<String> {
    const DEFAULT_BYTES: u128 = 2 << 30;
    let repair = spec.enabled_repair()?;
    let pause = |text: &Option<String>| Some(format!("{}ns", duration::parse(text.as_deref()?)?));
    let (throttle, interval) = (pause(&repair.throttle), pause(&repair.check_interval));
    let settings = compact(json!({"enabled": true, "force": true, "throttle": throttle, "checkInterval": interval}));
    let limit = |group| quantity::millis(&spec.resources_of(group)?.limits.as_ref()?.get("memory")?.0);
    let eighths = spec.isolation_groups.iter().filter_map(limit).map(|millibytes| millibytes / 8000);
    let bytes = eighths.fold(DEFAULT_BYTES, u128::min);
    Some(format!("\n  repair: {settings}\n  limits:\n    maxOutstandingRepairedBytes: {bytes}"))
}

/// Values from the spec go in as JSON, which YAML reads back unchanged.
fn generated(cluster: &M3DBCluster, endpoints: &[String], takes_results: bool) -> String {
    let spec = &cluster.spec;
    let (env, zone, endpoints) = (json!(cluster.environment()), json!(spec.zone()), json!(endpoints));
    let identity = names::IDENTITY_FILE;
    let tls = etcd_tls(cluster).map(|files| format!("\n            tls: {files}")).unwrap_or_default();
    let repair = repair(spec).unwrap_or_default();
    let carbon = match spec.enable_carbon_ingester {
        true => format!("\n  carbon:\n    ingester:\n      listenAddress: \"0.0.0.0:{}\"", names::port::CARBON),
        false => String::new(),
    };
    let sending = spec.aggregator.as_ref().map(|_| format!("\n  downsample: {}", aggregator_config::sending()));
    let receiving = takes_results.then(|| format!("\n  ingest: {}", aggregator_config::receiving()));
    let aggregators: String = sending.into_iter().chain(receiving).collect();
    format!(
        "\
coordinator:{carbon}{aggregators}
  clusterManagement:
    placement:
      # A group's new nodes join in one step, so that no shard travels twice.
      addAllCandidates: true
      allowPartialReplace: false
db:{repair}
  hostID:
    resolver: file
    file:
      path: {identity}
      timeout: 5m
  client:
    writeConsistencyLevel: majority
    readConsistencyLevel: unstrict_majority
    # Otherwise clients follow a move 20 s late, and its receivers miss those writes for good.
    connectConsistencyLevel: none
  discovery:
    config:
      service:
        env: {env}
        zone: {zone}
        service: m3db
        cacheDir: /var/lib/m3kv
        etcdClusters:
          - zone: {zone}
            endpoints: {endpoints}{tls}
"
    )
}
