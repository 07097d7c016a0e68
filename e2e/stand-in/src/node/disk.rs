//! Series in memory, backed by an append-only file per shard: `data/<namespace>/<shard>/log`.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use crate::model::series::Series;

type SeriesById = BTreeMap<String, Series>;

pub struct Disk {
    root: PathBuf,
    namespaces: BTreeMap<String, BTreeMap<u32, SeriesById>>,
}

impl Disk {
    pub fn open(prefix: &Path) -> io::Result<Self> {
        let mut disk = Self { root: prefix.join("data"), namespaces: BTreeMap::new() };
        fs::create_dir_all(&disk.root)?;
        for namespace in names_in(&disk.root)? {
            for shard in names_in(&disk.root.join(&namespace))?.iter().flat_map(|name| name.parse()) {
                let log = fs::read(disk.directory(&namespace, shard).join("log")).unwrap_or_default();
                // A line that a kill cut short does not parse, and is skipped.
                for series in log.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice) {
                    disk.insert(&namespace, shard, series, false)?;
                }
            }
        }
        Ok(disk)
    }

    fn directory(&self, namespace: &str, shard: u32) -> PathBuf {
        self.root.join(namespace).join(shard.to_string())
    }

    pub fn insert(&mut self, namespace: &str, shard: u32, mut series: Series, durable: bool) -> io::Result<()> {
        if let Some(known) = self.get(namespace, shard, &series.id) {
            series.points.retain(|time, value| known.points.get(time) != Some(value));
        }
        if durable && !series.points.is_empty() {
            let directory = self.directory(namespace, shard);
            fs::create_dir_all(&directory)?;
            let line = format!("\n{}", serde_json::to_string(&series)?);
            File::options().create(true).append(true).open(directory.join("log"))?.write_all(line.as_bytes())?;
        }
        let points = std::mem::take(&mut series.points);
        let shard = self.namespaces.entry(namespace.to_owned()).or_default().entry(shard).or_default();
        shard.entry(series.id.clone()).or_insert(series).points.extend(points);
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

    /// Erases every other shard.
    pub fn retain(&mut self, keep: impl Fn(&str, u32) -> bool) -> io::Result<()> {
        let mut unwanted = Vec::new();
        for (namespace, shards) in &mut self.namespaces {
            let erased = shards.extract_if(.., |shard, _| !keep(namespace, *shard));
            unwanted.extend(erased.map(|(shard, _)| (namespace.clone(), shard)));
        }
        if !unwanted.is_empty() {
            eprintln!("erasing {} shards that this node does not own", unwanted.len());
        }
        let directories = unwanted.iter().map(|(namespace, shard)| self.directory(namespace, *shard));
        directories.filter(|directory| directory.exists()).try_for_each(fs::remove_dir_all)
    }
}

fn names_in(directory: &Path) -> io::Result<Vec<String>> {
    if !directory.is_dir() {
        return Ok(Vec::new());
    }
    fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}
