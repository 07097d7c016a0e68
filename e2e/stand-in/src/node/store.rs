//! The disk and the index together, with the three ways in which M3's index comes to lack series that it holds.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::Path,
};

use super::{
    commit_log::CommitLog,
    disk::{Block, Disk},
    index::{Ids, Index},
};
use crate::model::{
    namespace::Options,
    series::{Selection, Series},
};

pub struct Store {
    pub disk: Disk,
    pub commit_log: CommitLog,
    index: Index,
    /// For each namespace, when its closed blocks were last flushed.
    flushed_at: BTreeMap<String, i64>,
}

impl Store {
    pub fn open(prefix: &Path) -> io::Result<Self> {
        let (disk, commit_log) = (Disk::open(prefix)?, CommitLog::open(prefix)?);
        Ok(Self { disk, commit_log, index: Index::new(prefix), flushed_at: BTreeMap::new() })
    }

    /// Indexes what the disk has of a namespace. A volume that exists is trusted, whatever it lacks.
    pub fn bootstrap(&mut self, namespace: &str, options: &Options, now: i64) -> io::Result<()> {
        self.flushed_at.insert(namespace.to_owned(), now);
        self.index.add_namespace(namespace)?;
        for (shard, series) in self.commit_log.earlier_writes(namespace)? {
            self.disk.insert(namespace, options, shard, series)?;
        }
        let mut blocks = BTreeSet::new();
        for shard in self.disk.shards(namespace) {
            let starts = self.disk.series(namespace, shard).flat_map(|series| options.blocks_of(series));
            blocks.extend(starts.map(|start| Block { namespace: namespace.to_owned(), shard, start }));
        }
        for block in blocks {
            if options.has_closed(block.start, now) {
                self.close(&block, options)?;
            } else {
                self.index_open_block(block, options, now);
            }
        }
        Ok(())
    }

    pub fn write(&mut self, namespace: &str, options: &Options, shard: u32, series: Series) -> io::Result<()> {
        let id = series.id.clone();
        if options.writes_to_commit_log {
            self.commit_log.append(namespace, shard, &series)?;
        }
        for block in self.disk.insert(namespace, options, shard, series)? {
            self.index.add(block, [id.clone()]);
        }
        Ok(())
    }

    /// Takes a shard from a peer. The volumes of its closed blocks are written, and not loaded until the next start.
    pub fn receive(
        &mut self,
        namespace: &str,
        options: &Options,
        shard: u32,
        all: Vec<Series>,
        now: i64,
    ) -> io::Result<()> {
        let mut blocks = BTreeSet::new();
        for series in all {
            blocks.extend(self.disk.insert(namespace, options, shard, series)?);
        }
        for block in blocks {
            if options.has_closed(block.start, now) {
                self.disk.flush(&block, options)?;
                self.index.write_volume(&block, &self.ids_in(&block, options))?;
            } else {
                self.index_open_block(block, options, now);
            }
        }
        self.disk.snapshot(namespace, options)
    }

    /// Flushes the blocks that have closed. Points that came late are flushed too, but reach no volume of the index.
    pub fn flush(&mut self, namespace: &str, options: &Options, now: i64) -> io::Result<()> {
        let before = self.flushed_at.insert(namespace.to_owned(), now).unwrap_or(now);
        let is_due = |block: &&Block| block.namespace == namespace && options.has_closed(block.start, now);
        for block in self.disk.unflushed().filter(is_due).cloned().collect::<Vec<_>>() {
            if options.has_closed(block.start, before) {
                self.disk.flush(&block, options)?;
                self.index.drop_from_memory(&block);
                if !self.index.has_volume(&block) {
                    self.index.write_volume(&block, &Ids::new())?;
                }
            } else {
                self.close(&block, options)?;
            }
        }
        Ok(())
    }

    /// Deletes what earlier cycles have replaced, and takes a snapshot.
    pub fn cycle(&mut self, namespaces: &BTreeMap<String, Options>) -> io::Result<()> {
        self.disk.clean_up()?;
        namespaces.iter().try_for_each(|(name, options)| self.disk.snapshot(name, options))?;
        self.disk.count_snapshot()?;
        self.commit_log.rotate()
    }

    fn close(&mut self, block: &Block, options: &Options) -> io::Result<()> {
        if !self.index.has_volume(block) {
            self.index.write_volume(block, &self.ids_in(block, options))?;
        }
        self.index.load_volume(block)?;
        self.index.drop_from_memory(block);
        self.disk.flush(block, options)
    }

    /// M3 indexes what it has loaded at the block's start, and refuses that time as it would a late write.
    fn index_open_block(&mut self, block: Block, options: &Options, now: i64) {
        if options.cold_writes_enabled || now - block.start <= options.buffer_past_millis() {
            let ids = self.ids_in(&block, options);
            self.index.add(block, ids);
        }
    }

    fn ids_in(&self, block: &Block, options: &Options) -> Ids {
        let times = block.start..block.start + options.block_millis();
        let held = self.disk.series(&block.namespace, block.shard);
        held.filter(|series| series.points.range(times.clone()).next().is_some()).map(|it| it.id.clone()).collect()
    }

    /// A series that is indexed in any block of the range comes with all its points in the range.
    pub fn select(&self, namespace: &str, options: &Options, shard: u32, selection: &Selection) -> Vec<Series> {
        let block = |time| Block { namespace: namespace.to_owned(), shard, start: options.block_of(time) };
        let ids = self.index.between(&block(selection.start), &block(selection.end.saturating_sub(1)));
        ids.into_iter().filter_map(|id| selection.apply(self.disk.get(namespace, shard, id)?)).collect()
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::model::namespace::Retention;

    /// Blocks of 100 s, which close 10 s after their end.
    fn options(cold_writes_enabled: bool) -> Options {
        let retention =
            Retention { block_size_nanos: 100_000_000_000, buffer_past_nanos: 10_000_000_000, ..Retention::default() };
        let retention_options = Some(retention);
        Options { cold_writes_enabled, writes_to_commit_log: true, retention_options, ..Options::default() }
    }

    fn start(folder: &TempDir, options: &Options, second: i64) -> Store {
        let mut store = Store::open(folder.path()).unwrap();
        store.bootstrap("n", options, second * 1000).unwrap();
        store
    }

    fn point(name: &str, second: i64) -> Series {
        Series::with_point([("name".to_owned(), name.to_owned())].into(), second * 1000, 1.0)
    }

    /// The name of each series that a query finds, once for each of its points.
    fn found(store: &Store, from: i64, to: i64) -> String {
        let selection = Selection { equal: Vec::new(), start: from * 1000, end: to * 1000 };
        let all = store.select("n", &options(false), 0, &selection);
        all.iter().map(|series| series.tags["name"].repeat(series.points.len())).collect()
    }

    #[test]
    fn a_restart_without_cold_writes_hides_a_series_until_it_is_written_or_its_block_closes() {
        let (folder, off) = (TempDir::new().unwrap(), options(false));
        let mut store = start(&folder, &off, 0);
        for name in ["a", "b"] {
            store.write("n", &off, 0, point(name, 5)).unwrap();
        }
        assert_eq!(found(&start(&folder, &off, 9), 0, 100), "ab");
        assert_eq!(found(&start(&folder, &options(true), 50), 0, 100), "ab");

        let mut store = start(&folder, &off, 50);
        assert_eq!(found(&store, 0, 100), "");
        assert!(store.disk.get("n", 0, &point("a", 5).id).is_some());
        store.write("n", &off, 0, point("a", 51)).unwrap();
        assert_eq!(found(&store, 0, 100), "aa");
        store.flush("n", &off, 110_000).unwrap();
        assert_eq!(found(&store, 0, 100), "aab");
    }

    #[test]
    fn a_receiver_lacks_closed_blocks_until_it_restarts() {
        let (folder, on) = (TempDir::new().unwrap(), options(true));
        let mut store = start(&folder, &on, 150);
        store.receive("n", &on, 0, vec![point("a", 5), point("b", 5), point("b", 120)], 150_000).unwrap();
        store.flush("n", &on, 160_000).unwrap();
        assert_eq!([found(&store, 0, 100), found(&store, 0, 200)], ["", "bb"]);
        assert_eq!(found(&start(&folder, &on, 170), 0, 200), "abb");
    }

    #[test]
    fn a_series_that_is_new_to_a_closed_block_needs_a_start_without_the_index() {
        let (folder, on) = (TempDir::new().unwrap(), options(true));
        let mut store = start(&folder, &on, 150);
        store.write("n", &on, 0, point("a", 5)).unwrap();
        assert_eq!(found(&store, 0, 100), "a");
        store.flush("n", &on, 160_000).unwrap();
        assert_eq!(found(&store, 0, 100), "");
        assert_eq!(found(&start(&folder, &on, 170), 0, 100), "");
        std::fs::remove_dir_all(folder.path().join("index")).unwrap();
        assert_eq!(found(&start(&folder, &on, 180), 0, 100), "a");
    }

    #[test]
    fn a_point_moves_from_the_commit_log_to_a_snapshot_to_the_data() {
        let (folder, on) = (TempDir::new().unwrap(), options(true));
        let mut store = start(&folder, &on, 0);
        let holders = || {
            let holds = |path: &&str| {
                folder
                    .path()
                    .join(path)
                    .read_dir()
                    .into_iter()
                    .flatten()
                    .any(|file| file.unwrap().metadata().unwrap().len() > 0)
            };
            Vec::from_iter(["commitlogs", "snapshots/n/0", "data/n/0"].into_iter().filter(holds))
        };
        let cycles = |store: &mut Store| (0..3).for_each(|_| store.cycle(&[("n".into(), on.clone())].into()).unwrap());
        store.write("n", &on, 0, point("a", 5)).unwrap();
        assert_eq!(holders(), ["commitlogs"]);
        cycles(&mut store);
        assert_eq!(holders(), ["snapshots/n/0"]);
        store.flush("n", &on, 110_000).unwrap();
        assert_eq!(holders(), ["snapshots/n/0", "data/n/0"]);
        cycles(&mut store);
        assert_eq!(holders(), ["data/n/0"]);
        assert_eq!(found(&start(&folder, &on, 150), 0, 100), "a");
    }

    #[test]
    fn a_deleted_namespace_leaves_its_snapshots_and_its_index() {
        let (folder, on) = (TempDir::new().unwrap(), options(true));
        let mut store = start(&folder, &on, 0);
        store.write("n", &on, 0, point("a", 5)).unwrap();
        store.cycle(&[("n".into(), on)].into()).unwrap();
        store.disk.retain(|_| false, |_| true).unwrap();
        let left = ["data/n", "snapshots/n/0", "index/data/n"].map(|path| folder.path().join(path).exists());
        assert_eq!(left, [false, true, true]);
    }

    #[test]
    fn an_erased_namespace_comes_back_until_the_earlier_commit_logs_are_deleted() {
        for (are_deleted, expected) in [(false, "a"), (true, "")] {
            let (folder, on) = (TempDir::new().unwrap(), options(true));
            start(&folder, &on, 0).write("n", &on, 0, point("a", 5)).unwrap();
            for files in ["data", "index"] {
                std::fs::remove_dir_all(folder.path().join(files)).unwrap();
            }
            let mut store = Store::open(folder.path()).unwrap();
            if are_deleted {
                store.commit_log.delete_earlier().unwrap();
            }
            store.bootstrap("n", &on, 20_000).unwrap();
            assert_eq!(found(&store, 0, 100), expected);
        }
    }
}
