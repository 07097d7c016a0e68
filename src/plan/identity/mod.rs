//! Host IDs.

pub mod adoption;
pub mod host_ids;
