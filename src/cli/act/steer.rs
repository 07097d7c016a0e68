//! The requests that steer a rollout. The operator drops one that does not apply, so each checks first, and says why.

use k8s_openapi::jiff::Timestamp;
use kube::api::{DynamicObject, Patch, PatchParams};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::settle::{OPERATOR_LAG, require_unfrozen, require_valid, settled};
use crate::api::{Phase, Steering, condition, last_completed, names};
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::progress::POLL;
use crate::cli::session::Session;
use crate::cli::verdict::Sight;
use crate::plan::Kind;

/// A request that applies, and has not been made yet.
pub struct Prepared {
    /// What it was judged by.
    pub sight: Sight,
    /// What to say once it is made.
    pub effect: String,
    patch: Value,
}

impl Prepared {
    fn annotating(sight: Sight, key: &str, value: &str, effect: impl Into<String>) -> Self {
        Self { sight, effect: effect.into(), patch: json!({"metadata": {"annotations": {key: value}}}) }
    }

    /// For a request that could mean something else once the cluster has moved on.
    fn unless_changed(mut self) -> Self {
        self.patch["metadata"]["resourceVersion"] = json!(self.sight.cluster.metadata.resource_version);
        self
    }

    async fn send(&self, session: &Session, patch: &Value, params: PatchParams) -> kube::Result<DynamicObject> {
        session.scope(Kind::Cluster).api.patch(self.sight.cluster.name(), &params, &Patch::Merge(patch)).await
    }

    /// The cluster as the API server would store it.
    pub async fn rehearse(&self, session: &Session) -> Result<DynamicObject> {
        let mut patch = self.patch.clone();
        json_patch::merge(&mut patch, &json!({"metadata": {"resourceVersion": null}}));
        Ok(self.send(session, &patch, PatchParams::default().dry_run()).await?)
    }

    /// Returns false if the cluster has changed meanwhile, so that it must be prepared again.
    pub async fn make(&self, session: &Session) -> Result<bool> {
        match self.send(session, &self.patch, PatchParams::default()).await {
            Err(kube::Error::Api(status)) if status.code == 409 => Ok(false),
            outcome => Ok(outcome.map(|_| true)?),
        }
    }
}

/// `None` if no update waits. An approval would then go to the next edit.
pub async fn approval(session: &Session, name: &str, parallel: Option<u32>) -> Result<Option<Prepared>> {
    let (key, value) =
        parallel.map_or((names::UPDATE, "enabled".into()), |it| (names::PARALLEL_UPDATE, it.to_string()));
    let sight = settled(session, name).await?;
    require_valid(&sight)?;
    Ok(sight.needs_approval().then(|| Prepared::annotating(sight, key, &value, "update approved").unless_changed()))
}

/// Returns whether an update waited. With a generation, it approves no other.
pub async fn approve(session: &Session, name: &str, parallel: Option<u32>, generation: Option<i64>) -> Result<bool> {
    let is_meant = |it: &Prepared| generation.is_none() || it.sight.cluster.metadata.generation == generation;
    while let Some(approval) = approval(session, name, parallel).await?.filter(is_meant) {
        if approval.make(session).await? {
            return Ok(true);
        }
    }
    Ok(false)
}

pub async fn restart(session: &Session, name: &str) -> Result<Prepared> {
    let sight = session.look(name).await?;
    require_unfrozen(&sight)?;
    // The next second, so that a pod created in this one restarts too.
    let at = Timestamp::from_second(session.now().await? + 1)?.to_string();
    let effect = format!("every pod from before {at} restarts, one group at a time");
    Ok(Prepared { sight, effect, patch: json!({"spec": {"rollout": {"restartAt": at}}}) })
}

pub async fn reindex(session: &Session, name: &str) -> Result<Prepared> {
    let sight = settled(session, name).await?;
    require_valid(&sight)?;
    // Such an operator would leave the request standing, to be acted on at its upgrade.
    if sight.status().condition(condition::ANSWERS_COMPLETE).is_none() {
        return fail("this operator cannot rebuild indexes; upgrade it first");
    }
    let request = Timestamp::from_second(session.now().await?)?.to_string();
    let effect = "every node restarts and rebuilds its index, one group at a time";
    Ok(Prepared::annotating(sight, names::REINDEX, &request, effect).unless_changed())
}

pub async fn pause(session: &Session, name: &str) -> Result<Prepared> {
    let mut sight = session.look(name).await?;
    // A request that is still to be taken would lift the pause.
    if sight.is_being_steered() {
        sight = settled(session, name).await?;
    }
    Ok(Prepared::annotating(sight, names::PAUSED, "true", "paused; no further pod is updated or restarted"))
}

pub async fn steering(session: &Session, name: &str, request: Steering) -> Result<Prepared> {
    let began = Instant::now();
    let sight = loop {
        let sight = settled(session, name).await?;
        require_valid(&sight)?;
        if !sight.is_starting() || began.elapsed() >= OPERATOR_LAG {
            break sight;
        }
        sleep(POLL).await;
    };
    if sight.cluster.spec.hibernate && sight.status().requests.is_empty() {
        return fail(format!("{name} hibernates, and takes no request; set spec.hibernate to false first"));
    }
    let effect = effect(session, &sight, request)?;
    if let Some(entry) = last_completed(&sight.status().history).filter(|_| request == Steering::Abort) {
        let hint = format!("to hold the rollout, run: {}", session.command("pause", name));
        let refuse = |it: Failure| Failure::new(format!("cannot roll back: {}; {hint}", it.message));
        session.revision(name, &entry.revision).await.map_err(refuse)?;
    }
    Ok(Prepared::annotating(sight, names::ROLLOUT, request.name(), effect).unless_changed())
}

/// What the request will do, or why it would do nothing.
fn effect(session: &Session, sight: &Sight, request: Steering) -> Result<String> {
    let (name, status) = (sight.cluster.name(), sight.status());
    let command = |verb| session.command(verb, name);
    let is_promotion = matches!(request, Steering::Promote | Steering::PromoteAll);
    if sight.is_paused() && (request == Steering::Promote || (is_promotion && status.rollout.is_none())) {
        return Ok("no longer paused".into());
    }
    let Some(rollout) = &status.rollout else {
        return match request {
            _ if sight.needs_approval() => {
                fail(format!("no rollout has begun; approve it with: {}", command("update")))
            }
            Steering::Abort => fail(format!("no rollout is under way; to go back, run: {}", command("undo"))),
            _ => fail(format!("{name} has no rollout to {}", if is_promotion { "promote" } else { "retry" })),
        };
    };
    let policy = sight.cluster.spec.rollout();
    let position = format!("step {} of {}", rollout.step.saturating_add(1), rollout.steps);
    // Only the operator knows the limits of an analysis that is kept in a ConfigMap.
    if !request.applies_to(rollout, policy)
        && status.requests.iter().all(|it| it != request.name() || sight.is_paused())
    {
        return match (request, rollout.current_step(policy)) {
            (Steering::Retry, _) => fail("the rollout has not failed, so there is nothing to retry"),
            _ if rollout.phase.is_rollback() => {
                fail(format!("the rollout was called off; correct the spec, or run: {}", command("retry")))
            }
            (Steering::PromoteAll, _) if sight.is_paused() => Ok("no longer paused".into()),
            _ if rollout.phase == Phase::Failed => {
                fail(format!("the rollout failed; take it up with: {}", command("retry")))
            }
            (_, Some(_)) => {
                fail(format!("the rollout is restarting pods at {position}, not pausing; --full skips all steps"))
            }
            (_, None) => fail("the rollout has no step left to skip"),
        };
    }
    Ok(match (request, last_completed(&status.history).filter(|it| it.revision != rollout.revision)) {
        (Steering::Retry, _) => format!("trying revision {} again", rollout.revision),
        (Steering::Abort, _) if rollout.revision.is_empty() => {
            let pause = command("pause");
            return fail(format!("a restart cannot be rolled back; remove spec.rollout.restartAt, or run: {pause}"));
        }
        (Steering::Abort, Some(entry)) => {
            format!("aborted; the pods return to revision {} ({}), and the spec stays", entry.revision, entry.image)
        }
        (Steering::Abort, None) => "aborted; there is no earlier revision, so the pods stay as they are".into(),
        (Steering::Promote, _) if status.blockers.iter().any(|it| it.object == "spec.rollout.analysis") => {
            "promoted past the analysis in the background".into()
        }
        (Steering::Promote, _) => format!("promoted past {position}"),
        (Steering::PromoteAll, _) => "promoted past all remaining steps".into(),
    })
}
