//! A new cluster's node: filling its volume, waiting for it to settle, and asking it for the sample series.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use super::disk::{self, blocking, if_there, names_in};
use super::download::Downloader;
use super::samples::{Node, Standard};
use crate::api::duration::SECOND;
use crate::api::{Problem, Report};
use crate::bucket::format::{Hash, Manifest, Part, Sample};
use crate::bucket::{Bucket, Result, catalog};
use crate::m3::ShardSet;
use crate::m3::files::{self, COMMIT_LOGS, Stage};
use crate::render::mover::{Disk, Target};

/// Says that all on the volume is of a restore, and of which. The volume check adds `.host-id` before M3 starts.
const MARK: &str = ".restored";
const LONGEST_SETTLING: Duration = Duration::from_secs(3600);

/// The parts that hold the target's shards. Any replica can lack a write, so each group has its own.
async fn sources(bucket: &Bucket, manifest: &Manifest, target: &Target) -> Result<Vec<Part>> {
    let groups = manifest.groups();
    let position = target.groups.iter().position(|it| *it == target.group).unwrap_or(0);
    let group = groups.get(position).or(groups.first()).copied().unwrap_or_default();
    let (mut lacking, mut parts) = (BTreeSet::from_iter(ShardSet(&target.shards).shards()), Vec::new());
    for node in manifest.contents.nodes.iter().filter(|node| node.group == group) {
        let (part, before) = (bucket.part(&node.part).await?, lacking.len());
        lacking.retain(|shard| !part.shards.contains_key(shard));
        parts.extend((lacking.len() < before).then_some(part));
    }
    lacking
        .first()
        .map_or(Ok(parts), |shard| Err(Problem::damaged(format!("group {group} of the backup lacks shard {shard}"))))
}

pub async fn fill(bucket: &Bucket, name: &str, target: &Target) -> Result<Report> {
    let manifest = catalog::find(bucket, name).await?;
    let parts = sources(bucket, &manifest, target).await?;
    let namespaces = Vec::from_iter(target.namespaces.keys());
    let purpose = format!("{} {} {} {namespaces:?}", manifest.writer.run, target.group, target.shards);
    clear_the_way(&target.disk, &Hash::of(purpose.as_bytes()).to_string())?;
    let downloader = Downloader::new(bucket, &target.disk.files, &target.namespaces);
    for (part, source) in parts.iter().zip(1..) {
        downloader.part(part, source, |shard| ShardSet(&target.shards).contains(shard)).await?;
    }
    let volume = target.disk.volume.clone();
    blocking("the volume", move || sync(&volume)).await?;
    Ok(Report::default())
}

/// Keeps what an earlier try for the same purpose has written, and refuses a volume that holds anything else.
pub fn clear_the_way(disk: &Disk, purpose: &str) -> Result<()> {
    let (mark, failed) = (disk.volume.join(MARK), |error| disk::problem("the volume", &error));
    let earlier = if_there(fs::read_to_string(&mark)).map_err(failed)?;
    let found = names_in(&disk.volume).map_err(failed)?.into_iter().find(|name| name != "lost+found" && name != MARK);
    if let Some(found) = found.filter(|_| earlier.is_none()).or(disk::host_id(&disk.volume)?.map(|_| ".host-id".into()))
    {
        return Err(Problem::refused(format!("the volume holds data ({found}), and a restore never writes over that")));
    }
    if earlier.as_deref() != Some(purpose) {
        for folder in [Stage::Data.folder(), Stage::Snapshots.folder(), COMMIT_LOGS] {
            if_there(fs::remove_dir_all(disk.files.join(folder))).map_err(failed)?;
        }
        fs::write(mark, purpose).map_err(failed)?;
    }
    // The volume check takes a volume with nothing on it for a lost one.
    fs::create_dir_all(disk.files.join(Stage::Data.folder())).map_err(failed)
}

/// One call for the whole volume, since a restore has thousands of files.
fn sync(volume: &Path) -> io::Result<()> {
    let folder = fs::File::open(volume)?;
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(&folder)?;
    folder.sync_all()
}

/// After the second snapshot, what the node loaded of blocks that have closed since the backup is in filesets. Only from
/// those can it build a whole index.
pub async fn settle(disk: &Disk) -> Result<Report> {
    let folder = disk.files.join(Stage::Snapshots.folder());
    let began = Instant::now();
    while began.elapsed() < LONGEST_SETTLING {
        let names = names_in(&folder).map_err(|error| disk::problem(folder.display(), &error))?;
        if names.iter().filter_map(|name| files::snapshot_number(name)).any(|number| number >= 1) {
            return Ok(Report::default());
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    Err(Problem::passing("it has not taken two snapshots in an hour; read its log"))
}

pub async fn check(bucket: &Bucket, name: &str, target: &Target, url: &str, now: i64) -> Result<Report> {
    let manifest = catalog::find(bucket, name).await?;
    let (node, mut series) = (Node::new(url)?, 0);
    node.warm_up().await?;
    for sample in sources(bucket, &manifest, target).await?.iter().flat_map(|part| &part.samples) {
        let is_kept = |it: &&crate::render::mover::Namespace| sample.from > now - it.retention / SECOND + 60;
        let Some(namespace) = target.namespaces.get(&sample.namespace).filter(is_kept) else { continue };
        if !node.compare(sample, Standard::MayHaveMore).await? {
            continue;
        }
        series += 1;
        // Without cold writes M3 hides what it has loaded into an open block, which `AnswersComplete` reports.
        let is_owed = namespace.index_block_size.is_some() && (namespace.has_cold_writes || sample.is_flushed);
        if is_owed && !node.finds(sample).await? {
            return Err(not_found(sample));
        }
    }
    Ok(Report { series, ..Default::default() })
}

pub fn not_found(sample: &Sample) -> Problem {
    Problem::damaged(format!("a query does not find {} in namespace {}", sample.id, sample.namespace))
}
