//! Series in memory, backed by an append-only file for each shard and block. As in M3, points wait under
//! `snapshots/<namespace>/<shard>/` until they are flushed to `data/<namespace>/<shard>/`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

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
}

impl Disk {
    pub fn open(root: &Path) -> io::Result<Self> {
        fs::create_dir_all(root.join(FLUSHED))?;
        let mut disk = Self { root: root.to_owned(), namespaces: BTreeMap::new(), unflushed: BTreeSet::new() };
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
        for start in names_in(&self.directory(folder, namespace, shard))?.iter().flat_map(|name| name.parse()) {
            let block = Block { namespace: namespace.to_owned(), shard, start };
            // A line that a kill cut short does not parse, and is skipped.
            for series in fs::read(self.file(folder, &block))?.split(|byte| *byte == b'\n') {
                serde_json::from_slice(series).into_iter().for_each(|series| self.remember(namespace, shard, series));
            }
            self.unflushed.extend((folder == UNFLUSHED).then_some(block));
        }
        Ok(())
    }

    fn directory(&self, folder: &str, namespace: &str, shard: u32) -> PathBuf {
        self.root.join(folder).join(namespace).join(shard.to_string())
    }

    fn file(&self, folder: &str, block: &Block) -> PathBuf {
        self.directory(folder, &block.namespace, block.shard).join(block.start.to_string())
    }

    fn append(&self, folder: &str, block: &Block, lines: &[u8]) -> io::Result<()> {
        fs::create_dir_all(self.directory(folder, &block.namespace, block.shard))?;
        File::options().create(true).append(true).open(self.file(folder, block))?.write_all(lines)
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
    pub fn insert(
        &mut self,
        namespace: &str,
        options: &Options,
        shard: u32,
        series: Series,
        durable: bool,
    ) -> io::Result<Vec<Block>> {
        self.own(namespace, shard)?;
        let block = |start| Block { namespace: namespace.to_owned(), shard, start };
        let blocks: Vec<_> = options.blocks_of(&series).into_iter().map(block).collect();
        for block in &blocks {
            let mut new = series.between(block.start, block.start + options.block_millis());
            if let Some(known) = self.get(namespace, shard, &series.id) {
                new.points.retain(|time, value| known.points.get(time) != Some(value));
            }
            if durable && !new.points.is_empty() {
                self.append(UNFLUSHED, block, format!("\n{}", serde_json::to_string(&new)?).as_bytes())?;
            }
            self.unflushed.insert(block.clone());
        }
        self.remember(namespace, shard, series);
        Ok(blocks)
    }

    pub fn unflushed(&self) -> impl Iterator<Item = &Block> {
        self.unflushed.iter()
    }

    pub fn flush(&mut self, block: &Block) -> io::Result<()> {
        self.unflushed.remove(block);
        match fs::read(self.file(UNFLUSHED, block)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            lines => self.append(FLUSHED, block, &lines?).and_then(|()| fs::remove_file(self.file(UNFLUSHED, block))),
        }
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

fn names_in(directory: &Path) -> io::Result<Vec<String>> {
    if !directory.is_dir() {
        return Ok(Vec::new());
    }
    fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}
