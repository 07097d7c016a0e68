//! One line of a look-ahead.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Step {
    pub effect: Effect,
    pub description: String,
    /// The pods that it restarts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pods: Vec<String>,
    /// How many copies of shards it streams to another node.
    pub shards: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Effect {
    Create,
    Change,
    Delete,
    Restart,
    Move,
    Approval,
    Pause,
    Analysis,
}

impl Step {
    pub fn new(effect: Effect, description: impl Into<String>) -> Self {
        Self { effect, description: description.into(), pods: Vec::new(), shards: 0 }
    }
}
