//! A cluster's status, in a few lines.

use kube::api::DynamicObject;

use crate::api::{Condition, Phase, RolloutStatus, Status, Step, StepKind, condition, duration, time};
use crate::cli::output::{Cell, Tone, age, count, plain};
use crate::cli::session::event_time;
use crate::cli::verdict::Sight;
use crate::m3::HostId;

pub fn readiness(status: &Status, is_observed: bool) -> Cell {
    match status.condition(condition::READY).filter(|_| is_observed) {
        None => (Tone::Busy, "not seen by the operator yet".into()),
        Some(ready) if ready.status == "True" => (Tone::Good, "Ready".into()),
        Some(ready) if status.is_true(condition::STALLED) => (Tone::Bad, format!("Stalled: {}", ready.reason)),
        Some(ready) => (Tone::Busy, ready.reason.clone()),
    }
}

pub fn answers(status: &Status) -> Cell {
    match status.condition(condition::ANSWERS_COMPLETE) {
        Some(answers) if answers.status == "True" => (Tone::Good, answers.reason.clone()),
        Some(answers) if answers.status == "False" => (Tone::Bad, answers.reason.clone()),
        _ => (Tone::Dim, "Unknown".into()),
    }
}

/// Each with its label.
pub fn facts(sight: &Sight) -> Vec<(&'static str, Cell)> {
    let (spec, status, mut facts) = (&sight.cluster.spec, sight.status(), Vec::new());
    let mut fact = |label, tone, value: String| facts.push((label, (tone, value)));
    if !status.state.is_empty() {
        fact("Health", Tone::of_state(&status.state), format!("{}: {}", status.state, status.message));
    }
    let (answers_tone, reason) = answers(status);
    fact("Answers", answers_tone, reason);
    let [shards, replicas] = [spec.number_of_shards, spec.replication_factor].map(|it| it.unsigned_abs() as usize);
    fact("Spec", Tone::Plain, format!("{}, {} in {}", spec.image, count(shards, "shard"), count(replicas, "replica")));
    if let Some(entry) = status.history.iter().rfind(|entry| entry.revision == status.revision) {
        fact("Revision", Tone::Plain, format!("{} (number {})", entry.revision, entry.number));
    }
    let namespaces =
        status.namespaces.iter().map(|it| format!("{}{}", it.name, if it.ready { "" } else { " (not ready)" }));
    if !status.namespaces.is_empty() {
        fact("Namespaces", Tone::Plain, namespaces.collect::<Vec<_>>().join(", "));
    }
    if let Some(rules) = status.rules {
        fact("Rules", Tone::Plain, format!("{} in etcd", count(rules as usize, "rule")));
    }
    if let Some(backups) = &status.backup {
        let of =
            |name: &str, at: &str| time::seconds(at).map_or("none yet".into(), |at| format!("{name}, {} old", age(at)));
        let tone = |problem: &str| if problem.is_empty() { Tone::Plain } else { Tone::Bad };
        let running = Some(&backups.running).filter(|it| !it.is_empty()).map(|it| format!("; {it} is under way"));
        fact("Backup", tone(&backups.problem), of(&backups.last, &backups.last_time) + &running.unwrap_or_default());
        fact("Verified", tone(&backups.verification_problem), of(&backups.last_verified, &backups.last_verified_time));
    }
    if let Some(restore) = status.restore.as_ref().filter(|it| !it.backup.is_empty()) {
        fact("Restore", Tone::Plain, format!("{:?}, from {} of {}", restore.phase, restore.backup, restore.time));
    }
    if let Some(start) = &status.next_window {
        fact("Window", Tone::Plain, format!("the next opens at {start}"));
    }
    facts
}

/// Why answers may be incomplete, if they may.
pub fn doubt(status: &Status) -> Option<&Condition> {
    status.condition(condition::ANSWERS_COMPLETE).filter(|it| it.status == "False")
}

pub fn describe_loss(loss: &str) -> String {
    let placement =
        || format!("the {loss} that the nodes last had, and the data of every shard that the next one puts elsewhere");
    HostId::parse(loss).map_or_else(placement, |id| format!("the data of {}, as {loss}", id.name))
}

pub fn phase_tone(phase: Phase) -> Tone {
    if phase.has_failed() { Tone::Bad } else { Tone::Busy }
}

/// Each with its mark: done, failed, current or still to come.
pub fn steps(sight: &Sight, rollout: &RolloutStatus) -> Vec<(char, String)> {
    let step = |(step, index): (&Step, u32)| {
        let what = match step.kind() {
            StepKind::Pods(pods) => count(pods as usize, "pod"),
            StepKind::Groups(groups) => count(groups as usize, "group"),
            StepKind::Pause(None) => "pause".into(),
            StepKind::Pause(Some(length)) => format!("pause {}", duration::format_seconds(length)),
            StepKind::Analysis(it) if index == rollout.step => format!("analysis {}/{}", rollout.passed, it.count()),
            StepKind::Analysis(_) => "analysis".into(),
        };
        let mark = match index.cmp(&rollout.step) {
            std::cmp::Ordering::Less => '✔',
            std::cmp::Ordering::Equal if rollout.phase.has_failed() => '✘',
            std::cmp::Ordering::Equal => '▶',
            std::cmp::Ordering::Greater => '·',
        };
        (mark, what)
    };
    sight.cluster.spec.rollout().steps.iter().zip(0..).map(step).collect()
}

/// Its age, object, reason and message.
pub fn describe_event(event: &DynamicObject) -> [Cell; 4] {
    let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().replace('\n', " ");
    let tone = if event.data["type"] == "Warning" { Tone::Busy } else { Tone::Plain };
    [
        (Tone::Dim, format!("{} ago", age(event_time(event)))),
        plain(text(&event.data["involvedObject"]["name"])),
        (tone, text(&event.data["reason"])),
        plain(text(&event.data["message"])),
    ]
}
