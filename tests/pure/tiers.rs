//! The specs of a managed etcd, aggregators and rules, and what goes into etcd for them.

use std::collections::BTreeSet;

use m3db_operator::m3::mirrored::{Instance, Mirrored, owners};
use m3db_operator::m3::rules::{Policy, RuleSet, Snapshot};
use m3db_operator::render::desired;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{cluster, seeded};

/// The fields that are refused in a cluster of three nodes, with a managed etcd and aggregators.
fn refused(patch: Value) -> Vec<String> {
    let mut spec = json!({
        "replicationFactor": 3,
        "isolationGroups": (["a", "b", "c"].map(|name| json!({"name": name, "numInstances": 1}))),
        "etcdEndpoints": [],
        "namespaces": [{"name": "raw", "preset": "10s:2d"}, {"name": "long", "preset": "1m:40d"}],
        "aggregator": {"image": "quay.io/m3db/m3aggregator:v1.5.0"},
    });
    json_patch::merge(&mut spec, &patch);
    let invalid = match desired(&cluster(spec), None) {
        Ok(it) => [it.etcd.err(), it.aggregators.err(), it.rules.err()].into_iter().flatten().flatten().collect(),
        Err(invalid) => invalid,
    };
    invalid.into_iter().map(|it| it.field).collect()
}

fn rule(kind: &str, patch: Value) -> Value {
    let mut rule = json!({"name": "r", "filter": "job:api", "aggregations": ["Sum"], "namespaces": ["long"]});
    if kind == "rollup" {
        rule["metricName"] = "joined".into();
    }
    json_patch::merge(&mut rule, &patch);
    json!({"rules": {kind: [rule]}})
}

#[test]
fn each_refusal_names_its_field() {
    assert_eq!(refused(rule("rollup", json!({"transform": "Increase"}))), [""; 0]);
    for (patch, field) in [
        (json!({"etcd": {"replicas": 2}}), "spec.etcd.replicas"),
        (json!({"etcd": {"storage": {"size": "100Mi"}}}), "spec.etcd.storage.size"),
        (json!({"etcd": {"certificateLifetime": "1m"}}), "spec.etcd.certificateLifetime"),
        (json!({"etcd": {"replicas": 3}, "etcdEndpoints": ["http://etcd:2379"]}), "spec.etcd"),
        (json!({"aggregator": {"pairs": 0}}), "spec.aggregator.pairs"),
        (json!({"aggregator": {"pairs": 3, "numberOfShards": 2}}), "spec.aggregator.pairs"),
        (json!({"externalCoordinator": {"selector": {"app": "mine"}}}), "spec.aggregator"),
        (
            json!({"aggregator": {"configOverrides": {"aggregator": {"forwarding": {"maxConstDelay": "5s"}}}}}),
            "spec.aggregator.configOverrides.aggregator.forwarding.maxConstDelay",
        ),
        (rule("mapping", json!({"namespaces": ["absent"]})), "spec.rules.mapping[0].namespaces"),
        (rule("mapping", json!({"namespaces": ["raw"]})), "spec.rules.mapping[0].namespaces"),
        (rule("mapping", json!({"aggregations": ["Sum", "Max"]})), "spec.rules.mapping[0].aggregations"),
        (rule("rollup", json!({"metricName": "1st"})), "spec.rules.rollup[0].metricName"),
        (rule("rollup", json!({"groupBy": ["__name__"]})), "spec.rules.rollup[0].groupBy"),
    ] {
        assert_eq!(refused(patch.clone()), [field], "{patch}");
    }
}

#[test]
fn a_filter_is_refused_unless_m3_can_parse_it() {
    let refusals = |filter: &str| refused(rule("mapping", json!({"filter": filter})));
    for good in ["__name__:*", "a:b  c:d", "a:!x*", "a:*x*", "a:x*y", "a:[a-z0-9]?", "a:{one,other}_total"] {
        assert_eq!(refusals(good), [""; 0], "{good}");
    }
    for bad in ["", "job", "job:", "a:b:c", "a:b a:c", "a:!", "a:x*y*", "a:*?*", "a:[a-", "a:{}", "a:[z-a]"] {
        assert_eq!(refusals(bad), ["spec.rules.mapping[0].filter"], "{bad}");
    }
}

#[test]
fn rules_without_aggregators_are_refused_where_several_coordinators_would_get_them_wrong() {
    let without = |kind, mut patch: Value| {
        json_patch::merge(&mut patch, &rule(kind, json!({})));
        patch["aggregator"] = Value::Null;
        refused(patch)
    };
    let (affinity, one) =
        (json!({"sessionAffinity": "ClientIP"}), json!({"coordinator": {"image": "m3", "replicas": 1}}));
    assert_eq!(without("mapping", json!({})), ["spec.rules.mapping"]);
    assert_eq!(without("mapping", affinity.clone()), [""; 0]);
    assert_eq!(without("rollup", affinity), ["spec.rules.rollup"]);
    assert_eq!(without("rollup", one), [""; 0]);
}

#[test]
fn a_rule_set_is_written_once_for_each_edit_and_keeps_no_dropped_rule() {
    let sum = |filter| [Snapshot::mapping("r", filter, 7, vec![Policy::new(60, 6000)])];
    let first = RuleSet::default().towards(&sum("a:b"), &[], 0, 5).unwrap();
    let stored = RuleSet::from_bytes(&first.to_bytes()).unwrap();
    assert_eq!((stored.count(), stored.towards(&sum("a:b"), &[], 100, 105).is_some()), (1, false));
    assert_eq!(stored.towards(&sum("a:c"), &[], 100, 105).unwrap().count(), 1);
    let dropped = stored.towards(&[], &[], 100, 105).unwrap();
    assert_eq!((dropped.count(), dropped.towards(&[], &[], 200, 205).is_some()), (0, false));
}

fn pairs(count: usize) -> Vec<[Instance; 2]> {
    let instance = |pair, side| Instance { id: format!("agg{pair}{side}"), ..Default::default() };
    (0..count).map(|pair| [instance(pair, 'a'), instance(pair, 'b')]).collect()
}

fn shards_by_instance(placement: &Mirrored) -> Vec<Vec<u32>> {
    placement.instances.values().map(|it| it.shards.iter().map(|shard| shard.id).collect()).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_resize_of_the_aggregators_ends_even_and_as_a_new_placement_would(
        shards in 8..100_u32, before in 1..8_usize, after in 1..8_usize,
    ) {
        let moving = Mirrored::new(shards, &pairs(before)).towards(&pairs(after), 60);
        let held = shards_by_instance(&Mirrored::from_bytes(&moving.to_bytes(1)).unwrap().settled());
        prop_assert_eq!(&held, &shards_by_instance(&Mirrored::new(shards, &pairs(after))));
        prop_assert!(held.chunks(2).all(|pair| pair[0] == pair[1]));
        prop_assert_eq!(held.iter().flatten().collect::<BTreeSet<_>>().len(), shards as usize);
        let sizes = || held.iter().map(Vec::len);
        prop_assert!(sizes().max().unwrap() - sizes().min().unwrap() <= 1);
        let moved = owners(shards, before).into_iter().zip(owners(shards, after)).filter(|(from, to)| from != to);
        prop_assert_eq!(moving.moving_shards() as usize, moved.count());
    }
}

#[test]
fn a_transform_may_also_come_from_rules_in_the_config() {
    let transforms = |patch| m3db_operator::render::rules::may_transform(&cluster(patch).spec);
    let in_config = json!({"downsample": {"rules": {"rollupRules": []}}});
    assert!(!transforms(rule("rollup", json!({}))));
    assert!(transforms(rule("rollup", json!({"transform": "Increase"}))));
    assert!(transforms(json!({"configOverrides": {"coordinator": in_config}})));
    assert!(transforms(json!({"coordinator": {"configOverrides": in_config}})));
}
