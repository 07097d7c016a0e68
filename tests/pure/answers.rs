//! Cold writes, downsampling by several coordinators, repair, and groups that share a machine.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use m3db_operator::api::{Gate, condition, names};
use m3db_operator::m3::ShardSet;
use m3db_operator::plan::forecast::{Effect, forecast};
use m3db_operator::plan::{Snapshot, plan};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::settled::*;

fn downsampling() -> Value {
    json!({"namespaces": [{"name": "metrics", "preset": "10s:2d"}, {"name": "long", "preset": "1m:40d"}]})
}

fn rules(kind: &str, name: &str) -> Value {
    json!({"configOverrides": {"coordinator": {"downsample": {"rules": {kind: [{"name": name}]}}}}})
}

fn keeps_senders(snapshot: &Snapshot) -> bool {
    snapshot.objects.services.iter().any(|service| service.keeps_senders)
}

#[test]
fn only_a_new_cluster_that_downsamples_gets_session_affinity_unasked() {
    let new = running(downsampling());
    assert_eq!((keeps_senders(&new), answers(&new)), (true, "Complete".into()));

    let plain = running(json!({}));
    assert!(!keeps_senders(&plain));
    let later = settled(edited(&plain, downsampling()));
    assert_eq!((keeps_senders(&later), answers(&later)), (false, "SendersSpread".into()));
    let asked = settled(edited(&later, json!({"sessionAffinity": "ClientIP"})));
    assert_eq!((keeps_senders(&asked), answers(&asked)), (true, "Complete".into()));
}

#[test]
fn a_service_that_is_deleted_comes_back_with_its_affinity() {
    let mut cluster = running(downsampling());
    cluster.objects.services.clear();
    assert!(keeps_senders(&settled(cluster)));
}

#[test]
fn rules_that_several_coordinators_would_get_wrong_are_refused_when_they_are_added() {
    let new = applied(rules("rollupRules", "sum"));
    assert_eq!((first_gate(&new), actions(&new)), (Some(Gate::RulesAreExact), vec![]));

    let plain = running(json!({}));
    for kind in ["rollupRules", "mappingRules"] {
        let end = forecast(annotated(edited(&plain, rules(kind, "sum")), names::UPDATE, "enabled"));
        assert_eq!((end.blockers[0].gate, end.steps), (Gate::RulesAreExact, vec![]), "{kind}");
    }
    let with_affinity = edited(&edited(&plain, rules("mappingRules", "sum")), json!({"sessionAffinity": "ClientIP"}));
    assert_eq!(answers(&settled(with_affinity)), "Complete");
}

#[test]
fn one_coordinator_or_aggregators_may_have_any_rules() {
    let alone = json!({"replicationFactor": 1, "isolationGroups": [{"name": "a", "numInstances": 1}]});
    let remote = json!({"configOverrides": {"coordinator": {"downsample": {"remoteAggregator": {"client": {"type": "m3msg"}}}}}});
    for patch in [alone, remote] {
        assert_eq!(answers(&settled(edited(&applied(rules("rollupRules", "sum")), patch))), "Complete");
    }
}

#[test]
fn rules_in_an_import_or_a_stored_spec_are_reported_and_a_change_to_them_is_refused() {
    let imported = settled(annotated(applied(rules("rollupRules", "sum")), names::ACCEPT_RULES, "true"));
    assert_eq!((answers(&imported), imported.cluster.annotation(names::ACCEPT_RULES)), ("RulesInexact".into(), None));

    let mut stored = imported;
    let status = Arc::make_mut(&mut stored.cluster).status.as_mut().unwrap();
    (status.accepted_rules, status.history) = (None, vec![]);
    let upgraded = settled(stored);
    assert_eq!(first_gate(&edited(&upgraded, rules("rollupRules", "other"))), Some(Gate::RulesAreExact));
    settled(edited(&upgraded, json!({"image": "m3dbnode:next"})));
}

#[test]
fn cold_writes_follow_the_spec_and_a_node_that_started_without_them_is_suspect() {
    let with = |is_on: Option<bool>| {
        let options = json!({"retentionOptions": {"retentionPeriod": "2d"}, "coldWritesEnabled": is_on});
        json!({"namespaces": [{"name": "metrics", "options": options}]})
    };
    let restart = |at: &str| json!({"rollout": {"restartAt": at}});
    let off = settled(edited(&running(with(None)), with(Some(false))));
    assert_eq!(answers(&off), "ColdWritesOff");
    let on_again = settled(edited(&settled(edited(&off, restart("2027-01-15T08:03:00Z"))), with(None)));
    assert_eq!(answers(&on_again), "IndexSuspect");
    assert_eq!(answers(&settled(edited(&on_again, restart("2027-01-15T08:05:00Z")))), "Complete");
}

#[test]
fn the_look_ahead_shows_the_restarts_and_what_a_shorter_retention_erases() {
    let days =
        |days| json!({"namespaces": [{"name": "metrics", "options": {"retentionOptions": {"retentionPeriod": days}}}]});
    let told = |patch| format!("{:#?}", forecast(edited(&running(days("30d")), patch)).steps);
    assert!(told(days("3d")).contains("erases its oldest 27d of data"));
    let groups = ["a", "b", "c"].map(|name| json!({"name": name, "numInstances": 3}));
    let grow = told(json!({"isolationGroups": groups}));
    assert_eq!(grow.matches("together: it has to load the index").count(), 3, "{grow}");
}

#[test]
fn receivers_restart_in_the_first_block_only_after_a_backfill() {
    let mut new = applied(json!({}));
    new.now += 3600;
    Arc::make_mut(&mut new.cluster).metadata.creation_timestamp = Timestamp::from_second(new.now).ok().map(Time);
    let young = settled(new);
    let groups = ["a", "b", "c"].map(|name| json!({"name": name, "numInstances": 2}));
    let restarts = |cluster: &Snapshot| {
        let steps = forecast(edited(cluster, json!({"isolationGroups": groups}))).steps;
        steps.iter().filter(|step| step.effect == Effect::Restart).count()
    };
    assert_eq!((restarts(&young), restarts(&settled(annotated(young.clone(), names::REINDEX, "1")))), (0, 3));
}

#[test]
fn a_receiver_that_lacks_an_index_holds_ready_and_is_the_reason() {
    let mut cluster = running(json!({}));
    let receiver = Arc::make_mut(&mut cluster.objects.pods[0]);
    receiver.meta.marks.annotations.insert(names::INDEXED_SHARDS, ShardSet::text(0..0));
    let status = plan(&cluster).status;
    let ready = status.condition(condition::READY).unwrap();
    assert_eq!((status.is_true(condition::READY), ready.reason.as_str()), (false, "RestartingReceivers"));
}

#[test]
fn a_namespace_in_the_coordinators_own_list_counts_as_downsampling() {
    let listed = json!({"namespaces": [{"namespace": "long", "type": "aggregated", "resolution": "1m"}]});
    assert!(keeps_senders(&running(json!({"configOverrides": {"coordinator": {"local": listed}}}))));
}

#[test]
fn repair_is_off_until_it_is_asked_for() {
    let config = |patch| {
        let desired = m3db_operator::render::desired(&crate::cluster(patch), None).unwrap();
        (
            serde_saphyr::from_str::<Value>(desired.config.content.data.get("m3.yml").unwrap()).unwrap()["db"].take(),
            desired.revision,
        )
    };
    let (plain, revision) = config(json!({}));
    assert_eq!(config(json!({"repair": {"enabled": false}})), (plain, revision.clone()));
    let limits = json!({"limits": {"memory": "4Gi"}});
    let (db, other) = config(json!({"repair": {"enabled": true, "throttle": "1s"}, "containerResources": limits}));
    assert_eq!(db["repair"], json!({"enabled": true, "force": true, "throttle": "1000000000ns"}));
    assert_eq!(db["limits"]["maxOutstandingRepairedBytes"], 512 << 20);
    assert_ne!(revision, other);
}

#[test]
fn status_names_a_machine_or_a_zone_whose_loss_would_take_a_majority() {
    let mut cluster = running(json!({}));
    assert_eq!(plan(&cluster).status.notices, [""; 0]);
    let machines = cluster.objects.pods.iter().take(2).filter_map(|pod| pod.machine.clone());
    cluster.zones = machines.map(|machine| (machine, "east".into())).collect();
    assert!(plan(&cluster).status.notices[0].contains("zone east would leave 24 shards"));
    cluster.objects.pods.iter_mut().for_each(|pod| Arc::make_mut(pod).machine = Some("one".into()));
    assert!(plan(&cluster).status.notices[0].contains("machine one would leave 24 shards"));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_shard_set_holds_just_its_shards(shards in prop::collection::btree_set(0..300u32, 0..50)) {
        let text = ShardSet::text(shards.iter().copied());
        prop_assert_eq!((0..400).filter(|id| ShardSet(&text).contains(*id)).collect::<Vec<_>>(), Vec::from_iter(shards));
    }
}
