//! An object from a watch, without the parts that we never read.
//!
//! Watches bring most of the JSON that the operator parses. `DynamicObject` builds its managed fields, which are nearly
//! half of it, and builds the rest twice.

use std::borrow::Cow;
use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{OwnerReference, Time};
use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use kube::core::DynamicResourceScope;
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Parts")]
pub struct Watched(pub DynamicObject);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Parts {
    metadata: Metadata,
    spec: Value,
    status: Value,
    data: Value,
    binary_data: Value,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
    owner_references: Option<Vec<OwnerReference>>,
    finalizers: Option<Vec<String>>,
}

impl From<Parts> for Watched {
    fn from(Parts { metadata: it, spec, status, data, binary_data }: Parts) -> Self {
        let metadata = ObjectMeta {
            name: it.name,
            namespace: it.namespace,
            uid: it.uid,
            resource_version: it.resource_version,
            generation: it.generation,
            creation_timestamp: it.creation_timestamp,
            deletion_timestamp: it.deletion_timestamp,
            labels: it.labels,
            annotations: it.annotations,
            owner_references: it.owner_references,
            finalizers: it.finalizers,
            ..ObjectMeta::default()
        };
        let parts = [("spec", spec), ("status", status), ("data", data), ("binaryData", binary_data)];
        let data = parts.into_iter().filter(|(_, part)| !part.is_null()).collect();
        Self(DynamicObject { types: None, metadata, data })
    }
}

impl kube::Resource for Watched {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::kind(resource)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::group(resource)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::version(resource)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::plural(resource)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.0.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.0.metadata
    }
}
