//! The database pod.

use serde_json::{Value, json};

use super::{compact, service};
use crate::api::{IsolationGroup, M3DBCluster, Spec, names};

const DATA_PATH: &str = "/var/lib/m3db/";
const IDENTITY_PATH: &str = "/etc/m3db/pod-identity";

pub(super) fn pod_spec(cluster: &M3DBCluster, group: &IsolationGroup, set: &str, config_map: &str) -> Value {
    let spec = &cluster.spec;
    // With the default policy, a pod in the machine's network cannot resolve its peers.
    let dns_policy = spec.dns_policy.as_deref().or(spec.host_network.then_some("ClusterFirstWithHostNet"));
    // Users' init containers go first, since they may prepare the volume or restore data to it.
    let init_containers =
        spec.init_containers.iter().map(|container| json!(container)).chain([volume_check(spec, group)]);
    let containers =
        [database(cluster, group, set)].into_iter().chain(spec.sidecar_containers.iter().map(|it| json!(it)));
    compact(json!({
        "affinity": affinity(group),
        "containers": containers.collect::<Value>(),
        "dnsPolicy": dns_policy,
        "hostNetwork": spec.host_network,
        "imagePullSecrets": spec.image_pull_secrets,
        "initContainers": init_containers.collect::<Value>(),
        "priorityClassName": spec.priority_class_name,
        "securityContext": spec.pod_security_context,
        "serviceAccountName": spec.service_account_name,
        "tolerations": spec.tolerations_of(group),
        "volumes": volumes(spec, config_map),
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
    let probe = |period: u32, failures: u32| {
        json!({
            "httpGet": {"path": "/bootstrappedinplacementornoplacement", "port": names::port::NODE_HTTP},
            "periodSeconds": period,
            "timeoutSeconds": 30,
            "failureThreshold": failures,
        })
    };
    // Init containers do not run again when only this container restarts, so it looks for the mark itself.
    let still_marked =
        format!("[ -s {DATA_PATH}.host-id ] || {{ echo \"{}\" >/dev/termination-log; exit 1; }}", names::VOLUME_LOST);
    let mounts = [
        json!({"name": names::DATA_VOLUME, "mountPath": DATA_PATH}),
        json!({"name": names::CACHE_VOLUME, "mountPath": "/var/lib/m3kv/"}),
        json!({"name": names::IDENTITY_VOLUME, "mountPath": IDENTITY_PATH}),
        json!({"name": names::CONFIG_VOLUME, "mountPath": "/etc/m3db/"}),
    ];
    compact(json!({
        "name": set,
        "image": spec.image,
        "imagePullPolicy": spec.image_pull_policy,
        "command": ["m3dbnode"],
        "args": ["-f", format!("/etc/m3db/{}", names::CONFIG_KEY)],
        "env": own_env.into_iter().chain(spec.env_vars.iter().map(|variable| json!(variable))).collect::<Value>(),
        "ports": ports.collect::<Value>(),
        "resources": spec.resources_of(group),
        "securityContext": security,
        "lifecycle": {
            "postStart": {"exec": {"command": ["/bin/sh", "-c", still_marked]}},
            // The coordinator Service takes up to a second to stop sending writes here.
            "preStop": {"exec": {"command": ["/bin/sh", "-c", "sleep 1"]}},
        },
        // It only makes readiness prompt. A bootstrap may take days, so it must never give up.
        "startupProbe": probe(1, 1_000_000_000),
        // Each probe reads etcd. Be patient, or an etcd outage would empty the coordinator Service.
        "readinessProbe": probe(5, 30),
        "volumeMounts": mounts.into_iter().chain(certificate_mount(spec)).collect::<Value>(),
    }))
}

fn volume_check(spec: &Spec, group: &IsolationGroup) -> Value {
    compact(json!({
        "name": names::VOLUME_CHECK,
        "image": spec.image,
        "imagePullPolicy": spec.image_pull_policy,
        "command": ["/bin/sh", "-c", include_str!("volume_check.sh")],
        "env": [{"name": "VOLUME_LOST", "value": names::VOLUME_LOST}],
        // The database's own, so that the pod keeps its quality of service and fits the same quota.
        "resources": spec.resources_of(group),
        "securityContext": spec.security_context,
        "volumeMounts": [
            {"name": names::DATA_VOLUME, "mountPath": DATA_PATH},
            {"name": names::IDENTITY_VOLUME, "mountPath": IDENTITY_PATH},
        ],
    }))
}

fn volumes(spec: &Spec, config_map: &str) -> Value {
    let annotation =
        |file, key| json!({"path": file, "fieldRef": {"fieldPath": format!("metadata.annotations['{key}']")}});
    let files = [annotation("identity", names::POD_IDENTITY), annotation("volume-state", names::VOLUME_STATE)];
    let scratch =
        spec.data_dir_volume_claim_template.is_none().then(|| json!({"name": names::DATA_VOLUME, "emptyDir": {}}));
    let own = [
        json!({"name": names::CACHE_VOLUME, "emptyDir": {}}),
        json!({"name": names::IDENTITY_VOLUME, "downwardAPI": {"items": files}}),
        json!({"name": names::CONFIG_VOLUME, "configMap": {"name": config_map}}),
    ];
    let users = spec.init_volumes.iter().chain(&spec.sidecar_volumes).map(|volume| json!(volume));
    own.into_iter().chain(scratch).chain(certificate_volume(spec)).chain(users).collect()
}

pub(super) fn certificate_volume(spec: &Spec) -> Option<Value> {
    spec.etcd_secret().map(|name| json!({"name": names::CERTIFICATE_VOLUME, "secret": {"secretName": name}}))
}

pub(super) fn certificate_mount(spec: &Spec) -> Option<Value> {
    spec.etcd_secret()
        .map(|_| json!({"name": names::CERTIFICATE_VOLUME, "mountPath": names::CERTIFICATE_PATH, "readOnly": true}))
}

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
