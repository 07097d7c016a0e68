//! Every field of the spec is applied or refused: none is taken and then ignored under a true Ready.

use m3db_operator::api::{M3DBCluster, names};
use m3db_operator::plan::{Snapshot, plan};
use m3db_operator::render::revision::Revision;
use m3db_operator::render::stateful_set::stateful_set;
use m3db_operator::render::{self, legacy};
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
/// They shape the pod, and cannot be added or changed later.
const FIXED: [&str; 3] = [".dataDirVolumeClaimTemplate", ".isolationGroups[].name", ".zone"];
/// 0.14 ignores the first, and has the second in a ConfigMap that its pods keep.
const LEFT_FOR_THE_NEXT_UPDATE: [&str; 2] = [".podMetadata.labels", ".etcdEndpoints[]"];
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

fn every_field() -> Vec<(String, Value)> {
    let crd = json!(m3db_operator::api::crd::crd());
    let all = variants(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]);
    assert!(all.len() > 100, "{}", all.len());
    all
}

#[test]
fn a_field_that_shapes_the_pod_is_an_update_that_adoption_notices_and_a_rollback_undoes() {
    let pod = |cluster: &M3DBCluster| {
        let desired = render::desired(cluster, None).ok()?;
        let template = stateful_set(cluster, &desired, &desired.groups[0], "metrics-rep0", 1).template;
        Some((template.manifest, template.group.revision))
    };
    let before = crate::cluster(json!({}));
    let (template, revision) = pod(&before).unwrap();
    let mut as_of_0_14 = template.clone();
    as_of_0_14["spec"]["affinity"].take();
    as_of_0_14["spec"]["volumes"][2]["configMap"]["name"] = names::config_map("metrics").into();
    let is_adopted_as_is =
        |it: &M3DBCluster| legacy::follows_spec(&as_of_0_14, it, &it.spec.isolation_groups[0], "metrics-rep0");
    assert!(is_adopted_as_is(&before));
    let (mut shaping, mut refused) = (0, std::collections::BTreeSet::new());
    for (path, field) in every_field().into_iter().filter(|(path, _)| !FIXED.iter().any(|it| path.starts_with(it))) {
        let mut whole = json!(before);
        merge(&mut whole["spec"], field);
        let Ok(after) = serde_json::from_value::<M3DBCluster>(whole) else { continue };
        let Some(rendered) = pod(&after) else {
            refused.insert(path.split(['.', '[']).nth(1).unwrap().to_owned());
            continue;
        };
        let Some((_, edited)) = Some(rendered).filter(|(edited, _)| *edited != template) else { continue };
        assert_ne!(edited, revision, "{path} is missing from the revision");
        assert!(!is_adopted_as_is(&after) || LEFT_FOR_THE_NEXT_UPDATE.contains(&&*path), "adoption overlooks {path}");
        let undone = M3DBCluster { spec: Revision::of(&before.spec, None).restore(&after.spec), ..after };
        assert_eq!(pod(&undone).unwrap().0, template, "a rollback leaves {path}");
        shaping += 1;
    }
    assert!(shaping > 20, "{shaping}");
    // A field that refuses the made-up value is not checked here, so it must be listed on purpose.
    assert_eq!(
        Vec::from_iter(refused).join(" "),
        "configMapName etcd hibernate isolationGroups nodeEndpointFormat podTemplate repair replicationFactor restoreFrom rollout volumeGrowth"
    );
}

#[test]
fn every_field_is_applied_or_refused() {
    let all = every_field();
    let cluster = running(json!({"parallelPodManagement": true}));
    let mut ignored: Vec<_> =
        all.into_iter().filter(|(_, it)| is_ignored(&cluster, it.clone())).map(|it| it.0).collect();
    for policy in POLICIES {
        assert!(ignored.extract_if(.., |path| path.starts_with(policy)).count() > 0, "{policy} is no policy");
    }
    assert_eq!(ignored, PASTED.map(|field| format!(".dataDirVolumeClaimTemplate.{field}")));
}
