//! Pinning the files of a node that runs, while it writes new ones and deletes old ones.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::disk::{if_there, names_in};
use super::pieces::{Files, adler};
use crate::m3::files::{self, CHECKPOINT, COMMIT_LOGS, FILES, Volume};

/// M3 replaces a fileset at most once in each of its cycles, which take seconds.
const MOST_LISTINGS: usize = 10;

pub struct Pinned {
    pub volume: Volume,
    pub files: Files,
    /// In Unix nanoseconds.
    pub modified: i64,
}

/// Oldest first, each as far as its chunks are whole.
pub fn commit_logs(data_directory: &Path, bytes_per_second: u64) -> io::Result<Vec<Files>> {
    let folder = data_directory.join(COMMIT_LOGS);
    let names = names_in(&folder)?.into_iter().filter_map(|name| Some((files::commit_log_numbers(&name)?, name)));
    let opened = BTreeMap::from_iter(names).into_values().map(|name| if_there(File::open(folder.join(name))));
    let mut logs = Vec::new();
    for log in opened.collect::<io::Result<Vec<_>>>()?.into_iter().flatten() {
        let size = whole_chunks(&log, bytes_per_second)?;
        logs.extend((size > 0).then(|| Files { handles: vec![log], sizes: vec![size] }));
    }
    Ok(logs)
}

/// At a chunk that is cut short M3 stops reading logs altogether, and a restored node has those of several sources.
fn whole_chunks(log: &File, bytes_per_second: u64) -> io::Result<u64> {
    let mut rest = BufReader::with_capacity(1 << 16, log.take(log.metadata()?.len()));
    let (mut whole, mut header, began) = (0, [0; 12], Instant::now());
    loop {
        match rest.read_exact(&mut header) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(whole),
            outcome => outcome?,
        }
        let [size, sum_of_size, sum_of_data] = [0, 1, 2].map(|index| u32::from_le_bytes(header.as_chunks().0[index]));
        let mut chunk = rest.by_ref().take(size.into());
        if adler(&header[..4]) != sum_of_size
            || simd_adler32::bufread::adler32(&mut chunk)? != sum_of_data
            || chunk.limit() > 0
        {
            return Ok(whole);
        }
        whole += header.len() as u64 + u64::from(size);
        sleep(Duration::from_secs_f64(whole as f64 / bytes_per_second.max(1) as f64).saturating_sub(began.elapsed()));
    }
}

/// For each block in a shard's folder, the volumes that have a checkpoint, lowest first.
pub fn volumes(folder: &Path) -> io::Result<BTreeMap<i64, Vec<Volume>>> {
    let mut all: Vec<_> = names_in(folder)?.iter().filter_map(|name| Volume::of_checkpoint(name)).collect();
    all.sort();
    Ok(all.chunk_by(|a, b| a.block == b.block).map(|same| (same[0].block, same.to_vec())).collect())
}

/// The highest complete volume of a block, starting from an earlier listing. `None` if the block has gone.
pub fn pin(folder: &Path, block: i64, mut listed: Vec<Volume>) -> io::Result<Option<Pinned>> {
    let mut listings = 0;
    while let Some(volume) = listed.pop() {
        match if_there(open(folder, volume))? {
            Some(pinned) if pinned.files.sizes[CHECKPOINT] == 4 => return Ok(Some(pinned)),
            Some(_) => {}
            None if listings == MOST_LISTINGS => {
                return Err(io::Error::other(format!("{} lacks some of its files", volume.file("*"))));
            }
            None => {
                listings += 1;
                // M3 deletes a fileset file by file.
                sleep(Duration::from_millis(5 << listings));
                listed = volumes(folder)?.remove(&block).unwrap_or_default();
            }
        }
    }
    Ok(None)
}

/// The checkpoint is measured first, since only once it is there are the others final.
fn open(folder: &Path, volume: Volume) -> io::Result<Pinned> {
    let (mut files, mut modified) = (Files { handles: Vec::new(), sizes: Vec::new() }, 0);
    for kind in FILES.iter().rev() {
        let file = File::open(folder.join(volume.file(kind)))?;
        let about = file.metadata()?;
        modified = about.mtime().saturating_mul(1_000_000_000).saturating_add(about.mtime_nsec()).max(modified);
        files.handles.insert(0, file);
        files.sizes.insert(0, about.len());
    }
    Ok(Pinned { volume, files, modified })
}
