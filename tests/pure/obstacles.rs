//! One trouble must not stop the repair of another, and nothing may wait for ever.

use std::sync::Arc;

use m3db_operator::api::{Gate, Status, Turn, names, quantity};
use m3db_operator::m3::placement::{Instance, Shard, ShardState};
use m3db_operator::observe::parse;
use m3db_operator::plan::forecast::forecast;
use m3db_operator::plan::{Action, Cleanup, Snapshot, plan};
use m3db_operator::render::budget::Budget;
use m3db_operator::render::saved_set::SavedSet;
use m3db_operator::render::volume::Volume;
use serde_json::{Value, json};

use crate::settled::{actions, annotated, edited, etcd, first_gate, running, settled};

fn status(snapshot: &mut Snapshot) -> &mut Status {
    Arc::make_mut(&mut snapshot.cluster).status.as_mut().unwrap()
}

fn gates(snapshot: &Snapshot) -> Vec<Gate> {
    plan(snapshot).blockers.iter().map(|blocked| blocked.gate).collect()
}

fn without_volumes(mut snapshot: Snapshot, count: usize) -> Snapshot {
    snapshot.objects.claims.drain(..count);
    snapshot.objects.pods.drain(..count);
    snapshot
}

fn claim_spec(spec: Value) -> Value {
    json!({"dataDirVolumeClaimTemplate": {"spec": spec}})
}

fn sized(size: &str) -> Value {
    claim_spec(json!({"resources": {"requests": {"storage": size}}}))
}

#[test]
fn a_node_that_was_added_by_hand_stops_no_set_from_coming_back_and_its_move_can_be_called_off() {
    let mut cluster = running(json!({}));
    let before = etcd(&mut cluster).placement.clone();
    let placement = Arc::make_mut(etcd(&mut cluster).placement.as_mut().unwrap());
    let donor = placement.instances.values_mut().next().unwrap();
    donor.shards[0].state = ShardState::Leaving;
    let shards = vec![Shard { id: donor.shards[0].id, source_id: donor.id.clone(), ..Default::default() }];
    let stranger = Instance { id: "stranger".into(), shards, ..donor.clone() };
    placement.instances.insert(stranger.id.clone(), stranger);
    cluster.objects.sets.pop();
    cluster.objects.pods.pop();

    let stalled = forecast(cluster);
    assert_eq!((stalled.end.objects.sets.len(), stalled.end.objects.pods.len()), (3, 3));
    assert!(stalled.blockers[0].advice.ends_with("operator.m3db.io/cancel-move=stranger"), "{:?}", stalled.blockers);
    let mut cured = settled(annotated(stalled.end, names::CANCEL_MOVE, "stranger"));
    assert_eq!(etcd(&mut cured).placement, before);
    assert_eq!(cured.cluster.annotation(names::CANCEL_MOVE), None);
}

#[test]
fn status_stays_true_under_an_invalid_spec() {
    let invalid = edited(&running(json!({})), json!({"image": ""}));
    let status = plan(&invalid).status;
    assert_eq!((status.nodes.as_str(), status.namespaces.len()), ("3/3", 1));
    assert!(gates(&without_volumes(invalid, 2)).starts_with(&[Gate::SpecValid, Gate::MajoritySurvives]));
}

#[test]
fn a_mistake_in_one_part_blocks_no_other() {
    for mistake in [json!({"coordinator": {"image": ""}}), json!({"runtimeOptions": {"encodersPerBlockLimit": -1}})] {
        let after = forecast(edited(&edited(&running(json!({})), mistake), json!({"image": "m3:next"})));
        assert_eq!(after.steps.iter().flat_map(|step| &step.pods).count(), 3);
        assert_eq!(gates(&after.end), [Gate::SpecValid]);
    }
}

#[test]
fn a_certificate_that_rotates_in_a_frozen_cluster_hides_nothing() {
    let mut cluster = running(json!({}));
    cluster.certificate = Some(Ok("first".into()));
    let mut frozen = without_volumes(edited(&settled(cluster), json!({"frozen": true})), 2);
    frozen.certificate = Some(Ok("second".into()));
    assert_eq!((first_gate(&frozen), plan(&frozen).status.namespaces.len()), (Some(Gate::MajoritySurvives), 1));
}

#[test]
fn the_budget_of_a_frozen_cluster_follows_its_health_alone() {
    let ordered = running(json!({"parallelPodManagement": false}));
    let held = forecast(edited(&ordered, json!({"frozen": true, "parallelPodManagement": true})));
    assert_eq!(held.blockers[0].gate, Gate::NotFrozen);
    assert_eq!(held.end.objects.budgets[0].shape, Some(Budget::Open(3)));
}

#[test]
fn a_budget_keeps_its_shape_when_admission_adds_a_field() {
    let mut spec = Budget::Closed.spec("metrics");
    spec["unhealthyPodEvictionPolicy"] = "IfHealthyBudget".into();
    assert_eq!(Budget::from_spec(&spec, "metrics"), Some(Budget::Closed));
}

#[test]
fn a_status_field_that_cannot_be_read_costs_no_other_and_is_not_overwritten() {
    let entry = json!({"number": 1, "revision": "a", "outcome": "Vetoed", "by": "a later release"});
    let stored = json!({"steered": 1_u64 << 40, "history": [entry], "nodes": "3/3", "hibernating": true});
    let view = parse::cluster(&serde_json::from_value(json!({"metadata": {}, "spec": {}, "status": stored})).unwrap());
    let before = view.cluster.status.clone().unwrap();
    assert_eq!((before.history[0].revision.as_str(), before.nodes.as_str()), ("a", "3/3"));

    let mut after = Status { nodes: "2/3".into(), ..before.clone() };
    after.history.push(Default::default());
    let mut written = json!({"status": stored});
    json_patch::merge(&mut written, &parse::status_patch(view.stored_status.as_deref(), &before, &after));
    let written = &written["status"];
    assert_eq!((&written["history"][0], &written["history"][1]["outcome"]), (&entry, &json!("InProgress")));
    assert_eq!((&written["hibernating"], &written["nodes"]), (&json!(true), &json!("2/3")));
}

#[test]
fn a_turn_from_far_in_the_future_holds_no_longer_than_any_other() {
    let mut cluster = edited(&running(json!({})), json!({"image": "m3:next"}));
    let since = cluster.now + 86_400;
    status(&mut cluster).turn = Some(Turn {
        tier: Default::default(),
        group: "c".into(),
        holder: "another".into(),
        since,
        shared_until: since,
    });
    *status(&mut cluster) = plan(&cluster.clone()).status;
    cluster.now += 30;
    assert_eq!(plan(&cluster).status.turn, None);
}

#[test]
fn a_turn_that_was_taken_during_a_slow_read_is_kept_whole() {
    let mut cluster = running(json!({}));
    let since = cluster.now + 40;
    let turn = Some(Turn {
        tier: Default::default(),
        group: "c".into(),
        holder: "another".into(),
        since,
        shared_until: since + 25,
    });
    status(&mut cluster).turn.clone_from(&turn);
    assert_eq!(plan(&cluster).status.turn, turn);
}

#[test]
fn a_restore_stamp_from_the_future_is_taken_for_one_of_now() {
    let cluster = running(json!({}));
    let (now, stamp) = (cluster.now, (cluster.now + 86_400).to_string());
    assert_eq!(forecast(annotated(cluster, names::RESTORED_AT, &stamp)).end.cluster.restored_at(), Some(now + 1));
}

#[test]
fn a_damaged_revision_is_made_again_from_the_spec() {
    let revisions = |it: &Snapshot| it.objects.configs.iter().filter_map(|it| it.revision.clone()).collect::<Vec<_>>();
    let whole = running(json!({}));
    for garbage in ["garbage", "{}"] {
        let mut damaged = whole.clone();
        for stored in damaged.objects.configs.iter_mut().filter_map(|it| Arc::make_mut(it).revision.as_mut()) {
            stored.data.insert("spec.json", garbage);
        }
        assert_eq!(revisions(&settled(damaged)), revisions(&whole));
    }
}

#[test]
fn a_cluster_goes_with_the_kubernetes_namespace_that_held_its_etcd() {
    let mut going = crate::keys::deleted(running(json!({})));
    (going.topology, going.now) = (Err("no such host".into()), going.now + 60);
    assert_eq!(first_gate(&going), Some(Gate::TopologyKnown));
    going.is_namespace_ending = true;
    assert_eq!(plan(&going).actions, [Action::Finalize(Cleanup::KeepKeys)]);
}

#[test]
fn a_cluster_that_is_being_deleted_is_never_ready() {
    let mut going = crate::keys::deleted(running(json!({})));
    going.objects.configs.clear();
    assert!(!plan(&going).status.is_true("Ready"), "{:?}", actions(&going));
}

#[test]
fn a_size_that_the_driver_did_not_give_can_be_set_back() {
    let mut raised = settled(edited(&running(sized("10Gi")), sized("9Ti")));
    raised.objects.claims.iter_mut().for_each(|claim| Arc::make_mut(claim).capacity = quantity::millis("10Gi"));
    assert_eq!(first_gate(&raised), Some(Gate::VolumesExpanded));
    assert!(actions(&edited(&raised, sized("10Gi"))).iter().any(|it| it.starts_with("save statefulset")));
    assert!(actions(&edited(&raised, sized("20Gi"))).iter().any(|it| it.ends_with("to 20Gi")));
    let refusal = &plan(&edited(&raised, sized("9Gi"))).blockers[0];
    assert!(refusal.gate == Gate::VolumesMatchSpec && refusal.message.contains("below the 10Gi"), "{refusal:?}");
}

#[test]
fn the_claim_templates_selector_comes_and_goes_without_a_restart() {
    let selector = json!({"matchLabels": {"disk": "fast"}});
    let (plain, with) = (running(json!({})), claim_spec(json!({"selector": selector})));
    let change = forecast(edited(&plain, with));
    assert!(change.blockers.is_empty() && change.steps.iter().all(|step| step.pods.is_empty()), "{:?}", change.steps);

    let mut set = json!({"metadata": {"uid": "1", "resourceVersion": "1"}, "spec": {"volumeClaimTemplates": [{"metadata": {"name": "m3db-data"}}]}});
    for (snapshot, expected) in [(&change.end, selector), (&plain, Value::Null)] {
        let fixed = &snapshot.objects.sets[0].fixed;
        set["spec"] = SavedSet::from_stored(&SavedSet::stored(&set, fixed, "10Gi")).unwrap().object["spec"].take();
        let template = &set["spec"]["volumeClaimTemplates"][0];
        assert_eq!(
            (&template["spec"]["selector"], Some(Volume::of(template, None))),
            (&expected, fixed.volume.clone())
        );
    }
}

#[test]
fn a_spec_that_disagrees_with_the_placement_starts_no_node() {
    let mut cluster = without_volumes(edited(&running(json!({})), json!({"numberOfShards": 7})), 3);
    cluster.objects.sets.clear();
    let after = forecast(cluster);
    assert_eq!((after.blockers[0].gate, after.end.objects.sets.len()), (Gate::PlacementMatchesSpec, 0));
}

#[test]
fn a_pod_without_a_volume_that_fills_from_one_peer_is_not_restarted_unasked() {
    let mut cluster = running(json!({"dataDirVolumeClaimTemplate": null}));
    let topology = etcd(&mut cluster);
    topology.bootstrap_level = topology.bootstrap_level.lowered();
    let receiver = Arc::make_mut(topology.placement.as_mut().unwrap()).instances.values_mut().next().unwrap();
    for shard in &mut receiver.shards {
        (shard.state, shard.source_id) = (ShardState::Initializing, "earlier".into());
    }
    cluster.objects.pods.pop();
    let pod = Arc::make_mut(&mut cluster.objects.pods[0]);
    (pod.revision, pod.is_ready, pod.was_ever_ready) = ("overtaken".into(), false, false);
    let set = Arc::make_mut(&mut cluster.objects.sets[0]);
    set.meta.marks.annotations.insert(names::SUPERSEDED, "overtaken");
    set.meta.marks.annotations.insert(names::UPDATE_IN_PROGRESS, "1");
    assert!(gates(&cluster).contains(&Gate::DataCanBeRefilled), "{:?}", actions(&cluster));
    assert!(!actions(&cluster).iter().any(|it| it.starts_with("delete pod")));
}

#[test]
fn an_invalid_spec_brings_back_the_network_policy_but_no_set_under_the_operators_account() {
    let cluster = running(json!({"serviceAccountName": "m3db-operator", "networkPolicy": {}}));
    let mut cluster = edited(&cluster, json!({"image": ""}));
    (cluster.objects.sets, cluster.objects.pods, cluster.objects.network_policies) = Default::default();
    let creates =
        |cluster: &Snapshot, what: &str| actions(cluster).iter().any(|it| it.starts_with(&format!("create {what}")));
    assert!(creates(&cluster, "statefulset") && creates(&cluster, "the NetworkPolicy"), "{:?}", actions(&cluster));
    cluster.operator_account = Some("m3db-operator".into());
    assert!(!creates(&cluster, "statefulset") && creates(&cluster, "the NetworkPolicy"), "{:?}", actions(&cluster));
}
