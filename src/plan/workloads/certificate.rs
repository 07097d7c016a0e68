//! Nodes read etcd's certificate only at start, so a rotated one is a pending update.

use crate::api::names;
use crate::plan::gates;
use crate::plan::output::{Action, Halt, Kind, PlanBuilder, Purpose};
use crate::plan::state::ClusterState;
use crate::render::metadata::MarkChanges;

pub fn plan(state: &ClusterState, out: &mut PlanBuilder) -> Result<(), Halt> {
    out.block_all(gates::unusable_certificate(state));
    let Some(digest) = state.snapshot.certificate_digest() else { return Ok(()) };
    let mut outcome = Ok(());
    for (_, set) in state.sets().filter(|(_, set)| set.meta.annotation(names::CERTIFICATE) != Some(digest)) {
        let mut changes = MarkChanges::default().annotate(names::CERTIFICATE, Some(digest));
        if set.meta.annotation(names::CERTIFICATE).is_some() {
            changes = changes.annotate(names::RESTART_FOR, Some(names::FOR_A_CERTIFICATE));
        }
        let (target, what) = (Kind::Set.target(&set.meta), "note the certificate for etcd");
        let note = Action::Mark { target, changes, purpose: Purpose::Progress, what };
        if !state.is_refused(&note) {
            outcome = Err(Halt::Certificate);
        }
        out.act(note);
    }
    outcome
}
