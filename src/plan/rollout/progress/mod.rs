//! How far a rollout has come, and how far it may go.

mod advance;
mod analyses;
mod background;
mod counts;
mod encoding;
mod history;
mod limits;
pub mod rollback;
mod steering;
mod steps;
pub mod stored_meaning;
mod under_way;
mod waits;

pub use advance::advance;
pub use limits::RolloutLimits;
