//! The verdict on the workloads that a file has beside its clusters.

use kube::api::DynamicObject;
use m3db_operator::cli::verdict::Verdict;
use m3db_operator::cli::workload::{current_pods, verdict};
use serde_json::{Value, json};

fn object(kind: &str, patch: Value) -> DynamicObject {
    let mut object = json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "it", "uid": kind, "generation": 2},
        "spec": {"replicas": 2}, "status": {"observedGeneration": 2}});
    json_patch::merge(&mut object, &patch);
    serde_json::from_value(object).unwrap()
}

fn crashing(owner: &str, labels: Value) -> DynamicObject {
    let container = json!({"name": "app", "restartCount": 3, "state": {"terminated": {"exitCode": 1}}});
    let owners = json!([{"apiVersion": "", "kind": "", "name": "", "uid": owner}]);
    object(
        "Pod",
        json!({"metadata": {"ownerReferences": owners, "labels": labels}, "status": {"containerStatuses": [container]}}),
    )
}

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Ready => "ready",
        Verdict::Failed(_) => "failed",
        Verdict::Paused(_) => "stands",
        _ => "waits",
    }
}

#[test]
fn each_kind_is_ready_only_with_its_present_template() {
    let deployment = |all, updated, available| json!({"status": {"replicas": all, "updatedReplicas": updated, "availableReplicas": available}});
    let set = |strategy| json!({"spec": {"updateStrategy": strategy}, "status": {"updatedReplicas": 1, "availableReplicas": 2}});
    let daemons = |updated| json!({"status": {"desiredNumberScheduled": 3, "updatedNumberScheduled": updated, "numberAvailable": 3}});
    let with = |condition| json!({"status": {"conditions": [condition]}});
    let mut unseen = deployment(2, 2, 2);
    unseen["status"]["observedGeneration"] = 1.into();
    for (kind, patch, expected) in [
        ("Deployment", deployment(2, 2, 2), "ready"),
        ("Deployment", unseen, "waits"),
        ("Deployment", deployment(3, 2, 2), "waits"),
        ("Deployment", deployment(2, 2, 1), "waits"),
        ("Deployment", json!({"spec": {"replicas": 0}}), "ready"),
        ("Deployment", with(json!({"type": "Progressing", "reason": "ProgressDeadlineExceeded"})), "failed"),
        ("StatefulSet", set(json!({})), "waits"),
        ("StatefulSet", set(json!({"rollingUpdate": {"partition": 1}})), "ready"),
        ("StatefulSet", set(json!({"type": "OnDelete"})), "stands"),
        ("DaemonSet", daemons(2), "waits"),
        ("DaemonSet", daemons(3), "ready"),
        ("Job", json!({}), "waits"),
        ("Job", with(json!({"type": "Complete", "status": "True"})), "ready"),
        ("Job", with(json!({"type": "Failed", "status": "True"})), "failed"),
        ("Pod", json!({"spec": {"restartPolicy": "Never"}, "status": {"phase": "Running"}}), "waits"),
        ("Pod", json!({"spec": {"restartPolicy": "Never"}, "status": {"phase": "Succeeded"}}), "ready"),
    ] {
        assert_eq!(word(verdict(&object(kind, patch.clone()), &[])), expected, "{kind} {patch}");
    }
}

#[test]
fn only_a_pod_of_the_present_template_fails_it() {
    let judge = |it: &DynamicObject, sets: &[DynamicObject], pod| word(verdict(it, &current_pods(it, sets, vec![pod])));
    let revision = |number: &str| json!({"deployment.kubernetes.io/revision": number});
    let deployment = object("Deployment", json!({"metadata": {"annotations": revision("2")}}));
    let sets = ["1", "2"].map(|number| {
        let mut set = crashing("Deployment", json!({}));
        (set.metadata.uid, set.metadata.annotations) =
            (Some(number.into()), serde_json::from_value(revision(number)).unwrap());
        set
    });
    assert_eq!(["1", "2"].map(|owner| judge(&deployment, &sets, crashing(owner, json!({})))), ["waits", "failed"]);

    let set = object("StatefulSet", json!({"status": {"updateRevision": "new"}}));
    let pod = |hash| crashing("StatefulSet", json!({"controller-revision-hash": hash}));
    assert_eq!(["old", "new"].map(|hash| judge(&set, &[], pod(hash))), ["waits", "failed"]);
    assert_eq!(judge(&object("Job", json!({})), &[], crashing("Job", json!({}))), "waits");
}
