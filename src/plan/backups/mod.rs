//! Backups, verifications and restores. Movers do the work, and status has what they have reported, so all of it
//! survives the operator. Only a restore holds Ready, and nothing here takes the turn.

mod handover;
mod movers;
mod report;
mod restore;
mod run;
mod schedule;
mod verification;

use crate::api::{BackupPhase, BackupsStatus, RestoreStatus};
use crate::plan::input::BackupView;
use crate::plan::output::PlanBuilder;
use crate::plan::state::ClusterState;
use movers::Movers;
pub use restore::comes_first;

/// Returns the two parts of the cluster's status.
pub fn plan(state: &ClusterState, out: &mut PlanBuilder) -> (Option<BackupsStatus>, Option<RestoreStatus>) {
    if state.snapshot.imagines_tiers {
        return (None, None);
    }
    let mut runs: Vec<&BackupView> = state.snapshot.objects.backups.runs.iter().map(AsRef::as_ref).collect();
    runs.sort_by_key(|it| (it.meta.created, &it.meta.name));
    let mut movers = Movers::new(state);
    let restore = restore::plan(state, &mut movers, out);
    let running =
        runs.iter().filter(|it| !it.status.has_ended()).min_by_key(|it| it.status.phase != BackupPhase::Running);
    let verified = verification::next(&runs);
    for backup in &runs {
        let status = match backup.status.phase {
            BackupPhase::Pending | BackupPhase::Running => {
                run::plan(state, backup, running.copied(), &runs, &mut movers, out)
            }
            _ if schedule::is_pruned(backup, &runs) => report::expired(backup),
            _ => verification::plan(state, backup, verified, &mut movers, out),
        };
        report::write(state, backup, status, out);
    }
    movers.finish(out);
    let status = schedule::plan(state, &runs, out).map(|cursors| report::summary(state, &runs, cursors, out));
    (status, restore)
}

/// For a cluster that is being deleted, which can take long.
pub fn abandon(state: &ClusterState, out: &mut PlanBuilder) {
    for backup in &state.snapshot.objects.backups.runs {
        if !backup.status.has_ended() {
            report::write(state, backup, run::failed(state, &backup.status, run::CLUSTER_GONE), out);
        } else if verification::is_running(backup) {
            report::write(state, backup, verification::abandoned(state, &backup.status, run::CLUSTER_GONE), out);
        }
    }
    Movers::new(state).finish(out);
}
