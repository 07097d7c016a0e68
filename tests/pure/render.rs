//! Revisions, the generated config, and labels that others share.

use m3db_operator::api::crd::crd;
use m3db_operator::render::desired;
use m3db_operator::render::metadata::Marks;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::cluster;

fn revision(patch: Value) -> String {
    desired(&cluster(patch), None).unwrap().groups[0].revision.clone()
}

#[test]
fn a_stored_revision_stays_valid_in_later_releases() {
    // Sets hold this value. If it changes, upgrading the operator leaves every cluster with an update pending.
    let spec =
        json!({"labels": {"team": "a"}, "containerResources": {"limits": {"memory": "1Gi"}}, "securityContext": {}});
    assert_eq!(revision(spec), "548e6dc333");
}

#[test]
fn only_what_reaches_a_pod_changes_the_revision() {
    let plain = revision(json!({}));
    for same in [
        json!({"isolationGroups": [{"name": "a", "numInstances": 5}]}),
        json!({"namespaces": [], "frozen": true, "preventScaleDown": true, "podIdentityConfig": {"sources": []}}),
        json!({"containerResources": {}, "podMetadata": {}, "hostNetwork": false}),
    ] {
        assert_eq!(revision(same.clone()), plain, "{same}");
    }
    for other in [
        json!({"image": "next"}),
        json!({"etcdEndpoints": ["http://other:2379"]}),
        json!({"enableCarbonIngester": true}),
        json!({"securityContext": {}}),
        json!({"podMetadata": {"labels": {"a": "b"}}}),
        json!({"isolationGroups": [{"name": "a", "numInstances": 1, "nodeAffinityTerms": [{"key": "zone", "values": ["a"]}]}]}),
    ] {
        assert_ne!(revision(other.clone()), plain, "{other}");
    }
    let memory = |amount: &str| revision(json!({"containerResources": {"limits": {"memory": amount}}}));
    assert_eq!(memory("6.8Gi"), memory("7301444403200m"));
    let apart = |key: &str| {
        revision(
            json!({"isolationGroups": [{"name": "a", "numInstances": 1, "usePodAntiAffinity": true, key: "host"}]}),
        )
    };
    assert_eq!(apart("podAffinityToplogyKey"), apart("podAffinityTopologyKey"));
}

#[test]
fn a_label_that_leaves_the_spec_goes_and_other_peoples_stay() {
    let wanted = |labels: Value| desired(&cluster(json!({"labels": labels})), None).unwrap().set_marks;
    let mut object: Marks = wanted(json!({"team": "a"}));
    object.labels.insert("theirs", "kept");
    let mut expected = wanted(json!({}));
    object.apply(&object.changes_towards(&expected));
    assert!(object.changes_towards(&expected).is_empty());
    expected.labels.insert("theirs", "kept");
    assert_eq!(object, expected);
}

#[test]
fn the_crd_defaults_nothing_in_the_spec_but_the_size_that_an_autoscaler_reads() {
    let mut spec = crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].take();
    assert_eq!(spec["properties"]["coordinator"]["properties"]["replicas"].take()["default"], 2);
    let spec = spec.to_string();
    assert!(spec.contains("numInstances") && !spec.contains("\"default\":"));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn text_from_the_spec_is_refused_or_stays_text(zone in r#"true|null|1e3|0x1F|no|[a-z0-9.]{1,4}|[a-z"'$#{}:\n\\ ]{1,6}"#, host in r#"[a-z0-9.]{1,6}|[a-z"'$#{}\n\\ ]{1,6}"#) {
        let endpoint = format!("http://{host}:2379");
        if let Ok(desired) = desired(&cluster(json!({"zone": zone, "etcdEndpoints": [endpoint]})), None) {
            let text = desired.config.content.data.get("m3.yml").unwrap();
            let config: Value = serde_saphyr::from_str(text).unwrap();
            prop_assert_eq!(&config["db"]["discovery"]["config"]["service"]["etcdClusters"], &json!([{"zone": zone, "endpoints": [endpoint]}]));
            prop_assert!(!text.contains('$'));
        }
    }
}
