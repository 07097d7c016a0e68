//! A node's data directory. A point is a number, and moves through the files as a sample does in M3.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

pub const SHARDS: u32 = 4;
pub const BLOCK_SECONDS: i64 = 3600;
pub const FIRST_BLOCK: i64 = 1_700_002_800;
const SUMMED: [&str; 5] = ["info", "index", "summaries", "bloomfilter", "data"];

pub type Points = BTreeSet<u32>;

pub struct Node {
    pub id: String,
    pub shards: Vec<u32>,
    pub folder: TempDir,
    /// By shard and block.
    held: BTreeMap<(u32, i64), Points>,
    unflushed: BTreeSet<(u32, i64)>,
    open_block: i64,
    cycles: u32,
    /// What the next cycle deletes.
    replaced: Vec<PathBuf>,
    /// Padding in each data file.
    pub ballast: usize,
}

fn adler(bytes: &[u8]) -> [u8; 4] {
    simd_adler32::adler32(&bytes).to_le_bytes()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder.read_dir().into_iter().flatten().map(|it| it.unwrap().path()).collect();
    paths.sort();
    paths
}

impl Node {
    pub fn new(id: &str, shards: Vec<u32>) -> Self {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("commitlogs")).unwrap();
        fs::write(folder.path().join(".host-id"), id).unwrap();
        let (held, unflushed, replaced) = Default::default();
        Self { id: id.into(), shards, folder, held, unflushed, open_block: 0, cycles: 0, replaced, ballast: 0 }
    }

    pub fn log(&self) -> PathBuf {
        self.folder.path().join(format!("commitlogs/commitlog-0-{}.db", self.cycles))
    }

    pub fn points(&self) -> Points {
        self.held.values().flatten().copied().collect()
    }

    /// A late one goes into the first block.
    pub fn write(&mut self, point: u32, is_late: bool) {
        let place = (point % SHARDS, if is_late { 0 } else { self.open_block });
        if self.shards.contains(&place.0) {
            let (size, entry) = (4_u32.to_le_bytes(), point.to_le_bytes());
            let mut log = fs::File::options().create(true).append(true).open(self.log()).unwrap();
            log.write_all(&[size, adler(&size), adler(&entry), entry].concat()).unwrap();
            self.held.entry(place).or_default().insert(point);
            self.unflushed.insert(place);
        }
    }

    /// Cleans up, flushes the blocks that have closed, starts a new log and takes a snapshot.
    pub fn cycle(&mut self, closes_block: bool) {
        self.replaced.drain(..).for_each(|path| drop(fs::remove_file(path)));
        self.open_block += i64::from(closes_block);
        self.replaced.push(self.log());
        self.cycles += 1;
        for (shard, block) in self.unflushed.clone() {
            let (root, prefix) =
                (self.folder.path(), format!("fileset-{}000000000-", FIRST_BLOCK + block * BLOCK_SECONDS));
            let [data, snapshots] = ["data", "snapshots"].map(|stage| root.join(format!("{stage}/default/{shard}")));
            let is_closed = block < self.open_block;
            let earlier = entries(&snapshots).into_iter().chain(entries(&data).into_iter().filter(|_| is_closed));
            self.replaced.extend(earlier.filter(|path| path.to_string_lossy().contains(&prefix)));
            let points = json_of(&self.held[&(shard, block)], self.ballast);
            write_fileset(if is_closed { &data } else { &snapshots }, &format!("{prefix}{}", self.cycles), points);
            if is_closed {
                self.unflushed.remove(&(shard, block));
            }
        }
    }
}

fn json_of(points: &Points, ballast: usize) -> Vec<u8> {
    let padding = (0..ballast).map(|index| b" \n\t"[index * index % 1009 % 3]);
    serde_json::to_vec(points).unwrap().into_iter().chain(padding).collect()
}

fn write_fileset(folder: &Path, name: &str, data: Vec<u8>) {
    fs::create_dir_all(folder).unwrap();
    let contents = [name.into(), b"index".into(), Vec::new(), b"filter".into(), data];
    let digest = contents.each_ref().map(|it: &Vec<u8>| adler(it)).concat();
    for (kind, content) in
        SUMMED.into_iter().zip(contents).chain([("digest", digest.clone()), ("checkpoint", adler(&digest).into())])
    {
        fs::write(folder.join(format!("{name}-{kind}.db")), content).unwrap();
    }
}

/// What a node with these shards would load from a restored directory. A log that is cut short ends the reading.
pub fn loaded(directory: &Path, shards: &[u32]) -> Points {
    let mut points = Points::new();
    for folder in ["data", "snapshots"].iter().flat_map(|stage| entries(&directory.join(stage).join("default"))) {
        let files = entries(&folder).into_iter().filter(|path| path.to_string_lossy().ends_with("-data.db"));
        points.extend(files.flat_map(|path| serde_json::from_slice::<Points>(&fs::read(path).unwrap()).unwrap()));
    }
    for log in entries(&directory.join("commitlogs")).iter().map(|path| fs::read(path).unwrap()) {
        let (chunks, rest) = log.as_chunks::<16>();
        points.extend(chunks.iter().map(|chunk| u32::from_le_bytes(*chunk.last_chunk().unwrap())));
        if !rest.is_empty() {
            break;
        }
    }
    points.into_iter().filter(|point| shards.contains(&(point % SHARDS))).collect()
}
