//! Whether one of Kubernetes' own workloads has come up, may yet, or cannot.

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::Value;

use super::verdict::{Verdict, why_hopeless};
use crate::observe::parse;
const DEPLOYMENT_REVISION: &str = "deployment.kubernetes.io/revision";

fn kind(object: &DynamicObject) -> (&str, &str) {
    object.types.as_ref().map_or(("", ""), |it| (&it.api_version, &it.kind))
}

pub fn is_one(object: &DynamicObject) -> bool {
    matches!(
        kind(object),
        ("apps/v1", "Deployment" | "StatefulSet" | "DaemonSet") | ("batch/v1", "Job") | ("v1", "Pod")
    )
}

fn is_child(child: &DynamicObject, parent: &DynamicObject) -> bool {
    child.owner_references().iter().any(|owner| Some(&owner.uid) == parent.metadata.uid.as_ref())
}

/// Those of its present template. An earlier one's may be broken, and be the reason for this deploy.
pub fn current_pods(
    object: &DynamicObject,
    replica_sets: &[DynamicObject],
    mut pods: Vec<DynamicObject>,
) -> Vec<DynamicObject> {
    let revision = |it: &DynamicObject| it.annotations().get(DEPLOYMENT_REVISION).cloned();
    let newest = replica_sets.iter().find(|set| is_child(set, object) && revision(set) == revision(object));
    let has = |pod: &DynamicObject, label: &str, value: Option<&str>| {
        is_child(pod, object) && pod.labels().get(label).map(String::as_str) == value
    };
    let generation = object.annotations().get("deprecated.daemonset.template.generation").map(String::as_str);
    pods.retain(|pod| match kind(object).1 {
        _ if pod.metadata.deletion_timestamp.is_some() => false,
        "Deployment" => newest.is_some_and(|set| is_child(pod, set)),
        "StatefulSet" => has(pod, "controller-revision-hash", object.data["status"]["updateRevision"].as_str()),
        "DaemonSet" => has(pod, "pod-template-generation", generation),
        "Pod" => pod.metadata.uid == object.metadata.uid,
        _ => is_child(pod, object),
    });
    pods
}

/// The name and the restarts of the one that is most likely to tell what is wrong.
pub fn worst_container(pod: &DynamicObject) -> Option<(&str, i32)> {
    let lists = ["containerStatuses", "initContainerStatuses"].map(|list| pod.data["status"][list].as_array());
    let restarts = |it: &Value| it["restartCount"].as_i64().and_then(|count| i32::try_from(count).ok()).unwrap_or(0);
    let has_failed = |it: &Value| it["state"]["terminated"]["exitCode"].as_i64().is_some_and(|code| code != 0);
    let unready = lists.into_iter().flatten().flatten().filter(|it| it["ready"] != true);
    let worst = unready.max_by_key(|it| (restarts(it), has_failed(it)))?;
    Some((worst["name"].as_str()?, restarts(worst)))
}

/// `Paused` is for one that nothing moves on.
pub fn verdict(object: &DynamicObject, current_pods: &[DynamicObject]) -> Verdict {
    let (kind, spec, status) = (kind(object).1, &object.data["spec"], &object.data["status"]);
    let condition = |name: &str| {
        let mut all = status["conditions"].as_array().into_iter().flatten();
        all.find(|it| it["type"] == name).unwrap_or(&Value::Null)
    };
    let said = |it: &Value| Verdict::Failed(it["message"].as_str().unwrap_or("it has failed").into());
    let count = |field: &str| status[field].as_i64().unwrap_or(0);
    // A Job has no such field, nor has a pod before Kubernetes 1.34.
    let seen = status["observedGeneration"].as_i64();
    if seen != object.metadata.generation && (seen.is_some() || !matches!(kind, "Job" | "Pod")) {
        return Verdict::Waiting("Kubernetes has not seen this spec yet".into());
    }
    let strategy = &spec["updateStrategy"];
    let replicas = spec["replicas"].as_i64().unwrap_or(1);
    // How many pods it is to have, and how many are updated and available.
    let (wanted, updated, available) = match kind {
        "Job" if condition("Failed")["status"] == "True" => return said(condition("Failed")),
        "Job" if spec["suspend"] == true => return Verdict::Paused("it is suspended".into()),
        "Job" => (1, 1, i64::from(condition("Complete")["status"] == "True")),
        "Pod" if status["phase"] == "Failed" => return said(status),
        "Pod" if spec["restartPolicy"] != "Always" => (1, 1, i64::from(status["phase"] == "Succeeded")),
        "Pod" => (1, 1, i64::from(condition("Ready")["status"] == "True")),
        "Deployment" if spec["paused"] == true => return Verdict::Paused("it is paused".into()),
        "Deployment" if condition("Progressing")["reason"] == "ProgressDeadlineExceeded" => {
            return said(condition("Progressing"));
        }
        // While an earlier pod is left, it may be the one that is available.
        "Deployment" => (
            replicas,
            replicas.min(count("updatedReplicas")) - (count("replicas") - count("updatedReplicas")),
            count("availableReplicas"),
        ),
        "StatefulSet" => {
            let exempt = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
            (replicas, count("updatedReplicas") + exempt, count("availableReplicas"))
        }
        _ => (count("desiredNumberScheduled"), count("updatedNumberScheduled"), count("numberAvailable")),
    };
    if available >= wanted && updated >= wanted {
        return Verdict::Ready;
    }
    if available >= wanted && strategy["type"] == "OnDelete" {
        return Verdict::Paused("its pods are updated only when they are deleted".into());
    }
    // A Job has a limit of its own on failures.
    let restarts = |pod| worst_container(pod).filter(|_| kind != "Job").map_or(0, |(_, restarts)| restarts);
    current_pods
        .iter()
        .find_map(|pod| why_hopeless(&parse::pod(pod), restarts(pod)))
        .map(Verdict::Failed)
        .unwrap_or_else(|| match kind {
            "Job" | "Pod" if spec["restartPolicy"] != "Always" => Verdict::Waiting("it has not ended yet".into()),
            _ => Verdict::Waiting(format!(
                "{} of {wanted} pods are updated and available",
                updated.min(available).max(0)
            )),
        })
}
