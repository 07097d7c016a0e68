//! Deleting the backups that `keep` does not keep, and then every piece that no backup names. Manifests go first, so
//! at any instant each backup that is listed is whole.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};

use super::pieces::AT_ONCE;
use crate::api::{Problem, ProblemKind, Report};
use crate::bucket::catalog::{self, Entry};
use crate::bucket::format::{Fileset, Folder, Hash, SHARDS, hint_name, missing};
use crate::bucket::{Bucket, Result};
use crate::render::mover::Pruning;

#[derive(Clone, Copy, PartialEq)]
pub enum Garbage {
    All,
    /// Not what failed runs have uploaded since the last backup, which the next need not upload again.
    OfEarlierBackups,
}

/// Objects of one folder, each with a backup that names it and is not known to be damaged, if there is one.
#[derive(Default)]
struct Needed<'a>(BTreeMap<Hash, Option<&'a str>>);

/// What the backups that stay name.
#[derive(Default)]
struct Named<'a> {
    of_nodes: Needed<'a>,
    lists: BTreeMap<u32, Needed<'a>>,
    hints: BTreeSet<String>,
}

impl<'a> Needed<'a> {
    fn add(&mut self, objects: impl IntoIterator<Item = Hash>, by: Option<&'a str>) {
        for object in objects {
            let known = self.0.entry(object).or_default();
            *known = known.or(by);
        }
    }
}

/// Reports the time before which backups have gone, those that were spared, and any damage that it has come across.
pub async fn prune(bucket: &Bucket, pruning: &Pruning, now: i64, garbage: Garbage) -> Result<Report> {
    let backups = catalog::list(bucket).await?;
    if let Some((name, problem)) = backups.iter().find_map(|it| Some((&it.name, it.manifest.as_ref().err()?))) {
        let message = format!("nothing is pruned, since {problem}. If that backup is of no use, delete {name}");
        return Err(Problem::refused(message));
    }
    let (time, spared) = kept(&backups, pruning, now);
    let (stay, go): (Vec<_>, Vec<_>) = backups.iter().partition(|it| it.time() >= time || spared.contains(&it.name));
    for entry in go {
        catalog::delete(bucket, &entry.name).await?;
    }
    let last_stored = backups.iter().map(|it| it.stored).max().unwrap_or(i64::MIN);
    let spared_from = if garbage == Garbage::All { i64::MAX } else { last_stored };
    let swept = async { sweep(bucket, named(bucket, &stay).await?, spared_from).await }.await;
    Ok(Report { time, spared, warning: swept.err().map(|it| it.message).unwrap_or_default(), ..Default::default() })
}

/// Of backups that are oldest first. One that is known to be damaged does not count towards `last`.
fn kept(backups: &[Entry], Pruning { keep, verifying }: &Pruning, now: i64) -> (i64, Vec<String>) {
    let good = || backups.iter().rev().filter(|it| it.is_good());
    let count = |last: i32| last.unsigned_abs().saturating_sub(1) as usize;
    let by_number = keep.last.map(|last| good().nth(count(last)).map_or(0, Entry::time));
    let by_age = keep.seconds().map(|seconds| now.saturating_sub(seconds));
    let newest = good().next().map_or(0, Entry::time);
    let time = by_number.into_iter().chain(by_age).min().unwrap_or(0).min(newest);
    let proven = good().find(|it| it.is_verified()).map(|it| &it.name);
    let spared =
        backups.iter().filter(|it| it.time() < time && (Some(&it.name) == proven || verifying.contains(&it.name)));
    (time, spared.map(|it| it.name.clone()).collect())
}

fn suspect(backup: &str, problem: &Problem) -> Problem {
    Problem::damaged(format!(
        "backup {backup} seems damaged, since {problem}; what it may name stays until you verify or delete it"
    ))
}

/// What a record names stays for as long as the record may yet be put back, or may only have been misread.
fn unless_given_up<T: Default>(record: Result<T>, by: Option<&str>) -> Result<T> {
    record.or_else(|problem| match by {
        _ if problem.kind != ProblemKind::Damaged => Err(problem),
        Some(backup) => Err(suspect(backup, &problem)),
        None => Ok(T::default()),
    })
}

async fn named<'a>(bucket: &Bucket, backups: &[&'a Entry]) -> Result<Named<'a>> {
    let mut named = Named::default();
    for backup in backups {
        let by = backup.is_good().then_some(backup.name.as_str());
        for node in backup.manifest.iter().flat_map(|it| &it.contents.nodes) {
            let part = unless_given_up(bucket.part(&node.part).await, by)?;
            named
                .of_nodes
                .add(part.commit_logs.into_iter().flat_map(|log| log.pieces).chain(Hash::parse(&node.part)), by);
            named.hints.insert(hint_name(&part.host_id));
            part.shards.into_iter().for_each(|(shard, list)| named.lists.entry(shard).or_default().add([list], by));
        }
    }
    Ok(named)
}

/// Spares what was stored from `spared_from` on, and any object whose name is not one of ours.
async fn sweep(bucket: &Bucket, Named { of_nodes, lists, hints }: Named<'_>, spared_from: i64) -> Result<()> {
    let clear = async |folder: Folder, Needed(mut unseen): Needed<'_>| {
        let (name, mut garbage) = (folder.to_string(), Vec::new());
        let mut listing = std::pin::pin!(bucket.list(&name));
        while let Some(it) = listing.try_next().await? {
            let is_garbage = match Hash::parse(&it.name) {
                Some(piece) => unseen.remove(&piece).is_none(),
                None => it.name.strip_prefix("hint-").and_then(Hash::parse).is_some() && !hints.contains(&it.name),
            };
            garbage.extend((is_garbage && it.modified < spared_from).then(|| format!("{folder}/{}", it.name)));
        }
        bucket.delete(garbage).await?;
        let lost =
            unseen.into_iter().find_map(|(piece, by)| Some(suspect(by?, &missing(&format!("{folder}/{piece}")))));
        lost.map_or(Ok(()), Err)
    };
    let shard = async |shard: u32| {
        let (folder, mut pieces) = (Folder::Shard(shard), Needed::default());
        for (list, by) in lists.get(&shard).into_iter().flat_map(|it| &it.0) {
            let filesets: Vec<Fileset> = unless_given_up(bucket.record(folder, *list).await, *by)?;
            pieces.add(filesets.into_iter().flat_map(|it| it.pieces).chain([*list]), *by);
        }
        clear(folder, pieces).await
    };
    let shards = bucket.folders(SHARDS).await?.into_iter().filter_map(|name| name.parse().ok());
    // Damage in one folder leaves the others to be cleared.
    let outcomes: Vec<_> = stream::iter(shards).map(|it| shard(it)).buffered(AT_ONCE).collect().await;
    outcomes.into_iter().chain([clear(Folder::Nodes, of_nodes).await]).collect()
}
