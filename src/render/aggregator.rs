//! The aggregators' StatefulSets, Services and disruption budgets, and what they need in etcd.

use serde_json::{Value, json};

use super::aggregator_config::{self, Times};
use super::config_map::ConfigData;
use super::member::{self, Contents, Member, Seat};
use super::metadata::{Marks, component_labels, object_meta, tier_labels};
use super::service::{self, WantedService};
use super::{pod, rules};
use crate::api::duration::{MINUTE, SECOND};
use crate::api::names::{self, port};
use crate::api::{Aggregator, Invalid, M3DBCluster, StringMap, Tier};
use crate::m3::keys;
use crate::m3::mirrored::{self, Instance};
use crate::m3::topic::{Consumer, Service, Topic};

#[derive(Clone, Debug)]
pub struct WantedAggregators {
    pub spec: Aggregator,
    pub pairs: Vec<[Member; 2]>,
    pub config_name: String,
    pub config: ConfigData,
    pub times: Times,
    /// Of the downsampled namespaces, in nanoseconds.
    pub windows: Vec<i64>,
}

pub(super) fn wanted(cluster: &M3DBCluster, endpoints: &[String]) -> Result<Option<WantedAggregators>, Invalid> {
    let Some(spec) = cluster.spec.aggregator.as_deref() else { return Ok(None) };
    let name = cluster.name();
    let times = aggregator_config::times(spec, rules::longest_transformed_window(&cluster.spec))?;
    let config = aggregator_config::config(cluster, spec, endpoints, times)?;
    let inputs = json!({
        "configOverrides": spec.config_overrides,
        "delay": times.delay,
        "etcd": endpoints,
        "etcdSecret": cluster.etcd_secret(),
        "image": spec.image,
        "resources": spec.resources,
    });
    let pair = |pair: u32| {
        let (peers, mut position) = (&pair_labels(name, pair), 2 * pair);
        names::aggregator_sets(name, pair).map(|set| {
            let seat = Seat { tier: Tier::Aggregators, set, service: names::aggregator_service(name), position, peers };
            position += 1;
            Member::new(cluster, seat, inputs.clone())
        })
    };
    Ok(Some(WantedAggregators {
        spec: spec.clone(),
        pairs: (0..spec.pairs()).map(pair).collect(),
        config_name: format!("{}-{}", names::aggregator_service(name), config.digest()),
        config,
        times,
        windows: rules::downsampled(&cluster.spec).map(|(_, it)| it.window).collect(),
    }))
}

fn pair_labels(cluster: &str, pair: u32) -> StringMap {
    let mut labels = tier_labels(cluster, Tier::Aggregators);
    labels.insert(names::PAIR, pair.to_string());
    labels
}

/// A closed one allows no eviction.
pub fn budget(cluster: &M3DBCluster, pair: u32, is_closed: bool) -> Value {
    let name = names::aggregator_budget(cluster.name(), pair);
    member::budget(cluster, &name, pair_labels(cluster.name(), pair), 1 + u32::from(is_closed))
}

/// The second is a Service of its own, since a user may have exposed the coordinators'.
pub fn services(cluster: &M3DBCluster, are_coordinators_dedicated: bool) -> [WantedService; 2] {
    let name = cluster.name();
    let receivers = if are_coordinators_dedicated { names::COMPONENT_COORDINATOR } else { names::COMPONENT_NODE };
    let own = member::headless(name, Tier::Aggregators, names::aggregator_service(name));
    let results = WantedService {
        name: names::results_service(name),
        selector: component_labels(name, receivers),
        ports: vec![("results", port::RESULTS)],
        headless: false,
        ..own.clone()
    };
    [own, results]
}

/// The aggregators' placement first.
pub fn keys(env: &str) -> [String; 4] {
    let [ingest, results] = [Aggregator::INGEST_TOPIC, Aggregator::RESULTS_TOPIC].map(|name| keys::topic(env, name));
    [keys::aggregator_placement(env), keys::coordinator_placement(env), ingest, results]
}

fn instance(cluster: &M3DBCluster, id: String, group: &str, endpoint: String) -> Instance {
    let zone = cluster.spec.zone().into();
    Instance { id, isolation_group: group.into(), zone, weight: 100, endpoint, ..Default::default() }
}

impl WantedAggregators {
    /// After this many seconds, a window that was open has been through both hops.
    pub fn settles_in(&self) -> i64 {
        self.times.delay / SECOND + 2 * self.windows.iter().max().map_or(0, |window| window / SECOND + 1)
    }

    pub fn instances(&self, cluster: &M3DBCluster) -> Vec<[Instance; 2]> {
        let of = |member: &Member| {
            let pod = names::pod(&member.set, 0);
            let endpoint = format!("{pod}.{}:{}", names::aggregator_service(cluster.name()), port::AGGREGATOR);
            instance(cluster, pod, &member.group, endpoint)
        };
        self.pairs.iter().map(|pair| pair.each_ref().map(of)).collect()
    }

    /// The values of all `keys` but the first.
    pub fn fixed_values(&self, cluster: &M3DBCluster) -> [Vec<u8>; 3] {
        let topic = |name: &str, consumer: &str, consumption| {
            let service =
                Service { name: consumer.into(), environment: cluster.environment(), zone: cluster.spec.zone().into() };
            let consumers = vec![Consumer { service, consumption, message_ttl_nanos: 5 * MINUTE }];
            Topic { name: name.into(), shards: self.spec.shards(), consumers }.to_bytes()
        };
        let service = names::results_service(cluster.name());
        let endpoint = format!("{service}:{}", port::RESULTS);
        [
            mirrored::unsharded(instance(cluster, service, "coordinators", endpoint)),
            topic(Aggregator::INGEST_TOPIC, "m3aggregator", Consumer::REPLICATED),
            topic(Aggregator::RESULTS_TOPIC, "m3coordinator", Consumer::SHARED),
        ]
    }

    pub fn config_map(&self, cluster: &M3DBCluster) -> Value {
        let marks = Marks { labels: tier_labels(cluster.name(), Tier::Aggregators), ..Default::default() };
        let metadata = object_meta(cluster, &self.config_name, &marks);
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "immutable": true, "data": self.config.data})
    }

    /// An aggregator reads etcd's certificate only at start.
    pub fn annotations(&self, member: &Member, certificate: Option<&str>) -> StringMap {
        member.annotations([(names::CERTIFICATE, certificate.unwrap_or("none").into())])
    }

    pub fn stateful_set(&self, cluster: &M3DBCluster, member: &Member, certificate: Option<&str>) -> Value {
        let mounts = [
            json!({"name": names::CACHE_VOLUME, "mountPath": "/var/lib/m3kv/"}),
            json!({"name": names::CONFIG_VOLUME, "mountPath": "/etc/m3db/"}),
        ];
        let container = json!({
            "name": Tier::Aggregators.component(),
            "image": self.spec.image,
            "command": ["m3aggregator"],
            "args": ["-f", format!("/etc/m3db/{}", names::CONFIG_KEY)],
            "ports": member::container_ports(&service::tier_ports(Tier::Aggregators)),
            "resources": self.spec.resources,
        "terminationMessagePolicy": super::pod::LOG_ON_FAILURE,
            // It exits without the results that it has yet to send again, as after a coordinator has stopped.
            "lifecycle": {"preStop": {"sleep": {"seconds": 20}}},
            "readinessProbe": {"httpGet": {"path": "/health", "port": port::AGGREGATOR_HTTP}, "periodSeconds": 2, "timeoutSeconds": 5},
            "volumeMounts": mounts.into_iter().chain(pod::certificate_mount(cluster)).collect::<Value>(),
        });
        let volumes = [
            json!({"name": names::CACHE_VOLUME, "emptyDir": {}}),
            json!({"name": names::CONFIG_VOLUME, "configMap": {"name": self.config_name}}),
        ];
        let volumes = volumes.into_iter().chain(pod::certificate_volume(cluster)).collect();
        member
            .stateful_set(cluster, Contents { annotations: self.annotations(member, certificate), container, volumes })
    }
}
