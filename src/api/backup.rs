//! The `M3DBBackup` resource: one run of a backup, and its verifications.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, MoverStep, Store};

/// A request to back up a cluster.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "operator.m3db.io",
    version = "v1alpha1",
    kind = "M3DBBackup",
    plural = "m3dbbackups",
    namespaced,
    status = "BackupStatus",
    doc = "One backup of an M3DBCluster, to the destination in its spec.backup. Deleting this leaves the bucket alone.",
    printcolumn = r#"{"name":"Cluster","type":"string","jsonPath":".spec.cluster"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Verified","type":"date","jsonPath":".status.verifiedAt"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.message"}"#
)]
#[serde(default)]
pub struct BackupSpec {
    /// The M3DBCluster, in the same namespace. Immutable.
    pub cluster: String,
}

/// How far the backup has come.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct BackupStatus {
    /// `Pending`, `Running`, `Completed` or `Failed`; `Expired` once `keep` has taken it from the bucket.
    pub phase: BackupPhase,
    /// What it is doing or waiting for, or why it failed.
    pub message: String,
    /// `Ready` is true while it can be restored, as far as is known. `Verified` says whether that was proven.
    pub conditions: Vec<Condition>,
    /// The recorded time. The backup holds every sample that was acknowledged before it.
    pub time: Option<String>,
    /// When it completed or failed.
    pub ended_at: Option<String>,
    /// When it last passed a verification.
    pub verified_at: Option<String>,
    /// Where it is kept.
    pub destination: String,
    /// The only isolation group that it holds, if `spec.backup.group` was set.
    pub group: String,
    /// The nodes to copy.
    pub nodes: u32,
    /// Those that are copied.
    pub copied_nodes: u32,
    /// The size of their files.
    pub bytes: i64,
    /// How much of that the bucket did not have yet.
    pub uploaded_bytes: i64,
    /// The latest verification. The annotation `operator.m3db.io/verify` asks for one.
    pub verification: Option<Verification>,
    /// The UID of the cluster that it is of.
    pub cluster_uid: String,
    /// The endpoint of its store.
    pub endpoint: String,
    /// The operator's notes on its Jobs, and once it has completed on what was pruned.
    pub steps: Vec<MoverStep>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum BackupPhase {
    #[default]
    Pending,
    Running,
    Completed,
    Failed,
    Expired,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Verification {
    /// The value of the annotation that asked for it.
    pub request: String,
    /// `Running`, `Passed`, `Damaged`, or `Failed` if it could not be carried out.
    pub phase: VerificationPhase,
    /// What it is doing, or what it found.
    pub message: String,
    /// When its phase last changed.
    pub since: String,
    /// The nodes whose copies have passed.
    pub checked_nodes: u32,
    /// The operator's notes on its Jobs.
    pub steps: Vec<MoverStep>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum VerificationPhase {
    #[default]
    Running,
    Passed,
    Damaged,
    Failed,
}

impl BackupStatus {
    pub const VERIFIED: &str = "Verified";

    pub fn has_ended(&self) -> bool {
        !matches!(self.phase, BackupPhase::Pending | BackupPhase::Running)
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.conditions.iter().any(|it| it.r#type == name && it.status == "True")
    }

    pub fn is_in(&self, store: &Store) -> bool {
        let place = |destination: &str| destination.trim_end_matches('/').to_owned();
        place(&self.destination) == place(&store.destination)
    }
}
