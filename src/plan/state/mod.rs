//! Questions about the snapshot. Nothing here adds to a plan.

mod advice;
pub mod budget;
mod cluster;
pub mod copy;
pub mod dedicated;
pub mod defaults;
pub mod departures;
pub mod downsampling;
pub mod erasure;
mod group;
pub mod history;
pub mod index;
mod join;
mod judge;
pub mod keys;
pub mod losses;
pub mod lost_refills;
pub mod machines;
pub mod older_etcd;
pub mod restorable;
pub mod sets;
mod slot;
pub mod updates;

pub use advice::Ask;
pub use cluster::{ClusterState, Distrust};
pub use copy::Older;
pub use group::Group;
pub use join::usable_copy;
pub use lost_refills::MOST_IN_A_ROW;
pub use machines::{BROKEN_FOR, MACHINE_UNREADY_FOR, STANDS_STILL_SECONDS};
pub use slot::Slot;
pub use updates::Request;
