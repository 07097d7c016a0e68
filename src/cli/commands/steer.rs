//! `update`, `restart`, `reindex`, `pause`, `promote`, `abort` and `retry`. The operator drops a request that does not
//! apply, so each checks first, and says why.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::wait::{Follower, lags_behind_config};
use crate::api::{Gate, Phase, Steering, condition, last_completed, names};
use crate::cli::arguments::Patience;
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::output::say;
use crate::cli::progress::POLL;
use crate::cli::session::Session;
use crate::cli::verdict::Sight;
use crate::plan::Kind;

const OPERATOR_LAG: Duration = Duration::from_secs(30);

/// A look at the cluster once status has caught up with its spec, its config and earlier requests.
pub(super) async fn settled(session: &Session, name: &str) -> Result<Sight> {
    let began = Instant::now();
    loop {
        let sight = session.look(name).await?;
        if sight.cluster.spec.frozen {
            return fail(format!("{name} is frozen; set spec.frozen to false first"));
        }
        let is_late = began.elapsed() > OPERATOR_LAG;
        let is_seen = sight.is_observed() && (!sight.is_being_steered() || sight.blocker(Gate::SpecValid).is_some());
        if is_seen && (is_late || !lags_behind_config(session, &sight).await?) {
            return Ok(sight);
        }
        if is_late {
            return fail(format!("the operator has not caught up with {name}; does it run, and watch this namespace?"));
        }
        sleep(POLL).await;
    }
}

pub(super) fn require_valid(sight: &Sight) -> Result {
    // A mistake in a part that the nodes do not depend on leaves the spec its revision.
    sight
        .blocker(Gate::SpecValid)
        .filter(|_| sight.status().revision.is_empty())
        .map_or(Ok(()), |blocker| fail(format!("the spec is not valid: {}", blocker.message)))
}

/// Returns whether an update waited. Otherwise none is given, since it would approve the next edit.
pub(super) async fn approve(session: &Session, name: &str, parallel: Option<u32>) -> Result<bool> {
    approve_if(session, name, parallel, |_| true).await
}

pub(super) async fn approve_if(
    session: &Session,
    name: &str,
    parallel: Option<u32>,
    is_ours: impl Fn(&Sight) -> bool,
) -> Result<bool> {
    let (key, value) =
        parallel.map_or((names::UPDATE, "enabled".into()), |it| (names::PARALLEL_UPDATE, it.to_string()));
    loop {
        let sight = settled(session, name).await?;
        require_valid(&sight)?;
        if !sight.needs_approval() || !is_ours(&sight) {
            return Ok(false);
        }
        if session.annotate(&sight.cluster, key, &value).await? {
            return Ok(true);
        }
    }
}

pub(super) async fn say_done(session: &Session, name: &str, what: &str) -> Result {
    say(&format!("m3dbcluster/{name}: {what}"))?;
    match session.look(name).await.is_ok_and(|sight| sight.is_paused() && !sight.is_being_steered()) {
        true => say(&format!("It is paused. Go on with: {}", session.command("promote", name))),
        false => say(&format!("Follow it with: {}", session.command("wait", name))),
    }
}

async fn merge(session: &Session, name: &str, patch: Value) -> Result {
    session.scope(Kind::Cluster).api.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?;
    Ok(())
}

pub(super) async fn update(session: &Session, name: &str, parallel: Option<u32>) -> Result {
    if approve(session, name, parallel).await? {
        return say_done(session, name, "update approved").await;
    }
    match &session.look(name).await?.status().rollout {
        Some(rollout) if rollout.phase.has_failed() => {
            fail(format!("the rollout failed; correct the spec, or run: {}", session.command("retry", name)))
        }
        _ => say(&format!("m3dbcluster/{name}: no update waits for approval")),
    }
}

/// One without an update must be ready too: it may be the one that an earlier run stopped at.
pub(super) async fn update_and_wait(
    session: &Session,
    name: &str,
    parallel: Option<u32>,
    patience: &Patience,
) -> Result {
    if session.cluster(name).await?.spec.hibernate {
        return say(&format!("m3dbcluster/{name}: left out, since it hibernates"));
    }
    let what = if approve(session, name, parallel).await? { "update approved" } else { "no update waits for approval" };
    say(&format!("m3dbcluster/{name}: {what}"))?;
    Follower::new(session.clone(), &session.object(name).await?).follow(patience).await
}

pub(super) async fn restart(session: &Session, name: &str) -> Result {
    if session.cluster(name).await?.spec.frozen {
        return fail(format!("{name} is frozen; set spec.frozen to false first"));
    }
    // The next second, so that a pod created in this one restarts too.
    let at = Timestamp::from_second(session.now().await? + 1)?.to_string();
    merge(session, name, json!({"spec": {"rollout": {"restartAt": at}}})).await?;
    say_done(session, name, &format!("every pod from before {at} restarts, one group at a time")).await
}

pub(super) async fn reindex(session: &Session, name: &str) -> Result {
    loop {
        let sight = settled(session, name).await?;
        require_valid(&sight)?;
        // Such an operator would leave the request standing, to be acted on at its upgrade.
        if sight.status().condition(condition::ANSWERS_COMPLETE).is_none() {
            return fail("this operator cannot rebuild indexes; upgrade it first");
        }
        let request = Timestamp::from_second(session.now().await?)?.to_string();
        if session.annotate(&sight.cluster, names::REINDEX, &request).await? {
            return say_done(session, name, "every node restarts and rebuilds its index, one group at a time").await;
        }
    }
}

pub(super) async fn pause(session: &Session, name: &str) -> Result {
    // A request that is still to be taken would lift the pause.
    if session.look(name).await?.is_being_steered() {
        settled(session, name).await?;
    }
    merge(session, name, json!({"metadata": {"annotations": {names::PAUSED: "true"}}})).await?;
    say(&format!("m3dbcluster/{name}: paused; no further pod is updated or restarted"))?;
    say(&format!("Go on with: {}", session.command("promote", name)))
}

pub(super) async fn request(session: &Session, name: &str, request: Steering) -> Result {
    let began = Instant::now();
    loop {
        let sight = settled(session, name).await?;
        require_valid(&sight)?;
        if sight.is_starting() && began.elapsed() < OPERATOR_LAG {
            sleep(POLL).await;
            continue;
        }
        if sight.cluster.spec.hibernate && sight.status().requests.is_empty() {
            return fail(format!("{name} hibernates, and takes no request; set spec.hibernate to false first"));
        }
        let effect = effect(session, &sight, request)?;
        if let Some(entry) = last_completed(&sight.status().history).filter(|_| request == Steering::Abort) {
            let hint = format!("to hold the rollout, run: {}", session.command("pause", name));
            let refuse = |it: Failure| Failure::new(format!("cannot roll back: {}; {hint}", it.message));
            session.revision(name, &entry.revision).await.map_err(refuse)?;
        }
        if session.annotate(&sight.cluster, names::ROLLOUT, request.name()).await? {
            if request != Steering::Abort {
                return say_done(session, name, &effect).await;
            }
            // `wait` would fail at once, since the spec is not what runs.
            let watch = session.command("status", name);
            return say(&format!("m3dbcluster/{name}: {effect}\nFollow it with: {watch} --watch"));
        }
    }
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
