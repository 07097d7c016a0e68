//! Which series a query can find in each block. A closed block has a volume in `index/data/<namespace>/`, which
//! counts only once it is loaded; the entries of any other are in memory alone.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
};

use super::disk::Block;

pub type Ids = BTreeSet<String>;

pub struct Index {
    root: PathBuf,
    loaded: BTreeMap<Block, Ids>,
    in_memory: BTreeMap<Block, Ids>,
}

impl Index {
    pub fn new(prefix: &Path) -> Self {
        Self { root: prefix.join("index/data"), loaded: BTreeMap::new(), in_memory: BTreeMap::new() }
    }

    fn volume(&self, block: &Block) -> PathBuf {
        self.root.join(&block.namespace).join(format!("fileset-{}-{}", block.start, block.shard))
    }

    pub fn add_namespace(&self, namespace: &str) -> io::Result<()> {
        fs::create_dir_all(self.root.join(namespace))
    }

    pub fn add(&mut self, block: Block, ids: impl IntoIterator<Item = String>) {
        self.in_memory.entry(block).or_default().extend(ids);
    }

    pub fn drop_from_memory(&mut self, block: &Block) {
        self.in_memory.remove(block);
    }

    pub fn has_volume(&self, block: &Block) -> bool {
        self.volume(block).exists()
    }

    pub fn write_volume(&self, block: &Block, ids: &Ids) -> io::Result<()> {
        self.add_namespace(&block.namespace)?;
        let draft = self.volume(block).with_extension("new");
        fs::write(&draft, serde_json::to_vec(ids)?)?;
        fs::rename(draft, self.volume(block))
    }

    pub fn load_volume(&mut self, block: &Block) -> io::Result<()> {
        self.loaded.insert(block.clone(), serde_json::from_slice(&fs::read(self.volume(block))?)?);
        Ok(())
    }

    /// The series of every block from the one to the other.
    pub fn between(&self, first: &Block, last: &Block) -> BTreeSet<&str> {
        let blocks = [&self.loaded, &self.in_memory].into_iter().flat_map(|all| all.range(first..=last.max(first)));
        blocks.flat_map(|(_, ids)| ids).map(String::as_str).collect()
    }
}
