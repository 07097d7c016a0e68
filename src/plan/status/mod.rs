//! What the resource says.

mod answers;
pub mod blockers;
pub mod conditions;
pub mod disks;
mod spread;
pub mod trouble;
