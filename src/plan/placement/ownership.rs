//! Marking the keys in etcd as this cluster's.

use crate::api::names;
use crate::plan::output::{PlanBuilder, Purpose, Target};
use crate::plan::state::{ClusterState, keys, older_etcd};
use crate::render::metadata::MarkChanges;

pub fn plan(state: &ClusterState, out: &mut PlanBuilder) {
    let (snapshot, Some(topology)) = (state.snapshot, state.topology) else { return };
    let is_in_use = state.placement.is_some() || state.slots().any(|slot| slot.health.is_some());
    match keys::pending_claim(state) {
        // A new epoch would hide that etcd has gone back.
        Some(claim) if is_in_use && state.knows_members() && !older_etcd::awaits_stamp(state) => out.act(claim),
        None if keys::is_taking_over(snapshot) && keys::belong_to_us(snapshot, topology) => {
            let changes = MarkChanges::default().annotate(names::TAKE_OVER_KEYS, None);
            out.mark(Target::cluster(&snapshot.cluster), changes, Purpose::Progress, "note that the keys are its own");
        }
        _ => {}
    }
}
