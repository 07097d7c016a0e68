//! The backups that a destination has.

use futures::{StreamExt, TryStreamExt, stream};

use super::format::{LARGEST_RECORD, MANIFESTS, Manifest, Verdict, manifest_key, verdict_key};
use super::store::{Bucket, Result};
use crate::api::{Problem, ProblemKind, RestoreFrom};

const AT_ONCE: usize = 8;

pub struct Entry {
    pub name: String,
    /// When its manifest was stored, by the store's clock.
    pub stored: i64,
    /// One that cannot be read is listed too.
    pub manifest: Result<Manifest>,
    pub verdict: Option<Verdict>,
}

impl Entry {
    /// The recorded time, or else the nearest that is known.
    pub fn time(&self) -> i64 {
        self.manifest.as_ref().map_or(self.stored, |it| it.contents.time)
    }

    pub fn is_verified(&self) -> bool {
        self.verdict.as_ref().is_some_and(|it| it.damage.is_none())
    }

    /// What its last verification found.
    pub fn damage(&self) -> Option<&str> {
        self.verdict.as_ref()?.damage.as_deref()
    }

    /// As far as is known.
    pub fn is_good(&self) -> bool {
        self.manifest.is_ok() && self.damage().is_none()
    }
}

/// Oldest first.
pub async fn list(bucket: &Bucket) -> Result<Vec<Entry>> {
    let listed: Vec<_> = bucket.list(MANIFESTS).try_collect().await?;
    let names = listed.into_iter().filter_map(|it| Some((it.name.strip_suffix(".json")?.to_owned(), it.modified)));
    let entries = stream::iter(names).map(|(name, stored)| entry(bucket, name, stored)).buffered(AT_ONCE);
    let mut entries: Vec<_> = entries.try_collect::<Vec<_>>().await?.into_iter().flatten().collect();
    entries.sort_by_key(|it| (it.time(), it.stored));
    Ok(entries)
}

async fn entry(bucket: &Bucket, name: String, stored: i64) -> Result<Option<Entry>> {
    let manifest = match bucket.get(&manifest_key(&name), LARGEST_RECORD).await {
        Ok(Some(bytes)) => Manifest::from_bytes(&name, &bytes),
        Ok(None) => return Ok(None),
        Err(problem) if problem.kind == ProblemKind::Damaged => Err(problem),
        Err(problem) => return Err(problem),
    };
    let verdict = bucket.get(&verdict_key(&name), LARGEST_RECORD).await?;
    let verdict = verdict.and_then(|bytes| serde_json::from_slice::<Verdict>(&bytes).ok());
    let verdict = verdict.filter(|verdict| manifest.as_ref().is_ok_and(|it| it.writer.run == verdict.run));
    Ok(Some(Entry { name, stored, manifest, verdict }))
}

/// The backup of this name, whether it is damaged or not.
pub async fn find(bucket: &Bucket, name: &str) -> Result<Manifest> {
    match bucket.get(&manifest_key(name), LARGEST_RECORD).await? {
        Some(bytes) => Manifest::from_bytes(name, &bytes),
        None => Err(Problem::damaged(format!("{} has no backup {name}", bucket.destination()))),
    }
}

/// The backup of this name, or the `latest`, among those that no verification has found damaged.
pub async fn choose(bucket: &Bucket, name: &str) -> Result<(String, Manifest)> {
    let (all, at) = (list(bucket).await?, bucket.destination());
    let is_altered = |it: &Entry| it.manifest.as_ref().is_err_and(|it| it.kind == ProblemKind::Damaged);
    let latest = all.iter().rfind(|it| it.damage().is_none() && !is_altered(it));
    let hint = latest.map(|it| format!("; the latest is {}", it.name)).unwrap_or_default();
    let chosen =
        if name == RestoreFrom::LATEST { latest.or(all.last()) } else { all.iter().find(|it| it.name == name) };
    match chosen.map(|it| (it, it.damage())) {
        Some((it, None)) => Ok((it.name.clone(), it.manifest.clone()?)),
        Some((it, Some(damage))) => Err(Problem::damaged(format!(
            "backup {} was found damaged ({damage}){hint}. If it has been mended, delete {}",
            it.name,
            verdict_key(&it.name)
        ))),
        None if all.is_empty() => Err(Problem::damaged(format!("{at} has no backups"))),
        None => Err(Problem::damaged(format!("{at} has no backup {name}{hint}"))),
    }
}

/// Its pieces stay until the next backup prunes, since one that is under way may be counting on them.
pub async fn delete(bucket: &Bucket, name: &str) -> Result<()> {
    bucket.delete([manifest_key(name)]).await?;
    bucket.delete([verdict_key(name)]).await
}
