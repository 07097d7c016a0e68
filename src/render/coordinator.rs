//! Dedicated coordinators: a Deployment, its config and its disruption budget.

use serde_json::{Value, json};

use super::config::{Config, FIXED_FOR_AGGREGATORS};
use super::config_map::ConfigData;
use super::etcd_client::etcd_service;
use super::json::{compact, digest};
use super::metadata::{component_labels, labelled_marks, object_meta};
use super::revision::DOLLARS_KEY;
use super::{aggregator_config, overrides, pod, service};
use crate::api::{Coordinator, Invalid, M3DBCluster, RuntimeOptions, Spec, names};

const SERVICE: &str = "/clusters/0/client/config/service";
const SPEC_KEY: &str = "coordinator.json";

#[derive(Clone, Debug)]
pub struct WantedCoordinator {
    pub replicas: u32,
    /// The immutable ConfigMap that its pods mount, and what that holds.
    pub config_name: String,
    pub config: ConfigData,
    /// As for the nodes, a digest of what the user asked for.
    revision: String,
    /// The part of that which `spec.coordinator` has, as history names it and as it is kept.
    pub own_revision: String,
    pub stored_revision: ConfigData,
    /// The config in which M3 reads `$word` and `$$`, as under 0.15, if that is another one.
    pub with_dollars_read: Option<ConfigData>,
    /// The ConfigMap that 0.15 made for this spec.
    pub config_name_of_0_15: String,
}

/// The Deployment, and what it was rendered from.
#[derive(Clone, Debug, PartialEq)]
pub struct Deployment {
    pub manifest: Value,
    pub replicas: u32,
    pub revision: String,
    pub image: String,
    pub config: String,
    pub uses_aggregators: bool,
}

pub(super) fn coordinator(
    cluster: &M3DBCluster,
    nodes: &Config,
    takes_results: bool,
) -> Result<Option<WantedCoordinator>, Invalid> {
    let spec = &cluster.spec;
    let Some(wanted) = &spec.coordinator else { return Ok(None) };
    if nodes.etcd_endpoints.is_empty() {
        return Err(Invalid::new("spec.etcdEndpoints", "is empty, and spec.coordinator needs it to find etcd"));
    }
    let mut generated = json!({"clusters": [{"client": {
        "writeConsistencyLevel": "majority",
        "readConsistencyLevel": "unstrict_majority",
        "connectConsistencyLevel": "none",
        "config": {"service": etcd_service(cluster, &nodes.etcd_endpoints)},
    }}]});
    if spec.enable_carbon_ingester {
        generated["carbon"] = json!({"ingester": {"listenAddress": format!("0.0.0.0:{}", names::port::CARBON)}});
    }
    let own = ["env", "zone", "service"].map(|key| format!("{SERVICE}/{key}"));
    let mut fixed: Vec<_> = own.iter().map(String::as_str).chain(["/listenAddress"]).collect();
    if spec.aggregator.is_some() {
        generated["downsample"] = aggregator_config::sending();
        fixed.extend(FIXED_FOR_AGGREGATORS.iter().filter_map(|path| path.strip_prefix("/coordinator")));
    }
    let field = "spec.coordinator.configOverrides";
    let merged =
        |generated: &Value| overrides::config(&format!("{generated:#}"), &wanted.config_overrides, field, &fixed);
    let as_0_15_made_it = ConfigData::of_m3(merged(&generated)?);
    json_patch::merge(&mut generated["clusters"][0]["client"], &levels(spec)?);
    if takes_results {
        generated["ingest"] = aggregator_config::receiving();
    }
    let text = merged(&generated)?;
    let config = ConfigData::of_m3(overrides::with_dollars_kept(&text));
    let with_dollars_read = Some(ConfigData::of_m3(text)).filter(|it| *it != config);
    let inputs = json!({
        "annotations": spec.annotations,
        "carbon": spec.enable_carbon_ingester,
        // With today's config here, upgrading the operator would restart them.
        "config": as_0_15_made_it.digest(),
        "etcdSecret": spec.own_etcd_secret(),
        "image": wanted.image,
        "imagePullPolicy": spec.image_pull_policy,
        "imagePullSecrets": spec.image_pull_secrets,
        "labels": spec.labels,
        "podSecurityContext": spec.pod_security_context,
        "priorityClassName": spec.priority_class_name,
        "resources": wanted.resources,
        "securityContext": spec.security_context,
        "serviceAccountName": spec.service_account_name,
        "tolerations": spec.tolerations,
    });
    let own = json!(Coordinator { replicas: None, ..(**wanted).clone() });
    let dollars = with_dollars_read.iter().map(|_| (DOLLARS_KEY, "true".into()));
    let data = dollars.chain([(SPEC_KEY, own.to_string())]).collect();
    Ok(Some(WantedCoordinator {
        stored_revision: ConfigData { data, ..Default::default() },
        own_revision: digest(compact(own)),
        replicas: wanted.replicas(),
        config_name: config_name(cluster, &config),
        config,
        with_dollars_read,
        config_name_of_0_15: config_name(cluster, &as_0_15_made_it),
        revision: digest(compact(inputs)),
    }))
}

fn config_name(cluster: &M3DBCluster, config: &ConfigData) -> String {
    format!("{}-coordinator-{}", names::config_map(cluster.name()), config.digest())
}

/// Only nodes watch the keys that hold these in etcd.
fn levels(spec: &Spec) -> Result<Value, Invalid> {
    let options = spec.runtime_options.as_deref().cloned().unwrap_or_default();
    let mut levels = json!({});
    for (field, level, known) in [
        ("writeConsistencyLevel", options.write_consistency_level, &RuntimeOptions::WRITE_LEVELS[..]),
        ("readConsistencyLevel", options.read_consistency_level, &RuntimeOptions::READ_LEVELS),
    ] {
        match level {
            Some(level) if known.contains(&level.as_str()) => levels[field] = level.into(),
            Some(_) => return Err(Invalid::new(format!("spec.runtimeOptions.{field}"), "is no level")),
            None => {}
        }
    }
    Ok(levels)
}

/// `spec.coordinator` as a stored revision has it, without its size.
pub fn from_stored(stored: &ConfigData) -> Option<Coordinator> {
    serde_json::from_str::<Coordinator>(stored.data.get(SPEC_KEY)?).ok().filter(|it| !it.image.is_empty())
}

impl WantedCoordinator {
    /// `None` if 0.15 read the dollars in it as we do.
    pub fn as_0_15_meant_it(&self, cluster: &M3DBCluster) -> Option<Self> {
        let config = self.with_dollars_read.clone()?;
        let mut stored_revision = self.stored_revision.clone();
        stored_revision.data.remove(DOLLARS_KEY);
        Some(Self { config_name: config_name(cluster, &config), config, stored_revision, ..self.clone() })
    }

    /// A coordinator reads etcd's certificate only at start, so that counts too.
    pub fn revision(&self, certificate: Option<&str>) -> String {
        format!("{}{}", self.revision, certificate.unwrap_or_default())
    }

    pub fn deployment(&self, cluster: &M3DBCluster, certificate: Option<&str>) -> Deployment {
        let spec = &cluster.spec;
        let selector = component_labels(cluster.name(), names::COMPONENT_COORDINATOR);
        let mut marks = labelled_marks(cluster, names::COMPONENT_COORDINATOR);
        marks.annotations = spec.annotations.clone();
        marks.annotations.insert(names::REVISION, self.revision(certificate));
        marks.annotations.extend(spec.aggregator.iter().map(|_| (names::USES_AGGREGATORS, "true")));
        let spread = |key: &str| json!({"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": {"matchLabels": selector}});
        let volumes = [
            json!({"name": names::CACHE_VOLUME, "emptyDir": {}}),
            json!({"name": names::CONFIG_VOLUME, "configMap": {"name": self.config_name}}),
        ];
        let pod = compact(json!({
            "containers": spec.coordinator.iter().map(|wanted| container(cluster, wanted)).collect::<Value>(),
            "imagePullSecrets": spec.image_pull_secrets,
            "priorityClassName": spec.priority_class_name,
            "securityContext": spec.pod_security_context,
            "serviceAccountName": spec.service_account_name,
            "tolerations": spec.tolerations,
            "topologySpreadConstraints": [spread(names::ZONE_LABEL), spread(names::MACHINE_LABEL)],
            "volumes": volumes.into_iter().chain(pod::certificate_volume(cluster)).collect::<Value>(),
        }));
        let manifest = json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": object_meta(cluster, &names::coordinator_service(cluster.name()), &marks),
            "spec": {
                "replicas": self.replicas,
                "selector": {"matchLabels": selector},
                "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
                "revisionHistoryLimit": 0,
                "template": {"metadata": {"labels": marks.labels, "annotations": marks.annotations}, "spec": pod},
            },
        });
        let image = spec.coordinator.iter().map(|it| it.image.as_str()).collect();
        let (revision, config) = (self.revision(certificate), self.config_name.clone());
        Deployment {
            manifest,
            replicas: self.replicas,
            revision,
            image,
            config,
            uses_aggregators: spec.aggregator.is_some(),
        }
    }
}

fn container(cluster: &M3DBCluster, wanted: &Coordinator) -> Value {
    let spec = &cluster.spec;
    let ports =
        service::coordinator_ports(spec).into_iter().map(|(name, it)| json!({"name": name, "containerPort": it}));
    let probe = |path: &str, period: u32, failures: u32| {
        let get = json!({"path": path, "port": names::port::COORDINATOR});
        json!({"httpGet": get, "periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": failures})
    };
    let mounts = [
        json!({"name": names::CACHE_VOLUME, "mountPath": "/var/lib/m3kv/"}),
        json!({"name": names::CONFIG_VOLUME, "mountPath": "/etc/m3db/"}),
    ];
    compact(json!({
        "name": "m3coordinator",
        "image": wanted.image,
        "imagePullPolicy": spec.image_pull_policy,
        "command": ["m3coordinator"],
        "args": ["-f", format!("/etc/m3db/{}", names::CONFIG_KEY)],
        "ports": ports.collect::<Value>(),
        "resources": wanted.resources,
        "securityContext": spec.security_context,
        "terminationMessagePolicy": pod::LOG_ON_FAILURE,
        // Until every machine has stopped sending requests here.
        "lifecycle": {"preStop": {"exec": {"command": ["/bin/sh", "-c", "sleep 5"]}}},
        // `/ready` also passes before a coordinator has heard of any namespace, and a query does not.
        "startupProbe": probe("/api/v1/query?query=m3db_operator_probe", 1, 1_000_000_000),
        // Trouble in the database must not empty the Service.
        "readinessProbe": probe("/health", 5, 3),
        "volumeMounts": mounts.into_iter().chain(pod::certificate_mount(cluster)).collect::<Value>(),
    }))
}

/// Of their pods, as kubectl spells it.
pub fn selector(cluster: &M3DBCluster) -> String {
    let labels = component_labels(cluster.name(), names::COMPONENT_COORDINATOR);
    Vec::from_iter(labels.iter().map(|(key, value)| format!("{key}={value}"))).join(",")
}

pub fn budget(cluster: &M3DBCluster) -> Value {
    let marks = labelled_marks(cluster, names::COMPONENT_COORDINATOR);
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": object_meta(cluster, &names::coordinator_service(cluster.name()), &marks),
        "spec": {
            "selector": {"matchLabels": component_labels(cluster.name(), names::COMPONENT_COORDINATOR)},
            "maxUnavailable": 1,
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
        },
    })
}
