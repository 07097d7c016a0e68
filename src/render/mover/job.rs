//! A mover's Job. Its pod runs as the nodes do, and has none of their labels: under their PodDisruptionBudget it would
//! hold up drains.

use serde_json::{Value, json};

use super::task::{Disk, Task, Work};
use crate::api::{M3DBCluster, Store, StringMap, names};
use crate::render::group::WantedGroup;
use crate::render::json::{compact, drop_nulls};
use crate::render::metadata::{Marks, object_meta};
use crate::render::{Desired, stateful_set, volume};

/// The containers that leave a report.
pub const MAIN: &str = "mover";
pub const UNPACK: &str = "unpack";
/// For when the operator is away, since even a finished pod keeps its claim from going.
const KEPT_FOR_SECONDS: u32 = 600;
const TASKS: &str = "/etc/m3db-mover";
const SCRATCH_CONFIG: &str = "/etc/m3db-scratch";

pub struct Mover<'a> {
    pub cluster: &'a M3DBCluster,
    pub desired: &'a Desired,
    pub group: &'a WantedGroup,
    pub image: &'a str,
}

#[derive(Clone, Copy)]
pub enum Place<'a> {
    Anywhere,
    /// On a node's machine, whether that is cordoned or not, to read its volume.
    Beside {
        machine: &'a str,
        claim: &'a str,
    },
    /// Where the node will fit, since that may be where its volume stays.
    Filling {
        claim: &'a str,
    },
    /// With a scratch node, and a volume that goes with the pod.
    Scratch,
}

pub fn cluster_label(cluster: &str) -> String {
    format!("{cluster}.{}", names::COMPONENT_MOVER)
}

fn mount(name: &str, path: &str) -> Value {
    json!({"name": name, "mountPath": path})
}

impl Task {
    pub const OWN_CONFIG: &str = "/etc/m3db";

    /// The two halves of a verification of the node at this position.
    pub fn verification(store: &Store, backup: &str, position: usize) -> [Self; 2] {
        let disk = Disk { volume: names::DATA_PATH.into(), files: names::DATA_PATH.into() };
        let config = format!("{SCRATCH_CONFIG}/{}", names::CONFIG_KEY).into();
        let url = format!("http://127.0.0.1:{}", names::port::NODE_HTTP);
        [Work::Unpack { position, disk, config }, Work::Compare { position, url }].map(|work| Self {
            store: store.clone(),
            backup: backup.into(),
            work,
        })
    }
}

impl Mover<'_> {
    pub fn labels(cluster: &str) -> StringMap {
        [(names::CLUSTER, &*cluster_label(cluster)), (names::COMPONENT, names::COMPONENT_MOVER)].into()
    }

    /// It has one task, or with a scratch node two.
    pub fn job(&self, name: &str, place: Place, tasks: &[Task]) -> Value {
        let (cluster, labels) = (self.cluster, Self::labels(self.cluster.name()));
        let set = stateful_set::stateful_set(cluster, self.desired, self.group, names::COMPONENT_NODE, 1);
        let node = &set.template.manifest["spec"];
        let mut pod_labels = tasks.first().map(|it| it.store.pod_labels.clone()).unwrap_or_default();
        pod_labels.extend(labels.iter());
        if let Place::Filling { .. } = place {
            pod_labels.insert(names::ISOLATION_GROUP, &self.group.spec.name);
        }
        let metadata = json!({"labels": pod_labels, "annotations": {names::TASK: json!(tasks).to_string()}});
        json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": object_meta(cluster, name, &Marks { labels, ..Default::default() }),
            "spec": {
                // A second pod could start where the node no longer is.
                "backoffLimit": 0,
                "ttlSecondsAfterFinished": KEPT_FOR_SECONDS,
                "template": {"metadata": metadata, "spec": self.pod(node, place, tasks)},
            },
        })
    }

    fn pod(&self, node: &Value, place: Place, tasks: &[Task]) -> Value {
        let mut pod = json!({
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
        });
        for field in ["imagePullSecrets", "securityContext", "serviceAccountName", "tolerations"] {
            pod[field] = node[field].clone();
        }
        let file =
            json!({"path": "tasks", "fieldRef": {"fieldPath": format!("metadata.annotations['{}']", names::TASK)}});
        let mut volumes = vec![json!({"name": "tasks", "downwardAPI": {"items": [file]}})];
        let (mut mounts, database) = (vec![mount("tasks", TASKS)], &node["containers"][0]);
        let mut resources = self.resources();
        match place {
            Place::Anywhere if tasks.iter().any(|it| matches!(it.work, Work::Commit { config: Some(_), .. })) => {
                volumes.push(json!({"name": names::CONFIG_VOLUME, "configMap": {"name": self.desired.config.copy}}));
                mounts.push(mount(names::CONFIG_VOLUME, Task::OWN_CONFIG));
            }
            Place::Anywhere => {}
            Place::Beside { machine, claim } => {
                pod["nodeName"] = machine.into();
                volumes.push(json!({"name": names::DATA_VOLUME, "persistentVolumeClaim": {"claimName": claim, "readOnly": true}}));
                mounts.push(json!({"name": names::DATA_VOLUME, "mountPath": names::DATA_PATH, "readOnly": true}));
            }
            Place::Filling { claim } => {
                (pod["affinity"], pod["nodeSelector"]) = (self.affinity_of_a_node(node), node["nodeSelector"].clone());
                volumes.push(json!({"name": names::DATA_VOLUME, "persistentVolumeClaim": {"claimName": claim}}));
                mounts.push(mount(names::DATA_VOLUME, names::DATA_PATH));
                resources = database.get("resources").cloned().unwrap_or(resources);
            }
            Place::Scratch => {
                pod["affinity"] = compact(json!({"nodeAffinity": node["affinity"]["nodeAffinity"]}));
                pod["nodeSelector"] = node["nodeSelector"].clone();
                volumes.extend([self.scratch_volume(), json!({"name": names::CONFIG_VOLUME, "emptyDir": {}})]);
                mounts
                    .extend([mount(names::DATA_VOLUME, names::DATA_PATH), mount(names::CONFIG_VOLUME, SCRATCH_CONFIG)]);
            }
        }
        let container = |name: &str, index: usize| {
            let secret = tasks.get(index).map(|it| &it.store.secret_name).filter(|name| !name.is_empty());
            compact(json!({
                "name": name,
                "image": self.image,
                "args": ["mover", format!("{TASKS}/tasks"), format!("--index={index}"), "--report=/dev/termination-log"],
                "envFrom": secret.map(|name| json!([{"secretRef": {"name": name}}])),
                "resources": resources,
                "securityContext": security_context(node),
                "volumeMounts": mounts,
            }))
        };
        if let Place::Scratch = place {
            pod["initContainers"] = json!([container(UNPACK, 0), self.scratch_node(node, &mounts[1..])]);
        }
        pod["containers"] = json!([container(MAIN, tasks.len().saturating_sub(1))]);
        pod["volumes"] = volumes.into();
        drop_nulls(&mut pod);
        pod
    }

    /// The limit also bounds the page cache that a mover can take from its node.
    fn resources(&self) -> Value {
        let given = self.cluster.spec.backup.as_ref().and_then(|it| it.resources.as_ref());
        given.map_or(json!({"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"memory": "512Mi"}}), |it| {
            json!(it)
        })
    }

    /// The pods that fill volumes keep apart from each other as the nodes will.
    fn affinity_of_a_node(&self, node: &Value) -> Value {
        let mut affinity = node["affinity"].clone();
        let movers = Self::labels(self.cluster.name());
        let of_other_groups = json!({
            "matchLabels": movers,
            "matchExpressions": [{"key": names::ISOLATION_GROUP, "operator": "NotIn", "values": [self.group.spec.name]}],
        });
        let apart = |weight: u32, from: &Value, key: &str| json!({"weight": weight, "podAffinityTerm": {"labelSelector": from, "topologyKey": key}});
        let all = json!({"matchLabels": movers});
        let preferred = [apart(100, &of_other_groups, names::ZONE_LABEL), apart(50, &all, names::MACHINE_LABEL)];
        affinity["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] = json!(preferred);
        let required = affinity.pointer_mut("/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution");
        if let Some(Value::Array(terms)) = required.filter(|_| self.group.spec.use_pod_anti_affinity) {
            terms.push(json!({"labelSelector": all, "topologyKey": self.group.spec.topology_key()}));
        }
        affinity
    }

    fn scratch_volume(&self) -> Value {
        let claim = volume::claim_template(&self.cluster.spec, &self.group.spec).unwrap_or_default();
        // Not its data source or its selector, which could lead to a volume that holds data.
        let kept = ["accessModes", "resources", "storageClassName"].map(|field| (field, &claim["spec"][field]));
        let spec =
            Value::from_iter(kept.into_iter().filter(|(_, it)| !it.is_null()).map(|(field, it)| (field, it.clone())));
        json!({"name": names::DATA_VOLUME, "ephemeral": {"volumeClaimTemplate": {"spec": spec}}})
    }

    /// As a sidecar, so that it stops when the comparison ends.
    fn scratch_node(&self, node: &Value, mounts: &[Value]) -> Value {
        let database = &node["containers"][0];
        let resources = self.cluster.spec.backup.as_ref().and_then(|it| it.scratch_resources.as_ref());
        compact(json!({
            "name": "scratch",
            "image": database["image"],
            "imagePullPolicy": database["imagePullPolicy"],
            "restartPolicy": "Always",
            "command": ["/bin/sh", "-c", include_str!("../start.sh"), "m3dbnode"],
            "args": ["-f", format!("{SCRATCH_CONFIG}/{}", names::CONFIG_KEY)],
            "resources": resources.map_or_else(|| database["resources"].clone(), |it| json!(it)),
            "securityContext": security_context(node),
            "volumeMounts": mounts,
        }))
    }
}

/// The database's, without added capabilities. M3's image runs as root, and the operator's does not.
fn security_context(node: &Value) -> Value {
    let mut context = node["containers"][0]["securityContext"].clone();
    json_patch::merge(&mut context, &json!({"capabilities": {"add": null}}));
    let names_a_user = |it: &Value| it["runAsNonRoot"] == true || !it["runAsUser"].is_null();
    if !names_a_user(&context) && !names_a_user(&node["securityContext"]) {
        context["runAsUser"] = 0.into();
    }
    context
}
