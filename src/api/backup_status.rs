//! What a cluster's status says of its backups and of its restore, and the notes on the Jobs that do that work.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct BackupsStatus {
    /// The newest M3DBBackup that completed, and was not found damaged.
    pub last: String,
    /// Its recorded time.
    pub last_time: String,
    /// The newest M3DBBackup that passed a verification.
    pub last_verified: String,
    /// Its recorded time.
    pub last_verified_time: String,
    /// The M3DBBackup that is under way.
    pub running: String,
    /// Why the latest backup failed, or did not prune.
    pub problem: String,
    /// Why the latest verification did not pass.
    pub verification_problem: String,
    /// The first time of `schedule` after the last backup. It lies in the past while backups are late.
    pub due: String,
    /// The same for `verifySchedule` and the last verification that passed.
    pub verification_due: String,
    /// How far `schedule` has come.
    pub schedule: ScheduleStatus,
    /// How far `verifySchedule` has come.
    pub verify_schedule: ScheduleStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ScheduleStatus {
    /// A digest of the schedule, its time zone and the destination.
    pub settings: String,
    /// When the operator first saw those, in Unix seconds.
    pub since: i64,
    /// When it last acted on the schedule, in Unix seconds.
    pub acted_at: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RestoreStatus {
    /// `Reading`, `Filling`, `Starting`, `Reindexing`, `Checking` and then `Completed`. It ends as `Unchecked` if the backup
    /// has no sample series, or if `spec.restoreFrom` is removed between the filling and the check.
    pub phase: RestorePhase,
    /// The backup's name.
    pub backup: String,
    /// Its recorded time.
    pub time: String,
    /// A digest of the place and the name that it was looked up by.
    pub source: String,
    /// How many sample series the restored nodes answered for.
    pub series: u32,
    /// The operator's notes on the Jobs of the present phase.
    pub steps: Vec<MoverStep>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Deserialize, Serialize, JsonSchema)]
pub enum RestorePhase {
    #[default]
    Reading,
    Filling,
    Starting,
    Reindexing,
    Checking,
    Completed,
    Unchecked,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct MoverStep {
    /// A digest of what the Job has to do.
    pub key: String,
    /// A digest of the circumstances of its last try.
    pub attempt: String,
    /// How often it has failed.
    pub failures: u32,
    /// When it may be tried again, in Unix seconds.
    pub retry_at: i64,
    /// What its last try reported.
    pub report: Report,
}

/// What a mover leaves as its termination message. Each kind of work fills in a few fields.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Report {
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
    /// The hash of a node's part of a backup, or the name of a backup.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// A backup's recorded time, or that of the oldest one that `keep` keeps, in Unix seconds.
    #[serde(skip_serializing_if = "is_zero")]
    pub time: i64,
    /// The size of the files.
    #[serde(skip_serializing_if = "is_zero")]
    pub bytes: i64,
    /// The bytes that the bucket did not have yet.
    #[serde(skip_serializing_if = "is_zero")]
    pub uploaded_bytes: i64,
    /// How many sample series were compared.
    #[serde(skip_serializing_if = "is_zero")]
    pub series: u32,
    /// The older backups that stay all the same.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spared: Vec<String>,
    /// Why a backup that completed did not prune.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub warning: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema, thiserror::Error)]
#[serde(default)]
#[error("{message}")]
pub struct Problem {
    /// `Passing` may go away by itself, `Refused` needs a correction, and `Damaged` says that a backup is not whole.
    pub kind: ProblemKind,
    /// What went wrong.
    pub message: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum ProblemKind {
    #[default]
    Passing,
    Refused,
    Damaged,
}

fn is_zero<T: Default + PartialEq>(number: &T) -> bool {
    *number == T::default()
}

impl Problem {
    pub fn passing(message: impl Into<String>) -> Self {
        Self { kind: ProblemKind::Passing, message: message.into() }
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self { kind: ProblemKind::Refused, message: message.into() }
    }

    pub fn damaged(message: impl Into<String>) -> Self {
        Self { kind: ProblemKind::Damaged, message: message.into() }
    }
}

impl RestoreStatus {
    pub fn is_over(&self) -> bool {
        self.phase >= RestorePhase::Completed
    }
}
