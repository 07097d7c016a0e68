//! Series in memory, and their filesets. As in M3, a block is under `snapshots/<namespace>/<shard>/` until it is flushed
//! to `data/<namespace>/<shard>/`, and a fileset that has been replaced goes a cycle later.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
};

use super::fileset::{self, names_in};
use crate::model::{namespace::Options, series::Series};

const FLUSHED: &str = "data";
const UNFLUSHED: &str = "snapshots";

type SeriesById = BTreeMap<String, Series>;

/// One shard's part of one block.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Block {
    pub namespace: String,
    pub shard: u32,
    pub start: i64,
}

pub struct Disk {
    root: PathBuf,
    namespaces: BTreeMap<String, BTreeMap<u32, SeriesById>>,
    unflushed: BTreeSet<Block>,
    /// The blocks whose fileset in that folder lacks points.
    behind: BTreeSet<(&'static str, Block)>,
    /// The blocks that got a fileset in this cycle, and in the last.
    written: [BTreeSet<Block>; 2],
}

impl Disk {
    pub fn open(root: &Path) -> io::Result<Self> {
        fs::create_dir_all(root.join(FLUSHED))?;
        let (namespaces, unflushed, behind, written) = Default::default();
        let mut disk = Self { root: root.to_owned(), namespaces, unflushed, behind, written };
        for folder in [FLUSHED, UNFLUSHED] {
            for namespace in names_in(&root.join(folder))? {
                for shard in names_in(&root.join(folder).join(&namespace))?.iter().flat_map(|name| name.parse()) {
                    disk.load(folder, &namespace, shard)?;
                }
            }
        }
        Ok(disk)
    }

    fn load(&mut self, folder: &str, namespace: &str, shard: u32) -> io::Result<()> {
        self.shard_mut(namespace, shard);
        let directory = self.directory(folder, namespace, shard);
        for (start, number) in BTreeMap::from_iter(fileset::volumes(&directory)?) {
            let block = Block { namespace: namespace.to_owned(), shard, start };
            fileset::read(&directory, (start, number))
                .into_iter()
                .for_each(|series| self.remember(namespace, shard, series));
            if folder == UNFLUSHED {
                self.behind.insert((FLUSHED, block.clone()));
                self.unflushed.insert(block);
            }
        }
        Ok(())
    }

    fn directory(&self, folder: &str, namespace: &str, shard: u32) -> PathBuf {
        self.root.join(folder).join(namespace).join(shard.to_string())
    }

    fn catch_up(&mut self, folder: &'static str, block: &Block, options: &Options) -> io::Result<()> {
        if self.behind.contains(&(folder, block.clone())) {
            let parts = self
                .series(&block.namespace, block.shard)
                .map(|it| it.between(block.start, block.start + options.block_millis()));
            let series: Vec<_> = parts.filter(|it| !it.points.is_empty()).collect();
            fileset::write(&self.directory(folder, &block.namespace, block.shard), block.start, &series)?;
            self.behind.remove(&(folder, block.clone()));
            self.written[0].insert(block.clone());
        }
        Ok(())
    }

    fn shard_mut(&mut self, namespace: &str, shard: u32) -> &mut SeriesById {
        self.namespaces.entry(namespace.to_owned()).or_default().entry(shard).or_default()
    }

    fn remember(&mut self, namespace: &str, shard: u32, mut series: Series) {
        let points = std::mem::take(&mut series.points);
        self.shard_mut(namespace, shard).entry(series.id.clone()).or_insert(series).points.extend(points);
    }

    /// M3 flushes empty blocks too, so a shard has a directory even if nothing was written to it.
    pub fn own(&mut self, namespace: &str, shard: u32) -> io::Result<()> {
        if self.shards(namespace).all(|known| known != shard) {
            self.shard_mut(namespace, shard);
            fs::create_dir_all(self.directory(FLUSHED, namespace, shard))?;
        }
        Ok(())
    }

    /// Returns the blocks that the points lie in.
    pub fn insert(&mut self, namespace: &str, options: &Options, shard: u32, series: Series) -> io::Result<Vec<Block>> {
        self.own(namespace, shard)?;
        let block = |start| Block { namespace: namespace.to_owned(), shard, start };
        let blocks: Vec<_> = options.blocks_of(&series).into_iter().map(block).collect();
        for block in &blocks {
            let mut new = series.between(block.start, block.start + options.block_millis());
            if let Some(known) = self.get(namespace, shard, &series.id) {
                new.points.retain(|time, value| known.points.get(time) != Some(value));
            }
            if !new.points.is_empty() {
                self.behind.extend([FLUSHED, UNFLUSHED].map(|folder| (folder, block.clone())));
            }
            self.unflushed.insert(block.clone());
        }
        self.remember(namespace, shard, series);
        Ok(blocks)
    }

    pub fn unflushed(&self) -> impl Iterator<Item = &Block> {
        self.unflushed.iter()
    }

    pub fn flush(&mut self, block: &Block, options: &Options) -> io::Result<()> {
        self.catch_up(FLUSHED, block, options)?;
        self.behind.remove(&(UNFLUSHED, block.clone()));
        self.unflushed.remove(block);
        Ok(())
    }

    /// M3 writes every open block again. Here only those that have changed are.
    pub fn snapshot(&mut self, namespace: &str, options: &Options) -> io::Result<()> {
        let blocks: Vec<_> = self.unflushed.iter().filter(|it| it.namespace == namespace).cloned().collect();
        blocks.iter().try_for_each(|block| self.catch_up(UNFLUSHED, block, options))
    }

    /// Marks a round of snapshots as complete, in place of the last.
    pub fn count_snapshot(&self) -> io::Result<()> {
        let folder = self.root.join(UNFLUSHED);
        let number =
            |name: &str| name.strip_prefix("snapshot-0-")?.strip_suffix("-metadata-checkpoint.db")?.parse::<u64>().ok();
        let earlier: Vec<_> = names_in(&folder)?.iter().filter_map(|name| number(name)).collect();
        let file = |number: u64| folder.join(format!("snapshot-0-{number}-metadata-checkpoint.db"));
        fs::create_dir_all(&folder)?;
        fs::write(file(earlier.iter().max().map_or(0, |last| last + 1)), "")?;
        earlier.into_iter().try_for_each(|number| fs::remove_file(file(number)))
    }

    /// Deletes the filesets that were replaced before the last cycle.
    pub fn clean_up(&mut self) -> io::Result<()> {
        self.written.swap(0, 1);
        for block in std::mem::take(&mut self.written[0]) {
            for folder in [FLUSHED, UNFLUSHED] {
                let directory = self.directory(folder, &block.namespace, block.shard);
                let mut volumes = fileset::volumes(&directory)?;
                volumes.retain(|(start, _)| *start == block.start);
                if folder == FLUSHED || self.unflushed.contains(&block) {
                    volumes.pop();
                }
                volumes.into_iter().try_for_each(|volume| fileset::remove(&directory, volume))?;
            }
        }
        Ok(())
    }

    pub fn get(&self, namespace: &str, shard: u32, id: &str) -> Option<&Series> {
        self.namespaces.get(namespace)?.get(&shard)?.get(id)
    }

    pub fn shards(&self, namespace: &str) -> impl Iterator<Item = u32> {
        self.namespaces.get(namespace).into_iter().flat_map(|shards| shards.keys().copied())
    }

    pub fn series(&self, namespace: &str, shard: u32) -> impl Iterator<Item = &Series> {
        let shard = self.namespaces.get(namespace).and_then(|shards| shards.get(&shard));
        shard.into_iter().flat_map(BTreeMap::values)
    }

    /// Erases every other shard. Of a namespace that it does not know, M3 erases only what was flushed.
    pub fn retain(&mut self, is_known: impl Fn(&str) -> bool, is_owned: impl Fn(u32) -> bool) -> io::Result<()> {
        let keep = |namespace: &str, shard| is_known(namespace) && is_owned(shard);
        self.unflushed.retain(|block| keep(&block.namespace, block.shard));
        self.behind.retain(|(_, block)| keep(&block.namespace, block.shard));
        let mut unwanted = Vec::new();
        for (namespace, shards) in &mut self.namespaces {
            let erased = shards.extract_if(.., |shard, _| !keep(namespace, *shard));
            unwanted.extend(erased.map(|(shard, _)| (namespace.clone(), shard)));
        }
        if !unwanted.is_empty() {
            eprintln!("erasing {} shards that this node does not own", unwanted.len());
        }
        let directories = unwanted.iter().flat_map(|(namespace, shard)| match is_known(namespace) {
            true => [FLUSHED, UNFLUSHED].map(|folder| self.directory(folder, namespace, *shard)).into(),
            false => vec![self.root.join(FLUSHED).join(namespace)],
        });
        directories.filter(|directory| directory.exists()).try_for_each(fs::remove_dir_all)
    }
}
