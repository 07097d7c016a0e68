//! The guarantees under faults. A cluster is dear on real M3, so each scenario puts one through several.

mod admission;
pub mod budget;
mod by_hand;
mod corrections;
mod hold;
mod lost_data;
mod outages;
mod stalls;
mod volumes;

use std::collections::BTreeSet;

use e2e::prelude::*;
use e2e::{Check, Monitor, Phase};

pub use self::budget::wait_evictable;
pub use self::hold::{hold, release, with_holds};
pub use self::volumes::folder_of;

pub const A0: &str = "metrics-rep0-0";
pub const A1: &str = "metrics-rep0-1";
pub const B0: &str = "metrics-rep1-0";
pub const C0: &str = "metrics-rep2-0";

/// It can be pulled, and has no database.
pub const WRONG_IMAGE: &str = "prometheus:lab";

pub const WRITES: &[Check] = &[Check::NoFailedWrite];
pub const WRITES_AND_GROUPS: &[Check] = &[Check::NoFailedWrite, Check::OneGroupAtATime];

/// Makes the stand-in's moves last as long as M3's, so that one can be caught half-way.
fn mark_delay() -> Value {
    json!({"name": "STAND_IN_MARK_DELAY_MS", "value": "12000"})
}

pub fn with_slow_moves() -> Manifest {
    Manifest::new("metrics").spec(json!({"envVars": [mark_delay()]}))
}

/// The ConfigMap `mine`. Its pods take `ETCD` and `RESOLVER` from the ConfigMap `settings`, unseen by the operator.
async fn store_config(lab: &Lab, extra_key: Option<&str>) -> Result<()> {
    let service = json!({
        "env": "${M3CLUSTER_ENVIRONMENT}",
        "zone": "embedded",
        "service": "m3db",
        "cacheDir": "/var/lib/m3kv",
        "etcdClusters": [{"zone": "embedded", "endpoints": ["${ETCD}"]}],
    });
    let mut db = json!({
        "hostID": {"resolver": "${RESOLVER}", "file": {"path": "/etc/m3db/pod-identity/identity", "timeout": "5m"}},
        "client": {"connectConsistencyLevel": "none"},
        "discovery": {"config": {"service": service}},
    });
    if let Some(key) = extra_key {
        db[key] = json!(true);
    }
    store(lab, "mine", json!({"m3.yml": serde_json::to_string_pretty(&json!({"coordinator": {}, "db": db}))?})).await
}

async fn store(lab: &Lab, name: &str, data: Value) -> Result<()> {
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data});
    lab.apply_object(&object).await.map(drop)
}

fn setting(name: &str) -> Value {
    json!({"name": name, "valueFrom": {"configMapKeyRef": {"name": "settings", "key": name}}})
}

/// Stores both ConfigMaps, and returns a manifest that uses them.
pub async fn with_own_config(lab: &Lab, etcd: &str) -> Result<Manifest> {
    store_config(lab, None).await?;
    store(lab, "settings", json!({"ETCD": etcd, "RESOLVER": "file"})).await?;
    let variables = [setting("ETCD"), setting("RESOLVER"), mark_delay()];
    Ok(Manifest::new("metrics").spec(json!({"configMapName": "mine", "envVars": variables})))
}

pub fn joins(pod: &str) -> Change {
    Change::of(&[pod], &[])
}

pub fn leaves(pod: &str) -> Change {
    Change::of(&[], &[pod])
}

pub fn replaced(pod: &str) -> Change {
    Change::of(&[pod], &[pod])
}

pub fn went_down(phase: &Phase) -> Vec<&str> {
    phase.went_down.iter().map(String::as_str).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Audits, and checks that these were the changes and that they touched no group but the pod's.
pub async fn audit_moves(monitor: &mut Monitor, pod: &str, changes: &[Change]) -> Result<()> {
    let phase = monitor.audit().await?;
    assert_eq!(phase.changes, changes);
    let set = pod.rsplit_once('-').context("not a pod's name")?.0;
    assert!(phase.went_down.iter().all(|pod| pod.starts_with(set)), "went down: {:?}", phase.went_down);
    for placement in &phase.placements {
        let mut others = placement.instances.values().filter(|member| !member.pod().starts_with(set));
        assert!(others.all(|member| member.all(e2e::ShardState::Available)), "other shards moved:\n{placement}");
    }
    Ok(())
}

/// One edit of the spec that changes both the sizes and the image, and its approval.
pub async fn resize_and_upgrade(cluster: &Cluster, sizes: [u32; 3]) -> Result<()> {
    let mut groups = cluster.get().await?["spec"]["isolationGroups"].take();
    for (index, size) in sizes.into_iter().enumerate() {
        groups[index]["numInstances"] = json!(size);
    }
    cluster.patch(json!({"isolationGroups": groups, "image": NEXT_IMAGE})).await?;
    cluster.annotate("update=enabled").await
}

/// Waits until the operator has removed one of its annotations from the resource.
pub async fn wait_annotation_spent(cluster: &Cluster, name: &str) -> Result<()> {
    let is_spent = |cluster: &Value| cluster["metadata"]["annotations"][key(name)].is_null();
    cluster.lab().wait_object(Kind::Cluster, cluster.name(), &format!("to lose {name}"), is_spent).await.map(drop)
}

pub async fn approve(cluster: &Cluster) -> Result<()> {
    cluster.wait_blocker("UpdateApproved").await?;
    cluster.annotate("update=enabled").await
}

/// Rolls out an edit that breaks the first pod as `symptom` says, and then its correction.
pub async fn break_and_correct(
    cluster: &Cluster,
    monitor: &mut Monitor,
    symptom: &str,
    mistake: impl Future<Output = Result<()>>,
    correction: impl Future<Output = Result<()>>,
) -> Result<()> {
    let first = cluster.pod(A0).await?;
    mistake.await?;
    approve(cluster).await?;
    let broken = cluster.wait_blocker_naming("PodNotBroken", &[A0, symptom]).await?;
    assert!(text(&broken["advice"]).contains("approve the update"), "{broken}");
    cluster.wait_blocker_naming("OtherGroupsHealthy", &[A0]).await?;
    let status = cluster.wait_condition("Available", true).await?;
    for group in &items(&status["groups"])[1..] {
        assert_ne!(group["revision"], group["desiredRevision"], "the mistake reached a second template: {group}");
    }

    correction.await?;
    cluster.wait_blocker_naming("UpdateApproved", &["metrics-rep0"]).await?;
    cluster.annotate("update=enabled").await?;
    cluster.wait_restarted(&first).await?;
    let phase = monitor.audit().await?;
    assert_eq!(went_down(&phase), [A0]);
    assert!(phase.placements.is_empty(), "shards moved");
    Ok(())
}

pub async fn break_and_correct_the_image(cluster: &Cluster, monitor: &mut Monitor) -> Result<()> {
    let wrong = cluster.patch(json!({"image": WRONG_IMAGE}));
    break_and_correct(cluster, monitor, "m3dbnode: not found", wrong, cluster.patch(json!({"image": IMAGE}))).await
}
