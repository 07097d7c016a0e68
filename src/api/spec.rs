//! The spec. Doc comments here are what `kubectl explain` and the field reference show.

use k8s_openapi::api::core::v1 as core;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::rollout::DEFAULT_ROLLOUT;
use super::{
    Aggregator, Backups, Coordinator, Etcd, Namespace, NetworkPolicy, Repair, RestoreFrom, Rollout, Rules,
    RuntimeOptions, Status, StringMap, Topic, VolumeGrowth, names,
};

/// The desired state of an M3DB cluster.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "operator.m3db.io",
    version = "v1alpha1",
    kind = "M3DBCluster",
    plural = "m3dbclusters",
    shortname = "m3db",
    namespaced,
    status = "Status",
    scale(
        spec_replicas_path = ".spec.coordinator.replicas",
        status_replicas_path = ".status.coordinators.ready",
        label_selector_path = ".status.coordinators.selector"
    ),
    doc = "An M3DB cluster: a StatefulSet for each isolation group, a placement in etcd, and namespaces.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.state"}"#,
    printcolumn = r#"{"name":"Nodes","type":"string","jsonPath":".status.nodes"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Image","type":"string","priority":1,"jsonPath":".spec.image"}"#,
    printcolumn = r#"{"name":"Detail","type":"string","priority":1,"jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    /// The m3dbnode image: M3 1.2 or later, with /bin/sh. A change is rolled out as `rollout` says.
    pub image: String,
    /// When to pull the image. Kubernetes' default applies if unset.
    pub image_pull_policy: Option<String>,
    /// Secrets for pulling the pods' images.
    pub image_pull_secrets: Vec<core::LocalObjectReference>,
    /// Copies of each shard, and the number of isolation groups. Below 3, restarts interrupt writes. Immutable.
    pub replication_factor: i32,
    /// Shards that series are hashed over, and so the most nodes that a group can have. Immutable.
    pub number_of_shards: i32,
    /// One group for each replica, usually one per zone. Their order is free; their names are immutable.
    pub isolation_groups: Vec<IsolationGroup>,
    /// M3 namespaces. One that is dropped from this list is reported and kept.
    pub namespaces: Vec<Namespace>,
    /// M3 namespaces to delete, with their data.
    pub delete_namespaces: Vec<String>,
    /// m3msg topics. One that is dropped from this list is kept.
    pub topics: Vec<Topic>,
    /// Settings that nodes read live from etcd. One that is unset keeps whatever value it has.
    pub runtime_options: Option<Box<RuntimeOptions>>,
    /// M3's name for its etcd cluster, not a cloud zone. Defaults to `embedded`. Immutable.
    pub zone: String,
    /// A node's address in the placement. May use `.PodName`, `.M3DBService`, `.PodNamespace` and `.Port`;
    /// defaults to `{{ .PodName }}.{{ .M3DBService }}:{{ .Port }}`. Immutable.
    pub node_endpoint_format: String,

    /// An etcd of your own, to hold the placement. A short name such as `http://etcd-0.etcd:2379` is relative to the
    /// cluster's namespace. Without this and `configMapName`, the operator runs an etcd for the cluster.
    pub etcd_endpoints: Vec<String>,
    /// The managed etcd, or how to authenticate with your own.
    pub etcd: Option<Etcd>,
    /// Merged over the generated M3 config: maps merge, lists are replaced, and null removes.
    pub config_overrides: Map<String, Value>,
    /// A ConfigMap whose key `m3.yml` replaces the generated config. Pods mount a copy, so an edit is an update.
    pub config_map_name: Option<String>,
    /// Accept Graphite's Carbon protocol on port 7204.
    pub enable_carbon_ingester: bool,
    /// Dedicated coordinators, which take the traffic of the Service `m3coordinator-<cluster>`.
    pub coordinator: Option<Box<Coordinator>>,
    /// Aggregators, which downsample exactly whichever coordinator takes a sample. Adding or removing them is an update.
    pub aggregator: Option<Box<Aggregator>>,
    /// What is downsampled, and how. A change applies from the next window, with no restart.
    pub rules: Option<Rules>,
    /// Coordinators that you run yourself, in place of those embedded in the nodes.
    pub external_coordinator: Option<ExternalCoordinator>,
    /// `ClientIP` keeps each sender on one coordinator, which downsampling without aggregators needs. A new cluster
    /// that downsamples gets it by default; otherwise the Service keeps what it has.
    pub session_affinity: Option<SessionAffinity>,
    /// M3's background repair, which fills in the writes that a node missed. A change is rolled out as an update.
    pub repair: Option<Box<Repair>>,
    /// Close the pods to all but each other, the operator, and the peers that are listed here. It needs the chart value
    /// `networkPolicies: true`.
    pub network_policy: Option<NetworkPolicy>,
    /// Backups to a bucket. A change restarts nothing.
    pub backup: Option<Box<Backups>>,
    /// The backup that a new cluster starts from. It acts once, and cannot be added later.
    pub restore_from: Option<Box<RestoreFrom>>,

    /// Resources of the database container.
    pub container_resources: Option<core::ResourceRequirements>,
    /// The claim for each node's data. Without one, a restarted pod is refilled from its peers.
    /// Its size can grow and its class can change, but it cannot be added or removed later.
    pub data_dir_volume_claim_template: Option<ClaimTemplate>,
    /// Expand each volume as it fills. The size in `dataDirVolumeClaimTemplate` stays the least that one has.
    pub volume_growth: Option<Box<VolumeGrowth>>,
    /// What becomes of a volume whose shards were handed over: `KeepUntilReused` (the default) or `Delete`.
    pub retired_volumes: Option<RetiredVolumes>,
    /// What a node's first host ID is made of. A node keeps its ID for as long as it keeps its data.
    pub pod_identity_config: Option<PodIdentityConfig>,
    /// The pods' security context.
    pub pod_security_context: Option<Box<core::PodSecurityContext>>,
    /// The database container's security context. If unset, it gets the capability SYS_RESOURCE.
    pub security_context: Option<Box<core::SecurityContext>>,
    /// More environment variables for the database container.
    pub env_vars: Vec<core::EnvVar>,
    /// Labels for the StatefulSets, pods and Services.
    pub labels: StringMap,
    /// Annotations for the StatefulSets, pods and the headless Service.
    pub annotations: StringMap,
    /// Labels and annotations for the pods alone.
    pub pod_metadata: Option<Metadata>,
    /// The pods' tolerations.
    pub tolerations: Vec<core::Toleration>,
    /// The pods' priority class.
    pub priority_class_name: String,
    /// Run the pods in the machine's network.
    pub host_network: bool,
    /// The pods' DNS policy. Defaults to `ClusterFirstWithHostNet` with `hostNetwork`.
    pub dns_policy: Option<String>,
    /// The pods' service account.
    pub service_account_name: String,
    /// Containers that run before the database.
    pub init_containers: Vec<core::Container>,
    /// Volumes for `initContainers`.
    pub init_volumes: Vec<core::Volume>,
    /// Containers that run beside the database.
    pub sidecar_containers: Vec<core::Container>,
    /// Volumes for `sidecarContainers`.
    pub sidecar_volumes: Vec<core::Volume>,
    /// Merged over the generated pod template, in which the database container is named `m3dbnode`.
    pub pod_template: Map<String, Value>,

    /// When and how a change reaches the pods. By default it waits for an update annotation, and takes one pod at a time.
    pub rollout: Option<Box<Rollout>>,
    /// Hold every change, deletion included. Restarted pods still get their identity.
    pub frozen: bool,
    /// Stop every pod but those of a managed etcd, and keep the volumes, the host IDs and the placement.
    pub hibernate: bool,
    /// Refuse to shrink a group.
    pub prevent_scale_down: bool,
    /// Have the API server refuse to delete the resource. It needs the chart's admission policy.
    pub prevent_delete: bool,
    /// Leave the cluster's keys in etcd when the resource is deleted.
    pub keep_etcd_data_on_delete: bool,
    /// Resize a group only once its StatefulSet, or the cluster, has an update annotation.
    pub on_delete_update_strategy: bool,
    /// Start a group's pods together rather than in order. Defaults to true, and cannot be changed to false.
    pub parallel_pod_management: Option<bool>,
}

/// Nodes that may fail together. Each group holds one whole copy of the data.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct IsolationGroup {
    /// The group's name, which is also a label value.
    pub name: String,
    /// Nodes in the group. Edit it to grow or shrink.
    pub num_instances: i32,
    /// Labels that a machine must have, all of them, to run the group's pods.
    pub node_affinity_terms: Vec<NodeAffinityTerm>,
    /// Keep database pods apart, by `podAffinityTopologyKey`.
    pub use_pod_anti_affinity: bool,
    /// The machine label that `usePodAntiAffinity` spreads over, such as `kubernetes.io/hostname`.
    pub pod_affinity_topology_key: String,
    /// The older spelling of `podAffinityTopologyKey`.
    pub pod_affinity_toplogy_key: String,
    /// Overrides the storage class of `dataDirVolumeClaimTemplate` for this group. A change moves it to new volumes.
    pub storage_class_name: String,
    /// Takes the place of `spec.containerResources` for this group.
    pub container_resources: Option<core::ResourceRequirements>,
    /// Take the place of `spec.tolerations` for this group.
    pub tolerations: Option<Vec<core::Toleration>>,
}

/// A machine label and the values that it may have.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct NodeAffinityTerm {
    /// The label's key.
    pub key: String,
    /// Values, any of which will do.
    pub values: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ExternalCoordinator {
    /// Labels of the coordinator pods that the Service `m3coordinator-<cluster>` should select.
    pub selector: StringMap,
    /// `host:port` of a coordinator for the operator's admin calls.
    pub service_endpoint: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct ClaimTemplate {
    /// Labels and annotations for the claims. Their names are always `m3db-data-<pod>`.
    pub metadata: Metadata,
    /// The claims' spec. `resources.requests.storage` is required.
    pub spec: core::PersistentVolumeClaimSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Metadata {
    /// Labels to add.
    pub labels: StringMap,
    /// Annotations to add.
    pub annotations: StringMap,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum SessionAffinity {
    #[serde(rename = "ClientIP")]
    ClientIp,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum RetiredVolumes {
    KeepUntilReused,
    Delete,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct PodIdentityConfig {
    /// Any of `PodUID`, `NodeName` and `NodeSpecProviderID` (or `ProviderID`), besides the pod's name.
    /// With one of the last two, a pod that moves to another machine counts as having lost its data.
    pub sources: Vec<String>,
}

/// The parts of a host ID besides the pod's name.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct IdentitySources {
    pub pod_uid: bool,
    pub node_name: bool,
    pub provider_id: bool,
}

impl IdentitySources {
    pub const NAMES: [&str; 4] = ["PodUID", "NodeName", "NodeSpecProviderID", "ProviderID"];
}

impl Spec {
    /// The operator's one way to read it. Each further kind of deserializer would add half a megabyte of code.
    pub fn read(json: &Value) -> Result<Self, serde_path_to_error::Error<serde_json::Error>> {
        serde_path_to_error::deserialize(json)
    }

    pub fn rollout(&self) -> &Rollout {
        self.rollout.as_deref().unwrap_or(&DEFAULT_ROLLOUT)
    }

    pub fn enabled_repair(&self) -> Option<&Repair> {
        self.repair.as_deref().filter(|repair| repair.enabled)
    }

    pub fn manages_etcd(&self) -> bool {
        self.etcd_endpoints.is_empty() && self.own_config_map().is_none()
    }

    pub fn own_etcd_secret(&self) -> Option<&str> {
        self.etcd.as_ref().map(|etcd| etcd.tls_secret_name.as_str()).filter(|name| !name.is_empty())
    }

    pub fn zone(&self) -> &str {
        if self.zone.is_empty() { names::DEFAULT_ZONE } else { &self.zone }
    }

    pub fn own_config_map(&self) -> Option<&str> {
        self.config_map_name.as_deref().filter(|name| !name.is_empty())
    }

    pub fn has_external_coordinator(&self) -> bool {
        let is_set = |external: &ExternalCoordinator| *external != ExternalCoordinator::default();
        self.external_coordinator.as_ref().is_some_and(is_set)
    }

    pub fn resources_of<'a>(&'a self, group: &'a IsolationGroup) -> Option<&'a core::ResourceRequirements> {
        group.container_resources.as_ref().or(self.container_resources.as_ref())
    }

    pub fn tolerations_of<'a>(&'a self, group: &'a IsolationGroup) -> &'a [core::Toleration] {
        group.tolerations.as_ref().unwrap_or(&self.tolerations)
    }

    pub fn identity_sources(&self) -> IdentitySources {
        let Some(config) = &self.pod_identity_config else {
            return IdentitySources { pod_uid: true, ..Default::default() };
        };
        let has = |source: &str| config.sources.iter().any(|listed| listed == source);
        IdentitySources {
            pod_uid: has("PodUID"),
            node_name: has("NodeName"),
            provider_id: has("NodeSpecProviderID") || has("ProviderID"),
        }
    }
}

impl IsolationGroup {
    pub fn topology_key(&self) -> &str {
        if self.pod_affinity_topology_key.is_empty() {
            &self.pod_affinity_toplogy_key
        } else {
            &self.pod_affinity_topology_key
        }
    }

    pub fn size(&self) -> u32 {
        u32::try_from(self.num_instances).unwrap_or(0)
    }
}

impl ClaimTemplate {
    pub fn size(&self) -> Option<&str> {
        Some(&self.spec.resources.as_ref()?.requests.as_ref()?.get("storage")?.0)
    }
}

impl M3DBCluster {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    pub fn environment(&self) -> String {
        names::environment(self.namespace(), self.name())
    }

    /// The Secret by which its pods reach etcd.
    pub fn etcd_secret(&self) -> Option<String> {
        let managed = self.spec.manages_etcd().then(|| names::etcd_client_secret(self.name()));
        managed.or_else(|| self.spec.own_etcd_secret().map(String::from))
    }

    /// Unix seconds.
    pub fn restored_at(&self) -> Option<i64> {
        self.annotation(names::RESTORED_AT)?.parse().ok()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }
}
