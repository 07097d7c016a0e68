//! What an M3DBBackup's status says, and what its cluster's says of them all.

use crate::api::schedule::Schedule;
use crate::api::{BackupPhase, BackupStatus, BackupsStatus, Condition, VerificationPhase, condition, time};
use crate::plan::input::BackupView;
use crate::plan::output::{Action, Kind, PlanBuilder};
use crate::plan::state::ClusterState;

pub fn expired(backup: &BackupView) -> BackupStatus {
    let message = "spec.backup.keep has taken it from the bucket".into();
    BackupStatus { phase: BackupPhase::Expired, message, steps: Vec::new(), ..backup.status.clone() }
}

pub fn write(state: &ClusterState, backup: &BackupView, mut status: BackupStatus, out: &mut PlanBuilder) {
    status.conditions = conditions(state, &status);
    if status != backup.status {
        out.act(Action::WriteBackupStatus(Kind::Backup.target(&backup.meta), status.into()));
    }
}

fn conditions(state: &ClusterState, status: &BackupStatus) -> Vec<Condition> {
    let make = |name: &str, is_true: bool, reason: &str, message: &str| {
        let (truth, now) = (if is_true { "True" } else { "False" }, time::text(state.snapshot.now));
        let earlier = status.conditions.iter().find(|it| it.r#type == name && it.status == truth);
        let unchanged = earlier.filter(|it| it.reason == reason && it.message == message);
        Condition {
            r#type: name.into(),
            status: truth.into(),
            reason: reason.into(),
            message: message.into(),
            // Its spec cannot change.
            observed_generation: 1,
            last_update_time: unchanged.map_or(&now, |it| &it.last_update_time).clone(),
            last_transition_time: earlier.map_or(&now, |it| &it.last_transition_time).clone(),
        }
    };
    let verification = status.verification.as_ref();
    // Damage stands until a later verification passes.
    let known = status.conditions.iter().find(|it| it.r#type == condition::READY && it.reason == "Damaged");
    let damage = match verification.map(|it| (it.phase, &it.message)) {
        Some((VerificationPhase::Damaged, message)) => Some(message),
        Some((VerificationPhase::Passed, _)) => None,
        _ => known.map(|it| &it.message),
    };
    let ready = match damage.filter(|_| status.phase == BackupPhase::Completed) {
        Some(message) => make(condition::READY, false, "Damaged", message),
        None => make(
            condition::READY,
            status.phase == BackupPhase::Completed,
            &format!("{:?}", status.phase),
            &status.message,
        ),
    };
    let (reason, message) = verification.map_or(("NotAsked".into(), ""), |it| (format!("{:?}", it.phase), &it.message));
    let has_passed = verification.is_some_and(|it| it.phase == VerificationPhase::Passed);
    vec![ready, make(BackupStatus::VERIFIED, has_passed, &reason, message)]
}

/// Completes the status that the schedules have begun.
pub fn summary(
    state: &ClusterState,
    all: &[&BackupView],
    status: BackupsStatus,
    out: &mut PlanBuilder,
) -> BackupsStatus {
    let cluster = &state.snapshot.cluster;
    let is_in_place = |it: &BackupView| {
        it.status.cluster_uid == cluster.uid() && cluster.spec.backup.iter().all(|spec| it.status.is_in(&spec.store))
    };
    let good = || all.iter().rev().filter(|it| is_in_place(it) && it.status.is_true(condition::READY));
    let (last, verified) = (good().next(), good().find(|it| it.status.verified_at.is_some()));
    let name = |backup: Option<&&BackupView>| backup.map(|it| it.meta.name.clone()).unwrap_or_default();
    let recorded = |backup: Option<&&BackupView>| backup.and_then(|it| it.status.time.clone()).unwrap_or_default();
    let due = |schedule: Option<&Schedule>, since: i64, done: Option<&String>| {
        let after = done.and_then(|it| time::seconds(it)).unwrap_or(0).max(since);
        schedule.and_then(|it| it.after(after)).map(time::text).unwrap_or_default()
    };
    let wanted = state.snapshot.desired.iter().find_map(|it| it.backups());
    let (problem, verification_problem) = (
        Some(status.problem.clone()).filter(|it| !it.is_empty()).or_else(|| problem(all)).unwrap_or_default(),
        verification_problem(all).unwrap_or_default(),
    );
    out.notice_all(
        [&problem, &verification_problem].into_iter().filter(|it| !it.is_empty()).map(|it| format!("{it}.")),
    );
    BackupsStatus {
        last: name(last),
        last_time: recorded(last),
        last_verified: name(verified),
        last_verified_time: recorded(verified),
        running: name(all.iter().find(|it| it.status.phase == BackupPhase::Running)),
        due: due(
            wanted.and_then(|it| it.schedule.as_ref()),
            status.schedule.since,
            last.and_then(|it| it.status.time.as_ref()),
        ),
        verification_due: due(
            wanted.and_then(|it| it.verify_schedule.as_ref()),
            status.verify_schedule.since,
            good().filter_map(|it| it.status.verified_at.as_ref()).max(),
        ),
        problem,
        verification_problem,
        ..status
    }
}

fn problem(all: &[&BackupView]) -> Option<String> {
    let BackupView { meta, status } = all.iter().rfind(|it| it.status.has_ended())?;
    match status.phase {
        BackupPhase::Failed => Some(format!("Backup {} failed: {}", meta.name, status.message)),
        _ => status
            .steps
            .iter()
            .map(|it| &it.report.warning)
            .find(|it| !it.is_empty())
            .map(|why| format!("After backup {}, {why}", meta.name)),
    }
}

fn verification_problem(all: &[&BackupView]) -> Option<String> {
    let kept = all.iter().filter(|it| it.status.phase == BackupPhase::Completed);
    let ended = kept
        .filter_map(|it| Some((&it.meta.name, it.status.verification.as_ref()?)))
        .filter(|(_, it)| it.phase != VerificationPhase::Running);
    match ended.max_by_key(|(_, it)| &it.since)? {
        (name, it) if it.phase == VerificationPhase::Damaged => {
            Some(format!("Backup {name} is damaged: {}", it.message))
        }
        (name, it) if it.phase == VerificationPhase::Failed => {
            Some(format!("Backup {name} could not be verified: {}", it.message))
        }
        _ => None,
    }
}
