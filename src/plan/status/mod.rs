//! What the resource says.

mod answers;
pub mod conditions;
mod spread;
pub mod trouble;
