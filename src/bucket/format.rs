//! What a destination holds, in format 1. docs/reference/backup-format.md describes it, and every later release reads it.
//!
//! A manifest names each node's part, a part names a list for each shard, and a list names the pieces of its filesets.
//! All but the manifest are named by their SHA-256, and so vouch for what they name.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::store::{Bucket, Result};
use crate::api::duration::SECOND;
use crate::api::{Problem, StringMap};
use crate::m3::files::{FILES, Stage, Volume};
use crate::render::mover::{Contents, Writer};

pub const FORMAT: u32 = 1;
pub const OWNER: &str = "owner.json";
pub const MANIFESTS: &str = "backups";
pub const VERDICTS: &str = "verdicts";
pub const SHARDS: &str = "shards";
/// Files are cut into pieces of this many bytes, so that no upload is ever left half done.
pub const PIECE: u64 = 4 << 20;
/// Of an object in JSON.
pub const LARGEST_RECORD: u64 = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Hash(#[serde(with = "hex")] [u8; 32]);

/// Each shard has a folder of its own, so that nothing ever has to list the whole bucket at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Folder {
    /// Parts and commit logs.
    Nodes,
    Shard(u32),
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub writer: Writer,
    pub contents: Contents,
    /// The files of `spec.configMapName`.
    pub own_config: StringMap,
    pub bytes: u64,
    /// For each namespace, the start of the oldest block that may have samples, in Unix seconds.
    pub oldest: BTreeMap<String, i64>,
}

#[derive(Deserialize, Serialize)]
struct Envelope<'a> {
    format: u32,
    #[serde(default)]
    sha256: String,
    #[serde(borrow)]
    backup: Option<&'a RawValue>,
}

/// One node's files.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    pub host_id: String,
    /// Each names a list of `Fileset`s.
    pub shards: BTreeMap<u32, Hash>,
    pub commit_logs: Vec<CommitLog>,
    pub samples: Vec<Sample>,
    /// What the node said, if it refused a question about them. A part that has none for that reason proves nothing.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub refusal: String,
    pub bytes: u64,
    /// As in the manifest.
    pub oldest: BTreeMap<String, i64>,
}

/// Its files, one after another, are the content of its pieces. No path is stored, so none can lead anywhere.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Fileset {
    pub namespace: String,
    pub stage: Stage,
    pub volume: Volume,
    pub sizes: [u64; FILES.len()],
    /// When its last file was written, in Unix nanoseconds.
    pub modified: i64,
    pub pieces: Vec<Hash>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct CommitLog {
    pub size: u64,
    pub pieces: Vec<Hash>,
}

/// What the live node answered for one series, both before and after its files were copied.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sample {
    pub namespace: String,
    pub id: String,
    pub tags: StringMap,
    /// In Unix seconds, without `to`.
    pub from: i64,
    pub to: i64,
    pub points: usize,
    /// Of each point's time and value.
    pub digest: Hash,
    /// Whether the copy has that block as data, from which a node builds its index at start.
    pub is_flushed: bool,
}

/// The outcome of the last verification.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    /// As in `Writer`, since a name can be used again.
    pub run: String,
    pub time: i64,
    /// `None` if it passed.
    pub damage: Option<String>,
}

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        let mut hash = [0; 32];
        hash.copy_from_slice(ring::digest::digest(&ring::digest::SHA256, bytes).as_ref());
        Self(hash)
    }

    pub fn parse(text: &str) -> Option<Self> {
        hex::FromHex::from_hex(text).ok().map(Self)
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nodes => f.write_str("nodes"),
            Self::Shard(shard) => write!(f, "{SHARDS}/{shard}"),
        }
    }
}

pub fn manifest_key(name: &str) -> String {
    format!("{MANIFESTS}/{name}.json")
}

pub fn verdict_key(name: &str) -> String {
    format!("{VERDICTS}/{name}.json")
}

/// In a shard's folder: the name of the list that this node last uploaded, which spares it reading those files again.
pub fn hint_name(host_id: &str) -> String {
    format!("hint-{}", Hash::of(host_id.as_bytes()))
}

/// The sizes of the pieces of so many bytes.
pub fn piece_sizes(total: u64) -> impl Iterator<Item = u64> {
    (0..total.div_ceil(PIECE)).map(move |index| PIECE.min(total - index * PIECE))
}

pub fn to_json(record: &impl Serialize) -> Result<bytes::Bytes> {
    serde_json::to_vec(record).map(Into::into).map_err(|error| Problem::passing(error.to_string()))
}

impl Fileset {
    pub fn size(&self) -> u64 {
        self.sizes.iter().fold(0, |sum, size| sum.saturating_add(*size))
    }
}

impl Manifest {
    pub fn to_bytes(&self) -> Result<bytes::Bytes> {
        let backup = serde_json::value::to_raw_value(self).map_err(|error| Problem::passing(error.to_string()))?;
        let sha256 = Hash::of(backup.get().as_bytes()).to_string();
        to_json(&Envelope { format: FORMAT, sha256, backup: Some(&backup) })
    }

    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self> {
        let altered = || Problem::damaged(format!("the manifest of backup {name} is altered"));
        let Envelope { format, sha256, backup } = serde_json::from_slice(bytes).map_err(|_| altered())?;
        if format > FORMAT {
            let message =
                format!("backup {name} has format {format}, and this release reads format {FORMAT}; use a later one");
            return Err(Problem::refused(message));
        }
        let text = backup.map(RawValue::get).filter(|text| Hash::of(text.as_bytes()).to_string() == sha256);
        text.and_then(|text| serde_json::from_str(text).ok()).ok_or_else(altered)
    }

    /// Sorted.
    pub fn groups(&self) -> Vec<&str> {
        let groups: std::collections::BTreeSet<_> = self.contents.nodes.iter().map(|it| it.group.as_str()).collect();
        groups.into_iter().collect()
    }

    /// In nanoseconds. With a retention of less, M3 would drop the namespace's oldest block at this time.
    pub fn retention_needed(&self, namespace: &str, now: i64) -> Option<i64> {
        let age = now.saturating_sub(*self.oldest.get(namespace)?).saturating_add(1).saturating_mul(SECOND);
        Some(age.saturating_sub(self.contents.namespaces.get(namespace)?.block_size))
    }

    /// Such a backup lacks the writes that its group has missed.
    pub fn only_group(&self) -> Option<&str> {
        self.groups().pop().filter(|_| self.groups().len() < self.contents.replicas as usize)
    }
}

impl Bucket {
    /// A record in JSON that is named by its hash.
    pub async fn record<T: DeserializeOwned>(&self, folder: Folder, hash: Hash) -> Result<T> {
        let key = format!("{folder}/{hash}");
        let bytes = self.get(&key, LARGEST_RECORD).await?.ok_or_else(|| missing(&key))?;
        let record = (Hash::of(&bytes) == hash).then(|| serde_json::from_slice(&bytes).ok());
        record.flatten().ok_or_else(|| altered(&key))
    }

    pub async fn part(&self, hash: &str) -> Result<Part> {
        let hash = Hash::parse(hash).ok_or_else(|| Problem::damaged("the manifest names a part that is no hash"))?;
        self.record(Folder::Nodes, hash).await
    }
}

pub fn missing(key: &str) -> Problem {
    Problem::damaged(format!("the object {key} is missing"))
}

pub fn altered(key: &str) -> Problem {
    Problem::damaged(format!("the object {key} is altered"))
}
