//! What the spec asks of one group, and the revision that tells whether a template follows it.

use serde_json::{Value, json};

use super::config::Config;
use super::json::{compact, digest};
use super::volume::{self, Volume};
use super::{overrides, pod};
use crate::api::{IsolationGroup, Spec, quantity};

#[derive(Clone, Debug, PartialEq)]
pub struct WantedGroup {
    pub spec: IsolationGroup,
    pub revision: String,
    pub fixed: FixedSettings,
    /// As the spec spells it.
    pub volume_size: String,
    /// A digest.
    pub node_affinity: String,
}

/// What Kubernetes does not let a set change.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FixedSettings {
    pub parallel: bool,
    pub volume: Option<Volume>,
}

impl FixedSettings {
    pub fn millibytes(&self) -> Option<u128> {
        self.volume.as_ref()?.millibytes
    }
}

impl WantedGroup {
    pub(super) fn new(spec: &Spec, group: &IsolationGroup, config: &Config) -> Self {
        let fixed = FixedSettings {
            parallel: spec.parallel_pod_management.unwrap_or(true),
            volume: volume::claim_template(spec, group).map(|template| Volume::of(&template, None)),
        };
        let size = spec.data_dir_volume_claim_template.as_ref().and_then(|claim| claim.size());
        let template = overrides::pod(json!({"spec": {"affinity": pod::affinity(group)}}), &spec.pod_template, "");
        Self {
            spec: group.clone(),
            revision: revision(spec, group, config),
            fixed,
            volume_size: size.unwrap_or_default().into(),
            node_affinity: node_affinity(&template),
        }
    }

    pub fn storage_class(&self) -> Option<&str> {
        self.fixed.volume.as_ref()?.storage_class.as_deref()
    }
}

/// A digest of the machines that a pod template may run on.
pub fn node_affinity(template: &Value) -> String {
    digest(template["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"].clone())
}

/// A digest of what the user asked for, not of what we render from it: a new operator must find no update pending.
/// Unset fields are left out, so a field added later changes no stored revision.
fn revision(spec: &Spec, group: &IsolationGroup, config: &Config) -> String {
    let mut resources = json!(spec.resources_of(group));
    for amounts in resources.as_object_mut().into_iter().flat_map(|kinds| kinds.values_mut()) {
        for amount in amounts.as_object_mut().into_iter().flat_map(|amounts| amounts.values_mut()) {
            *amount = json!(amount.as_str().and_then(quantity::millis).map(|millis| millis.to_string()));
        }
    }
    let own_config = spec.own_config_map().is_some();
    let pod_metadata = spec.pod_metadata.clone().unwrap_or_default();
    digest(compact(json!({
        "affinity": pod::affinity(group),
        "aggregators": spec.aggregator.is_some(),
        "annotations": spec.annotations,
        "carbon": spec.enable_carbon_ingester,
        "config": own_config.then_some(&config.digest),
        "configOverrides": spec.config_overrides,
        "dnsPolicy": spec.dns_policy,
        "env": spec.env_vars,
        "etcd": (!own_config).then_some(&spec.etcd_endpoints),
        "etcdSecret": spec.own_etcd_secret(),
        "hostNetwork": spec.host_network,
        "image": spec.image,
        "imagePullPolicy": spec.image_pull_policy,
        "imagePullSecrets": spec.image_pull_secrets,
        "initContainers": spec.init_containers,
        "initVolumes": spec.init_volumes,
        "labels": spec.labels,
        "podAnnotations": pod_metadata.annotations,
        "podLabels": pod_metadata.labels,
        "podSecurityContext": spec.pod_security_context,
        "podTemplate": spec.pod_template,
        "priorityClassName": spec.priority_class_name,
        "repair": spec.enabled_repair().map(|it| json!([it.throttle, it.check_interval])),
        "resources": compact(resources),
        "securityContext": spec.security_context.as_ref().map(|context| [context]),
        "serviceAccountName": spec.service_account_name,
        "sidecarContainers": spec.sidecar_containers,
        "sidecarVolumes": spec.sidecar_volumes,
        "tolerations": spec.tolerations_of(group),
    })))
}
