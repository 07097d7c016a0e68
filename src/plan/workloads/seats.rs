//! What etcd's members and the aggregators share. Each gets a new template only just before it restarts, so that a bad
//! spec cannot reach a second one through a restart that was not ours.

use serde_json::Value;

use super::{ensure, pulls};
use crate::api::{Gate, StringMap, Tier, names};
use crate::plan::input::view::{BudgetView, FaultKind, PodView};
use crate::plan::output::{Action, Blocked, Exemption, Kind, Object, PlanBuilder, TierAction, Verdict, delete};
use crate::plan::state::{BROKEN_FOR, ClusterState, Seat};

/// What the spec asks of a seat. The StatefulSet is rendered only when it is written.
pub struct Wanted<'a> {
    pub annotations: StringMap,
    pub manifest: Box<dyn Fn() -> Value + 'a>,
}

pub fn keep_set(seat: &Seat, wanted: Option<&Wanted>, out: &mut PlanBuilder) {
    match seat.set {
        None => out.act_all(wanted.map(|it| Action::Create(Object::OfTier(Kind::Set, (it.manifest)())))),
        Some(set) if set.replicas != 1 && !set.meta.is_deleting => {
            out.act(Action::ScaleSet { target: Kind::Set.target(&set.meta), from: set.replicas, to: 1 });
        }
        Some(set) => ensure::owned(Kind::Set, &set.meta, out),
    }
}

pub fn write_template(seat: &Seat, wanted: &Wanted) -> Option<Action> {
    let set = seat.set.filter(|set| !set.meta.is_deleting && !seat.has_template(&wanted.annotations))?;
    Some(TierAction::WriteSpec(Kind::Set.target(&set.meta), (wanted.manifest)()["spec"].take()).into())
}

/// Until Kubernetes has seen the template, the next pod would get the earlier one.
pub fn successor_is_current(seat: &Seat, wanted: &Wanted) -> bool {
    seat.has_template(&wanted.annotations) && seat.set.is_some_and(|set| set.update_revision.is_some())
}

pub fn evict(seat: &Seat, why: &'static str) -> Option<Action> {
    Some(TierAction::Evict { target: Kind::Pod.target(&seat.live_pod()?.meta), why }.into())
}

/// The next step of an update.
pub fn update(seat: &Seat, wanted: &Wanted) -> Option<Action> {
    let restart = || evict(seat, "it is outdated").filter(|_| successor_is_current(seat, wanted));
    write_template(seat, wanted).or_else(restart)
}

/// Whether its machine has the images of the template that it is to get.
pub fn has_images(state: &ClusterState, seat: &Seat, wanted: &Wanted, field: &str, out: &mut PlanBuilder) -> Verdict {
    if seat.has_template(&wanted.annotations) {
        return Ok(());
    }
    pulls::ensure(state, &(wanted.manifest)()["spec"]["template"]["spec"], seat.live_pod(), field, out)
}

pub fn is_broken(state: &ClusterState, seat: &Seat) -> bool {
    let never_came_up = |pod: &PodView| {
        !pod.was_ever_ready && pod.gate_opened_for.is_none() && state.snapshot.now >= pod.meta.created + BROKEN_FOR
    };
    seat.fault().is_some() || seat.live_pod().is_some_and(never_came_up)
}

/// Gives the spec to those that serve nothing now, unless it has broken one, and takes it back from a template whose pod
/// never got it.
pub fn correct(state: &ClusterState, seats: &[(&Seat, Wanted)], out: &mut PlanBuilder) {
    let is_bad = |(seat, wanted): &(&Seat, Wanted)| {
        !seat.is_outdated(&wanted.annotations) && seat.fault().is_some_and(|it| it.kind != FaultKind::Unschedulable)
    };
    let is_known_bad = seats.iter().any(is_bad);
    for (seat, wanted) in seats {
        let is_down = !is_known_bad && (seat.pod.is_none() || is_broken(state, seat));
        if is_down || (seat.live_pod().is_some() && !seat.is_outdated(&wanted.annotations)) {
            out.act_all(write_template(seat, wanted));
        }
        let stuck = seat.live_pod().filter(|_| is_down && seat.is_outdated(&wanted.annotations));
        if let Some(pod) = stuck.filter(|_| successor_is_current(seat, wanted)) {
            let action = delete(Kind::Pod.target(&pod.meta), "it is broken, and has an update");
            out.act_out_of_turn(action, Exemption::BrokenPod);
        }
    }
}

pub fn set_gate(seat: &Seat, is_in_step: bool, out: &mut PlanBuilder) {
    let Some(pod) = seat.live_pod() else { return };
    let run = is_in_step.then_some(pod.restarts);
    if pod.gate_opened_for != run {
        out.act(TierAction::SetInStep(Kind::Pod.target(&pod.meta), run));
    }
}

pub fn budget<'a>(state: &ClusterState<'a>, name: &str) -> Option<&'a BudgetView> {
    let mut budgets = state.snapshot.objects.budgets.iter().map(AsRef::as_ref);
    budgets.find(|it| it.meta.name == name && it.meta.marks.labels.contains_key(names::CLUSTER))
}

/// Returns whether it is as wanted, or cannot be: what keeps drains unguarded must not stop our own work too.
pub fn keep_budget(state: &ClusterState, mut wanted: Value, out: &mut PlanBuilder) -> bool {
    let action = match budget(state, wanted["metadata"]["name"].as_str().unwrap_or_default()) {
        None => Action::Create(Object::OfTier(Kind::Budget, wanted)),
        Some(have) if wanted["spec"]["minAvailable"].as_u64() != have.min_available.map(u64::from) => {
            TierAction::WriteSpec(Kind::Budget.target(&have.meta), wanted["spec"].take()).into()
        }
        Some(have) => {
            ensure::owned(Kind::Budget, &have.meta, out);
            return true;
        }
    };
    let is_refused = state.refusal(&action).is_some_and(|it| it.is_final) || state.snapshot.cluster.spec.frozen;
    out.act(action);
    is_refused
}

/// For a seat that is not healthy. `what` says why, unless Kubernetes has a better reason, and `field` is its part of
/// the spec.
pub fn trouble(state: &ClusterState, seat: &Seat, what: &str, (gate, field): (Gate, &str)) -> Blocked {
    let (name, warnings) = (&seat.name, &state.snapshot.warnings);
    let Some((pod, fault)) = seat.live_pod().zip(seat.fault()) else {
        let about = seat.pod.map_or(seat.set.map(|set| &set.meta), |pod| Some(&pod.meta).filter(|_| !pod.is_running));
        let why = about.and_then(|meta| warnings.get(&meta.uid)).map(|why| format!(": {why}")).unwrap_or_default();
        return Blocked::waiting(gate, seat.object(), format!("{name} {what}{why}"));
    };
    let logs = format!("kubectl -n {} logs {name}", state.snapshot.cluster.namespace());
    let what = fault.kind.symptom();
    let advice = match fault.kind {
        FaultKind::Unschedulable => format!("Uncordon its machine, make room for it, or correct {field}."),
        FaultKind::ImagePull => format!("Correct {field}.image or spec.imagePullSecrets."),
        FaultKind::OutOfMemory => format!("Raise the memory in {field}.resources."),
        FaultKind::DiskFull if pod.meta.tier() == Some(Tier::Etcd) => format!("Raise {field}.storage.size."),
        _ => format!("Find the cause with `{logs}`; then correct {field}."),
    };
    Blocked::new(Gate::PodNotBroken, seat.object(), format!("{name} {what}: {}", fault.message), advice)
        .stalled_if(state.snapshot.now >= pod.since + BROKEN_FOR)
}
