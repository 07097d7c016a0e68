//! What the resource says.

mod answers;
pub mod blockers;
pub mod conditions;
mod spread;
pub mod trouble;
