//! Whether Kubernetes and M3 take what we write.

use crate::api::Gate;
use crate::plan::output::{Action, Blocked};
use crate::plan::state::ClusterState;

pub fn write_refused(state: &ClusterState, action: &Action) -> Option<Blocked> {
    let refusal = state.refusal(action)?;
    let advice = match refusal.is_final {
        true => "Remove the cause; the operator keeps trying.",
        false => "Wait; the operator keeps trying.",
    };
    let message = format!("cannot {action}: {}", refusal.message);
    Some(Blocked::new(Gate::WriteAccepted, action.object(), message, advice).stalled_if(refusal.is_final))
}
