//! Events on the resource: what we did, and what has begun to block it. They are best effort.

use kube::Resource;
use kube::runtime::events::{self, EventType};

use crate::api::{BackupsStatus, Gate, M3DBCluster, Measurement, MeasurementResult, Severity, Status, condition};
use crate::clients::kubernetes::Kubernetes;
use crate::plan::{Action, Blocked};
use crate::render::digest;

const LONGEST_MESSAGE: usize = 1000;

pub struct Event {
    is_warning: bool,
    reason: &'static str,
    message: String,
}

/// Steps of one kind that were taken together share an event.
pub fn of_actions<'a>(before: &Status, actions: impl Iterator<Item = &'a Action>) -> Vec<Event> {
    let mut events: Vec<Event> = Vec::new();
    for event in actions.filter_map(|action| of_action(before, action)) {
        let has_room = |known: &Event| known.message.len() + event.message.len() + 2 <= LONGEST_MESSAGE;
        match events.iter_mut().find(|known| known.reason == event.reason && has_room(known)) {
            Some(known) => known.message += &format!("; {}", event.message),
            None => events.push(event),
        }
    }
    events
}

/// Anybody who can write samples can delete a namespace too, since M3 has both on one port.
fn vanished(before: &Status, name: &str) -> Option<Event> {
    let message = format!(
        "namespace {name} was removed from M3, and not by the operator. It is made again, and its data may be lost"
    );
    let was_ready = before.namespaces.iter().any(|it| it.name == name && it.ready);
    was_ready.then_some(Event { is_warning: true, reason: "NamespaceVanished", message })
}

fn of_action(before: &Status, action: &Action) -> Option<Event> {
    if let Action::CreateNamespace { name, .. } = action
        && let Some(warning) = vanished(before, name)
    {
        return Some(warning);
    }
    action.traits().has_event.then(|| Event { is_warning: false, reason: action.name(), message: action.to_string() })
}

/// For the gates that a person may have to open, once each; and for becoming ready.
pub fn of_status(before: &Status, after: &Status, blockers: &[Blocked]) -> Vec<Event> {
    let mut events: Vec<Event> = Vec::new();
    for blocked in blockers {
        let (gate, reason) = (blocked.gate.name(), blocked.gate.reason());
        let is_held = blocked.gate.severity() == Severity::Held;
        let is_notable = blocked.is_stalled
            || is_held
            || matches!(blocked.gate, Gate::PodNotBroken | Gate::WriteAccepted | Gate::TopologyKnown);
        let is_known =
            before.blockers.iter().any(|known| known.gate == gate) || events.iter().any(|it| it.reason == reason);
        if is_notable && !is_known && after.blockers.iter().any(|shown| shown.gate == gate) {
            events.push(Event {
                is_warning: !is_held,
                reason,
                message: format!("{}. {}", blocked.message, blocked.advice),
            });
        }
    }
    events.extend(after.namespaces.iter().filter(|it| !it.ready).filter_map(|it| vanished(before, &it.name)));
    events.extend(of_backups(&before.backup.clone().unwrap_or_default(), &after.backup.clone().unwrap_or_default()));
    let is_new = |it: &&Measurement| before.measurements.last() != Some(*it);
    if let Some(it) = after.measurements.last().filter(is_new).filter(|it| it.result != MeasurementResult::Passed) {
        let message = format!("a {} measurement of step {} did not pass: {}", it.provider, it.step + 1, it.message);
        events.push(Event { is_warning: true, reason: "MeasurementFailed", message });
    }
    if let Some(ready) = after
        .condition(condition::READY)
        .filter(|_| after.is_true(condition::READY) && !before.is_true(condition::READY))
    {
        events.push(Event { is_warning: false, reason: condition::READY, message: ready.message.clone() });
    }
    events
}

fn of_backups(before: &BackupsStatus, after: &BackupsStatus) -> impl Iterator<Item = Event> + use<> {
    let is_later = |time: fn(&BackupsStatus) -> &String| time(after) > time(before);
    let is_new = |text: fn(&BackupsStatus) -> &String| !text(after).is_empty() && text(after) != text(before);
    let all = [
        (is_later(|it| &it.last_time), false, "BackedUp", format!("backup {} has completed", after.last)),
        (
            is_later(|it| &it.last_verified_time),
            false,
            "BackupVerified",
            format!("backup {} restores", after.last_verified),
        ),
        (is_new(|it| &it.problem), true, "BackupFailed", after.problem.clone()),
        (is_new(|it| &it.verification_problem), true, "BackupUnverified", after.verification_problem.clone()),
    ];
    all.into_iter().filter(|it| it.0).map(|(_, is_warning, reason, message)| Event { is_warning, reason, message })
}

/// In the background, so that no reaction waits for it.
pub fn publish(kubernetes: &Kubernetes, cluster: &M3DBCluster, event: Event) {
    let (kubernetes, regarding, Event { is_warning, reason, mut message }) =
        (kubernetes.clone(), cluster.object_ref(&()), event);
    message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
    let event = events::Event {
        type_: if is_warning { EventType::Warning } else { EventType::Normal },
        reason: reason.into(),
        // Events with one action count as repeats, and only the first one's message is kept.
        action: format!("{reason}-{}", digest(message.as_str().into())),
        note: Some(message),
        secondary: None,
    };
    tokio::spawn(async move {
        if let Err(error) = kubernetes.record(&event, &regarding).await {
            tracing::debug!(%error, "an event was not recorded");
        }
    });
}
