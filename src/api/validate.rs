//! The rules for a spec. The CRD states most of them too, but stored resources can be older than the CRD.
//!
//! A namespace's own options are judged in `render::namespace`, so that a bad one blocks only itself.

mod extras;
mod rollout;

use std::collections::BTreeSet;
use std::fmt;

use k8s_openapi::api::core::v1::ResourceRequirements;

use super::{IdentitySources, IsolationGroup, Spec, StringMap, endpoint, names, quantity};

pub mod limits {
    /// What leaves room for `-rep9` and a revision hash in a label of 63 characters.
    pub const CLUSTER_NAME: usize = 47;
    pub const GROUPS: usize = 10;
    pub const NODES_PER_GROUP: i32 = 1024;
    pub const SHARDS: i32 = 65_536;
    pub const NAMESPACES: usize = 128;
    pub const NAMESPACE_NAME: usize = 200;
    pub const PODS: i32 = NODES_PER_GROUP * GROUPS as i32;
    pub const TOPICS: usize = 32;
    pub const STEPS: usize = 32;
    pub const HISTORY: i32 = 50;
    pub const MEASUREMENTS: i32 = 1000;
    pub const JSON_PATH: usize = 200;
}

pub(super) const PULL_POLICIES: [&str; 3] = ["Always", "IfNotPresent", "Never"];
pub(super) const DNS_POLICIES: [&str; 3] = ["ClusterFirst", "ClusterFirstWithHostNet", "Default"];

/// A field, and what is wrong with it.
#[derive(Clone, Debug, PartialEq)]
pub struct Invalid {
    pub field: String,
    pub problem: String,
}

impl Invalid {
    pub fn new(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { field: field.into(), problem: problem.into() }
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.field, self.problem)
    }
}

#[derive(Default)]
struct Findings(Vec<Invalid>);

impl Findings {
    fn require(&mut self, holds: bool, field: impl fmt::Display, problem: impl fmt::Display) {
        if !holds {
            self.0.push(Invalid::new(field.to_string(), problem.to_string()));
        }
    }

    fn one_of(&mut self, field: &str, value: Option<&str>, allowed: &[&str]) {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            self.require(allowed.contains(&value), field, format!("is {value:?}; use {}", allowed.join(" or ")));
        }
    }

    fn unique<'a>(&mut self, field: &str, reserved: &[&'a str], names: impl Iterator<Item = &'a String>) {
        let mut seen: BTreeSet<&str> = reserved.iter().copied().collect();
        for name in names {
            self.require(seen.insert(name), field, format!("uses the name {name:?}, which is taken; rename one"));
        }
    }

    fn resources(&mut self, at: &str, resources: Option<&ResourceRequirements>) {
        let resources = resources.cloned().unwrap_or_default();
        let (requests, limits) = (resources.requests.unwrap_or_default(), resources.limits.unwrap_or_default());
        for (kind, amounts) in [("requests", &requests), ("limits", &limits)] {
            for (name, amount) in amounts {
                let field = format!("{at}.{kind}.{name}");
                let value = quantity::millis(&amount.0);
                self.require(value.is_some(), &field, format!("is {:?}; use a quantity such as 500m or 4Gi", amount.0));
                let limit = limits.get(name).and_then(|limit| quantity::millis(&limit.0));
                self.require(
                    limit.is_none() || value <= limit,
                    &field,
                    "is above its limit; lower it or raise the limit",
                );
            }
        }
    }

    fn keys(&mut self, field: &str, map: &StringMap) {
        for key in map.keys() {
            self.require(is_label_key(key), field, format!("has the key {key:?}, which Kubernetes does not allow"));
        }
    }

    fn labels(&mut self, field: &str, map: &StringMap) {
        self.keys(field, map);
        for (key, value) in map {
            self.require(is_label_value(value), format!("{field}[{key}]"), format!("is {value:?}; {LABEL_RULE}"));
        }
    }
}

const LABEL_RULE: &str = "use up to 63 letters, digits, '-', '_' or '.', with a letter or digit at each end";

pub fn validate(name: &str, spec: &Spec) -> Vec<Invalid> {
    let mut found = Findings::default();
    found.require(
        name.len() <= limits::CLUSTER_NAME && !name.contains('.'),
        "metadata.name",
        format!("must have no dot and at most {} characters, to fit Service and pod names", limits::CLUSTER_NAME),
    );
    topology(&mut found, spec);
    for (index, group) in spec.isolation_groups.iter().enumerate() {
        isolation_group(&mut found, &format!("spec.isolationGroups[{index}]"), group, spec);
    }
    addresses(&mut found, name, spec);
    namespaces(&mut found, spec);
    pod(&mut found, spec);
    metadata(&mut found, spec);
    extras::check(&mut found, spec);
    rollout::check(&mut found, spec.rollout());
    found.0
}

fn topology(found: &mut Findings, spec: &Spec) {
    let replicas = usize::try_from(spec.replication_factor).unwrap_or(0);
    let groups = spec.isolation_groups.len();
    let range = |most: &dyn fmt::Display| format!("must be from 1 to {most}");
    found.require((1..=limits::GROUPS).contains(&replicas), "spec.replicationFactor", range(&limits::GROUPS));
    found.require((1..=limits::SHARDS).contains(&spec.number_of_shards), "spec.numberOfShards", range(&limits::SHARDS));
    found.require(
        groups == replicas,
        "spec.isolationGroups",
        format!("has {groups} groups, but replicationFactor is {replicas}; give one group for each replica"),
    );
    found.unique("spec.isolationGroups", &[], spec.isolation_groups.iter().map(|group| &group.name));
    found.require(is_label_value(&spec.zone), "spec.zone", format!("is {:?}; {LABEL_RULE}", spec.zone));
}

fn isolation_group(found: &mut Findings, at: &str, group: &IsolationGroup, spec: &Spec) {
    let name = &group.name;
    found.require(!name.is_empty() && is_label_value(name), format!("{at}.name"), format!("is {name:?}; {LABEL_RULE}"));
    let most = limits::NODES_PER_GROUP.min(spec.number_of_shards.max(1));
    found.require(
        (1..=most).contains(&group.num_instances),
        format!("{at}.numInstances"),
        format!("must be from 1 to {most}: each node needs a shard, and the limit is {}", limits::NODES_PER_GROUP),
    );
    found.require(
        !group.use_pod_anti_affinity || is_label_key(group.topology_key()),
        format!("{at}.podAffinityTopologyKey"),
        "must name a machine label, such as kubernetes.io/hostname, when usePodAntiAffinity is set",
    );
    found.require(
        group.pod_affinity_toplogy_key.is_empty() || group.pod_affinity_toplogy_key == group.topology_key(),
        format!("{at}.podAffinityToplogyKey"),
        "differs from podAffinityTopologyKey; keep one of them",
    );
    found.resources(&format!("{at}.containerResources"), group.container_resources.as_ref());
    for (index, term) in group.node_affinity_terms.iter().enumerate() {
        let at = format!("{at}.nodeAffinityTerms[{index}]");
        found.require(is_label_key(&term.key), format!("{at}.key"), "must be a label key");
        found.require(!term.values.is_empty(), format!("{at}.values"), "must list at least one value");
        for value in &term.values {
            found.require(is_label_value(value), format!("{at}.values"), format!("has {value:?}; {LABEL_RULE}"));
        }
    }
}

fn addresses(found: &mut Findings, name: &str, spec: &Spec) {
    found.require(
        !spec.etcd_endpoints.is_empty() || spec.own_config_map().is_some(),
        "spec.etcdEndpoints",
        "is empty; list your etcd's URLs, or set configMapName",
    );
    for (index, url) in spec.etcd_endpoints.iter().enumerate() {
        let problem = format!("is {url:?}; use a URL such as http://etcd-0.etcd:2379");
        found.require(endpoint::server_url(url).is_some(), format!("spec.etcdEndpoints[{index}]"), problem);
    }
    if let Some(config_map) = spec.own_config_map() {
        found.require(is_subdomain(config_map), "spec.configMapName", format!("is {config_map:?}, which is no name"));
    }
    if let Some(external) = &spec.external_coordinator {
        let address = &external.service_endpoint;
        found.require(
            address.is_empty() || endpoint::server_url(address).is_some(),
            "spec.externalCoordinator.serviceEndpoint",
            format!("is {address:?}; use host:port, such as m3coordinator.m3:7201"),
        );
        found.labels("spec.externalCoordinator.selector", &external.selector);
    }
    let field = "spec.nodeEndpointFormat";
    let of = |pod| endpoint::node_endpoint(&spec.node_endpoint_format, "ns", name, pod);
    match of("a") {
        Ok(first) => {
            let has_port = first.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
            let is_address = has_port && !first.contains('/') && endpoint::server_url(&first).is_some();
            found.require(is_address, field, "must give host:port");
            found.require(of("b") != Ok(first), field, "must use .PodName, or all nodes share one address");
        }
        Err(problem) => found.require(false, field, problem),
    }
}

fn namespaces(found: &mut Findings, spec: &Spec) {
    let most = limits::NAMESPACES;
    found.require(spec.namespaces.len() <= most, "spec.namespaces", format!("has more than {most} entries"));
    found.unique("spec.namespaces", &[], spec.namespaces.iter().map(|namespace| &namespace.name));
    for name in &spec.delete_namespaces {
        found.require(
            spec.namespaces.iter().all(|namespace| namespace.name != *name),
            "spec.deleteNamespaces",
            format!("names {name:?}, which spec.namespaces also has; keep it in one list"),
        );
    }
}

fn pod(found: &mut Findings, spec: &Spec) {
    let is_image = !spec.image.is_empty() && !spec.image.contains(char::is_whitespace);
    found.require(is_image, "spec.image", "must name an image, such as quay.io/m3db/m3dbnode:v1.5.0");
    found.one_of("spec.imagePullPolicy", spec.image_pull_policy.as_deref(), &PULL_POLICIES);
    found.one_of("spec.dnsPolicy", spec.dns_policy.as_deref(), &DNS_POLICIES);
    for source in spec.pod_identity_config.iter().flat_map(|config| &config.sources) {
        found.one_of("spec.podIdentityConfig.sources", Some(source), &IdentitySources::NAMES);
    }
    if let Some(claim) = &spec.data_dir_volume_claim_template {
        found.require(
            claim.size().and_then(quantity::millis).is_some_and(|size| size > 0),
            "spec.dataDirVolumeClaimTemplate.spec.resources.requests.storage",
            "must give a size, such as 100Gi",
        );
    }
    found.resources("spec.containerResources", spec.container_resources.as_ref());
    let containers = spec.init_containers.iter().chain(&spec.sidecar_containers);
    let field = "spec.initContainers or spec.sidecarContainers";
    found.unique(field, &[names::VOLUME_CHECK], containers.map(|container| &container.name));
    let ours = [
        names::DATA_VOLUME,
        names::CACHE_VOLUME,
        names::CONFIG_VOLUME,
        names::IDENTITY_VOLUME,
        names::CERTIFICATE_VOLUME,
    ];
    let volumes = spec.init_volumes.iter().chain(&spec.sidecar_volumes);
    found.unique("spec.initVolumes or spec.sidecarVolumes", &ours, volumes.map(|volume| &volume.name));
}

fn metadata(found: &mut Findings, spec: &Spec) {
    let mut all = vec![("spec", &spec.labels, &spec.annotations)];
    if let Some(pods) = &spec.pod_metadata {
        all.push(("spec.podMetadata", &pods.labels, &pods.annotations));
    }
    if let Some(claim) = &spec.data_dir_volume_claim_template {
        all.push(("spec.dataDirVolumeClaimTemplate.metadata", &claim.metadata.labels, &claim.metadata.annotations));
    }
    for (at, labels, annotations) in all {
        found.labels(&format!("{at}.labels"), labels);
        found.keys(&format!("{at}.annotations"), annotations);
        for (kind, map) in [("labels", labels), ("annotations", annotations)] {
            for key in map.keys() {
                let problem = format!("has {key}; keys under {} are the operator's, so remove it", names::KEY_PREFIX);
                found.require(!key.starts_with(names::KEY_PREFIX), format!("{at}.{kind}"), problem);
            }
        }
    }
}

fn is_label_value(text: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.is_empty()
        || (text.len() <= 63
            && text.starts_with(alphanumeric)
            && text.ends_with(alphanumeric)
            && text.chars().all(|c| alphanumeric(c) || "-_.".contains(c)))
}

fn is_subdomain(text: &str) -> bool {
    let is_part = |part: &str| {
        !part.is_empty()
            && part.trim_matches('-') == part
            && part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
    };
    text.len() <= 253 && text.split('.').all(is_part)
}

fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').unwrap_or(("a", text));
    is_subdomain(prefix) && !name.is_empty() && is_label_value(name)
}
