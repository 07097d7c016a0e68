//! Claims, and what a set cannot change.

pub mod growth;
pub mod migrate;
pub mod recreate_set;
pub mod unused_claims;
