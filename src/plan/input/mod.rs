//! What a plan may depend on.

mod backups;
mod disk;
mod measurement;
mod pulls;
mod snapshot;
mod tiers;
pub mod view;

pub use backups::*;
pub use disk::{Disk, RESIZE_PAUSE_SECONDS};
pub use measurement::{Forbidden, Measure, Reading};
pub use pulls::{PullObjects, PullOutcome, PullView};
pub use snapshot::*;
pub use tiers::*;
