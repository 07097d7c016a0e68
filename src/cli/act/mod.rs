//! Changing a cluster, for the commands and the console alike. Each change is prepared first, so that it can be shown
//! before it is made. Nothing here prints.

pub(super) mod backup;
pub(super) mod preview;
mod returns;
pub(super) mod settle;
pub(super) mod steer;
pub(super) mod undo;
