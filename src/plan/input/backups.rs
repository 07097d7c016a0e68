//! What is known of a cluster's M3DBBackups, and of the Jobs that do their work.

use std::sync::Arc;

use super::view::Meta;
use crate::api::{BackupStatus, Report};

#[derive(Clone, Debug, Default)]
pub struct BackupObjects {
    pub runs: Vec<Arc<BackupView>>,
    pub jobs: Vec<Arc<JobView>>,
    pub movers: Vec<Arc<MoverView>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BackupView {
    pub meta: Meta,
    pub status: BackupStatus,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobView {
    pub meta: Meta,
    pub has_ended: bool,
}

/// The pod of a Job.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MoverView {
    pub meta: Meta,
    /// In Unix seconds.
    pub deleted: Option<i64>,
    pub has_started: bool,
    /// Why Kubernetes cannot run it.
    pub fault: Option<String>,
    /// Once it has ended.
    pub report: Option<Report>,
}
