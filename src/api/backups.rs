//! The parts of a cluster's spec that say where its backups go, and which one it starts from.

use k8s_openapi::api::core::v1::ResourceRequirements;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{duration, quantity};

/// A place in a bucket, and the way to it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Store {
    /// A bucket and a prefix that holds one cluster's backups, as in `s3://bucket/metrics`. Also `gs://` and `az://`.
    pub destination: String,
    /// The URL of a store that is not the cloud's own, such as `https://s3.example.com`.
    pub endpoint: String,
    /// The region of an S3 bucket. Defaults to `us-east-1`.
    pub region: String,
    /// A Secret whose keys become environment variables, such as `AWS_ACCESS_KEY_ID`. Without it, the cloud identity of
    /// `spec.serviceAccountName` is used.
    pub secret_name: String,
    /// Labels for the pods that reach the bucket, such as one that a cloud identity or a NetworkPolicy asks for.
    pub pod_labels: super::StringMap,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Backups {
    #[serde(flatten)]
    pub store: Store,
    /// When to back up, in the five fields of a CronJob. Without it, only an M3DBBackup that you make does.
    pub schedule: String,
    /// When to verify the latest backup, likewise.
    pub verify_schedule: String,
    /// The time zone of both schedules, such as `Europe/Paris`. Defaults to UTC.
    pub time_zone: String,
    /// Which backups stay. Without it, all do. The newest one and the last verified one always stay.
    pub keep: Keep,
    /// Bytes that may be read from each node's volume in a second. Defaults to `100Mi`.
    pub rate_limit: String,
    /// Copy only this isolation group. That costs less, and lacks the writes that the group has missed.
    pub group: String,
    /// Resources of the pods that copy.
    pub resources: Option<ResourceRequirements>,
    /// Resources of the scratch node that verifies. Defaults to those of a node.
    pub scratch_resources: Option<ResourceRequirements>,
}

/// A backup stays if either rule keeps it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Keep {
    /// So many of the newest.
    pub last: Option<i32>,
    /// Those that are younger than this, such as `30d`.
    pub r#for: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct RestoreFrom {
    #[serde(flatten)]
    pub store: Store,
    /// The backup's name. Defaults to `latest`, which is looked up once.
    pub backup: String,
}

impl Backups {
    pub const LEAST_RATE: u64 = 1024;

    pub fn bytes_per_second(&self) -> Option<u64> {
        let millis = quantity::millis(if self.rate_limit.is_empty() { "100Mi" } else { &self.rate_limit })?;
        u64::try_from(millis / 1000).ok().filter(|rate| *rate >= Self::LEAST_RATE)
    }
}

impl Keep {
    pub fn seconds(&self) -> Option<i64> {
        Some(duration::parse(self.r#for.as_ref()?)? / duration::SECOND)
    }
}

impl RestoreFrom {
    pub const LATEST: &str = "latest";

    pub fn name(&self) -> &str {
        if self.backup.is_empty() { Self::LATEST } else { &self.backup }
    }
}
