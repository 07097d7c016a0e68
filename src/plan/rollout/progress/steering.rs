//! The annotations that steer a rollout. A request and its effect are in different writes, so each request is first
//! given a number, and status counts those that it reflects. None is lost or acted on twice, whenever we die.

use crate::api::{Gate, Steering, names};
use crate::plan::output::{Blocked, Kind, PlanBuilder, Purpose, Target};
use crate::plan::state::ClusterState;
pub use crate::plan::state::updates::is_paused;
use crate::render::metadata::MarkChanges;

pub fn is_requested(state: &ClusterState) -> bool {
    state.snapshot.cluster.annotation(names::ROLLOUT).and_then(Steering::named).is_some()
}

/// The request whose effect this plan's status is to show.
pub fn take(state: &ClusterState, out: &mut PlanBuilder) -> Option<Steering> {
    let cluster = &state.snapshot.cluster;
    let refuse = |out: &mut PlanBuilder, key: &str, value: &str, expected: &str| {
        let object = Kind::Cluster.named(cluster.name());
        let message = format!("{key} on {object} is {value:?}, and must be {expected}");
        out.block(Blocked::new(Gate::AnnotationValid, object, message, "Correct the annotation, or remove it."));
    };
    if let Some(value) = cluster.annotation(names::PAUSED).filter(|value| !matches!(*value, "true" | "false")) {
        refuse(out, names::PAUSED, value, "\"true\"");
    }
    if cluster.spec.frozen {
        return None;
    }
    let next = out.record().steered.wrapping_add(1);
    let taken = cluster.annotation(names::ROLLOUT_TAKEN);
    if let Some((_, request)) = taken.and_then(|it| it.split_once(' ')).filter(|(number, _)| number.parse() == Ok(next))
    {
        out.record_mut().steered = next;
        out.require_live_read();
        return Steering::named(request);
    }
    let mut changes = MarkChanges::default();
    match cluster.annotation(names::ROLLOUT).map(|value| Steering::named(value).ok_or(value)) {
        Some(Ok(request)) => {
            // A promote that lifts the annotation's pause does nothing more.
            let is_resume = request == Steering::Promote && is_paused(state);
            let numbered = format!("{next} {}", if is_resume { "resume" } else { request.name() });
            changes = changes.annotate(names::ROLLOUT, None).annotate(names::PAUSED, None);
            changes = changes.annotate(names::ROLLOUT_TAKEN, Some(&numbered));
            let what = match request {
                Steering::Promote | Steering::PromoteAll => "take the request to promote the rollout",
                Steering::Abort => "take the request to abort the rollout",
                Steering::Retry => "take the request to retry the rollout",
            };
            out.mark(Target::cluster(cluster), changes, Purpose::Progress, what);
            return None;
        }
        Some(Err(value)) => refuse(out, names::ROLLOUT, value, "promote, promote-all, abort or retry"),
        None => {}
    }
    if taken.is_some() {
        let changes = changes.annotate(names::ROLLOUT_TAKEN, None);
        out.mark(Target::cluster(cluster), changes, Purpose::Upkeep, "forget a request that has been acted on");
    }
    None
}
