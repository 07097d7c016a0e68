//! From the world to a snapshot.

mod analyst;
mod cache;
mod classes;
mod named;
mod observer;
pub mod once;
pub mod parse;
mod probes;
mod stranded;
mod task;
mod topology;
mod trouble;
mod watch;
mod zones;

pub use cache::{Cache, ClusterKey};
pub use classes::classes;
pub use observer::{Observation, Observer};
pub use probes::LOOK_EVERY;
pub use task::{Task, pauses};
pub use watch::watch_everything;
