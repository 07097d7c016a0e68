//! The planner: from a snapshot of the world to what should be done about it. No I/O, clock or randomness.
//!
//! The actions of one plan do not depend on each other. A sequence comes about by planning again after each write,
//! so there is no progress to lose when the process dies. Start reading at `pipeline.rs`.

mod aggregators;
mod backups;
mod database;
mod deletion;
mod disruption;
mod etcd;
pub mod forecast;
mod gates;
mod identity;
mod input;
mod output;
mod pipeline;
mod placement;
mod rollout;
mod state;
mod status;
mod storage;
mod workloads;

pub(crate) use database::retention::{consent as retention_consent, has_consent as has_retention_consent};
pub use disruption::turn::{TURN_SECONDS, TURN_USABLE_SECONDS};
pub use input::*;
pub use output::{
    Action, Backend, Blocked, Cleanup, CoordinatorChange, EtcdCall, Kind, Object, Purpose, Target, TierAction,
};
pub use pipeline::{Plan, plan, plan_without};
pub use state::copy::readable_copy;
pub use state::etcd::record as etcd_record;
pub use state::former_etcd::before_the_move;
pub(crate) use state::updates::is_approval;
pub use state::{STANDS_STILL_SECONDS, usable_copy};
