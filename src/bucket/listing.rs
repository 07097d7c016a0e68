//! The pieces that a folder has now. It alone says what need not be uploaded, so one lost object spoils no later backup.

use std::collections::BTreeMap;

use futures::TryStreamExt;

use super::format::{Folder, Hash, piece_sizes};
use super::store::{Bucket, Result};

pub struct Listing {
    pub folder: Folder,
    sizes: BTreeMap<Hash, u64>,
}

impl Listing {
    pub async fn read(bucket: &Bucket, folder: Folder) -> Result<Self> {
        let pieces =
            bucket.list(&folder.to_string()).try_filter_map(async |it| Ok(Hash::parse(&it.name).zip(Some(it.size))));
        Ok(Self { folder, sizes: pieces.try_collect().await? })
    }

    pub fn has(&self, piece: Hash, size: u64) -> bool {
        self.sizes.get(&piece) == Some(&size)
    }

    /// The key of one of these pieces, which have so many bytes in all, that is not there whole.
    pub fn lacks(&self, pieces: &[Hash], total: u64) -> Option<String> {
        let (piece, _) = pieces.iter().zip(piece_sizes(total)).find(|(piece, size)| !self.has(**piece, *size))?;
        Some(format!("{}/{piece}", self.folder))
    }
}
