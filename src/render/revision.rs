//! A revision: the fields of a spec that make the pods what they are, kept so that they can be brought back.

use serde::Serialize;
use serde_json::{Value, json};

use super::config_map::ConfigData;
use super::group::WantedGroup;
use super::json::digest;
use crate::api::{IsolationGroup, Spec};

const SPEC_KEY: &str = "spec.json";
const CONFIG_KEY: &str = "config.json";
/// Present where `configOverrides` has `$word` or `$$`, and means them as text.
pub const DOLLARS_KEY: &str = "dollars-are-text";

#[derive(Clone, Debug, PartialEq)]
pub struct Revision {
    /// Only the fields that `restore` brings back, and the groups' names.
    pub spec: Spec,
    /// What the user's own ConfigMap held.
    pub own_config: Option<ConfigData>,
}

/// The whole cluster's revision. The order of the groups does not count.
pub(super) fn name(groups: &[WantedGroup]) -> String {
    let with_class = |group: &WantedGroup| format!("{}{}", group.revision, group.storage_class().unwrap_or_default());
    digest(groups.iter().map(|group| (group.spec.name.clone(), json!(with_class(group)))).collect())
}

impl Revision {
    pub fn of(spec: &Spec, own_config: Option<&ConfigData>) -> Self {
        let named = |group: &IsolationGroup| IsolationGroup { name: group.name.clone(), ..Default::default() };
        let blank = Spec {
            isolation_groups: spec.isolation_groups.iter().map(named).collect(),
            data_dir_volume_claim_template: spec.data_dir_volume_claim_template.as_ref().map(|_| Default::default()),
            ..Default::default()
        };
        let own_config = own_config.filter(|_| spec.own_config_map().is_some()).cloned();
        Self { spec: with_pods_of(spec.clone(), blank), own_config }
    }

    /// `current`, with the pods of this revision. Sizes, namespaces and switches stay as they are.
    pub fn restore(&self, current: &Spec) -> Spec {
        with_pods_of(self.spec.clone(), current.clone())
    }

    /// Likewise, without the parts that no node's pod depends on, since a mistake may be in any of them.
    pub fn nodes_alone(&self, current: &Spec) -> Spec {
        let of_one = |group: &IsolationGroup| IsolationGroup { num_instances: 1, ..group.clone() };
        Spec {
            isolation_groups: self.spec.isolation_groups.iter().map(of_one).collect(),
            namespaces: Vec::new(),
            delete_namespaces: Vec::new(),
            coordinator: None,
            rules: None,
            backup: None,
            restore_from: None,
            rollout: None,
            volume_growth: None,
            ..self.restore(current)
        }
    }

    /// The content of its ConfigMap.
    pub fn stored(&self) -> ConfigData {
        let mut spec = without_defaults(&self.spec);
        spec["isolationGroups"] = self.spec.isolation_groups.iter().map(without_defaults).collect();
        let config = self.own_config.as_ref().map(|config| (CONFIG_KEY, json!(config).to_string()));
        let data = [(SPEC_KEY, spec.to_string())].into_iter().chain(config).collect();
        ConfigData { data, ..Default::default() }
    }

    pub fn from_stored(stored: &ConfigData) -> Option<Self> {
        let own_config = stored.data.get(CONFIG_KEY).map(serde_json::from_str).transpose().ok()?;
        let spec = serde_json::from_str(stored.data.get(SPEC_KEY)?).ok()?;
        Some(Self { spec: Spec::read(&spec).ok()?, own_config })
    }
}

/// Unlike `compact`, it keeps an empty value that differs from none, such as a security context.
fn without_defaults<T: Default + Serialize>(value: &T) -> Value {
    let (mut value, defaults) = (json!(value), json!(T::default()));
    value.as_object_mut().into_iter().for_each(|fields| fields.retain(|name, value| *value != defaults[name]));
    value
}

/// Every field that goes into a group's revision is taken from `from`. There is no `..`, so that a new one must be placed.
fn with_pods_of(from: Spec, mut into: Spec) -> Spec {
    let manages_etcd = from.manages_etcd();
    for group in &mut into.isolation_groups {
        if let Some(earlier) = from.isolation_groups.iter().find(|earlier| earlier.name == group.name) {
            *group = IsolationGroup { num_instances: group.num_instances, ..earlier.clone() };
        }
    }
    if let Some(claim) = &mut into.data_dir_volume_claim_template {
        claim.spec.storage_class_name = from.data_dir_volume_claim_template.and_then(|it| it.spec.storage_class_name);
    }
    // Of these tiers, only whether they exist shapes the nodes' pods.
    let etcd = if manages_etcd { into.etcd.filter(|it| it.tls_secret_name.is_empty()) } else { from.etcd };
    let has_other_aggregators = from.aggregator.is_some() != into.aggregator.is_some();
    Spec {
        rules: into.rules.filter(|_| !has_other_aggregators || from.aggregator.is_some()),
        aggregator: if has_other_aggregators { from.aggregator } else { into.aggregator },
        image: from.image,
        image_pull_policy: from.image_pull_policy,
        image_pull_secrets: from.image_pull_secrets,
        etcd_endpoints: from.etcd_endpoints,
        etcd,
        config_overrides: from.config_overrides,
        pod_template: from.pod_template,
        config_map_name: from.config_map_name,
        enable_carbon_ingester: from.enable_carbon_ingester,
        repair: from.repair,
        container_resources: from.container_resources,
        pod_security_context: from.pod_security_context,
        security_context: from.security_context,
        env_vars: from.env_vars,
        labels: from.labels,
        annotations: from.annotations,
        pod_metadata: from.pod_metadata,
        tolerations: from.tolerations,
        priority_class_name: from.priority_class_name,
        host_network: from.host_network,
        dns_policy: from.dns_policy,
        service_account_name: from.service_account_name,
        init_containers: from.init_containers,
        init_volumes: from.init_volumes,
        sidecar_containers: from.sidecar_containers,
        sidecar_volumes: from.sidecar_volumes,

        replication_factor: into.replication_factor,
        number_of_shards: into.number_of_shards,
        isolation_groups: into.isolation_groups,
        namespaces: into.namespaces,
        delete_namespaces: into.delete_namespaces,
        topics: into.topics,
        runtime_options: into.runtime_options,
        zone: into.zone,
        node_endpoint_format: into.node_endpoint_format,
        coordinator: into.coordinator,
        external_coordinator: into.external_coordinator,
        session_affinity: into.session_affinity,
        data_dir_volume_claim_template: into.data_dir_volume_claim_template,
        volume_growth: into.volume_growth,
        retired_volumes: into.retired_volumes,
        pod_identity_config: into.pod_identity_config,
        network_policy: into.network_policy,
        backup: into.backup,
        restore_from: into.restore_from,
        rollout: into.rollout,
        frozen: into.frozen,
        hibernate: into.hibernate,
        prevent_scale_down: into.prevent_scale_down,
        prevent_delete: into.prevent_delete,
        keep_etcd_data_on_delete: into.keep_etcd_data_on_delete,
        on_delete_update_strategy: into.on_delete_update_strategy,
        parallel_pod_management: into.parallel_pod_management,
    }
}
