//! The names of M3's files, and when its blocks begin.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::api::duration::SECOND;

/// The files of a fileset, in the order of their sums in `digest`. It is complete once `checkpoint` has its four bytes.
pub const FILES: [&str; 7] = ["info", "index", "summaries", "bloomfilter", "data", "digest", "checkpoint"];
pub const DATA: usize = 4;
pub const DIGEST: usize = 5;
pub const CHECKPOINT: usize = 6;
pub const COMMIT_LOGS: &str = "commitlogs";
/// M3 counts its blocks from the year 1.
const SECONDS_BEFORE_1970: i64 = 62_135_596_800;

/// A sample moves from the commit log to a snapshot, and from there to the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Snapshots,
    Data,
}

/// One version of one block of a shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Volume {
    /// Its start, in Unix nanoseconds.
    pub block: i64,
    pub number: u32,
}

impl Stage {
    pub fn folder(self) -> &'static str {
        match self {
            Self::Snapshots => "snapshots",
            Self::Data => "data",
        }
    }

    /// Relative to the data directory.
    pub fn shard_folder(self, namespace: &str, shard: u32) -> PathBuf {
        [self.folder(), namespace, &shard.to_string()].iter().collect()
    }
}

impl Volume {
    pub fn of_checkpoint(file: &str) -> Option<Self> {
        let (block, number) = file.strip_prefix("fileset-")?.strip_suffix("-checkpoint.db")?.split_once('-')?;
        Some(Self { block: block.parse().ok()?, number: number.parse().ok()? })
    }

    pub fn file(self, kind: &str) -> String {
        format!("fileset-{}-{}-{kind}.db", self.block, self.number)
    }
}

/// M3 reads nothing from the name, and its own have 0 as their source.
pub fn commit_log(source: usize, number: usize) -> String {
    format!("commitlog-{source}-{number}.db")
}

pub fn commit_log_numbers(file: &str) -> Option<(u64, u64)> {
    let (source, number) = file.strip_prefix("commitlog-")?.strip_suffix(".db")?.split_once('-')?;
    source.parse().ok().zip(number.parse().ok())
}

/// Counts a node's snapshots from 0, if this file in `snapshots/` marks one as complete.
pub fn snapshot_number(file: &str) -> Option<u64> {
    file.strip_prefix("snapshot-")?.strip_suffix("-metadata-checkpoint.db")?.rsplit_once('-')?.1.parse().ok()
}

/// Of the block that holds this time, both in Unix seconds.
pub fn block_start(time: i64, block_nanos: i64) -> i64 {
    time.saturating_sub(time.saturating_add(SECONDS_BEFORE_1970).rem_euclid((block_nanos / SECOND).max(1)))
}
