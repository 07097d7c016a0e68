//! Copying one live node. A sample moves from the commit log to a snapshot to the data, and leaves one only when it is
//! whole in the next, so they are copied in that order. Any other order can miss it in all three.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until};

use super::disk::{self, blocking};
use super::live_files::{self, Pinned};
use super::pieces::{AT_ONCE, Files, Sum};
use super::samples::Node;
use crate::api::duration::SECOND;
use crate::api::{Problem, ProblemKind, Report};
use crate::bucket::format::{CommitLog, Fileset, Folder, Hash, PIECE, Part, hint_name, piece_sizes, to_json};
use crate::bucket::listing::Listing;
use crate::bucket::{Bucket, Result};
use crate::m3::ShardSet;
use crate::m3::files::{COMMIT_LOGS, DATA, Stage, block_start};
use crate::render::mover::Source;

struct Copier<'a> {
    bucket: &'a Bucket,
    source: &'a Source,
    buffers: Semaphore,
    /// When the reads so far will have been within the rate limit.
    paid_until: Mutex<Instant>,
    uploaded: AtomicU64,
}

/// Blocks that have samples, as a namespace and a start in Unix seconds.
#[derive(Default)]
struct Blocks {
    flushed: BTreeSet<(String, i64)>,
    /// In some shard.
    unflushed: BTreeSet<(String, i64)>,
}

pub async fn copy(bucket: &Bucket, source: &Source, now: i64) -> Result<Report> {
    check_volume(source)?;
    let node = source.url.as_deref().map(Node::new).transpose()?;
    let mut part = Part { host_id: source.host_id.clone(), ..Default::default() };
    if let Some(node) = &node {
        node.warm_up().await?;
        (part.samples, part.refusal) = node.pick_samples(&source.namespaces, now).await?;
    }
    sleep(Duration::from_millis(source.flush_millis)).await;

    let copier = Copier {
        bucket,
        source,
        buffers: Semaphore::new(AT_ONCE),
        paid_until: Instant::now().into(),
        uploaded: 0.into(),
    };
    part.commit_logs = copier.commit_logs().await?;
    part.bytes = part.commit_logs.iter().map(|log| log.size).sum();
    let mut blocks = Blocks::default();
    let each = |shard| copier.shard(shard);
    let mut shards = stream::iter(ShardSet(&source.shards).shards()).map(each).buffer_unordered(AT_ONCE);
    while let Some((shard, list, filesets)) = shards.try_next().await? {
        part.shards.insert(shard, list);
        part.bytes += filesets.iter().map(Fileset::size).sum::<u64>();
        blocks.add(&filesets);
    }
    check_volume(source)?;

    part.oldest = blocks.oldest(source, now);
    if let Some(node) = &node {
        // It may have restarted in its pod meanwhile.
        node.warm_up().await?;
        node.drop_changed(&mut part).await?;
    }
    for sample in &mut part.samples {
        let block = (sample.namespace.clone(), sample.from);
        sample.is_flushed = blocks.flushed.contains(&block) && !blocks.unflushed.contains(&block);
    }
    let name = copier.put_record(Folder::Nodes, to_json(&part)?).await?.to_string();
    let uploaded_bytes = copier.uploaded.load(Ordering::Relaxed).cast_signed();
    Ok(Report { name, bytes: part.bytes.cast_signed(), uploaded_bytes, ..Default::default() })
}

/// A volume that has been wiped or swapped would look like a node with empty shards. One of 0.14 has no mark.
fn check_volume(source: &Source) -> Result<()> {
    match disk::host_id(&source.disk.volume)? {
        Some(found) if found == source.host_id => Ok(()),
        None if !source.is_marked && source.disk.files.join(COMMIT_LOGS).is_dir() => Ok(()),
        _ => Err(Problem::passing("the volume does not hold this node's data")),
    }
}

impl Blocks {
    fn add(&mut self, filesets: &[Fileset]) {
        let block = |it: &Fileset| (it.namespace.clone(), it.volume.block / SECOND);
        let data: BTreeSet<_> = filesets.iter().filter(|it| it.stage == Stage::Data).map(block).collect();
        for fileset in filesets.iter().filter(|it| it.sizes[DATA] > 0) {
            let block = block(fileset);
            if data.contains(&block) {
                self.flushed.insert(block)
            } else {
                self.unflushed.insert(block)
            };
        }
    }

    /// The commit logs may have samples of the open block.
    fn oldest(&self, source: &Source, now: i64) -> BTreeMap<String, i64> {
        let of = |(name, namespace): (&String, &crate::render::mover::Namespace)| {
            let starts =
                self.flushed.iter().chain(&self.unflushed).filter(|(of, _)| of == name).map(|(_, start)| *start);
            (name.clone(), starts.fold(block_start(now, namespace.block_size), i64::min))
        };
        source.namespaces.iter().map(of).collect()
    }
}

impl Copier<'_> {
    async fn commit_logs(&self) -> Result<Vec<CommitLog>> {
        let (directory, rate) = (self.source.disk.files.clone(), self.source.bytes_per_second);
        let pinned = blocking(COMMIT_LOGS, move || live_files::commit_logs(&directory, rate)).await?;
        let (listing, mut logs) = (Listing::read(self.bucket, Folder::Nodes).await?, Vec::new());
        for files in pinned.into_iter().map(Arc::new) {
            logs.push(CommitLog { size: files.size(), pieces: self.upload(&listing, &files, COMMIT_LOGS).await?.0 });
        }
        Ok(logs)
    }

    async fn shard(&self, shard: u32) -> Result<(u32, Hash, Vec<Fileset>)> {
        let folder = Folder::Shard(shard);
        let (listing, hint) =
            (Listing::read(self.bucket, folder).await?, format!("{folder}/{}", hint_name(&self.source.host_id)));
        let (earlier, mut filesets) = (self.earlier(folder, &hint).await?, Vec::new());
        for namespace in self.source.namespaces.keys() {
            for stage in [Stage::Snapshots, Stage::Data] {
                let relative = stage.shard_folder(namespace, shard);
                let (path, what) = (Arc::new(self.source.disk.files.join(&relative)), relative.display().to_string());
                let listed = path.clone();
                for (block, volumes) in blocking(&what, move || live_files::volumes(&listed)).await? {
                    let path = path.clone();
                    if let Some(pinned) = blocking(&what, move || live_files::pin(&path, block, volumes)).await? {
                        filesets.push(self.fileset(&listing, &earlier, (namespace, stage), pinned, &what).await?);
                    }
                }
            }
        }
        let list = self.put_record(folder, to_json(&filesets)?).await?;
        self.bucket.put(&hint, list.to_string().into()).await?;
        Ok((shard, list, filesets))
    }

    /// What this node uploaded of the shard last time. It says what the files hash to, and nothing of what the bucket has.
    async fn earlier(&self, folder: Folder, hint: &str) -> Result<Vec<Fileset>> {
        let read = async {
            let text = self.bucket.get(hint, 64).await?.unwrap_or_default();
            let Some(list) = Hash::parse(&String::from_utf8_lossy(&text)) else { return Ok(Vec::new()) };
            self.bucket.record(folder, list).await
        };
        read.await.or_else(|it: Problem| if it.kind == ProblemKind::Damaged { Ok(Vec::new()) } else { Err(it) })
    }

    async fn fileset(
        &self,
        listing: &Listing,
        earlier: &[Fileset],
        (namespace, stage): (&str, Stage),
        Pinned { volume, files, modified }: Pinned,
        what: &str,
    ) -> Result<Fileset> {
        let sizes = std::array::from_fn(|file| files.sizes[file]);
        let found = Fileset { namespace: namespace.into(), stage, volume, sizes, modified, pieces: Vec::new() };
        let is_same = |it: &&Fileset| {
            (it.volume, it.modified, it.sizes, it.stage) == (volume, modified, sizes, stage)
                && it.namespace == namespace
        };
        if let Some(known) = earlier.iter().find(is_same).filter(|it| listing.lacks(&it.pieces, it.size()).is_none()) {
            return Ok(known.clone());
        }
        let files = Arc::new(files);
        let (pieces, sums) = self.upload(listing, &files, what).await?;
        if !blocking(what, move || files.have_their_digests(&sums)).await? {
            let message = format!("{what}/{} does not match its digest; replace this node's volume", volume.file("*"));
            return Err(Problem::refused(message));
        }
        Ok(Fileset { pieces, ..found })
    }

    async fn upload(&self, listing: &Listing, files: &Arc<Files>, what: &str) -> Result<(Vec<Hash>, Vec<Sum>)> {
        let piece = |(index, length): (usize, u64)| async move {
            let _buffer = self.buffers.acquire().await;
            self.pace(length).await;
            let (files, offset) = (files.clone(), index as u64 * PIECE);
            let read = move || files.read(offset, length).map(|it| (Hash::of(&it), files.sums(offset, &it), it));
            let (hash, sums, content) = blocking(what, read).await?;
            if !listing.has(hash, length) {
                self.bucket.put(&format!("{}/{hash}", listing.folder), content).await?;
                self.uploaded.fetch_add(length, Ordering::Relaxed);
            }
            Ok((hash, sums))
        };
        let all: Vec<_> =
            stream::iter(piece_sizes(files.size()).enumerate()).map(piece).buffered(AT_ONCE).try_collect().await?;
        Ok((all.iter().map(|(hash, _)| *hash).collect(), all.into_iter().flat_map(|(_, sums)| sums).collect()))
    }

    /// Even if the bucket has it, since that mends one which was altered.
    async fn put_record(&self, folder: Folder, content: Bytes) -> Result<Hash> {
        let hash = Hash::of(&content);
        self.bucket.put(&format!("{folder}/{hash}"), content).await.map(|()| hash)
    }

    async fn pace(&self, bytes: u64) {
        let cost = Duration::from_secs_f64(bytes as f64 / self.source.bytes_per_second.max(1) as f64);
        let turn = {
            let mut paid_until = self.paid_until.lock();
            let turn = Instant::now().max(*paid_until);
            *paid_until = turn + cost;
            turn
        };
        sleep_until(turn).await;
    }
}
