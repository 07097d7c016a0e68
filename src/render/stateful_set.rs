//! A group's StatefulSet, and the revision that tells whether its template follows the spec.

use k8s_openapi::api::core::v1::PersistentVolumeClaimSpec;
use serde_json::{Value, json};

use super::config::Config;
use super::metadata::{MarkChanges, Marks, object_meta, pod_marks, set_labels};
use super::{Desired, compact, digest, overrides, pod};
use crate::api::{Invalid, IsolationGroup, M3DBCluster, Spec, StringMap, names, quantity};

/// Annotations may take 256 KiB in all.
const LARGEST_KEPT_CONFIG: usize = 64 * 1024;

#[derive(Clone, Debug)]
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

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Volume {
    pub millibytes: Option<u128>,
    pub storage_class: Option<String>,
    pub access_modes: Vec<String>,
}

impl Volume {
    pub fn of(claim: &PersistentVolumeClaimSpec) -> Self {
        let size = claim.resources.as_ref().and_then(|resources| resources.requests.as_ref()?.get("storage"));
        Self {
            millibytes: size.and_then(|size| quantity::millis(&size.0)),
            storage_class: claim.storage_class_name.clone(),
            access_modes: claim.access_modes.clone().unwrap_or_default(),
        }
    }
}

impl WantedGroup {
    pub(super) fn new(spec: &Spec, group: &IsolationGroup, config: &Config) -> Self {
        let fixed = FixedSettings {
            parallel: spec.parallel_pod_management.unwrap_or(true),
            volume: claim_spec(spec, group).as_ref().map(Volume::of),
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

pub(super) fn check_pod_template(cluster: &M3DBCluster, config: &Config) -> Result<(), Invalid> {
    let overrides = &cluster.spec.pod_template;
    let Some(group) = cluster.spec.isolation_groups.first().filter(|_| !overrides.is_empty()) else { return Ok(()) };
    overrides::check_pod(
        &json!({"spec": pod::pod_spec(cluster, group, names::COMPONENT_NODE, &config.copy, None)}),
        overrides,
    )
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
        "annotations": spec.annotations,
        "carbon": spec.enable_carbon_ingester,
        "config": own_config.then_some(&config.digest),
        "configOverrides": spec.config_overrides,
        "dnsPolicy": spec.dns_policy,
        "env": spec.env_vars,
        "etcd": (!own_config).then_some(&spec.etcd_endpoints),
        "etcdSecret": spec.etcd_secret(),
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

fn claim_spec(spec: &Spec, group: &IsolationGroup) -> Option<PersistentVolumeClaimSpec> {
    let mut claim = spec.data_dir_volume_claim_template.as_ref()?.spec.clone();
    if !group.storage_class_name.is_empty() {
        claim.storage_class_name = Some(group.storage_class_name.clone());
    }
    claim.access_modes = claim.access_modes.filter(|modes| !modes.is_empty()).or(Some(vec!["ReadWriteOnce".into()]));
    Some(claim)
}

/// What a set that exists brings to its next template.
pub struct Inherited<'a> {
    pub selector: &'a StringMap,
    pub template_marks: &'a Marks,
    pub template_keys: Option<&'a str>,
}

pub fn template(cluster: &M3DBCluster, desired: &Desired, group: &WantedGroup, set: &str, from: Inherited) -> Value {
    let mut marks = from.template_marks.clone();
    marks.apply(&from.template_marks.changes_from_keys(from.template_keys, &pod_marks(cluster)));
    marks.labels.extend(from.selector.clone());
    let generated = json!({
        "metadata": {"labels": marks.labels, "annotations": marks.annotations},
        "spec": pod::pod_spec(cluster, &group.spec, set, &desired.config.copy, desired.config.data_directory.as_deref()),
    });
    let mut template = overrides::pod(generated, &cluster.spec.pod_template, set);
    json_patch::merge(&mut template, &json!({"metadata": {"labels": from.selector}}));
    template
}

/// What a set records about the template that it is given.
pub fn template_record(cluster: &M3DBCluster, desired: &Desired, group: &WantedGroup) -> MarkChanges {
    let config = json!(desired.config.content).to_string();
    MarkChanges::default()
        .annotate(names::REVISION, Some(&group.revision))
        .annotate(names::FINGERPRINT, None)
        .annotate(names::FAILED_REFILLS, None)
        .annotate(names::TEMPLATE_KEYS, pod_marks(cluster).spec_keys().as_deref())
        .annotate(names::MOUNTED_CONFIG, (config.len() <= LARGEST_KEPT_CONFIG).then_some(&config))
}

pub fn stateful_set(cluster: &M3DBCluster, desired: &Desired, group: &WantedGroup, name: &str, replicas: u32) -> Value {
    let selector = set_labels(cluster.name(), name, &group.spec.name);
    let mut marks = desired.set_marks.clone();
    marks.labels.extend(selector.clone());
    marks.apply(&template_record(cluster, desired, group));
    let claim = cluster.spec.data_dir_volume_claim_template.as_ref().map(|template| {
        let mut annotations = template.metadata.annotations.clone();
        annotations.insert(names::VOLUME_STATE.into(), "new".into());
        let metadata =
            json!({"name": names::DATA_VOLUME, "labels": template.metadata.labels, "annotations": annotations});
        [json!({"metadata": compact(metadata), "spec": claim_spec(&cluster.spec, &group.spec)})]
    });
    let nothing = Inherited { selector: &selector, template_marks: &Marks::default(), template_keys: None };
    json!({
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": object_meta(cluster, name, &marks),
        "spec": compact(json!({
            "serviceName": names::node_service(cluster.name()),
            "replicas": replicas,
            "podManagementPolicy": if group.fixed.parallel { "Parallel" } else { "OrderedReady" },
            "updateStrategy": {"type": "OnDelete"},
            "selector": {"matchLabels": selector},
            "template": template(cluster, desired, group, name, nothing),
            "volumeClaimTemplates": claim,
        })),
    })
}
