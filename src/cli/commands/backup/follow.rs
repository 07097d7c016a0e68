//! `backup create` and `backup verify`: asking the operator, and showing its progress.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tokio::time::Instant;

use crate::api::{BackupPhase, BackupStatus, RestoreFrom, VerificationPhase, names};
use crate::cli::act::backup;
use crate::cli::arguments::Patience;
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::output::{self, bar, printable, say, size};
use crate::cli::session::Session;
use crate::clients::Error;
use crate::observe::parse;
use crate::plan::{BackupView, Kind};

const REFRESH: Duration = Duration::from_millis(500);

/// A line of progress, or how it ended.
enum Seen {
    Going(u32, u32, String),
    Ended(Result<String>),
}

pub(super) async fn create(session: &Session, cluster: &str, name: Option<String>, patience: &Patience) -> Result {
    let name = backup::request(session, &*session.cluster(cluster).await?, name).await?;
    say(&format!("m3dbbackup/{name} created"))?;
    let read = |it: &BackupStatus| match it.phase {
        BackupPhase::Pending | BackupPhase::Running => Seen::Going(it.copied_nodes, it.nodes, it.message.clone()),
        BackupPhase::Failed => Seen::Ended(fail(format!("{name} failed: {}", it.message))),
        BackupPhase::Completed | BackupPhase::Expired => Seen::Ended(Ok(format!(
            "{name} {}: {}, of which {} was new. It has every sample from before {}.",
            it.message,
            size(it.bytes.unsigned_abs()),
            size(it.uploaded_bytes.unsigned_abs()),
            it.time.as_deref().unwrap_or_default()
        ))),
    };
    follow(session, &name, patience, read).await
}

pub(super) async fn verify(session: &Session, cluster: &str, name: &str, patience: &Patience) -> Result {
    session.cluster(cluster).await?;
    let ours = session.backups(cluster).await?.into_iter();
    let is_meant = |it: &BackupView| {
        it.meta.name == name || (name == RestoreFrom::LATEST && it.status.phase == BackupPhase::Completed)
    };
    let Some(BackupView { meta, .. }) = ours.filter(is_meant).max_by_key(|it| it.status.time.clone()) else {
        let which = if name == RestoreFrom::LATEST { "that has completed".into() } else { format!("named {name}") };
        return fail(format!("{cluster} has no M3DBBackup {which}"));
    };
    let (name, request) = (&meta.name, Timestamp::now().to_string());
    let patch = kube::api::Patch::Merge(json!({"metadata": {"annotations": {names::VERIFY: request}}}));
    session.scope(Kind::Backup).api.patch(name, &Default::default(), &patch).await?;
    let read = |status: &BackupStatus| match status.verification.as_ref().filter(|it| it.request == request) {
        None => Seen::Going(0, 0, format!("the verification of {name} has not begun")),
        Some(it) => match it.phase {
            VerificationPhase::Running => Seen::Going(it.checked_nodes, status.nodes, it.message.clone()),
            VerificationPhase::Passed => Seen::Ended(Ok(format!("{name} is verified: {}.", it.message))),
            VerificationPhase::Damaged => Seen::Ended(fail(format!("{name} is damaged: {}", it.message))),
            VerificationPhase::Failed => Seen::Ended(fail(format!("{name} could not be verified: {}", it.message))),
        },
    };
    follow(session, name, patience, read).await
}

async fn follow(session: &Session, name: &str, patience: &Patience, read: impl Fn(&BackupStatus) -> Seen) -> Result {
    let (began, mut shown) = (Instant::now(), String::new());
    let (clear, end) = if output::is_terminal() { ("\r\x1b[K", "") } else { ("", "\n") };
    let outcome = loop {
        let line = match session.scope(Kind::Backup).get(name).await.map(|it| it.map(|it| parse::backup(&it).status)) {
            // The CRD gives a message to one that no operator has seen yet, which at first is no news.
            Ok(Some(status)) if status.conditions.is_empty() && began.elapsed() < 10 * REFRESH => shown.clone(),
            Ok(Some(status)) => match read(&status) {
                Seen::Going(_, 0, message) => message,
                Seen::Going(done, all, message) => format!("{} nodes  {message}", bar(done, all)),
                Seen::Ended(outcome) => break outcome,
            },
            Ok(None) => break fail(format!("m3dbbackup/{name} was deleted")),
            Err(Error::Failed(outage)) => outage,
            Err(error) => break Err(error.into()),
        };
        if line != shown {
            output::print(&format!("{clear}{}{end}", printable(&line)))?;
            shown = line;
        }
        if !patience.timeout.is_zero() && began.elapsed() >= patience.timeout {
            break Err(Failure { message: format!("timed out; m3dbbackup/{name} goes on"), code: Failure::TIMED_OUT });
        }
        tokio::time::sleep(REFRESH).await;
    };
    output::print(clear)?;
    say(&printable(&outcome?))
}
