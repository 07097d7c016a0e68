//! Kubernetes objects into the planner's views. Nothing here fails: what is missing or odd reads as empty.

mod backups;
mod crash;
mod fields;
mod pod;
mod status;

use std::sync::Arc;

use k8s_openapi::ByteString;
use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::{Value, json};

pub use backups::{backup, job, mover};
use fields::{any_key, defaults, has_volume_check, meta, mounted_config, our_key, read, restarts_on_request, text};
pub(super) use fields::{condition, items, seconds, version};
pub use pod::{pod, pull};
pub use status::status_patch;

use crate::api::{Invalid, M3DBCluster, Spec, Status, Tier, names, quantity};
use crate::clients::credentials::Credentials;
use crate::plan::view::{
    BudgetView, ClaimView, ConfigView, DeploymentView, Held, Meta, PolicyView, ServiceView, SetView,
};
use crate::render::budget::Budget;
use crate::render::config_map::ConfigData;
use crate::render::copy::TopologyCopy;
use crate::render::etcd_record::Record;
use crate::render::group::{FixedSettings, node_affinity};
use crate::render::metadata::Marks;
use crate::render::saved_set::SavedSet;
use crate::render::volume::Volume;
use crate::render::{digest, drop_nulls, network_policy};

/// A resource, without whichever fields of its spec cannot be read. The rest still says how to delete it.
#[derive(Clone, Debug)]
pub struct ClusterView {
    pub cluster: Arc<M3DBCluster>,
    pub unreadable: Vec<Invalid>,
    /// Only if it has something that its reading lacks.
    pub stored_status: Option<Arc<Value>>,
}

pub fn cluster(object: &DynamicObject) -> ClusterView {
    let mut fields = object.data["spec"].clone();
    drop_nulls(&mut fields);
    let mut unreadable = Vec::new();
    let spec = Spec::read(&fields).unwrap_or_else(|_| {
        let mut fields = fields.as_object().cloned().unwrap_or_default();
        fields.retain(|name, value| {
            let error = Spec::read(&json!({name: value})).err();
            let invalid = error.map(|error| {
                Invalid::new(format!("spec.{}", error.path()), format!("cannot be read: {}", error.inner()))
            });
            invalid.map(|invalid| unreadable.push(invalid)).is_none()
        });
        Spec::read(&fields.into()).unwrap_or_default()
    });
    let mut metadata = object.metadata.clone();
    metadata.managed_fields = None;
    metadata.annotations.iter_mut().for_each(|annotations| annotations.retain(|key, _| our_key(key)));
    let (stored, status) = (&object.data["status"], status::read::<Status>(&object.data["status"]));
    let stored_status = (json!(status) != *stored).then(|| stored.clone().into());
    ClusterView { cluster: M3DBCluster { metadata, spec, status: Some(status) }.into(), unreadable, stored_status }
}

pub fn set(object: &DynamicObject) -> SetView {
    let (spec, status) = (&object.data["spec"], &object.data["status"]);
    let (meta, template) = (meta(object, any_key), &spec["template"]);
    let generation = object.metadata.generation.unwrap_or(0);
    let claim = items(&spec["volumeClaimTemplates"]).find(|claim| claim["metadata"]["name"] == names::DATA_VOLUME);
    SetView {
        generation,
        replicas: read(&spec["replicas"]),
        is_on_delete: spec["updateStrategy"]["type"] == "OnDelete",
        update_revision: text(&status["updateRevision"]).filter(|_| status["observedGeneration"] == generation),
        selector: read(&spec["selector"]["matchLabels"]),
        template_marks: Marks {
            labels: read(&template["metadata"]["labels"]),
            annotations: read(&template["metadata"]["annotations"]),
        },
        fingerprint: digest(template["spec"].clone()),
        has_volume_check: has_volume_check(&template["spec"]),
        defaults: defaults(&template["spec"]),
        restarts_on_request: restarts_on_request(&template["spec"]),
        config: mounted_config(&template["spec"]),
        fixed: FixedSettings {
            parallel: spec["podManagementPolicy"] == "Parallel",
            volume: claim.map(|claim| Volume::of(claim, meta.annotation(names::CLAIM_DETAILS))),
        },
        volume_size: claim.and_then(|it| text(&it["spec"]["resources"]["requests"]["storage"])).unwrap_or_default(),
        node_affinity: node_affinity(template),
        legacy_template: meta.annotation(names::REVISION).is_none().then(|| template.clone()),
        meta,
    }
}

pub fn claim(object: &DynamicObject) -> ClaimView {
    let (spec, status) = (&object.data["spec"], &object.data["status"]);
    let size = |amounts: &Value| amounts["storage"].as_str().and_then(quantity::millis);
    let resizing = items(&status["conditions"]).find(|condition| condition["status"] == "True").map(|condition| {
        let parts = ["type", "message"].into_iter().filter_map(|field| condition[field].as_str());
        parts.collect::<Vec<_>>().join(": ").trim_end_matches('.').chars().take(300).collect()
    });
    ClaimView {
        meta: meta(object, our_key),
        is_bound: status["phase"] == "Bound",
        class: text(&spec["storageClassName"]),
        requested: size(&spec["resources"]["requests"]),
        capacity: size(&status["capacity"]),
        resizing,
    }
}

pub fn deployment(object: &DynamicObject) -> DeploymentView {
    let (spec, status) = (&object.data["spec"], &object.data["status"]);
    let counts = ["replicas", "updatedReplicas", "availableReplicas"].map(|field| &status[field]);
    DeploymentView {
        meta: meta(object, our_key),
        replicas: read(&spec["replicas"]),
        available: read(&status["availableReplicas"]),
        revision: read(&spec["template"]["metadata"]["annotations"][names::REVISION]),
        updated: read(&status["updatedReplicas"]),
        restarted_for: text(&spec["template"]["metadata"]["annotations"][names::RESTORED_AT])
            .and_then(|it| it.parse().ok()),
        image: read(&spec["template"]["spec"]["containers"][0]["image"]),
        config: mounted_config(&spec["template"]["spec"]),
        is_rolled_out: status["observedGeneration"].as_i64() == object.metadata.generation
            && counts == [&spec["replicas"]; 3],
        uses_aggregators: spec["template"]["metadata"]["annotations"][names::USES_AGGREGATORS].is_string(),
    }
}

/// An error is the rest of a sentence that names the Secret.
pub type Secret = Result<Arc<Credentials>, String>;

pub fn secret(object: &DynamicObject) -> Secret {
    let data = &object.data["data"];
    let pem = |key: &str| {
        let bytes = ByteString::deserialize(&data[key]).map(|bytes| bytes.0).ok();
        bytes.filter(|it| it.windows(10).any(|part| part == b"-----BEGIN")).ok_or(format!("which has no {key} in PEM"))
    };
    let digest = digest(json!([data["ca.crt"], data["tls.crt"]]));
    Ok(Credentials { authority: pem("ca.crt")?, certificate: pem("tls.crt")?, key: pem("tls.key")?, digest }.into())
}

/// Without its content, which no cache is to hold.
pub fn issued_secret(object: &DynamicObject) -> Meta {
    meta(object, our_key)
}

pub fn service(object: &DynamicObject) -> ServiceView {
    let spec = &object.data["spec"];
    ServiceView {
        meta: meta(object, any_key),
        ip: read(&spec["clusterIP"]),
        selector: read(&spec["selector"]),
        ports: read(&spec["ports"]),
        publishes_unready: spec["publishNotReadyAddresses"] == true,
        keeps_senders: spec["sessionAffinity"] == "ClientIP",
    }
}

pub fn config_data(object: &DynamicObject) -> ConfigData {
    read(&object.data)
}

pub fn config(object: &DynamicObject) -> ConfigView {
    let (meta, content) = (meta(object, |_| false), config_data(object));
    let digest = content.digest();
    // A user's duplicate has our labels too, so only the exact name counts.
    let cluster = object.metadata.labels.as_ref().and_then(|labels| labels.get(names::CLUSTER)).map_or("", |it| it);
    let is_revision =
        meta.name.rsplit_once('-').is_some_and(|(_, revision)| meta.name == names::revision(cluster, revision));
    let held = match &meta.name {
        name if *name == names::copy(cluster) => Some(Held::Copy(TopologyCopy::from_stored(&content))),
        name if cluster != Tier::cluster_of(cluster) && *name == names::etcd_record(Tier::cluster_of(cluster)) => {
            Some(Held::Etcd(Record::from_stored(&content)))
        }
        name if name.starts_with(names::SAVED_PREFIX) => Some(Held::Set(SavedSet::from_stored(&content))),
        _ => None,
    };
    ConfigView { revision: is_revision.then_some(content), meta, digest, held }
}

pub fn budget(object: &DynamicObject) -> BudgetView {
    let (meta, spec) = (meta(object, our_key), &object.data["spec"]);
    let cluster = meta.name.strip_prefix(&names::node_service("")).unwrap_or_default();
    let evicting = object.data["status"]["disruptedPods"].as_object().into_iter().flatten();
    BudgetView {
        shape: Budget::from_spec(spec, cluster),
        selector: read(&spec["selector"]),
        min_available: read(&spec["minAvailable"]),
        evicting: evicting.map(|(pod, _)| pod.clone()).collect(),
        meta,
    }
}

pub fn network_policy(object: &DynamicObject) -> PolicyView {
    PolicyView { meta: meta(object, our_key), spec: network_policy::as_stored(object.data["spec"].clone()) }
}
