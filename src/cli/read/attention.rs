//! How much a cluster needs a person, why, and what to do. It goes by status alone, so a list needs no other read.

use serde::Serialize;

use super::summary;
use crate::api::{Blocker, Gate, HIBERNATING, M3DBCluster, Remedy, Severity, Status, VolumeUse, condition};
use crate::cli::output;

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Level {
    /// A shard lacks its majority.
    Down,
    Stalled,
    /// It serves, but something is broken, or will be.
    AtRisk,
    /// For an approval, a consent or a promote.
    Waiting,
    Working,
    Ready,
    Hibernating,
}

#[derive(Serialize)]
pub struct Attention {
    pub level: Level,
    pub reason: String,
    pub why: String,
    pub advice: Option<String>,
}

/// These may pass by themselves, and so stall a cluster only at its deadline. Nobody on call wants to wait for that.
const FAULTS: [Gate; 5] =
    [Gate::PodNotBroken, Gate::ImagePullable, Gate::WriteAccepted, Gate::EtcdSecretUsable, Gate::DisksHaveSpace];

impl Attention {
    fn new(level: Level, reason: &str, why: &str, advice: Option<&str>) -> Self {
        Self { level, reason: reason.into(), why: why.into(), advice: advice.map(Into::into) }
    }

    fn for_blocker(level: Level, blocker: &Blocker) -> Self {
        let advice = match blocker.remedy {
            Remedy::Update => Some("Approve the update.".into()),
            // An analysis, or a pause with a duration, has that remedy too, and should seldom be cut short.
            _ if [Gate::Promoted, Gate::NotPaused].iter().any(|it| it.name() == blocker.gate) => {
                Some("Promote it to go on.".into())
            }
            remedy => output::advice(blocker, matches!(remedy, Remedy::Promote | Remedy::Retry)),
        };
        Self::new(level, blocker.reason(), &blocker.message, advice.as_deref())
    }

    pub fn of(cluster: &M3DBCluster) -> Self {
        let none = Status::default();
        let status = cluster.status.as_ref().unwrap_or(&none);
        let first = status.blockers.first();
        let blocked = |level| first.map(|it| Self::for_blocker(level, it));
        let is_stalled = status.is_true(condition::STALLED);
        let is_leaving = cluster.metadata.deletion_timestamp.is_some();
        let is_meant_to_serve = !(status.history.is_empty() || status.waking || cluster.spec.hibernate || is_leaving);
        if status.state == "red" && is_meant_to_serve {
            // A pause sorts before the pods that are down, and is not why they are.
            let pauses = [Gate::Promoted, Gate::NotPaused, Gate::AnalysisConclusive].map(Gate::name);
            let cause = status.blockers.iter().find(|it| !pauses.contains(&it.gate.as_str()));
            let cause = cause
                .map(|it| Self::for_blocker(Level::Down, it))
                .unwrap_or_else(|| Self::new(Level::Down, "NoMajority", "", None));
            return Self { why: format!("{} {}", status.message, cause.why), ..cause };
        }
        if let Some(found) = blocked(Level::Stalled).filter(|_| is_stalled).or_else(|| risk(status)) {
            return found;
        }
        if Some(status.observed_generation) != cluster.metadata.generation {
            let advice = Some("If this lasts, check that the operator runs and watches this namespace.");
            return Self::new(Level::Working, "NotSeen", "The operator has not seen this spec yet.", advice);
        }
        if status.state == HIBERNATING && cluster.spec.hibernate && !is_leaving {
            return Self::new(Level::Hibernating, "Hibernating", &status.message, None);
        }
        let awaited = status.blockers.iter().find(|it| awaits_a_person(it));
        (awaited.map(|it| Self::for_blocker(Level::Waiting, it)).or_else(|| blocked(Level::Working)))
            .unwrap_or_else(|| Self::new(Level::Ready, "Ready", &status.message, None))
    }
}

fn awaits_a_person(blocker: &Blocker) -> bool {
    let is_held =
        |gate: Gate| gate.severity() == Severity::Held && ![Gate::WindowOpen, Gate::NotHibernating].contains(&gate);
    Gate::named(&blocker.gate).is_some_and(is_held)
}

/// A Ready cluster can have these too, but for the first ones.
fn risk(status: &Status) -> Option<Attention> {
    let found = |reason, why: &str, advice| Some(Attention::new(Level::AtRisk, reason, why, advice));
    let is_unknown = status.condition(condition::AVAILABLE).is_some_and(|it| it.status == "Unknown");
    let is_fault = |it: &&Blocker| FAULTS.iter().any(|gate| gate.name() == it.gate);
    if let Some(fault) = status.blockers.iter().find(is_fault).or(status.blockers.first().filter(|_| is_unknown)) {
        return Some(Attention::for_blocker(Level::AtRisk, fault));
    }
    // At a pause nothing is being restarted, so a node that is down has failed.
    let is_paused = status.blockers.first().is_some_and(awaits_a_person) && status.state == "yellow";
    if let Some(fault) = status.blockers.iter().find(|it| is_paused && it.gate == Gate::PodsRunning.name()) {
        return Some(Attention::for_blocker(Level::AtRisk, fault));
    }
    // While the operator works, it mends the indexes itself.
    if let Some(doubt) = summary::doubt(status).filter(|_| !status.is_true(condition::RECONCILING)) {
        return found(&doubt.reason, &format!("Answers may be incomplete. {}", doubt.message), None);
    }
    let fullest = status.groups.iter().flat_map(|it| &it.disk).max_by_key(|it| it.percent);
    if let Some(disk) = fullest.filter(|it| it.percent >= VolumeUse::WARNING_PERCENT) {
        let why = format!("The volume of {} is {}% full.", disk.pod, disk.percent);
        return found("DiskFilling", &why, Some("Grow the volumes, or add nodes."));
    }
    let backups = status.backup.as_ref()?;
    [("BackupFailed", &backups.problem), ("VerificationFailed", &backups.verification_problem)]
        .into_iter()
        .find(|(_, problem)| !problem.is_empty())
        .and_then(|(reason, problem)| found(reason, problem, Some("Correct the cause, and back up again.")))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn judged(change: Value) -> (Level, String) {
        let status = json!({"observedGeneration": 1, "state": "green", "history": [{"number": 1}]});
        let mut cluster = json!({"metadata": {"generation": 1}, "spec": {}, "status": status});
        json_patch::merge(&mut cluster, &change);
        let attention = Attention::of(&serde_json::from_value(cluster).unwrap());
        (attention.level, attention.reason)
    }

    #[test]
    fn nobody_is_told_to_promote_past_an_analysis() {
        let advice = |gate: &str| {
            let blocker = Blocker {
                gate: gate.into(),
                remedy: Remedy::Promote,
                advice: "It goes on by itself.".into(),
                ..Default::default()
            };
            Attention::for_blocker(Level::Working, &blocker).advice.unwrap()
        };
        assert_eq!([advice("AnalysisPassed"), advice("Promoted")], ["It goes on by itself.", "Promote it to go on."]);
    }

    #[test]
    fn each_kind_of_trouble_has_its_level() {
        let gate = |name: &str| json!([{"gate": name}]);
        let both = |first, second| json!([gate(first)[0], gate(second)[0]]);
        let is = |name: &str, truth: &str| json!([{"type": name, "status": truth, "reason": "Why"}]);
        let doubted_at_work = json!([is("AnswersComplete", "False")[0], is("Reconciling", "True")[0]]);
        for (status, level, reason) in [
            (json!({}), Level::Ready, "Ready"),
            (json!({"state": "red", "blockers": gate("PodNotBroken")}), Level::Down, "PodBroken"),
            (json!({"state": "red", "observedGeneration": 0}), Level::Down, "NoMajority"),
            (json!({"state": "red", "history": [], "blockers": gate("PodsRunning")}), Level::Working, "WaitingForPods"),
            (
                json!({"state": "red", "waking": true, "blockers": gate("PodsRunning")}),
                Level::Working,
                "WaitingForPods",
            ),
            (
                json!({"blockers": gate("SpecValid"), "conditions": is("Stalled", "True")}),
                Level::Stalled,
                "InvalidSpec",
            ),
            (json!({"blockers": gate("PodNotBroken")}), Level::AtRisk, "PodBroken"),
            (
                json!({"blockers": gate("TopologyKnown"), "conditions": is("Available", "Unknown")}),
                Level::AtRisk,
                "TopologyUnknown",
            ),
            (json!({"conditions": is("AnswersComplete", "False")}), Level::AtRisk, "Why"),
            (
                json!({"conditions": doubted_at_work, "blockers": gate("IndexesLoaded")}),
                Level::Working,
                "RestartingReceivers",
            ),
            (json!({"groups": [{"disk": {"percent": 79}}]}), Level::Ready, "Ready"),
            (json!({"groups": [{"disk": {"percent": 80}}]}), Level::AtRisk, "DiskFilling"),
            (json!({"backup": {"verificationProblem": "damaged"}}), Level::AtRisk, "VerificationFailed"),
            (json!({"blockers": gate("UpdateApproved")}), Level::Waiting, "UpdatePending"),
            (json!({"blockers": gate("WindowOpen")}), Level::Working, "WaitingForWindow"),
            (json!({"state": "red", "blockers": both("Promoted", "PodsRunning")}), Level::Down, "WaitingForPods"),
            (json!({"state": "yellow", "blockers": both("Promoted", "PodsRunning")}), Level::AtRisk, "WaitingForPods"),
            (json!({"blockers": both("VolumesExpanded", "UpdateApproved")}), Level::Waiting, "UpdatePending"),
            (json!({"state": "red", "blockers": both("NotFrozen", "PodsRunning")}), Level::Down, "Frozen"),
            (json!(null), Level::Working, "NotSeen"),
        ] {
            assert_eq!(judged(json!({"status": status})), (level, reason.into()), "{status}");
        }
        let asleep = json!({"spec": {"hibernate": true}, "status": {"state": "hibernating", "blockers": gate("NotHibernating")}});
        assert_eq!(judged(asleep).0, Level::Hibernating);
    }
}
