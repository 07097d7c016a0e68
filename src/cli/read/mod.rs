//! What is shown of a cluster, for the commands and the console alike. Nothing here prints.

pub(super) mod attention;
pub(super) mod history;
pub(super) mod members;
pub(super) mod pods;
pub(super) mod summary;
