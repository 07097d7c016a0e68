//! Backups as a bucket holds them. Only movers and the plugin come here; the operator never does.

pub mod catalog;
pub mod format;
pub mod listing;
mod login;
mod store;

pub use login::{CREDENTIALS, environment, open};
pub use store::{Bucket, Listed, Result};
