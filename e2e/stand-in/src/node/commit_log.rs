//! Every write, each in a chunk with M3's header. As in M3, a namespace that the node takes up is filled from the files
//! of earlier runs, even if their writes were to a deleted namespace of the same name.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::fileset::{names_in, sum};
use crate::model::series::Series;

/// One that a snapshot covers is deleted a cycle later.
const KEPT: usize = 2;

pub struct CommitLog {
    folder: PathBuf,
    earlier: Vec<PathBuf>,
    /// Of this run, oldest first.
    own: Vec<u64>,
    current: File,
}

fn file(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("commitlog-0-{number}.db"))
}

/// M3 writes to its commit log even when it is idle, and ends when it cannot.
fn create(folder: &Path, number: u64) -> io::Result<File> {
    let tried = tempfile::tempfile_in(folder).and_then(|mut it| it.write_all(&[0; 1 << 16]));
    if tried.is_err_and(|error| error.kind() == io::ErrorKind::StorageFull) {
        eprintln!("fatal commit log write error: write {}: no space left on device", file(folder, number).display());
        std::process::exit(1);
    }
    File::create(file(folder, number))
}

impl CommitLog {
    pub fn open(prefix: &Path) -> io::Result<Self> {
        let folder = prefix.join("commitlogs");
        fs::create_dir_all(&folder)?;
        let number = |name: &str| name.strip_suffix(".db")?.rsplit_once('-')?.1.parse::<u64>().ok();
        let mut names = names_in(&folder)?;
        names.sort_by_key(|name| number(name));
        let first = names.last().and_then(|name| number(name)).map_or(0, |last| last + 1);
        let earlier = names.iter().map(|name| folder.join(name)).collect();
        Ok(Self { current: create(&folder, first)?, own: vec![first], earlier, folder })
    }

    pub fn append(&mut self, namespace: &str, shard: u32, series: &Series) -> io::Result<()> {
        let entry = serde_json::to_vec(&(namespace, shard, series))?;
        let size = (entry.len() as u32).to_le_bytes();
        self.current.write_all(&[&size[..], &sum(&size), &sum(&entry), &entry].concat())
    }

    /// After a snapshot.
    pub fn rotate(&mut self) -> io::Result<()> {
        let next = self.own.last().map_or(0, |last| last + 1);
        self.current = create(&self.folder, next)?;
        self.own.push(next);
        let covered = self.own.len().saturating_sub(KEPT);
        self.own.drain(..covered).try_for_each(|number| fs::remove_file(file(&self.folder, number)))
    }

    /// Each with its shard. At a chunk that is cut short, M3 reads no further file either.
    pub fn earlier_writes(&self, namespace: &str) -> io::Result<Vec<(u32, Series)>> {
        let mut writes = Vec::new();
        for path in &self.earlier {
            let content = fs::read(path)?;
            let mut rest = &content[..];
            while !rest.is_empty() {
                let size = rest.first_chunk().map_or(0, |size| u32::from_le_bytes(*size) as usize);
                let Some((chunk, after)) = rest.split_at_checked(12 + size) else { return Ok(writes) };
                let (name, shard, series): (String, u32, Series) = serde_json::from_slice(&chunk[12..])?;
                writes.extend((name == namespace).then_some((shard, series)));
                rest = after;
            }
        }
        Ok(writes)
    }

    pub fn delete_earlier(&mut self) -> io::Result<()> {
        self.earlier.drain(..).try_for_each(fs::remove_file)
    }
}
