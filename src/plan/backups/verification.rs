//! Verifying a backup: one node's copy after another is restored into a scratch node, and asked.

use serde_json::json;

use super::movers::{Attempt, Movers};
use crate::api::{BackupPhase, BackupStatus, ProblemKind, Store, Verification, VerificationPhase, names, time};
use crate::plan::input::BackupView;
use crate::plan::output::PlanBuilder;
use crate::plan::state::ClusterState;
use crate::render::Desired;
use crate::render::mover::{Place, Task};

const MOST_FAILURES: u32 = 3;

fn new_request(backup: &BackupView) -> Option<&str> {
    let handled = backup.status.verification.as_ref().map_or("", |it| &it.request);
    backup.meta.annotation(names::VERIFY).filter(|request| !request.is_empty() && *request != handled)
}

pub fn is_running(backup: &BackupView) -> bool {
    backup.status.verification.as_ref().is_some_and(|it| it.phase == VerificationPhase::Running)
}

/// The one whose turn it is, since a scratch node is as large as a real one.
pub fn next<'a>(all: &[&'a BackupView]) -> Option<&'a BackupView> {
    let running = all.iter().copied().filter(|it| it.status.phase == BackupPhase::Completed && is_running(it));
    running.min_by_key(|it| it.status.verification.as_ref().map(|it| &it.since))
}

/// For a backup that has ended. Returns the status that it is to have.
pub fn plan(
    state: &ClusterState,
    backup: &BackupView,
    next: Option<&BackupView>,
    movers: &mut Movers,
    out: &mut PlanBuilder,
) -> BackupStatus {
    let (mut status, now) = (backup.status.clone(), time::text(state.snapshot.now));
    if let Some(request) = new_request(backup) {
        let begun =
            Verification { request: request.into(), since: now, message: "starting".into(), ..Default::default() };
        return BackupStatus { verification: Some(begun), ..status };
    }
    let Some(verification) = status.verification.as_mut().filter(|_| is_running(backup)) else { return status };
    (verification.phase, verification.message) = match (settings(state, backup), next) {
        (Err(outcome), _) => outcome,
        (_, Some(other)) if other.meta.name != backup.meta.name => {
            (VerificationPhase::Running, format!("waits for the verification of {}", other.meta.name))
        }
        (Ok((desired, store)), _) => go_on(backup, (desired, store), verification, movers, out),
    };
    if verification.phase != VerificationPhase::Running {
        (verification.since, verification.steps) = (now.clone(), Vec::new());
    }
    status.verified_at = match verification.phase {
        VerificationPhase::Passed => Some(now),
        VerificationPhase::Damaged => None,
        _ => status.verified_at,
    };
    status
}

type Outcome = (VerificationPhase, String);

fn settings<'a>(state: &ClusterState<'a>, backup: &BackupView) -> Result<(&'a Desired, &'a Store), Outcome> {
    let (status, cluster) = (&backup.status, &state.snapshot.cluster);
    if status.phase != BackupPhase::Completed {
        return Err((VerificationPhase::Failed, "the backup is not in the bucket".into()));
    }
    if !cluster.spec.backup.as_ref().is_some_and(|it| status.is_in(&it.store)) {
        return Err((VerificationPhase::Failed, format!("spec.backup no longer leads to {}", status.destination)));
    }
    let desired = state.snapshot.desired.as_ref().as_ref().ok();
    if desired.and_then(Desired::backups).is_some_and(|it| it.has_own_seed) {
        return Err((
            VerificationPhase::Failed,
            "the config sets db.hashing.seed, which M3 ignores on a scratch node".into(),
        ));
    }
    let invalid =
        || (VerificationPhase::Running, format!("waits for m3dbcluster/{} to have a valid spec", cluster.name()));
    desired.and_then(|it| Some((it, &it.backups()?.spec.store))).ok_or_else(invalid)
}

fn go_on(
    backup: &BackupView,
    (desired, store): (&Desired, &Store),
    verification: &mut Verification,
    movers: &mut Movers,
    out: &mut PlanBuilder,
) -> Outcome {
    let (nodes, mut series) = (backup.status.nodes, 0_u32);
    let resources = desired.backups().map(|it| &it.spec.scratch_resources);
    for (position, group) in (0..nodes).zip(desired.groups.iter().cycle()) {
        let tasks = &|| Task::verification(store, &backup.meta.name, position as usize).into();
        let attempt =
            Attempt { circumstances: json!([store, resources]), may_start: true, group, place: Place::Scratch, tasks };
        verification.checked_nodes = position;
        let what = json!([backup.meta.uid, verification.request, position]);
        let step = match movers.step(&mut verification.steps, what, Some(attempt), out) {
            Ok(report) => {
                series = series.saturating_add(report.series);
                continue;
            }
            Err(step) => step,
        };
        let phase = match step.problem.as_ref().map(|it| it.kind) {
            Some(ProblemKind::Damaged) => VerificationPhase::Damaged,
            Some(ProblemKind::Refused) => VerificationPhase::Failed,
            Some(_) if step.failures >= MOST_FAILURES => VerificationPhase::Failed,
            _ => VerificationPhase::Running,
        };
        return (phase, format!("restoring node {} of {nodes}{}", position + 1, step.remark()));
    }
    verification.checked_nodes = nodes;
    (VerificationPhase::Passed, format!("every digest matches, and so do {series} sample series on the scratch node"))
}

pub fn abandoned(state: &ClusterState, status: &BackupStatus, why: &str) -> BackupStatus {
    let (phase, since) = (VerificationPhase::Failed, time::text(state.snapshot.now));
    let end = |it| Verification { phase, message: why.into(), since, steps: Vec::new(), ..it };
    BackupStatus { verification: status.verification.clone().map(end), ..status.clone() }
}
