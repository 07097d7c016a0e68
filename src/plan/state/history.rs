//! A tier's list of revisions.

use super::cluster::ClusterState;
use crate::api::{HistoryEntry, Outcome, last_completed, time};

/// The last that completed stays, however old.
pub fn prune(state: &ClusterState, history: &mut Vec<HistoryEntry>) {
    while history.len() > state.snapshot.cluster.spec.rollout().history_limit().max(2) {
        let is_rollback_target = last_completed(history).is_some_and(|entry| entry.number == history[0].number);
        history.remove(usize::from(is_rollback_target));
    }
}

/// Later trouble is no evidence against a revision that has completed.
pub fn note(state: &ClusterState, history: &mut Vec<HistoryEntry>, revision: &str, image: &str, outcome: Outcome) {
    match history.last_mut() {
        Some(last) if last.revision == revision && last.outcome == Outcome::Completed => {}
        Some(last) if last.revision == revision => last.outcome = outcome,
        last => {
            let number = last.map_or(1, |last| last.number.saturating_add(1));
            let (revision, image) = (revision.into(), image.into());
            history.push(HistoryEntry { number, revision, image, time: time::text(state.snapshot.now), outcome });
            prune(state, history);
        }
    }
}

pub fn supersede(history: &mut [HistoryEntry]) {
    let unfinished = history.last_mut().filter(|last| last.outcome == Outcome::InProgress);
    unfinished.into_iter().for_each(|last| last.outcome = Outcome::Superseded);
}
