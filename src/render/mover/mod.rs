//! Movers: the Jobs that back up, restore and verify, and what each is told to do.

mod job;
mod task;
mod wanted;

pub use job::{MAIN, Mover, Place, UNPACK, cluster_label};
pub use task::*;
pub use wanted::{WantedBackups, data_directory, request, wanted};
