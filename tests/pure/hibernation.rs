//! `spec.hibernate`, and coordinators that an autoscaler drives.

use std::sync::Arc;

use m3db_operator::api::{Gate, condition, names, time};
use m3db_operator::m3::placement::ShardState;
use m3db_operator::plan::forecast::forecast;
use m3db_operator::plan::view::{Fault, FaultKind};
use m3db_operator::plan::{Action, Snapshot, plan};
use serde_json::json;

use crate::settled::{actions, applied, blocker, edited, etcd, first_gate, settled, sized, with_status, with_volumes};

fn with_coordinators() -> Snapshot {
    with_volumes(2, json!({"coordinator": {"image": "m3coordinator:1"}}))
}

fn ids(snapshot: &Snapshot) -> Vec<String> {
    snapshot.objects.pods.iter().map(|pod| pod.identity().unwrap().into()).collect()
}

#[test]
fn no_edit_wakes_it_and_it_wakes_as_it_was() {
    let awake = with_coordinators();
    let asleep = forecast(edited(&awake, json!({"hibernate": true}))).end;
    assert_eq!((asleep.objects.pods.len(), asleep.objects.deployments[0].replicas), (0, 0));
    let at_rest = plan(&asleep);
    assert_eq!((at_rest.status.state.as_str(), first_gate(&asleep)), ("hibernating", Some(Gate::NotHibernating)));
    assert!(!at_rest.needs_polling && !at_rest.status.is_true(condition::STALLED));
    for edit in [json!({"image": ""}), json!({"image": "next", "rollout": {"trigger": "Automatic"}}), sized(3)] {
        assert_eq!(actions(&edited(&asleep, edit)), [""; 0]);
    }
    let woken = settled(edited(&asleep, json!({"hibernate": false})));
    assert_eq!((ids(&woken), &woken.topology), (ids(&awake), &awake.topology));
    assert_eq!(woken.objects.deployments[0].replicas, 2);
}

#[test]
fn it_waits_for_a_move_and_for_a_group_that_is_half_way() {
    let due = edited(&with_coordinators(), json!({"hibernate": true}));
    let mut moving = due.clone();
    let placement = Arc::make_mut(etcd(&mut moving).placement.as_mut().unwrap());
    placement.instances.values_mut().next().unwrap().shards[0].state = ShardState::Initializing;
    let mut half_way = due;
    Arc::make_mut(&mut half_way.objects.pods[0]).revision = "earlier".into();
    for (snapshot, words) in [(moving, "every shard has arrived"), (half_way, "half-way")] {
        assert!(blocker(&snapshot, Gate::PodsStopped).unwrap().message.contains(words));
        assert!(actions(&snapshot).iter().all(|it| !it.contains("to 0")));
    }
}

#[test]
fn it_waits_for_the_aggregators_open_windows_each_time() {
    let mut awake = with_coordinators();
    let mut set = (*awake.objects.sets[0]).clone();
    set.meta.name = "metrics-agg0a".into();
    set.meta.marks.annotations.insert(names::SETTLES_IN, "130");
    awake.objects.aggregators.sets.push(set.into());
    let asked = with_status(edited(&awake, json!({"hibernate": true})));
    let later = |snapshot: &Snapshot, seconds| Snapshot { now: snapshot.now + seconds, ..snapshot.clone() };
    let stops = |snapshot: &Snapshot| actions(snapshot).iter().any(|it| it.contains("to 0"));
    assert_eq!([0, 129, 130].map(|seconds| stops(&later(&asked, seconds))), [false, false, true]);
    assert!(blocker(&asked, Gate::PodsStopped).unwrap().message.ends_with(&time::text(asked.now + 130)));

    for edit in [json!({"image": "next", "rollout": {"trigger": "Automatic"}}), sized(3)] {
        assert_eq!(actions(&with_status(edited(&asked, edit))), actions(&asked));
    }

    let withdrawn = with_status(edited(&later(&asked, 100), json!({"hibernate": false})));
    let again = with_status(edited(&withdrawn, json!({"hibernate": true})));
    assert_eq!([129, 130].map(|seconds| stops(&later(&again, seconds))), [false, true]);
}

#[test]
fn a_new_cluster_that_hibernates_makes_nothing() {
    let claim = json!({"spec": {"resources": {"requests": {"storage": "1Gi"}}}});
    let new = applied(json!({"hibernate": true, "etcdEndpoints": null, "dataDirVolumeClaimTemplate": claim}));
    assert_eq!((actions(&new), first_gate(&new)), (vec![], Some(Gate::NotHibernating)));
}

#[test]
fn more_coordinators_leave_it_ready_and_a_lost_one_does_not() {
    let whole = with_coordinators();
    let is_ready = |snapshot: &Snapshot| plan(snapshot).status.is_true(condition::READY);
    let mut scaled = edited(&whole, json!({"coordinator": {"replicas": 5}}));
    assert!(is_ready(&scaled) && actions(&scaled).len() == 1);
    let deployment = Arc::make_mut(&mut scaled.objects.deployments[0]);
    (deployment.replicas, deployment.is_rolled_out) = (5, false);
    assert!(is_ready(&with_status(scaled.clone())));
    assert!(!is_ready(&edited(&with_status(scaled), json!({"coordinator": {"image": "m3coordinator:2"}}))));

    let mut lacking = whole;
    let deployment = Arc::make_mut(&mut lacking.objects.deployments[0]);
    (deployment.available, deployment.is_rolled_out) = (1, false);
    assert!(!is_ready(&lacking));
}

#[test]
fn pods_that_wake_without_machines_take_no_update_out_of_turn() {
    let asleep = forecast(edited(&with_volumes(1, json!({})), json!({"hibernate": true}))).end;
    let mut waking = settled(edited(&asleep, json!({"hibernate": false})));
    assert!(!waking.cluster.status.as_ref().unwrap().waking);
    Arc::make_mut(&mut waking.cluster).status = asleep.cluster.status.clone();
    waking.probes.nodes.clear();
    for pod in waking.objects.pods.iter_mut().map(Arc::make_mut) {
        (pod.is_ready, pod.machine, pod.meta.created) = (false, None, waking.now);
        pod.fault = Some(Fault { kind: FaultKind::Unschedulable, message: String::new() });
    }
    let waking = with_status(edited(&waking, json!({"image": "next", "rollout": {"trigger": "Automatic"}})));
    let templates = |seconds| {
        let actions = plan(&Snapshot { now: waking.now + seconds, ..waking.clone() }).actions;
        actions.iter().filter(|it| matches!(it, Action::WriteTemplate { .. })).count()
    };
    assert_eq!([templates(600), templates(900)], [0, 3]);
}

#[test]
fn a_pause_that_was_slept_through_begins_again() {
    let steps = json!([{"pause": {"duration": "1h"}}]);
    let cluster = with_volumes(1, json!({"rollout": {"trigger": "Automatic", "steps": steps}}));
    let mut woken = with_status(edited(&cluster, json!({"image": "next"})));
    Arc::make_mut(&mut woken.cluster).status.as_mut().unwrap().waking = true;
    woken.now += 86_400;
    let status = plan(&woken).status;
    assert_eq!(
        (status.waking, status.rollout.map(|it| (it.step, it.step_since))),
        (false, Some((0, time::text(woken.now))))
    );
}

#[test]
fn a_frozen_cluster_stays_awake() {
    let frozen = edited(&with_coordinators(), json!({"hibernate": true, "frozen": true}));
    assert_eq!(plan(&frozen).status.state.as_str(), "green");
}
