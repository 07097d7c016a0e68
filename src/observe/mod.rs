//! From the world to a snapshot.

#[cfg(feature = "operator")]
mod analyst;
mod cache;
mod classes;
#[cfg(feature = "operator")]
mod disks;
mod follow;
mod go_operator;
#[cfg(feature = "operator")]
mod live;
mod named;
#[cfg(feature = "operator")]
mod observer;
pub(crate) mod once;
pub mod parse;
mod probes;
mod route;
mod stranded;
mod task;
#[cfg(feature = "operator")]
mod tiers;
#[cfg(feature = "operator")]
mod topology;
mod trouble;
mod warnings;
mod watch;
mod zones;

pub(crate) use cache::{Cache, ClusterKey};
pub(crate) use classes::classes;
#[cfg(feature = "operator")]
pub(crate) use observer::{Observation, Observer};
pub(crate) use probes::LOOK_EVERY;
pub(crate) use task::{Task, pauses, spawn};
pub(crate) use watch::watch_everything;
