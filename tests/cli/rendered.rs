//! The objects that each example comes to. `INSTA_UPDATE=always` rewrites the snapshots after a deliberate change.

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const EXAMPLES: [&str; 3] = ["minimal", "production", "restricted"];

fn render(example: &str, format: &str) -> String {
    let (code, printed) = crate::run(&format!("render -f docs/examples/{example}.yaml -o {format}"), "");
    assert_eq!(code, 0, "{printed}");
    printed
}

/// A type drops the fields that it does not know, as the API server would.
fn through<T: DeserializeOwned + Serialize>(object: &Value) -> Value {
    json!(serde_json::from_value::<T>(object.clone()).unwrap())
}

#[test]
fn each_object_has_only_the_fields_of_its_kubernetes_type() {
    for example in EXAMPLES {
        let list: Value = serde_json::from_str(&render(example, "json")).unwrap();
        let objects = list["items"].as_array().unwrap();
        assert!(objects.iter().any(|object| object["kind"] == "StatefulSet"), "{example}");
        for object in objects {
            let parsed = match object["kind"].as_str().unwrap() {
                "ConfigMap" => through::<ConfigMap>(object),
                "Deployment" => through::<Deployment>(object),
                "PersistentVolumeClaim" => through::<PersistentVolumeClaim>(object),
                "PodDisruptionBudget" => through::<PodDisruptionBudget>(object),
                "Service" => through::<Service>(object),
                "StatefulSet" => through::<StatefulSet>(object),
                kind => panic!("{example} has a {kind}"),
            };
            let mut lost = json_patch::diff(object, &parsed).0;
            lost.retain(|change| !matches!(change, json_patch::PatchOperation::Add(_)));
            assert_eq!(lost, [], "{example}");
        }
    }
}

/// The first StatefulSet stands for the others.
#[test]
fn each_example_renders_as_before() {
    for example in EXAMPLES {
        let (all, mut sets) = (render(example, "yaml"), 0..);
        let is_shown = |object: &&str| !object.contains("\nkind: StatefulSet\n") || sets.next() == Some(0);
        insta::assert_snapshot!(example, all.split("---\n").filter(is_shown).collect::<Vec<_>>().join("\n"));
    }
}
