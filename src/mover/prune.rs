//! Deleting the backups that `keep` does not keep, and then every piece that no backup names. Manifests go first, so
//! at any instant each backup that is listed is whole.

use std::collections::{BTreeMap, BTreeSet};

use futures::{TryStreamExt, stream};

use super::pieces::AT_ONCE;
use crate::api::{Keep, Problem, ProblemKind, Report};
use crate::bucket::catalog::{self, Entry};
use crate::bucket::format::{Fileset, Folder, Hash, SHARDS, hint_name};
use crate::bucket::{Bucket, Listed, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Garbage {
    All,
    /// Not what failed runs have uploaded since the last backup, which the next need not upload again.
    OfEarlierBackups,
}

/// What the backups that stay name.
#[derive(Default)]
struct Named {
    of_nodes: BTreeSet<Hash>,
    lists: BTreeMap<u32, BTreeSet<Hash>>,
    hints: BTreeSet<String>,
}

/// Reports the time before which backups have gone, and those that were spared.
pub async fn prune(bucket: &Bucket, keep: &Keep, now: i64, garbage: Garbage) -> Result<Report> {
    let backups = catalog::list(bucket).await?;
    if let Some((name, problem)) = backups.iter().find_map(|it| Some((&it.name, it.manifest.as_ref().err()?))) {
        let message = format!("nothing is pruned, since {problem}. If that backup is of no use, delete {name}");
        return Err(Problem::refused(message));
    }
    let (time, spared) = kept(&backups, keep, now);
    let (stay, go): (Vec<_>, Vec<_>) = backups.iter().partition(|it| it.time() >= time || spared.contains(&it.name));
    for entry in go {
        catalog::delete(bucket, &entry.name).await?;
    }
    let last_stored = backups.iter().map(|it| it.stored).max().unwrap_or(i64::MIN);
    sweep(bucket, &named(bucket, &stay).await?, if garbage == Garbage::All { i64::MAX } else { last_stored }).await?;
    Ok(Report { time, spared, ..Default::default() })
}

/// Of backups that are oldest first. One that is known to be damaged does not count towards `last`.
fn kept(backups: &[Entry], keep: &Keep, now: i64) -> (i64, Vec<String>) {
    let good = || backups.iter().rev().filter(|it| it.is_good());
    let count = |last: i32| last.unsigned_abs().saturating_sub(1) as usize;
    let by_number = keep.last.map(|last| good().nth(count(last)).map_or(0, Entry::time));
    let by_age = keep.seconds().map(|seconds| now.saturating_sub(seconds));
    let newest = good().next().map_or(0, Entry::time);
    let time = by_number.into_iter().chain(by_age).min().unwrap_or(0).min(newest);
    let proven = good().find(|it| it.is_verified()).filter(|it| it.time() < time);
    (time, proven.map(|it| it.name.clone()).into_iter().collect())
}

/// A record that is lost names nothing, and must not keep the store from ever being pruned.
fn unless_damaged<T: Default>(outcome: Result<T>) -> Result<T> {
    outcome.or_else(|problem| if problem.kind == ProblemKind::Damaged { Ok(T::default()) } else { Err(problem) })
}

async fn named(bucket: &Bucket, backups: &[&Entry]) -> Result<Named> {
    let mut named = Named::default();
    for node in backups.iter().flat_map(|it| &it.manifest).flat_map(|it| &it.contents.nodes) {
        let part = unless_damaged(bucket.part(&node.part).await)?;
        named.of_nodes.extend(part.commit_logs.into_iter().flat_map(|log| log.pieces).chain(Hash::parse(&node.part)));
        named.hints.insert(hint_name(&part.host_id));
        for (shard, list) in part.shards {
            named.lists.entry(shard).or_default().insert(list);
        }
    }
    Ok(named)
}

/// Spares what was stored from `spared_from` on, and any object whose name is not one of ours.
async fn sweep(bucket: &Bucket, named: &Named, spared_from: i64) -> Result<()> {
    let clear = async |folder: Folder, pieces: &BTreeSet<Hash>| {
        let is_garbage = |it: &Listed| match Hash::parse(&it.name) {
            _ if it.modified >= spared_from => false,
            Some(piece) => !pieces.contains(&piece),
            None => it.name.strip_prefix("hint-").and_then(Hash::parse).is_some() && !named.hints.contains(&it.name),
        };
        let garbage = bucket.list(&folder.to_string()).try_filter(|it| std::future::ready(is_garbage(it)));
        bucket.delete(garbage.map_ok(|it| format!("{folder}/{}", it.name)).try_collect::<Vec<_>>().await?).await
    };
    let shard = async |shard: u32| {
        let (folder, mut pieces) = (Folder::Shard(shard), BTreeSet::new());
        for list in named.lists.get(&shard).into_iter().flatten() {
            let filesets: Vec<Fileset> = unless_damaged(bucket.record(folder, *list).await)?;
            pieces.extend(filesets.into_iter().flat_map(|it| it.pieces).chain([*list]));
        }
        clear(folder, &pieces).await
    };
    let shards = bucket.folders(SHARDS).await?.into_iter().filter_map(|name| name.parse().ok());
    stream::iter(shards.map(Ok)).try_for_each_concurrent(AT_ONCE, |it| shard(it)).await?;
    clear(Folder::Nodes, &named.of_nodes).await
}
