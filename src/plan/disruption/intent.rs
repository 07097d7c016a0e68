//! With a managed etcd, status says that the placement or the namespaces are about to change before they do. Otherwise
//! an etcd that is lost right after a write would be rebuilt from a copy that lacks it.

use super::turn::{TURN_SECONDS, TURN_USABLE_SECONDS};
use crate::api::Gate;
use crate::plan::output::{Action, Blocked, PlanBuilder};
use crate::plan::state::{ClusterState, copy};

/// Returns `status.etcd.writingSince`.
pub fn plan(state: &ClusterState, out: &mut PlanBuilder) -> i64 {
    if state.etcd_in_use().is_none() {
        return 0;
    }
    let now = state.snapshot.now;
    let since = state.snapshot.cluster.status.as_ref().map_or(0, |status| status.writing_since());
    let is_write = |action: &mut Action| action.traits().outdates_copy && !state.is_backing_off(action);
    if !(0..TURN_USABLE_SECONDS).contains(&now.saturating_sub(since)) {
        let held: Vec<_> = out.collected().actions.extract_if(.., is_write).collect();
        if let Some(action) = held.first() {
            out.block(Blocked::waiting(Gate::ChangesApplied, action.object(), format!("next: {action}")));
            return now;
        }
    }
    // Until then a write may still land.
    let landed = since.saturating_add(TURN_SECONDS);
    if now < landed {
        out.wake_at(landed);
    } else if since != 0 && state.topology.is_some_and(|it| state.knows_members() && copy::is_current(state, it)) {
        out.require_live_read();
        return 0;
    }
    since
}
