//! Making M3DBBackups and asking for verifications on time, and deleting the resources that have served.

use k8s_openapi::jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde_json::json;

use crate::api::schedule::Schedule;
use crate::api::{BackupPhase, BackupsStatus, ScheduleStatus, names, time};
use crate::plan::input::BackupView;
use crate::plan::output::{Action, Kind, Object, PlanBuilder, Purpose, delete};
use crate::plan::state::ClusterState;
use crate::render::metadata::MarkChanges;
use crate::render::{digest, mover};

const FAILURES_KEPT: usize = 3;
const BY_SCHEDULE: &str = "scheduled at ";
const CANNOT_BE_MADE: &str = "The scheduled M3DBBackup cannot be made";
const MINUTE: &str = "%Y%m%d-%H%M";

/// By the operator's clock, as the API server's may be behind and would leave that minute due.
fn minute_of(name: &str) -> Option<i64> {
    let minute = DateTime::strptime(MINUTE, name.get(name.len().checked_sub("20270102-0300".len())?..)?).ok()?;
    Some(TimeZone::UTC.to_timestamp(minute).ok()?.as_second())
}

fn is_scheduled(state: &ClusterState, backup: &BackupView) -> bool {
    backup.meta.owner.as_deref() == Some(state.snapshot.cluster.uid())
}

/// By what a later backup in the same place has reported.
pub fn is_pruned(backup: &BackupView, all: &[&BackupView]) -> bool {
    let (status, recorded) = (&backup.status, backup.status.time.as_deref().and_then(time::seconds));
    let is_later = |it: &&&BackupView| {
        let other = &it.status;
        other.phase == BackupPhase::Completed
            && other.time > status.time
            && (&other.destination, &other.endpoint) == (&status.destination, &status.endpoint)
    };
    let mut reports = all.iter().filter(is_later).flat_map(|it| &it.status.steps).map(|step| &step.report);
    status.phase == BackupPhase::Completed
        && reports.any(|it| recorded < Some(it.time) && !it.spared.contains(&backup.meta.name))
}

/// Returns the part of status that says how far the schedules have come.
pub fn plan(state: &ClusterState, all: &[&BackupView], out: &mut PlanBuilder) -> Option<BackupsStatus> {
    let (cluster, now) = (&state.snapshot.cluster, state.snapshot.now);
    tidy(state, all, out);
    let spec = cluster.spec.backup.as_ref()?;
    let stored = cluster.status.as_ref().and_then(|it| it.backup.clone()).unwrap_or_default();
    let mut made = all.iter().filter(|it| is_scheduled(state, it)).filter_map(|it| minute_of(&it.meta.name));
    let mut asked = all
        .iter()
        .filter_map(|it| it.meta.annotation(names::VERIFY)?.strip_prefix(BY_SCHEDULE).and_then(time::seconds));
    let advanced = |stored: &ScheduleStatus, schedule: &str, times: &mut dyn Iterator<Item = i64>| {
        let settings = digest(json!([spec.store.destination, schedule, spec.time_zone]));
        let since = if stored.settings == settings { stored.since } else { now };
        ScheduleStatus { settings, since, acted_at: times.filter(|at| *at <= now).fold(stored.acted_at, i64::max) }
    };
    let mut status = BackupsStatus {
        schedule: advanced(&stored.schedule, &spec.schedule, &mut made),
        verify_schedule: advanced(&stored.verify_schedule, &spec.verify_schedule, &mut asked),
        ..Default::default()
    };
    let Some(wanted) = state.snapshot.desired.iter().find_map(|it| it.backups()) else { return Some(status) };
    // Times that were missed, or that fell into a run, come to one more run.
    let mut is_due = |schedule: Option<&Schedule>, come: &ScheduleStatus| {
        let next = schedule.and_then(|it| it.after(come.acted_at.max(come.since)));
        next.filter(|next| *next > now).into_iter().for_each(|next| out.wake_at(next));
        next.is_some_and(|next| next <= now)
    };
    let backs_up = is_due(wanted.schedule.as_ref(), &status.schedule)
        && !cluster.spec.hibernate
        && all.iter().all(|it| it.status.has_ended());
    let verifies = is_due(wanted.verify_schedule.as_ref(), &status.verify_schedule);
    if backs_up {
        let minute = Timestamp::from_second(now).unwrap_or_default().strftime(MINUTE);
        let name = format!("{}-{minute}", cluster.name());
        let action = Action::Create(Object::OfTier(Kind::Backup, mover::request(cluster, &name)));
        // Each minute has another name, which has not been refused yet.
        let earlier = Some(stored.problem).filter(|it| it.starts_with(CANNOT_BE_MADE));
        let refusal = state.refusal(&action).map(|it| format!("{CANNOT_BE_MADE}: {}", it.message));
        status.problem = earlier.or(refusal).unwrap_or_default();
        match all.iter().any(|it| it.meta.name == name) {
            true => out.wake_at(now - now % 60 + 60),
            false => out.act(action),
        }
    }
    let is_ours =
        |it: &&&BackupView| it.status.phase == BackupPhase::Completed && it.status.cluster_uid == cluster.uid();
    if let Some(latest) = all.iter().rfind(is_ours).filter(|_| verifies && super::verification::next(all).is_none()) {
        let changes =
            MarkChanges::default().annotate(names::VERIFY, Some(&format!("{BY_SCHEDULE}{}", time::text(now))));
        out.mark(Kind::Backup.target(&latest.meta), changes, Purpose::Upkeep, "ask for its verification");
    }
    Some(status)
}

/// Those that a person or a pipeline made are left, or the pipeline would make them again.
fn tidy(state: &ClusterState, all: &[&BackupView], out: &mut PlanBuilder) {
    let ours = |phase| all.iter().rev().filter(move |it| is_scheduled(state, it) && it.status.phase == phase);
    let spent = ours(BackupPhase::Expired).chain(ours(BackupPhase::Failed).skip(FAILURES_KEPT));
    out.act_all(
        spent
            .filter(|it| !it.meta.is_deleting)
            .map(|it| delete(Kind::Backup.target(&it.meta), "it is not in the bucket")),
    );
}
