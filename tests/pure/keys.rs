//! Whose the keys in etcd are, and the copy that Kubernetes keeps of them.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use m3db_operator::api::{Gate, names};
use m3db_operator::m3::placement::{Instance, Placement, Shard, ShardState};
use m3db_operator::observe::parse;
use m3db_operator::plan::view::Held;
use m3db_operator::plan::{Action, Cleanup, Refusal, Snapshot, plan, readable_copy};
use m3db_operator::render::copy::TopologyCopy;
use serde_json::json;

use crate::settled::*;

pub fn deleted(mut snapshot: Snapshot) -> Snapshot {
    let metadata = &mut Arc::make_mut(&mut snapshot.cluster).metadata;
    (metadata.deletion_timestamp, metadata.finalizers) =
        (Some(Time(Default::default())), Some(vec![names::FINALIZER.into()]));
    (snapshot.objects.sets, snapshot.objects.pods) = Default::default();
    snapshot
}

fn namesake(of: &Snapshot) -> Snapshot {
    let mut other = Snapshot { topology: of.topology.clone(), ..applied(json!({})) };
    Arc::make_mut(&mut other.cluster).metadata.uid = Some("second".into());
    other
}

fn without_copy(mut snapshot: Snapshot) -> Snapshot {
    snapshot.objects.configs.retain(|config| !matches!(config.held, Some(Held::Copy(_))));
    snapshot
}

#[test]
fn a_namesake_neither_changes_nor_deletes_the_keys() {
    let mut first = running(json!({}));
    assert_eq!(etcd(&mut first).owner.token, "first");
    for token in ["first", ""] {
        etcd(&mut first).owner.token = token.into();
        let second = namesake(&first);
        assert_eq!((first_gate(&second), actions(&second)), (Some(Gate::KeysAreOurs), vec![]));
        assert_eq!(plan(&deleted(second)).actions, [Action::Finalize(Cleanup::KeepKeys)]);
    }
}

#[test]
fn keys_without_an_owner_are_claimed_by_the_cluster_whose_ids_they_list() {
    let mut cluster = without_copy(running(json!({})));
    etcd(&mut cluster).owner = Default::default();
    assert_eq!(etcd(&mut settled(cluster)).owner.token, "first");
}

#[test]
fn a_resource_that_is_applied_again_owns_its_keys_by_the_copy_or_on_request() {
    let first = running(json!({}));
    let mut again = namesake(&first);
    (again.objects.claims, again.objects.configs) = (first.objects.claims.clone(), first.objects.configs.clone());
    assert_eq!(etcd(&mut settled(again.clone())).owner.token, "second");

    let again = without_copy(again);
    assert_eq!(first_gate(&again), Some(Gate::KeysAreOurs));
    let mut taken = settled(annotated(again, names::TAKE_OVER_KEYS, "true"));
    assert_eq!(taken.cluster.annotation(names::TAKE_OVER_KEYS), None);
    assert_eq!(etcd(&mut taken).owner.token, "second");
}

#[test]
fn the_keys_stay_while_no_current_copy_can_be_made() {
    let cluster = deleted(running(json!({})));
    assert_eq!(plan(&cluster).actions, [Action::Finalize(Cleanup::DeleteKeys)]);
    let mut refused = without_copy(cluster);
    let key = plan(&refused).actions[0].key();
    refused.refusals.insert(key, Refusal { message: "exceeded quota".into(), is_final: true, is_due: true });
    assert!(plan(&refused).actions.contains(&Action::Finalize(Cleanup::KeepKeys)));
}

#[test]
fn a_claim_that_the_placement_lacks_shows_that_etcd_went_back_even_without_a_copy() {
    let mut before = running(json!({}));
    let groups = ["a", "b", "c"].map(|name| json!({"name": name, "numInstances": 2}));
    let mut grown = without_copy(settled(edited(&before, json!({"isolationGroups": groups}))));
    *etcd(&mut grown) = etcd(&mut before).clone();
    assert_eq!(
        (first_gate(&grown), actions(&grown)),
        (Some(Gate::PlacementIsCurrent), vec!["allow no eviction".into()])
    );
}

#[test]
fn a_copy_that_is_made_through_a_coordinator_is_no_worse() {
    let mut cluster = running(json!({}));
    let known = etcd(&mut cluster).registry.namespaces["metrics"].clone();
    let mut options = prost::Message::encode_to_vec(&known);
    prost::encoding::bool::encode(99, &true, &mut options);
    let mut entry = b"\x0a\x07metrics".to_vec();
    prost::encoding::bytes::encode(2, &options, &mut entry);
    let mut stored = Vec::new();
    prost::encoding::bytes::encode(1, &entry, &mut stored);
    etcd(&mut cluster).stored_registry = Some(stored.clone().into());
    let mut cluster = settled(cluster);
    assert_eq!(*readable_copy(&cluster.objects).unwrap().registry, stored);

    let topology = etcd(&mut cluster);
    (topology.detour, topology.stored_registry) = (Some("etcd is full".into()), None);
    (topology.owner, topology.versions) = Default::default();
    Arc::make_mut(topology.placement.as_mut().unwrap()).is_sharded = false;
    assert_eq!(actions(&cluster), [""; 0]);
}

#[test]
fn a_placement_or_a_copy_without_the_sharded_flag_is_mended() {
    let mut cluster = running(json!({}));
    let placement = etcd(&mut cluster).placement.as_mut().unwrap();
    Arc::make_mut(placement).is_sharded = false;
    let spoiled = TopologyCopy { placement: placement.clone(), ..Default::default() };
    assert!(TopologyCopy::from_stored(&spoiled.stored()).unwrap().placement.is_sharded);
    assert!(etcd(&mut settled(cluster)).placement.as_ref().unwrap().is_sharded);
}

#[test]
fn a_full_etcd_is_named() {
    let mut cluster = running(json!({}));
    etcd(&mut cluster).is_full = true;
    assert_eq!(first_gate(&cluster), Some(Gate::EtcdHasSpace));
}

#[test]
fn a_large_placement_in_mid_move_fits_a_config_map() {
    let id = |node: u32| format!(r#"{{"name":"metrics-rep0-{node}","uid":"4f6b1c1e-8d0a-4c57-9e3b-{node:012}"}}"#);
    let instance = |node: u32| {
        let shard = |id_of_shard| Shard {
            id: id_of_shard,
            state: ShardState::Initializing,
            source_id: id(node + 100),
            ..Default::default()
        };
        (
            id(node),
            Instance { id: id(node), shards: (node..150_000).step_by(60).map(shard).collect(), ..Default::default() },
        )
    };
    let placement = Placement { instances: (0..60).map(instance).collect(), is_sharded: true, ..Default::default() };
    let backup = TopologyCopy { placement: placement.into(), ..Default::default() };
    let stored = backup.stored();
    assert!(stored.data.iter().map(|(_, value)| value.len()).sum::<usize>() < 1 << 20);
    assert!(TopologyCopy::from_stored(&stored) == Ok(backup));
}

#[test]
fn only_the_exact_name_is_the_copy_or_a_revision() {
    let view = |name: &str| {
        let object = json!({"metadata": {"name": name, "labels": {names::CLUSTER: "metrics"}}, "data": {}});
        parse::config(&serde_json::from_value(object).unwrap())
    };
    assert!(view("m3db-backup-metrics").held.is_some() && view("m3db-backup-before-upgrade").held.is_none());
    assert!(
        view("m3db-revision-metrics-0a1b").revision.is_some() && view("m3db-revision-kept-0a1b").revision.is_none()
    );
}

#[test]
fn a_cluster_that_is_made_anew_beside_the_copy_of_an_earlier_one_comes_up() {
    let mut anew = namesake(&applied(json!({})));
    anew.objects.configs = running(json!({})).objects.configs;
    assert_eq!(etcd(&mut settled(anew)).owner.token, "second");
}

#[test]
fn a_higher_version_from_a_coordinator_is_no_evidence_of_a_handover() {
    let mut before = running(json!({}));
    let groups = ["a", "b", "c"].map(|name| json!({"name": name, "numInstances": 2}));
    let mut grown = settled(edited(&before, json!({"isolationGroups": groups})));
    let older = etcd(&mut grown);
    (older.placement, older.detour) = (etcd(&mut before).placement.clone(), Some("etcd is away".into()));
    older.versions.placement = 100;
    assert_eq!(first_gate(&grown), Some(Gate::PlacementIsCurrent));
}

#[test]
fn an_import_does_not_claim_the_unowned_keys_of_its_original() {
    let mut original = running(json!({}));
    etcd(&mut original).owner = Default::default();
    let mut import = namesake(&original);
    import.objects.claims = original.objects.claims.clone();
    let claim = Arc::make_mut(&mut import.objects.claims[0]);
    let original = claim.identity().unwrap().to_owned();
    claim.meta.marks.annotations.insert(names::COPY_OF, original);
    assert_eq!(first_gate(&import), Some(Gate::KeysAreOurs));
}

#[test]
fn a_pod_that_has_never_run_does_not_have_the_nodes_restarted_again_after_a_restore() {
    let mut restored = running(json!({}));
    let mut waiting = (*restored.objects.pods[0]).clone();
    (waiting.meta.name, waiting.meta.uid) = ("metrics-rep0-1".into(), "waiting".into());
    (waiting.meta.marks.annotations, waiting.machine, waiting.is_running, waiting.is_ready) = Default::default();
    let at = restored.now + 1;
    restored.objects.pods.iter_mut().for_each(|pod| Arc::make_mut(pod).meta.created = at);
    (restored.now, etcd(&mut restored).rewound_at) = (at + 60, Some(at));
    let mut restored = annotated(restored, names::RESTORED_AT, &at.to_string());
    let removes_stamp = |it: &Snapshot| actions(it).iter().any(|it| it.contains("every node has restarted"));
    assert!(removes_stamp(&restored));
    restored.objects.pods.push(waiting.into());
    assert!(!removes_stamp(&restored));
}

#[test]
fn a_cluster_goes_with_a_kubernetes_namespace_that_takes_no_copy() {
    let mut going = deleted(running(json!({})));
    going.objects.configs.clear();
    going.is_namespace_ending = true;
    assert!(actions(&going).iter().any(|it| it.contains("delete the cluster's keys")), "{:?}", actions(&going));
}
