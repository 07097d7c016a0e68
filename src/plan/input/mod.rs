//! What a plan may depend on.

mod measurement;
mod snapshot;
mod tiers;
pub mod view;

pub use measurement::{Forbidden, Measure, Reading};
pub use snapshot::*;
pub use tiers::*;
