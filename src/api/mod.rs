//! The `M3DBCluster` resource: its types, defaults, rules, status and well-known names.

pub mod crd;
pub mod duration;
pub mod endpoint;
mod extras;
mod gate;
pub mod json_schema;
pub mod judge;
pub mod names;
mod namespace;
pub mod quantity;
pub mod reference;
mod rollout;
mod rollout_status;
mod spec;
mod status;
mod validate;

pub use extras::*;
pub use gate::{Gate, Severity};
pub use namespace::*;
pub use rollout::*;
pub use rollout_status::*;
pub use spec::*;
pub use status::*;
pub use validate::{Invalid, limits, validate};
