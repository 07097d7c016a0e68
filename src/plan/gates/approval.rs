//! Whether a person has approved a change.

use crate::api::{Gate, names};
use crate::plan::input::view::SetView;
use crate::plan::output::{Blocked, Verdict};
use crate::plan::state::{Ask, ClusterState, Group};

pub fn awaiting_approval(state: &ClusterState, gate: Gate, object: String, message: String) -> Blocked {
    state.asking(Ask::Update, Blocked::new(gate, object, message, "Approve it"))
}

pub fn unapproved(state: &ClusterState, group: &Group) -> Blocked {
    let why = group.set.and_then(|set| set.meta.annotation(names::RESTART_FOR)).unwrap_or("a changed spec");
    let message = match group.has_other_class() {
        true => format!("group {} needs new volumes for a changed storage class", group.name),
        false => format!("group {} needs a restart for {why}", group.name),
    };
    awaiting_approval(state, Gate::UpdateApproved, group.object(), message)
}

pub fn resize_approved(state: &ClusterState, group: &Group) -> Verdict {
    let needs_approval = state.snapshot.cluster.spec.on_delete_update_strategy && state.placement.is_some();
    state.gate((needs_approval && !group.set.is_some_and(SetView::is_updating)).then(|| {
        let message = format!("with spec.onDeleteUpdateStrategy, group {} is resized only once approved", group.name);
        awaiting_approval(state, Gate::ResizeApproved, group.object(), message)
    }))
}
