//! `backup list` and `backup delete`.

use serde_json::json;

use super::source::Reached;
use crate::api::time;
use crate::bucket::catalog::{self, Entry};
use crate::cli::confirm;
use crate::cli::failure::{Result, fail};
use crate::cli::output::{self, Cell, Format, Tone, age, plain, say, size};
use crate::observe::parse;
use crate::plan::Kind;

fn state(entry: &Entry) -> Cell {
    match (&entry.manifest, &entry.verdict) {
        (Err(problem), _) => (Tone::Bad, format!("unreadable: {problem}")),
        (_, Some(verdict)) => match &verdict.damage {
            Some(damage) => (Tone::Bad, format!("damaged: {damage}")),
            None => (Tone::Good, format!("verified {} ago", age(verdict.time))),
        },
        _ => plain("not verified"),
    }
}

pub(super) async fn list(Reached { bucket, .. }: &Reached, format: Option<Format>) -> Result {
    let entries = catalog::list(bucket).await?;
    if let Some(format) = format {
        let item = |entry: &Entry| {
            let manifest = entry.manifest.as_ref().ok();
            json!({
                "name": entry.name,
                "time": time::text(entry.time()),
                "cluster": manifest.map(|it| &it.writer.cluster),
                "nodes": manifest.map(|it| it.contents.nodes.len()),
                "bytes": manifest.map(|it| it.bytes),
                "onlyGroup": manifest.and_then(|it| it.only_group()),
                "verifiedAt": entry.verdict.as_ref().filter(|_| entry.is_verified()).map(|it| time::text(it.time)),
                "problem": (!entry.is_good()).then(|| state(entry).1),
            })
        };
        return output::print(&format.text(&json!({"backups": Vec::from_iter(entries.iter().map(item))}))?);
    }
    if entries.is_empty() {
        return say(&format!("{} has no backups.", bucket.destination()));
    }
    let row = |entry: &Entry| {
        let facts = entry.manifest.as_ref().map(|it| {
            let alone = it.only_group().map(|group| format!(", group {group} alone")).unwrap_or_default();
            [it.writer.cluster.clone(), format!("{}{alone}", it.contents.nodes.len()), size(it.bytes)]
        });
        let first = [entry.name.clone(), time::text(entry.time()), age(entry.time())];
        first.into_iter().chain(facts.unwrap_or_default()).map(plain).chain([state(entry)]).collect()
    };
    output::print(&output::table(
        &["NAME", "TIME", "AGE", "CLUSTER", "NODES", "SIZE", "STATE"],
        entries.iter().map(row).collect(),
    ))
}

pub(super) async fn delete(Reached { bucket, store, session }: &Reached, name: &str, is_sure: bool) -> Result {
    let (entries, at) = (catalog::list(bucket).await?, bucket.destination());
    let Some(entry) = entries.iter().find(|it| it.name == name) else {
        return fail(format!("{at} has no backup {name}"));
    };
    if !is_sure {
        let is_last = entry.is_good() && entries.iter().filter(|it| it.is_good()).count() == 1;
        output::note(&format!(
            "This deletes {name} from {at} for good{}.",
            if is_last { ", and it is the last good backup" } else { "" }
        ));
        confirm::by_name("backup", name)?;
    }
    catalog::delete(bucket, name).await?;
    if let Some(session) = session {
        let resource = session.scope(Kind::Backup).get(name).await?.as_ref().map(parse::backup);
        if let Some(resource) = resource.filter(|it| it.status.has_ended() && it.status.is_in(store)) {
            session.scope(Kind::Backup).delete(&Kind::Backup.target(&resource.meta), false).await?;
        }
    }
    say(&format!("{name} is deleted. The next backup frees what it alone held."))
}
