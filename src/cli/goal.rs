//! What `wait --for` waits for.

use super::verdict::{Sight, Verdict};
use crate::api::{Gate, Phase};

#[derive(Clone, Debug, PartialEq)]
pub enum Goal {
    Ready,
    /// One that waits for a promote.
    Pause,
    Rollback,
    Group(String),
}

impl Goal {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        match (text, text.strip_prefix("group=")) {
            ("ready", _) => Ok(Self::Ready),
            ("pause", _) => Ok(Self::Pause),
            ("rollback", _) => Ok(Self::Rollback),
            (_, Some(name)) if !name.is_empty() => Ok(Self::Group(name.into())),
            _ => Err("give ready, pause, rollback or group=NAME"),
        }
    }

    /// What to say of a cluster that cannot reach it, and of one that has not in time.
    pub fn misses(&self) -> (String, String) {
        match self {
            Self::Ready => ("cannot become ready".into(), "is not ready".into()),
            Self::Pause => ("will not pause".into(), "has not paused".into()),
            Self::Rollback => ("will not be rolled back".into(), "has not been rolled back".into()),
            Self::Group(name) => (format!("cannot finish group {name}"), format!("has not finished group {name}")),
        }
    }

    /// How it has been reached, or else how things stand. `restart_at` is that of the spec, if its time has come.
    pub fn judge(&self, sight: &Sight, restart_at: Option<i64>) -> Result<String, Verdict> {
        let (status, verdict) = (sight.status(), sight.verdict(restart_at));
        let is_believed = sight.is_observed()
            && sight.cluster.metadata.deletion_timestamp.is_none()
            && !(sight.has_approval() || sight.is_being_steered())
            && sight.blocker(Gate::SpecValid).or(sight.blocker(Gate::NotFrozen)).is_none();
        let phase = status.rollout.as_ref().filter(|_| is_believed).map(|it| it.phase);
        match (self, verdict) {
            (Self::Ready, Verdict::Ready) => Ok(format!("ready, with {} nodes healthy", status.nodes)),
            (Self::Ready, Verdict::Hibernating) => Ok("hibernating".into()),
            (Self::Pause, Verdict::Paused(what)) => Ok(what),
            (Self::Rollback, _) if phase == Some(Phase::RolledBack) => Ok("rolled back".into()),
            // What fails a deploy is what leads to a rollback.
            (Self::Rollback, Verdict::Failed(why)) if phase.is_some_and(|it| it != Phase::Failed) => {
                Err(Verdict::Waiting(why))
            }
            // In a rollback, status holds the pods against the earlier revision.
            (Self::Group(name), _)
                if is_believed && !phase.is_some_and(Phase::has_failed) && is_finished(sight, name, restart_at) =>
            {
                Ok(format!("group {name} matches the spec"))
            }
            (Self::Group(name), _) if sight.cluster.spec.isolation_groups.iter().all(|it| it.name != *name) => {
                let names: Vec<_> = sight.cluster.spec.isolation_groups.iter().map(|it| it.name.as_str()).collect();
                Err(Verdict::Failed(format!("it has only the groups {}", names.join(", "))))
            }
            (Self::Group(_), Verdict::Ready) => Err(Verdict::Waiting("its turn is ending".into())),
            (_, Verdict::Ready) => Err(Verdict::Failed("it is ready, and no rollout is under way".into())),
            (_, Verdict::Hibernating) => Err(Verdict::Failed("it hibernates".into())),
            (_, verdict) => Err(verdict),
        }
    }
}

fn is_finished(sight: &Sight, name: &str, restart_at: Option<i64>) -> bool {
    let Some(group) = sight.status().groups.iter().find(|it| it.name == name) else { return false };
    let pods: Vec<_> = sight.pods.iter().filter(|pod| pod.meta.group() == Some(name)).collect();
    // After a move its receivers have yet to restart, and until then it has the turn.
    let has_turn = sight.status().turn.as_ref().is_some_and(|turn| turn.group == name);
    [group.members, group.healthy, pods.len() as u32] == [group.desired; 3]
        && group.moving_shards == 0
        && !has_turn
        && pods.iter().all(|pod| pod.is_ready && !pod.meta.is_deleting && sight.is_current(pod))
        && sight.unbegun_request(&pods, restart_at).is_none()
}
