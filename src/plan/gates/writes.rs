//! Whether Kubernetes and M3 take what we write.

use crate::api::{Gate, Steering};
use crate::plan::output::{Action, Blocked};
use crate::plan::state::{Ask, ClusterState};

pub fn write_refused(state: &ClusterState, action: &Action) -> Option<Blocked> {
    let refusal = state.refusal(action)?;
    let message = format!("cannot {action}: {}", refusal.message);
    let blocked = |advice| Blocked::new(Gate::WriteAccepted, action.object(), message, advice);
    Some(match refusal.is_final {
        // Any change of the resource's annotations ends the backoff.
        true => {
            let advice = "Remove the cause. The operator tries ever more seldom; to have it try at once";
            state.asking(Ask::Steer(Steering::Retry), blocked(advice)).stalled_if(true)
        }
        false => blocked("Wait; the operator keeps trying."),
    })
}
