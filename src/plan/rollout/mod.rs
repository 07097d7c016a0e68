//! From a changed spec to restarted pods.

pub mod as_planned;
pub mod progress;
pub mod restarts;
pub mod templates;

pub use templates::TemplateWork;
