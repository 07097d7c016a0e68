//! Whether a template that the Go operator wrote already follows the spec, so that adoption finds no update pending.

use serde_json::{Value, json};

use super::json::is_empty;
use super::pod;
use crate::api::{IsolationGroup, M3DBCluster, StringMap, names, quantity};

/// Fields that the API server fills in.
const DEFAULTED: [&str; 16] = [
    "apiVersion",
    "defaultMode",
    "divisor",
    "expirationSeconds",
    "failureThreshold",
    "hostPort",
    "imagePullPolicy",
    "path",
    "periodSeconds",
    "protocol",
    "scheme",
    "successThreshold",
    "terminationMessagePath",
    "terminationMessagePolicy",
    "timeoutSeconds",
    "volumeMode",
];

pub fn follows_spec(template: &Value, cluster: &M3DBCluster, group: &IsolationGroup, set: &str) -> bool {
    let spec = &cluster.spec;
    let config_map = spec.own_config_map().map_or_else(|| names::config_map(cluster.name()), String::from);
    let mut wanted = pod::pod_spec(cluster, group, set, &config_map, None);
    wanted["affinity"] = pod::affinity(group);
    let has_all =
        |kind: &str, map: &StringMap| map.iter().all(|(key, value)| template["metadata"][kind][key] == *value);
    let pod_annotations = spec.pod_metadata.iter().flat_map(|metadata| metadata.annotations.iter());
    spec.config_overrides.is_empty()
        && spec.aggregator.is_none()
        && spec.pod_template.is_empty()
        && spec.enabled_repair().is_none()
        && agree(&from_spec(&template["spec"]), &from_spec(&wanted))
        && spec.dns_policy.as_ref().is_none_or(|policy| template["spec"]["dnsPolicy"] == *policy)
        && spec
            .image_pull_policy
            .as_ref()
            .is_none_or(|policy| template["spec"]["containers"][0]["imagePullPolicy"] == *policy)
        && has_all("labels", &spec.labels)
        && has_all("annotations", &pod_annotations.chain(spec.annotations.iter()).collect())
}

/// The parts of a pod that the spec decides, under either operator.
fn from_spec(pod: &Value) -> Value {
    let pick = |from: &Value, keys: &[&str]| keys.iter().map(|key| (*key, from[key].clone())).collect::<Value>();
    let except = |list: &str, name: &Value| {
        pod[list].as_array().into_iter().flatten().filter(|item| item["name"] != *name).cloned().collect::<Value>()
    };
    let database = &pod["containers"][0];
    let scheduling = ["affinity", "hostNetwork", "priorityClassName", "tolerations"];
    json!([
        pick(pod, &scheduling),
        pick(pod, &["imagePullSecrets", "securityContext", "serviceAccountName"]),
        pick(database, &["env", "image", "ports", "resources", "securityContext"]),
        except("containers", &database["name"]),
        except("initContainers", &json!(names::VOLUME_CHECK)),
        except("volumes", &json!(names::IDENTITY_VOLUME)),
    ])
}

fn agree(stored: &Value, wanted: &Value) -> bool {
    match (stored, wanted) {
        (Value::Object(have), Value::Object(want)) => {
            want.iter().all(|(key, value)| agree(&stored[key], value))
                && have
                    .iter()
                    .all(|(key, value)| want.contains_key(key) || is_empty(value) || DEFAULTED.contains(&key.as_str()))
        }
        (Value::Array(have), Value::Array(want)) => {
            have.len() == want.len() && have.iter().zip(want).all(|(have, want)| agree(have, want))
        }
        (Value::String(have), Value::String(want)) => quantity::same(have, want),
        (Value::Null, Value::Number(number)) => number.as_u64() == Some(0),
        _ => stored == wanted || (is_empty(stored) && is_empty(wanted)),
    }
}
