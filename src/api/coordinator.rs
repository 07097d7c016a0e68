//! `spec.coordinator`: coordinators in pods of their own.

use k8s_openapi::api::core::v1::ResourceRequirements;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Coordinator {
    /// The m3coordinator image, with /bin/sh. A change rolls at once, since coordinators hold no data.
    pub image: String,
    /// Defaults to 2. `kubectl scale` and a HorizontalPodAutoscaler set it.
    pub replicas: Option<i32>,
    /// Resources of the coordinator's container.
    pub resources: Option<ResourceRequirements>,
    /// Merged over the generated config, as `spec.configOverrides` is.
    pub config_overrides: Map<String, Value>,
}

impl Coordinator {
    pub fn replicas(&self) -> u32 {
        self.replicas.map_or(2, |replicas| replicas.try_into().unwrap_or(0))
    }
}
