//! The Job that has one machine pull images. Its pod has none of the labels of a tier, so no budget counts it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::json::{digest, drop_nulls};
use super::metadata::{Marks, object_meta};
use crate::api::{M3DBCluster, StringMap, names};

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["containers", "initContainers"].into_iter().flat_map(|list| pod[list].as_array().into_iter().flatten())
}

/// Those of a pod's spec, each once.
pub fn images(pod: &Value) -> Vec<String> {
    let all: BTreeSet<_> = containers(pod).filter_map(|it| it["image"].as_str()).collect();
    all.into_iter().map(String::from).collect()
}

/// It runs as the `next` pod will. An image without a shell fails to start, which is after it was pulled.
pub fn job(cluster: &M3DBCluster, next: &Value, machine: &str, images: &BTreeSet<&str>) -> Value {
    let container = |(index, image): (usize, &&str)| {
        let like = containers(next).find(|it| it["image"] == *image).unwrap_or(&Value::Null);
        let mut context = like["securityContext"].clone();
        json_patch::merge(&mut context, &json!({"capabilities": {"add": null}}));
        json!({
            "name": format!("image-{index}"),
            "image": image,
            "imagePullPolicy": like["imagePullPolicy"],
            "command": ["/bin/sh", "-c", ":"],
            // For quotas that ask for both. With no request it fits a machine that is full.
            "resources": {"requests": {"cpu": "0", "memory": "0"}, "limits": {"cpu": "500m", "memory": "64Mi"}},
            "securityContext": context,
        })
    };
    let mut pod = json!({
        "nodeName": machine,
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "containers": images.iter().enumerate().map(container).collect::<Value>(),
    });
    for field in ["imagePullSecrets", "runtimeClassName", "securityContext", "serviceAccountName", "tolerations"] {
        pod[field] = next[field].clone();
    }
    drop_nulls(&mut pod);
    let labels = StringMap::from([
        (names::CLUSTER, &*format!("{}.{}", cluster.name(), names::COMPONENT_PULL)),
        (names::COMPONENT, names::COMPONENT_PULL),
    ]);
    let name = format!("{}-pull-{}", cluster.name(), digest(json!([cluster.uid(), pod])));
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": object_meta(cluster, &name, &Marks { labels: labels.clone(), ..Default::default() }),
        "spec": {"backoffLimit": 0, "template": {"metadata": {"labels": labels}, "spec": pod}},
    })
}
