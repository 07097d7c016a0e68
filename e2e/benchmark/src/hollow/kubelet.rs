//! One machine without limits. A pod is ready as soon as it has its host ID, and gone as soon as it is deleted.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::Result;
use e2e::{Lab, key};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::{Node, Pod};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Api, DeleteParams, PartialObjectMeta, Patch, Preconditions, ResourceExt};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::json;

pub const MACHINE: &str = "hollow";
/// Routed to the lab's own loopback, where one server answers for every pod and Service.
const ADDRESSES: Ipv4Addr = Ipv4Addr::new(10, 245, 0, 0);
const SERVICES: Ipv4Addr = Ipv4Addr::new(10, 96, 0, 0);
const WRITES_AT_ONCE: usize = 8;

pub type PodHead = PartialObjectMeta<Pod>;

/// Each version of each database pod in the lab.
pub fn all_pods(lab: &Lab) -> BoxStream<'static, Result<PodHead>> {
    let config = watcher::Config::default().labels(&key("cluster"));
    let events = watcher::watcher(Api::<PodHead>::all(lab.client()), config).default_backoff();
    // The stream recovers from its own errors.
    events.applied_objects().filter_map(async |pod| pod.ok().map(Ok)).boxed()
}

pub async fn register(lab: &Lab) -> Result<()> {
    for range in [ADDRESSES, SERVICES] {
        e2e::run("ip", &["route", "add", "local", &format!("{range}/16"), "dev", "lo"], "").await?;
    }
    lab.apply_object(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": MACHINE}})).await?;
    report_ready(lab).await?;
    lab.kubectl(&["patch", "node", MACHINE, "-p", r#"{"spec": {"taints": null}}"#]).await.map(drop)
}

async fn report_ready(lab: &Lab) -> Result<()> {
    let room = json!({"cpu": "1000", "memory": "1000Gi", "pods": "100000"});
    let ready = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": Timestamp::now().to_string()});
    let status = Patch::Merge(json!({"status": {"capacity": room, "allocatable": room, "conditions": [ready]}}));
    Api::<Node>::all(lab.client()).patch_status(MACHINE, &Default::default(), &status).await?;
    Ok(())
}

pub async fn run(lab: &Lab) -> Result<()> {
    let mut started = BTreeSet::new();
    let pods = all_pods(lab).try_for_each_concurrent(WRITES_AT_ONCE, |pod| {
        // One of a Job only pulls images.
        let has_all = pod.annotations().contains_key(&key("pod-identity")) || pod.labels().contains_key("job-name");
        let may_start = has_all && started.insert(pod.uid());
        let number = (started.len() % usize::from(u16::MAX)) as u32 + 1;
        tend(lab, pod, may_start.then(|| Ipv4Addr::from_bits(ADDRESSES.to_bits() + number)))
    });
    tokio::try_join!(pods, keep_reporting(lab)).map(drop)
}

async fn keep_reporting(lab: &Lab) -> Result<()> {
    loop {
        tokio::time::sleep(Duration::from_secs(30)).await;
        report_ready(lab).await?;
    }
}

async fn tend(lab: &Lab, pod: PodHead, start_at: Option<Ipv4Addr>) -> Result<()> {
    let api = Api::<PodHead>::namespaced(lab.client(), &pod.namespace().unwrap_or_default());
    let outcome = if pod.metadata.deletion_timestamp.is_some() {
        let this_pod = Preconditions { uid: pod.uid(), resource_version: None };
        api.delete(&pod.name_any(), &DeleteParams::default().grace_period(0).preconditions(this_pod)).await.map(drop)
    } else if let Some(ip) = start_at {
        let now = Timestamp::now().to_string();
        let container = |name: Option<&String>, state| json!([{"name": name, "state": state, "ready": true}]);
        let has_check = pod.annotations().contains_key(&key("volume-state"));
        let status = json!({
            "phase": "Running",
            "startTime": now,
            "podIP": ip,
            "podIPs": [{"ip": ip}],
            "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": now}],
            "initContainerStatuses":
                has_check.then(|| container(Some(&"volume-check".into()), json!({"terminated": {"exitCode": 0}}))),
            "containerStatuses": container(pod.labels().get(&key("stateful-set")).or(pod.labels().get("job-name")), json!({"running": {}})),
        });
        let patch = Patch::Strategic(json!({"metadata": {"uid": pod.uid()}, "status": status}));
        api.patch_status(&pod.name_any(), &Default::default(), &patch).await.map(drop)
    } else {
        Ok(())
    };
    match outcome {
        // The pod has gone meanwhile, or has a successor.
        Err(kube::Error::Api(status)) if [404, 409].contains(&status.code) || status.message.contains("uid") => Ok(()),
        outcome => Ok(outcome?),
    }
}
