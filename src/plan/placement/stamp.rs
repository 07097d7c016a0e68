//! The annotation `restored-at`. Running nodes ignore an etcd that was restored, so each pod older than it restarts.

use crate::api::{Gate, names};
use crate::plan::output::{Blocked, PlanBuilder, Purpose, Target};
use crate::plan::state::{ClusterState, older_etcd};
use crate::render::metadata::MarkChanges;

/// Pods made between the stamp and the restore have seen nothing of the earlier etcd.
pub const STAMP_GOOD_FOR: i64 = 10;

pub fn mark(state: &ClusterState, out: &mut PlanBuilder, key: &str, value: Option<&str>, what: &'static str) {
    let changes = MarkChanges::default().annotate(key, value);
    out.mark(Target::cluster(&state.snapshot.cluster), changes, Purpose::Progress, what);
}

/// Has every pod restarted that exists by now.
pub fn write(state: &ClusterState, out: &mut PlanBuilder) {
    let time = (state.snapshot.now + 1).to_string();
    mark(state, out, names::RESTORED_AT, Some(&time), "note that its nodes need a restart after the restore");
}

pub fn restarts_are_due() -> Blocked {
    Blocked::waiting(Gate::ChangesApplied, "etcd", "the nodes are about to restart, since etcd was restored")
}

/// Sees to a stamp, and returns whether it has come. From then on the cluster cannot pass for ready before the restarts.
pub fn is_fresh(state: &ClusterState, out: &mut PlanBuilder) -> bool {
    let now = state.snapshot.now;
    match state.snapshot.cluster.restored_at().filter(|at| at.abs_diff(now) <= STAMP_GOOD_FOR.unsigned_abs()) {
        Some(at) if at <= now => return true,
        Some(_) => out.wake_at(now + 1),
        None => write(state, out),
    }
    false
}

/// For an etcd that went back and lost nothing of ours. Returns whether that has yet to be noted.
pub fn write_if_due(state: &ClusterState, out: &mut PlanBuilder) -> bool {
    older_etcd::awaits_stamp(state).then(|| write(state, out)).is_some()
}
