//! The `M3DBCluster` resource: its types, defaults, rules, status and well-known names.

pub mod analysis;
mod coordinator;
pub mod crd;
pub mod duration;
pub mod endpoint;
mod etcd;
mod gate;
pub mod json_schema;
pub mod names;
mod namespace;
pub mod quantity;
pub mod reference;
mod repair;
mod requests;
mod rollout;
mod rollout_status;
mod runtime_options;
mod spec;
mod status;
mod tier;
mod topic;
mod validate;

pub use coordinator::*;
pub use etcd::*;
pub use gate::{Gate, Severity};
pub use namespace::*;
pub use repair::*;
pub use requests::Remedy;
pub use rollout::*;
pub use rollout_status::*;
pub use runtime_options::*;
pub use spec::*;
pub use status::*;
pub use tier::Tier;
pub use topic::*;
pub use validate::{Invalid, limits, validate};
