//! What M3 keeps besides the placement.

pub mod cold_writes;
mod deleted_namespaces;
pub mod indexes;
pub mod namespaces;
pub mod retention;
pub mod rule_set;
pub mod rules;
pub mod settings;

pub use namespaces::NamespaceWork;
