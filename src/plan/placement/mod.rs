//! Every write to the placement, and to the copy of it.

pub mod cancel_move;
pub mod consent;
mod handover;
pub mod init;
pub mod keep_copy;
pub mod lost_shards;
pub mod ownership;
pub mod refills;
pub mod repair;
pub mod resize;
pub mod restore;
pub mod rewind;
mod stamp;
