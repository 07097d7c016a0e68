//! M3's data and rules, with no I/O.

pub mod assign;
pub mod consistency;
pub mod duration;
pub mod election;
pub mod namespace;
pub mod namespace_rules;
pub mod placement;
pub mod placement_rules;
pub mod proto_json;
pub mod rules;
pub mod series;
pub mod windows;
