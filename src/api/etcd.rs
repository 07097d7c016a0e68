//! `spec.etcd`: the etcd that the operator runs, or how to reach the user's own over TLS.

use k8s_openapi::api::core::v1::ResourceRequirements;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{duration, quantity};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Etcd {
    /// For an etcd of your own: a Secret with `ca.crt`, `tls.crt` and `tls.key`, by which the pods and the operator
    /// reach it. The other fields here are for a managed etcd.
    pub tls_secret_name: String,
    /// Members: 1, 3 or 5. Defaults to 3.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
    /// An image of etcd 3.4 to 3.6. A change restarts the members one at a time, with no approval. Defaults to
    /// the one that was current when the cluster was created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// Resources of a member's container. Defaults to requests of 100m and 128Mi.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourceRequirements>,
    /// A member's volume. A change replaces the members one at a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage: Option<EtcdStorage>,
    /// How long the members' certificates last, from 2m to 365d, which is the default. They are renewed half-way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate_lifetime: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct EtcdStorage {
    /// At least 512Mi. Defaults to 2Gi.
    pub size: Option<String>,
    /// Defaults to Kubernetes' default class.
    pub storage_class_name: Option<String>,
}

impl Etcd {
    pub const SIZES: [i32; 3] = [1, 3, 5];
    pub const MOST_MEMBERS: u32 = 5;
    pub const DEFAULT_IMAGE: &str = "quay.io/coreos/etcd:v3.5.26";
    pub const SMALLEST_VOLUME: u64 = 512 << 20;
    /// In seconds.
    pub const LIFETIMES: std::ops::RangeInclusive<i64> = 120..=365 * 86_400;

    pub fn members(&self) -> u32 {
        self.replicas.map_or(3, i32::unsigned_abs)
    }

    pub fn volume_size(&self) -> &str {
        self.storage.as_ref().and_then(|it| it.size.as_deref()).unwrap_or("2Gi")
    }

    pub fn volume_bytes(&self) -> Option<u64> {
        u64::try_from(quantity::millis(self.volume_size())? / 1000).ok()
    }

    pub fn certificate_seconds(&self) -> Option<i64> {
        let given = self.certificate_lifetime.as_deref();
        given.map_or(Some(*Self::LIFETIMES.end()), |text| Some(duration::parse(text)? / duration::SECOND))
    }
}
