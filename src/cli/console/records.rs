//! What has happened to a cluster: its revisions, backups, events and logs.

use std::cmp::Reverse;
use std::sync::Arc;

use kube::api::DynamicObject;
use serde_json::{Value, json};

use crate::api::{BackupPhase, Outcome, Tier, VerificationPhase, names};
use crate::cli::diff::Change;
use crate::cli::failure::{Result, fail};
use crate::cli::output::{Tone, age, printable, size};
use crate::cli::read::history::{Revision, revisions};
use crate::cli::read::summary::describe_event;
use crate::cli::session::{Session, event_time};
use crate::observe::parse;
use crate::plan::{BackupView, Kind};

const MOST_ROWS: usize = 20;
const LOG_LINES: i64 = 500;

pub async fn history(session: &Session, name: &str) -> Result<Value> {
    let cluster = session.cluster(name).await?;
    let Some(status) = &cluster.status else { return Ok(json!([])) };
    let mut tiers = vec![(Tier::Nodes, &status.history, &status.revision)];
    tiers.extend(status.coordinators.as_ref().map(|it| (Tier::Coordinators, &it.history, &it.revision)));
    let mut rows = Vec::new();
    for (tier, history, current) in tiers {
        let found = revisions(session, name, tier, history, current).await;
        rows.extend(found.into_iter().rev().map(|Revision { entry, tone, is_of_spec, changes }| {
            json!({
                "tier": tier,
                "number": entry.number,
                "revision": entry.revision,
                "image": entry.image,
                "time": entry.time,
                "outcome": (tone, entry.outcome),
                "isOfSpec": is_of_spec,
                "canReturn": entry.outcome == Outcome::Completed && entry.revision != *current,
                "changes": changes.map(|all| Vec::from_iter(all.iter().flat_map(Change::lines))),
            })
        }));
    }
    Ok(rows.into())
}

/// Newest first, or why they cannot be shown.
fn table<T>(rows: Result<Vec<T>, String>, time: impl Fn(&T) -> i64, row: impl Fn(&T) -> Value) -> Value {
    let problem = rows.as_ref().err().cloned();
    let mut rows = rows.unwrap_or_default();
    rows.sort_by_cached_key(|it| Reverse(time(it)));
    json!({"rows": Value::from_iter(rows.iter().take(MOST_ROWS).map(row)), "total": rows.len(), "problem": problem})
}

pub fn backups(all: Result<Vec<BackupView>, String>) -> Value {
    let row = |BackupView { meta, status }: &BackupView| {
        let tone = match status.phase {
            BackupPhase::Pending | BackupPhase::Running => Tone::Busy,
            BackupPhase::Completed => Tone::Good,
            BackupPhase::Failed => Tone::Bad,
            BackupPhase::Expired => Tone::Dim,
        };
        let verification =
            status.verification.as_ref().map_or((Tone::Dim, "not verified".into()), |it| match it.phase {
                VerificationPhase::Running => (Tone::Busy, it.message.clone()),
                VerificationPhase::Passed => (Tone::Good, "verified".into()),
                VerificationPhase::Damaged => (Tone::Bad, format!("damaged: {}", it.message)),
                VerificationPhase::Failed => (Tone::Bad, format!("not verified: {}", it.message)),
            });
        let plain = |text: String| (Tone::Plain, text);
        let (name, bytes) = (plain(meta.name.clone()), plain(size(status.bytes.unsigned_abs())));
        json!([name, plain(format!("{} ago", age(meta.created))), (tone, &status.message), bytes, verification])
    };
    table(all, |it| it.meta.created, row)
}

pub fn events(all: Result<Vec<Arc<DynamicObject>>, String>) -> Value {
    table(all, |it| event_time(it), |it| json!(describe_event(it)))
}

pub async fn log(session: &Session, cluster: &str, pod: &str, previous: bool) -> Result<String> {
    let found = session.scope(Kind::Pod).get(pod).await?.as_ref().map(parse::pod);
    let Some(found) =
        found.filter(|it| it.meta.marks.labels.get(names::CLUSTER).map(Tier::cluster_of) == Some(cluster))
    else {
        return fail(format!("{cluster} has no pod {pod} just now"));
    };
    Ok(printable(&session.try_log(pod, found.meta.container(), LOG_LINES, previous).await?))
}
