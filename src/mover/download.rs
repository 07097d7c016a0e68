//! From the parts of a backup to M3's files. No index is written, so the node builds one for the shards that it has.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::disk::blocking;
use super::pieces::{AT_ONCE, Files, Sum};
use crate::api::{Problem, ProblemKind};
use crate::bucket::format::{Fileset, Folder, Hash, PIECE, Part, altered, missing, piece_sizes};
use crate::bucket::{Bucket, Result};
use crate::m3::files::{self, COMMIT_LOGS, FILES};
use crate::render::mover::Namespaces;
use crate::render::namespace::is_namespace_name;

pub struct Downloader<'a> {
    bucket: &'a Bucket,
    data_directory: &'a Path,
    namespaces: &'a Namespaces,
    buffers: Semaphore,
    /// The pieces that were found altered.
    altered: Mutex<Vec<(Folder, Hash)>>,
}

impl<'a> Downloader<'a> {
    pub fn new(bucket: &'a Bucket, data_directory: &'a Path, namespaces: &'a Namespaces) -> Self {
        Self { bucket, data_directory, namespaces, buffers: Semaphore::new(AT_ONCE), altered: Mutex::default() }
    }

    pub fn into_altered(self) -> Vec<(Folder, Hash)> {
        self.altered.into_inner()
    }

    /// These of a part's shards, and all its commit logs, in which M3 skips the other shards. `source` counts from 1.
    pub async fn part(&self, part: &Part, source: usize, is_wanted: impl Fn(u32) -> bool) -> Result<()> {
        let mut damage = None;
        for (number, log) in part.commit_logs.iter().enumerate() {
            let path = Path::new(COMMIT_LOGS).join(files::commit_log(source, number));
            note(self.files(Folder::Nodes, vec![path], vec![log.size], &log.pieces).await.map(drop), &mut damage)?;
        }
        let shards = part.shards.iter().filter(|(shard, _)| is_wanted(**shard));
        let mut outcomes =
            stream::iter(shards).map(|(shard, list)| self.shard(*shard, *list)).buffer_unordered(AT_ONCE);
        while let Some(outcome) = outcomes.next().await {
            note(outcome, &mut damage)?;
        }
        damage.map_or(Ok(()), Err)
    }

    async fn shard(&self, shard: u32, list: Hash) -> Result<()> {
        let (filesets, mut damage): (Vec<Fileset>, _) = (self.bucket.record(Folder::Shard(shard), list).await?, None);
        for fileset in filesets.iter().filter(|it| self.namespaces.contains_key(&it.namespace)) {
            note(self.fileset(shard, fileset).await, &mut damage)?;
        }
        damage.map_or(Ok(()), Err)
    }

    async fn fileset(&self, shard: u32, fileset: &Fileset) -> Result<()> {
        if !is_namespace_name(&fileset.namespace) {
            return Err(Problem::damaged(format!(
                "the backup has the namespace {:?}, which is no name",
                fileset.namespace
            )));
        }
        let folder = fileset.stage.shard_folder(&fileset.namespace, shard);
        let paths = FILES.map(|kind| folder.join(fileset.volume.file(kind)));
        let (files, sums) =
            self.files(Folder::Shard(shard), paths.into(), fileset.sizes.into(), &fileset.pieces).await?;
        let what = folder.join(fileset.volume.file("*")).display().to_string();
        let is_whole = blocking(&what, move || files.have_their_digests(&sums)).await?;
        is_whole.then_some(()).ok_or_else(|| Problem::damaged(format!("{what} does not match its digest")))
    }

    async fn files(
        &self,
        folder: Folder,
        paths: Vec<PathBuf>,
        sizes: Vec<u64>,
        pieces: &[Hash],
    ) -> Result<(Arc<Files>, Vec<Sum>)> {
        let what = &paths.first().map(|path| path.display().to_string()).unwrap_or_default();
        let total = sizes.iter().try_fold(0_u64, |sum, size| sum.checked_add(*size));
        if total.map(|total| total.div_ceil(PIECE)) != Some(pieces.len() as u64) {
            return Err(Problem::damaged(format!("the pieces of {what} do not add up to its size")));
        }
        let paths: Vec<_> = paths.iter().map(|path| self.data_directory.join(path)).collect();
        let (files, was_begun) = blocking(what, move || create(&paths, sizes)).await?;
        let files = Arc::new(files);
        let piece = |(index, (hash, length)): (usize, (&Hash, u64))| {
            self.piece(&files, (folder, *hash), (index as u64 * PIECE, length), was_begun, what)
        };
        let each = stream::iter(pieces.iter().zip(piece_sizes(files.size())).enumerate()).map(piece);
        let (mut outcomes, mut sums, mut damage) = (each.buffered(AT_ONCE), Vec::new(), None);
        while let Some(outcome) = outcomes.next().await {
            note(outcome.map(|more| sums.extend(more)), &mut damage)?;
        }
        damage.map_or(Ok((files.clone(), sums)), Err)
    }

    async fn piece(
        &self,
        files: &Arc<Files>,
        (folder, hash): (Folder, Hash),
        (offset, length): (u64, u64),
        was_begun: bool,
        what: &str,
    ) -> Result<Vec<Sum>> {
        let _buffer = self.buffers.acquire().await;
        let (there, files) = (files.clone(), files.clone());
        let read =
            move || there.read(offset, length).map(|it| (Hash::of(&it) == hash).then(|| there.sums(offset, &it)));
        if was_begun && let Some(sums) = blocking(what, read).await? {
            return Ok(sums);
        }
        let key = format!("{folder}/{hash}");
        let content = self.bucket.get(&key, PIECE).await?.ok_or_else(|| missing(&key))?;
        let write = move || match content.len() as u64 == length && Hash::of(&content) == hash {
            true => files.write(offset, &content).map(|()| Some(files.sums(offset, &content))),
            false => Ok(None),
        };
        blocking(what, write).await?.ok_or_else(|| {
            self.altered.lock().push((folder, hash));
            altered(&key)
        })
    }
}

/// Work goes on past damage, so that one verification finds all of it.
fn note(outcome: Result<()>, damage: &mut Option<Problem>) -> Result<()> {
    match outcome {
        Err(problem) if problem.kind == ProblemKind::Damaged => *damage = damage.take().or(Some(problem)),
        outcome => outcome?,
    }
    Ok(())
}

/// Returns also whether an earlier try has begun them.
fn create(paths: &[PathBuf], sizes: Vec<u64>) -> io::Result<(Files, bool)> {
    paths.first().and_then(|path| path.parent()).map_or(Ok(()), fs::create_dir_all)?;
    let (mut handles, mut was_begun) = (Vec::new(), false);
    for (path, size) in paths.iter().zip(&sizes) {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        was_begun |= file.metadata()?.len() > 0;
        file.set_len(*size)?;
        handles.push(file);
    }
    Ok((Files { handles, sizes }, was_begun))
}
