//! `update`, `restart`, `reindex`, `pause`, `promote`, `abort` and `retry`.

use super::wait::Follower;
use crate::api::Steering;
use crate::cli::act::steer::{self, Prepared};
use crate::cli::arguments::Patience;
use crate::cli::failure::{Result, fail};
use crate::cli::output::say;
use crate::cli::session::Session;

/// Returns its effect.
async fn make(session: &Session, prepare: impl AsyncFn() -> Result<Prepared>) -> Result<String> {
    loop {
        let request = prepare().await?;
        if request.make(session).await? {
            return Ok(request.effect);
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

pub(super) async fn update(session: &Session, name: &str, parallel: Option<u32>) -> Result {
    if steer::approve(session, name, parallel, None).await? {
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
    let what = if steer::approve(session, name, parallel, None).await? {
        "update approved"
    } else {
        "no update waits for approval"
    };
    say(&format!("m3dbcluster/{name}: {what}"))?;
    Follower::new(session.clone(), &session.object(name).await?).follow(patience).await
}

pub(super) async fn restart(session: &Session, name: &str) -> Result {
    say_done(session, name, &make(session, async || steer::restart(session, name).await).await?).await
}

pub(super) async fn reindex(session: &Session, name: &str) -> Result {
    say_done(session, name, &make(session, async || steer::reindex(session, name).await).await?).await
}

pub(super) async fn pause(session: &Session, name: &str) -> Result {
    let effect = make(session, async || steer::pause(session, name).await).await?;
    say(&format!("m3dbcluster/{name}: {effect}\nGo on with: {}", session.command("promote", name)))
}

pub(super) async fn request(session: &Session, name: &str, request: Steering) -> Result {
    let effect = make(session, async || steer::steering(session, name, request).await).await?;
    if request != Steering::Abort {
        return say_done(session, name, &effect).await;
    }
    // `wait` would fail at once, since the spec is not what runs.
    say(&format!("m3dbcluster/{name}: {effect}\nFollow it with: {} --watch", session.command("status", name)))
}
