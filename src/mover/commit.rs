//! The first and the last step of a backup, which no two clusters and no two runs may share.

use std::collections::BTreeMap;
use std::path::Path;

use futures::{TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::disk::{names_in, problem};
use super::pieces::AT_ONCE;
use super::prune::{self, Garbage};
use crate::api::{Problem, Report, StringMap, names};
use crate::bucket::format::{Fileset, Folder, Hash, LARGEST_RECORD, Manifest, OWNER, manifest_key, missing, to_json};
use crate::bucket::listing::Listing;
use crate::bucket::{Bucket, Result, catalog};
use crate::render::mover::{Contents, Pruning, Writer};

/// The one cluster that writes to a destination, and prunes it.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Owner {
    cluster: String,
    uid: String,
}

/// `prune` is given with the present time.
pub async fn prepare(
    bucket: &Bucket,
    name: &str,
    writer: &Writer,
    takes_over: bool,
    prune: Option<(&Pruning, i64)>,
) -> Result<Report> {
    let backups = catalog::list(bucket).await?;
    let ours = to_json(&Owner { cluster: writer.cluster.clone(), uid: writer.cluster_uid.clone() })?;
    if takes_over {
        bucket.put(OWNER, ours).await?;
    } else if bucket.get(OWNER, LARGEST_RECORD).await?.is_none() {
        // The manifests still tell whose the destination was.
        match backups.iter().rev().find_map(|it| it.manifest.as_ref().ok()).map(|it| &it.writer) {
            Some(last) if last.cluster_uid != writer.cluster_uid => return Err(foreign(bucket, writer, &last.cluster)),
            _ => bucket.create(OWNER, ours).await?,
        }
    }
    check_owner(bucket, writer).await?;
    check_name(bucket, name, writer).await?;
    if let Some((pruning, now)) = prune {
        // The backup may succeed all the same, and its own pruning then reports what is wrong.
        prune::prune(bucket, pruning, now, Garbage::OfEarlierBackups).await.ok();
    }
    Ok(Report::default())
}

async fn check_owner(bucket: &Bucket, writer: &Writer) -> Result<()> {
    let stored = bucket.get(OWNER, LARGEST_RECORD).await?.unwrap_or_default();
    let owner: Owner = serde_json::from_slice(&stored).unwrap_or_default();
    if owner.uid == writer.cluster_uid { Ok(()) } else { Err(foreign(bucket, writer, &owner.cluster)) }
}

fn foreign(bucket: &Bucket, writer: &Writer, owner: &str) -> Problem {
    let owner = if owner == writer.cluster {
        "an earlier cluster of this name".into()
    } else {
        format!("the cluster {owner:?}")
    };
    Problem::refused(format!(
        "{} belongs to {owner}. Give spec.backup.destination another prefix, or let this cluster write there and prune \
         those backups by annotating it with {}=true",
        bucket.destination(),
        names::TAKE_OVER_BACKUPS
    ))
}

/// Another run's manifest is never overwritten. Its own is, since it may have copied other nodes since then.
async fn check_name(bucket: &Bucket, name: &str, writer: &Writer) -> Result<()> {
    let Some(bytes) = bucket.get(&manifest_key(name), LARGEST_RECORD).await? else { return Ok(()) };
    let taken =
        || Problem::refused(format!("{} already has a backup named {name}; use another name", bucket.destination()));
    Manifest::from_bytes(name, &bytes).is_ok_and(|it| it.writer == *writer).then_some(()).ok_or_else(taken)
}

pub async fn commit(
    bucket: &Bucket,
    name: &str,
    writer: &Writer,
    contents: &Contents,
    config: Option<&Path>,
    pruning: &Pruning,
) -> Result<Report> {
    check_owner(bucket, writer).await?;
    check_name(bucket, name, writer).await?;
    let own_config = config.map(read_config).transpose().map_err(|error| problem("the config", &error))?;
    let own_config = own_config.unwrap_or_default();
    let mut manifest =
        Manifest { writer: writer.clone(), contents: contents.clone(), own_config, ..Default::default() };
    add_up_parts(bucket, &mut manifest).await?;
    check_owner(bucket, writer).await?;
    bucket.put(&manifest_key(name), manifest.to_bytes()?).await?;
    let pruned = prune::prune(bucket, pruning, contents.time, Garbage::All).await;
    Ok(pruned.unwrap_or_else(|problem| Report { warning: problem.message, ..Default::default() }))
}

/// As Kubernetes mounts a ConfigMap.
fn read_config(folder: &Path) -> std::io::Result<StringMap> {
    let files = names_in(folder)?.into_iter().filter(|name| !name.starts_with(".."));
    files
        .map(|name| Ok((name.clone(), String::from_utf8_lossy(&std::fs::read(folder.join(name))?).into_owned())))
        .collect()
}

/// Fails unless the bucket has every piece now.
async fn add_up_parts(bucket: &Bucket, manifest: &mut Manifest) -> Result<()> {
    let (logs, mut lists) = (Listing::read(bucket, Folder::Nodes).await?, BTreeMap::<u32, Vec<Hash>>::new());
    for node in &manifest.contents.nodes {
        let part = bucket.part(&node.part).await?;
        if let Some(key) = part.commit_logs.iter().find_map(|log| logs.lacks(&log.pieces, log.size)) {
            return Err(missing(&key));
        }
        part.shards.into_iter().for_each(|(shard, list)| lists.entry(shard).or_default().push(list));
        manifest.bytes += part.bytes;
        for (namespace, start) in part.oldest {
            manifest.oldest.entry(namespace).and_modify(|known| *known = start.min(*known)).or_insert(start);
        }
    }
    let groups = manifest.groups().len();
    if let Some(shard) = (0..manifest.contents.shards).find(|it| lists.get(it).map(Vec::len) != Some(groups)) {
        return Err(Problem::damaged(format!("shard {shard} was not copied once from each group")));
    }
    let check = |(shard, lists): (u32, Vec<Hash>)| async move {
        let listing = Listing::read(bucket, Folder::Shard(shard)).await?;
        for list in lists {
            let filesets: Vec<Fileset> = bucket.record(listing.folder, list).await?;
            filesets
                .iter()
                .find_map(|it| listing.lacks(&it.pieces, it.size()))
                .map_or(Ok(()), |key| Err(missing(&key)))?;
        }
        Ok(())
    };
    stream::iter(lists.into_iter().map(Ok)).try_for_each_concurrent(AT_ONCE, check).await
}
