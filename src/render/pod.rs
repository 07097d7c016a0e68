//! The database pod.

use serde_json::{Value, json};

use super::json::compact;
use super::metadata::component_labels;
use super::service;
use crate::api::names::DATA_PATH;
use crate::api::{IsolationGroup, M3DBCluster, Spec, names};

/// Counts the changes that we have made to the pod since 0.15. They are in no revision, so they restart nothing.
pub const DEFAULTS: u32 = 1;
/// What a pod with older defaults lacks.
pub const NEWER_DEFAULTS: &str = "a volume check that knows an unreadable or foreign volume, a raised limit on open \
    files, readiness that outlasts an outage of etcd, a preference for keeping groups apart, and a crash's last \
    words in status";

/// The file that restart_on_request.sh watches.
pub const RESTART_REQUEST: &str = "/etc/m3db/pod-identity/restart-process";

/// Puts the end of a crashed container's log into its status, so that we need no right to read logs.
pub(super) const LOG_ON_FAILURE: &str = "FallbackToLogsOnError";

const CACHE_PATH: &str = "/var/lib/m3kv/";

const IDENTITY_PATH: &str = "/etc/m3db/pod-identity";

pub(super) fn pod_spec(
    cluster: &M3DBCluster,
    group: &IsolationGroup,
    set: &str,
    config_map: &str,
    data_directory: Option<&str>,
) -> Value {
    let spec = &cluster.spec;
    // With the default policy, a pod in the machine's network cannot resolve its peers.
    let dns_policy = spec.dns_policy.as_deref().or(spec.host_network.then_some("ClusterFirstWithHostNet"));
    // Users' init containers go first, since they may prepare the volume or restore data to it.
    let init_containers = spec.init_containers.iter().map(|container| json!(container)).chain([volume_check(
        spec,
        group,
        data_directory,
    )]);
    let containers =
        [database(cluster, group, set)].into_iter().chain(spec.sidecar_containers.iter().map(|it| json!(it)));
    compact(json!({
        "affinity": affinity_with_defaults(cluster, group),
        "containers": containers.collect::<Value>(),
        "dnsPolicy": dns_policy,
        "hostNetwork": spec.host_network,
        "imagePullSecrets": spec.image_pull_secrets,
        "initContainers": init_containers.collect::<Value>(),
        "priorityClassName": spec.priority_class_name,
        "securityContext": spec.pod_security_context,
        "serviceAccountName": spec.service_account_name,
        "tolerations": spec.tolerations_of(group),
        "volumes": volumes(cluster, config_map),
    }))
}

fn database(cluster: &M3DBCluster, group: &IsolationGroup, set: &str) -> Value {
    let spec = &cluster.spec;
    let own_env = [
        json!({"name": "NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}),
        json!({"name": "M3CLUSTER_ENVIRONMENT", "value": cluster.environment()}),
    ];
    let ports =
        service::pod_ports(spec).into_iter().map(|(name, number)| json!({"name": name, "containerPort": number}));
    let security =
        spec.security_context.as_ref().map_or(json!({"capabilities": {"add": ["SYS_RESOURCE"]}}), |it| json!(it));
    let probe = |path: &str, period: u32, timeout: u32, failures: u32| {
        json!({
            "httpGet": {"path": path, "port": names::port::NODE_HTTP},
            "periodSeconds": period,
            "timeoutSeconds": timeout,
            "failureThreshold": failures,
        })
    };
    // Init containers do not run again when only this container restarts, so it looks for the mark itself.
    let still_marked = format!(
        "[ -s {DATA_PATH}.host-id ] && exit; why=\"{}\"; cd {DATA_PATH} && ls -Al >/dev/null && why=\"{}\"; \
         echo \"$why\" >/dev/termination-log; exit 1",
        names::VOLUME_UNUSABLE,
        names::VOLUME_LOST
    );
    let mounts = [
        json!({"name": names::DATA_VOLUME, "mountPath": DATA_PATH}),
        json!({"name": names::CACHE_VOLUME, "mountPath": CACHE_PATH}),
        json!({"name": names::IDENTITY_VOLUME, "mountPath": IDENTITY_PATH}),
        json!({"name": names::CONFIG_VOLUME, "mountPath": "/etc/m3db/"}),
    ];
    compact(json!({
        "name": set,
        "image": spec.image,
        "imagePullPolicy": spec.image_pull_policy,
        "command": ["/bin/sh", "-c", start_script(spec), "m3dbnode"],
        "args": ["-f", format!("/etc/m3db/{}", names::CONFIG_KEY)],
        "env": own_env.into_iter().chain(spec.env_vars.iter().map(|variable| json!(variable))).collect::<Value>(),
        "ports": ports.collect::<Value>(),
        "resources": spec.resources_of(group),
        "securityContext": security,
        "terminationMessagePolicy": LOG_ON_FAILURE,
        "lifecycle": {
            "postStart": {"exec": {"command": ["/bin/sh", "-c", still_marked]}},
            // The coordinator Service takes up to a second to stop sending writes here. Aggregators get theirs later.
            "preStop": {"exec": {"command": ["/bin/sh", "-c", if spec.aggregator.is_some() { "sleep 5" } else { "sleep 1" }]}},
        },
        // It only makes readiness prompt. A bootstrap may take days, so it must never give up.
        "startupProbe": probe("/bootstrappedinplacementornoplacement", 1, 30, 1_000_000_000),
        // That other route fails on every node at once while they load a new namespace, or etcd is away.
        // A pod that has started waits for this one's next period.
        "readinessProbe": probe("/health", 1, 4, 30),
        "volumeMounts": mounts.into_iter().chain(certificate_mount(cluster)).collect::<Value>(),
    }))
}

fn start_script(spec: &Spec) -> String {
    let restarter = spec.data_dir_volume_claim_template.is_none().then_some(include_str!("restart_on_request.sh"));
    // Kubernetes turns `$$` in a command into `$`.
    [restarter.unwrap_or_default(), include_str!("start.sh")].concat().replace("$$", "$$$$")
}

fn volume_check(spec: &Spec, group: &IsolationGroup, data_directory: Option<&str>) -> Value {
    compact(json!({
        "name": names::VOLUME_CHECK,
        "image": spec.image,
        "imagePullPolicy": spec.image_pull_policy,
        "command": ["/bin/sh", "-c", include_str!("volume_check.sh")],
        "env": [
            {"name": "VOLUME_LOST", "value": names::VOLUME_LOST},
            {"name": "VOLUME_UNUSABLE", "value": names::VOLUME_UNUSABLE},
            {"name": "VOLUME_FOREIGN", "value": names::VOLUME_FOREIGN},
            {"name": "DATA_DIRECTORY", "value": data_directory.unwrap_or(DATA_PATH)},
            {"name": "POD_UID", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}},
            {"name": names::DEFAULTS_VARIABLE, "value": DEFAULTS.to_string()},
        ],
        // The database's own, so that the pod keeps its quality of service and fits the same quota.
        "resources": spec.resources_of(group),
        "securityContext": spec.security_context,
        "volumeMounts": [
            {"name": names::DATA_VOLUME, "mountPath": DATA_PATH},
            {"name": names::CACHE_VOLUME, "mountPath": CACHE_PATH},
            {"name": names::IDENTITY_VOLUME, "mountPath": IDENTITY_PATH},
        ],
    }))
}

fn volumes(cluster: &M3DBCluster, config_map: &str) -> Value {
    let spec = &cluster.spec;
    let annotation =
        |file, key| json!({"path": file, "fieldRef": {"fieldPath": format!("metadata.annotations['{key}']")}});
    let files = [
        annotation("identity", names::POD_IDENTITY),
        annotation("volume-state", names::VOLUME_STATE),
        annotation("earlier-host-ids", names::EARLIER_HOST_IDS),
        annotation("erase-namespaces", names::ERASE_NAMESPACES),
        annotation("reindex", names::REINDEX),
        annotation("restart-process", names::RESTART_PROCESS),
    ];
    let scratch =
        spec.data_dir_volume_claim_template.is_none().then(|| json!({"name": names::DATA_VOLUME, "emptyDir": {}}));
    let own = [
        json!({"name": names::CACHE_VOLUME, "emptyDir": {}}),
        json!({"name": names::IDENTITY_VOLUME, "downwardAPI": {"items": files}}),
        json!({"name": names::CONFIG_VOLUME, "configMap": {"name": config_map}}),
    ];
    let users = spec.init_volumes.iter().chain(&spec.sidecar_volumes).map(|volume| json!(volume));
    own.into_iter().chain(scratch).chain(certificate_volume(cluster)).chain(users).collect()
}

pub(super) fn certificate_volume(cluster: &M3DBCluster) -> Option<Value> {
    cluster.etcd_secret().map(|name| json!({"name": names::CERTIFICATE_VOLUME, "secret": {"secretName": name}}))
}

pub(super) fn certificate_mount(cluster: &M3DBCluster) -> Option<Value> {
    cluster
        .etcd_secret()
        .map(|_| json!({"name": names::CERTIFICATE_VOLUME, "mountPath": names::CERTIFICATE_PATH, "readOnly": true}))
}

fn affinity_with_defaults(cluster: &M3DBCluster, group: &IsolationGroup) -> Value {
    let other_groups = json!({
        "matchLabels": component_labels(cluster.name(), names::COMPONENT_NODE),
        "matchExpressions": [{"key": names::ISOLATION_GROUP, "operator": "NotIn", "values": [group.name]}],
    });
    let apart = |weight: u32, key: &str| json!({"weight": weight, "podAffinityTerm": {"labelSelector": other_groups, "topologyKey": key}});
    let preferred = [apart(100, names::ZONE_LABEL), apart(50, names::MACHINE_LABEL)];
    let mut affinity = affinity(group);
    affinity["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] = json!(preferred);
    affinity
}

/// What the spec asks for. It goes into the revision, so it must never gain a default.
pub(super) fn affinity(group: &IsolationGroup) -> Value {
    let is_in = |key: &str, values: Value| json!({"key": key, "operator": "In", "values": values});
    let terms: Vec<_> = group.node_affinity_terms.iter().map(|term| is_in(&term.key, json!(term.values))).collect();
    let required = |rule: Value| json!({"requiredDuringSchedulingIgnoredDuringExecution": rule});
    compact(json!({
        "nodeAffinity": (!terms.is_empty()).then(|| required(json!({"nodeSelectorTerms": [{"matchExpressions": terms}]}))),
        "podAntiAffinity": group.use_pod_anti_affinity.then(|| required(json!([{
            "labelSelector": {"matchExpressions": [is_in(names::COMPONENT, json!([names::COMPONENT_NODE]))]},
            "topologyKey": group.topology_key(),
        }]))),
    }))
}
