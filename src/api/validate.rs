//! The rules for a spec. The CRD states most of them too, but stored resources can be older than the CRD.
//!
//! A namespace's own options are judged in `render::namespace`, so that a bad one blocks only itself.

mod account;
mod backups;
mod disks;
mod filter;
mod findings;
mod rollout;
mod settings;
mod tiers;

use std::fmt;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::{Analysis, IdentitySources, IsolationGroup, Spec, endpoint, names, quantity};
pub use account::uses_of_account;
pub use backups::validate_store;
use findings::{Findings, LABEL_RULE, is_label_key, is_label_value, is_subdomain};
pub use findings::{Invalid, limits};

pub(super) const PULL_POLICIES: [&str; 3] = ["Always", "IfNotPresent", "Never"];
pub(super) const DNS_POLICIES: [&str; 3] = ["ClusterFirst", "ClusterFirstWithHostNet", "Default"];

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
    settings::check(&mut found, spec);
    tiers::check(&mut found, name, spec);
    backups::check(&mut found, spec);
    disks::check(&mut found, spec);
    rollout::check(&mut found, spec.rollout());
    found.0
}

/// For one that is not part of a spec. `account` is the operator's own.
pub(super) fn validate_analysis(analysis: &Analysis, account: Option<&str>) -> Vec<Invalid> {
    let mut found = Findings::default();
    rollout::check_analysis(&mut found, "analysis", analysis);
    found.0.extend(account.into_iter().flat_map(|it| account::uses_in_analysis("analysis", analysis, it)));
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
    let format = &spec.node_endpoint_format;
    if format.is_empty() {
        return;
    }
    static FORMAT: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(&endpoint::format_pattern()).ok());
    match endpoint::node_endpoint(format, "ns", name, "a") {
        Ok(_) => found.require(FORMAT.iter().all(|it| it.is_match(format)), field, endpoint::FORMAT_RULE),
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
    found.image("spec.image", &spec.image, "quay.io/m3db/m3dbnode:v1.5.0");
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
