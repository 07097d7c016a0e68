//! Every field of the spec is applied or refused: none is taken and then ignored under a true Ready.

use m3db_operator::api::M3DBCluster;
use m3db_operator::plan::{Snapshot, plan};
use serde_json::{Value, json};

use crate::settled::{edited, running};

/// Fields that ask for no write, and say how something else is done once it is due.
const POLICIES: &[&str] = &[
    ".deleteNamespaces",
    ".externalCoordinator.serviceEndpoint",
    ".frozen",
    ".isolationGroups[].podAffinityTop",
    ".keepEtcdDataOnDelete",
    ".onDeleteUpdateStrategy",
    ".podIdentityConfig",
    ".preventDelete",
    ".preventScaleDown",
    ".retiredVolumes",
    ".rollout.",
];
/// They come along when a whole claim is pasted, and ask for nothing.
const PASTED: [&str; 3] = ["apiVersion", "kind", "status"];

/// For each field below `schema`, its path and a value of the whole in which it alone is set.
fn variants(schema: &Value) -> Vec<(String, Value)> {
    let leaf = |value| vec![(String::new(), value)];
    let within = |prefix: String, inner: &Value, wrap: &dyn Fn(Value) -> Value| -> Vec<_> {
        variants(inner).into_iter().map(|(path, value)| (format!("{prefix}{path}"), wrap(value))).collect()
    };
    match (schema["type"].as_str(), schema["properties"].as_object()) {
        _ if schema["enum"].is_array() => leaf(schema["enum"][0].clone()),
        (_, Some(fields)) => {
            fields.iter().flat_map(|(name, field)| within(format!(".{name}"), field, &|it| json!({name: it}))).collect()
        }
        (Some("array"), _) => within("[]".into(), &schema["items"], &|it| json!([it])),
        (Some("object"), _) if schema["additionalProperties"].is_object() => {
            within(String::new(), &schema["additionalProperties"], &|it| json!({"key": it}))
        }
        (Some("object"), _) => leaf(json!({"key": "other"})),
        (Some("boolean"), _) => leaf(true.into()),
        (Some("integer" | "number"), _) => leaf(7.into()),
        _ => leaf("7".into()),
    }
}

/// Into the first element of a list, so that the others stay.
fn merge(whole: &mut Value, part: Value) {
    match (whole, part) {
        (Value::Object(fields), Value::Object(more)) => {
            more.into_iter().for_each(|(name, value)| merge(fields.entry(name).or_insert(Value::Null), value));
        }
        (Value::Array(items), Value::Array(mut more)) if !items.is_empty() => merge(&mut items[0], more.remove(0)),
        (whole, part) => *whole = if *whole == true && part == true { false.into() } else { part },
    }
}

fn is_ignored(cluster: &Snapshot, field: Value) -> bool {
    let mut whole = json!(cluster.cluster);
    merge(&mut whole["spec"], field);
    // What cannot be read is refused by name.
    let Ok(changed) = serde_json::from_value::<M3DBCluster>(whole) else { return false };
    let plan = plan(&edited(cluster, json!(changed.spec)));
    plan.actions.is_empty() && plan.blockers.is_empty()
}

#[test]
fn every_field_is_applied_or_refused() {
    let crd = json!(m3db_operator::api::crd::crd());
    let all = variants(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]);
    assert!(all.len() > 100, "{}", all.len());
    let cluster = running(json!({"parallelPodManagement": true}));
    let mut ignored: Vec<_> =
        all.into_iter().filter(|(_, it)| is_ignored(&cluster, it.clone())).map(|it| it.0).collect();
    for policy in POLICIES {
        assert!(ignored.extract_if(.., |path| path.starts_with(policy)).count() > 0, "{policy} is no policy");
    }
    assert_eq!(ignored, PASTED.map(|field| format!(".dataDirVolumeClaimTemplate.{field}")));
}
