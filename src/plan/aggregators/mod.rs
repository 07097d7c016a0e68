//! The aggregators. They keep their open windows in memory alone, so all that matters is the order of things.

mod keys;
mod pods;
mod report;
mod resize;
mod restarts;
mod retire;

use crate::api::AggregatorsStatus;
use crate::plan::output::PlanBuilder;
use crate::plan::state::ClusterState;
pub use keys::come_first;

/// `may_create` is false for a spec that is refused as a whole.
pub fn plan(state: &ClusterState, may_create: bool, out: &mut PlanBuilder) -> Option<AggregatorsStatus> {
    let tier = state.aggregators.as_ref()?;
    let parsed = state.snapshot.desired.iter().find_map(|it| it.aggregators.as_ref().ok()).filter(|_| may_create);
    let wanted = parsed.and_then(Option::as_deref);
    pods::set_gates(state, tier, out);
    restarts::relieve_stopping_leaders(tier, out);
    let mut status = report::status(state, tier, wanted, out);
    pods::wake_dropped(state, tier, wanted.map_or(0, |it| it.spec.pairs()), out);
    match parsed {
        Some(Some(wanted)) if keys::plan(state, tier, wanted, out) => {
            pods::plan(state, tier, wanted, out);
            let is_resizing = resize::plan(state, tier, wanted, out);
            if !is_resizing {
                restarts::plan(state, tier, wanted, out);
            }
        }
        Some(None) => status.unused_since = retire::plan(state, tier, out)?,
        _ => {}
    }
    Some(status)
}
