//! Where a rollout stands. This is its only record, so it goes on from here after the operator restarts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RolloutStatus {
    /// The revision of the spec that is being rolled out; empty for a restart.
    pub revision: String,
    /// `Progressing`, `Paused`, `Failed`, `RollingBack` or `RolledBack`.
    pub phase: Phase,
    /// Why it failed or was aborted.
    pub failure: String,
    /// Steps that are done, and so the index of the current one in `spec.rollout.steps`.
    pub step: u32,
    /// Steps in all. A restart, a rollback and a return to the last completed revision take none.
    pub steps: u32,
    /// A digest of the steps. They start over when it changes.
    pub steps_digest: String,
    /// When the current step began.
    pub step_since: String,
    /// Measurements of the current step that passed.
    pub passed: u32,
    /// Measurements of the current step that failed.
    pub failed: u32,
    /// Measurements of the current step that had nothing to judge.
    pub inconclusive: u32,
    /// The provider's errors since it last answered.
    pub errors: u32,
    /// Where `spec.rollout.analysis` stands. Absent if it does not apply, or was passed over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub background: Option<Background>,
    /// Since when it has been due to make progress, and has made none.
    pub idle_since: String,
    /// Whether a retry stands in for the update annotations.
    pub approved: bool,
    /// The groups that it changes.
    pub groups: Vec<String>,
    /// Their pods that are updated and up.
    pub updated_pods: u32,
    /// All their pods.
    pub total_pods: u32,
    /// The group whose pods are being restarted.
    pub group: String,
    /// Its pods that have been restarted.
    pub updated: u32,
    /// All its pods.
    pub total: u32,
    /// How many may be down at once.
    pub max_unavailable: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Tally {
    /// Measurements of the analysis that passed.
    pub passed: u32,
    /// Those that failed.
    pub failed: u32,
    /// Those that had nothing to judge.
    pub inconclusive: u32,
    /// The provider's errors since it last answered.
    pub errors: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Background {
    /// When the first updated pod was up, or the analysis was last taken up again.
    pub since: String,
    /// Its measurements since then.
    pub tally: Tally,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Phase {
    #[default]
    Progressing,
    Paused,
    Failed,
    RollingBack,
    RolledBack,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Measurement {
    /// The index of its step in `spec.rollout.steps`.
    pub step: u32,
    /// Whether it is of `spec.rollout.analysis`, and was only taken during that step.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub background: bool,
    /// When it was recorded.
    pub time: String,
    /// `prometheus`, `web` or `job`.
    pub provider: String,
    /// `Passed`, `Failed`, `Inconclusive` where the answer had nothing to judge, or `Error` where there was no answer.
    pub result: MeasurementResult,
    /// What was measured.
    pub value: String,
    /// Why it did not pass.
    pub message: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum MeasurementResult {
    Passed,
    Failed,
    Inconclusive,
    #[default]
    Error,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct HistoryEntry {
    /// Counts up from 1.
    pub number: u32,
    /// Its revision. For the nodes, the ConfigMap `m3db-revision-<cluster>-<revision>` holds its fields.
    pub revision: String,
    /// Its image.
    pub image: String,
    /// When its rollout began.
    pub time: String,
    /// `InProgress`, `Completed`, `Failed`, `Aborted` or `Superseded`.
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Outcome {
    #[default]
    InProgress,
    Completed,
    Failed,
    Aborted,
    Superseded,
}

impl RolloutStatus {
    /// Of the current step.
    pub fn tally(&self) -> Tally {
        Tally { passed: self.passed, failed: self.failed, inconclusive: self.inconclusive, errors: self.errors }
    }

    pub fn set_tally(&mut self, tally: Tally) {
        Tally { passed: self.passed, failed: self.failed, inconclusive: self.inconclusive, errors: self.errors } =
            tally;
    }

    /// Whether a step or an analysis has a say in it.
    pub fn is_checked(&self) -> bool {
        self.steps > 0 || self.background.is_some()
    }
    /// The fields that decide what may happen next. The rest only report.
    pub fn stage(&self) -> impl PartialEq + '_ {
        (
            &self.revision,
            &self.groups,
            &self.steps_digest,
            self.phase,
            self.step,
            &self.step_since,
            self.tally(),
            &self.background,
        )
    }
}

impl Tally {
    /// Those that got an answer.
    pub fn taken(self) -> u32 {
        self.passed.saturating_add(self.failed).saturating_add(self.inconclusive)
    }

    pub fn with(self, result: MeasurementResult) -> Self {
        let count = |so_far: u32, of| so_far.saturating_add((result == of).into());
        Self {
            passed: count(self.passed, MeasurementResult::Passed),
            failed: count(self.failed, MeasurementResult::Failed),
            inconclusive: count(self.inconclusive, MeasurementResult::Inconclusive),
            errors: if result == MeasurementResult::Error { self.errors.saturating_add(1) } else { 0 },
        }
    }
}

impl Phase {
    pub fn is_rollback(self) -> bool {
        matches!(self, Self::RollingBack | Self::RolledBack)
    }

    pub fn has_failed(self) -> bool {
        self == Self::Failed || self.is_rollback()
    }
}

/// The entry that a rollback returns to.
pub fn last_completed(history: &[HistoryEntry]) -> Option<&HistoryEntry> {
    history.iter().rfind(|entry| entry.outcome == Outcome::Completed)
}
