//! Clusters that the look-ahead has brought up, for planning what the simulation leaves out.

use std::sync::Arc;

use m3db_operator::api::{Gate, M3DBCluster, condition};
use m3db_operator::plan::forecast::forecast;
use m3db_operator::plan::{Blocked, Snapshot, Topology, plan};
use m3db_operator::render::desired;
use serde_json::{Value, json};

/// The minimal example with an etcd of its own and a merge patch, just applied.
pub fn applied(patch: Value) -> Snapshot {
    let mut cluster: M3DBCluster =
        serde_saphyr::from_str(&crate::repository_file("docs/examples/minimal.yaml")).unwrap();
    cluster.spec.etcd_endpoints = [0, 1, 2].map(|member| format!("http://etcd-{member}.etcd:2379")).into();
    (cluster.metadata.namespace, cluster.metadata.uid) = (Some("m3".into()), Some("first".into()));
    let desired = desired(&cluster, None).into();
    edited(&Snapshot::empty(cluster.into(), desired, "test".into(), 1_800_000_000), patch)
}

pub fn edited(snapshot: &Snapshot, patch: Value) -> Snapshot {
    let mut cluster = json!(snapshot.cluster);
    json_patch::merge(&mut cluster["spec"], &patch);
    let cluster: M3DBCluster = serde_json::from_value(cluster).unwrap();
    Snapshot {
        now: snapshot.now + 60,
        desired: desired(&cluster, None).into(),
        cluster: cluster.into(),
        ..snapshot.clone()
    }
}

pub fn annotated(mut snapshot: Snapshot, key: &str, value: &str) -> Snapshot {
    Arc::make_mut(&mut snapshot.cluster).metadata.annotations.get_or_insert_default().insert(key.into(), value.into());
    snapshot
}

#[track_caller]
pub fn settled(snapshot: Snapshot) -> Snapshot {
    let forecast = forecast(snapshot);
    assert!(forecast.blockers.is_empty() && !forecast.is_cut_short, "{:#?} {:#?}", forecast.steps, forecast.blockers);
    forecast.end
}

pub fn running(patch: Value) -> Snapshot {
    settled(applied(patch))
}

pub fn etcd(snapshot: &mut Snapshot) -> &mut Topology {
    snapshot.topology.as_mut().unwrap()
}

pub fn first_gate(snapshot: &Snapshot) -> Option<Gate> {
    plan(snapshot).blockers.first().map(|blocked| blocked.gate)
}

pub fn actions(snapshot: &Snapshot) -> Vec<String> {
    plan(snapshot).actions.iter().map(ToString::to_string).collect()
}

/// The reason of `AnswersComplete`.
pub fn answers(snapshot: &Snapshot) -> String {
    plan(snapshot).status.condition(condition::ANSWERS_COMPLETE).unwrap().reason.clone()
}

/// With volumes of 100Gi, in groups of this size.
pub fn with_volumes(size: u32, mut patch: Value) -> Snapshot {
    let claim = json!({"spec": {"resources": {"requests": {"storage": "100Gi"}}}});
    json_patch::merge(&mut patch, &json!({"dataDirVolumeClaimTemplate": claim}));
    json_patch::merge(&mut patch, &sized(size));
    running(patch)
}

pub fn sized(size: u32) -> Value {
    let groups = ["a", "b", "c"].map(|name| json!({"name": name, "numInstances": size}));
    json!({"isolationGroups": groups})
}

/// Stores the status that it plans, until that stays the same. No action is taken.
pub fn with_status(mut snapshot: Snapshot) -> Snapshot {
    for _ in 0..20 {
        let status = Some(plan(&snapshot).status);
        if std::mem::replace(&mut Arc::make_mut(&mut snapshot.cluster).status, status.clone()) == status {
            return snapshot;
        }
    }
    panic!("status does not come to rest");
}

pub fn blocker(snapshot: &Snapshot, gate: Gate) -> Option<Blocked> {
    plan(snapshot).blockers.into_iter().find(|blocked| blocked.gate == gate)
}

pub fn steps(snapshot: &Snapshot) -> Vec<String> {
    forecast(snapshot.clone()).steps.into_iter().map(|step| step.description).collect()
}
