//! What a plan may depend on.

mod backups;
mod measurement;
mod snapshot;
mod tiers;
pub mod view;

pub use backups::*;
pub use measurement::{Forbidden, Measure, Reading};
pub use snapshot::*;
pub use tiers::*;
