//! What status keeps of rollouts.

use crate::api::{HistoryEntry, Measurement, RolloutStatus, Status};

/// The part of status that carries over from one plan to the next.
#[derive(Clone, Default)]
pub struct RolloutRecord {
    pub rollout: Option<RolloutStatus>,
    pub history: Vec<HistoryEntry>,
    pub measurements: Vec<Measurement>,
    pub steered: u32,
}

impl RolloutRecord {
    /// The deadline's clock runs only in a plan that could have moved the rollout on.
    pub fn of(status: &Status) -> Self {
        Self {
            rollout: status.rollout.clone().map(|it| RolloutStatus { idle_since: String::new(), ..it }),
            history: status.history.clone(),
            measurements: status.measurements.clone(),
            steered: status.steered,
        }
    }
}
