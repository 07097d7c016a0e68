//! Every write, in one file for each run of the process. As in M3, a namespace that the node takes up is filled from
//! the files of earlier runs, even if their writes were to a deleted namespace of the same name.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use crate::model::series::Series;

pub struct CommitLog {
    earlier: Vec<PathBuf>,
    current: File,
}

impl CommitLog {
    pub fn open(prefix: &Path) -> io::Result<Self> {
        let folder = prefix.join("commitlogs");
        fs::create_dir_all(&folder)?;
        let earlier: Vec<_> = fs::read_dir(&folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
        let unused = (0..).map(|run| folder.join(format!("commitlog-0-{run}.db"))).find(|path| !earlier.contains(path));
        Ok(Self { current: File::create(unused.unwrap_or_default())?, earlier })
    }

    pub fn append(&mut self, namespace: &str, shard: u32, series: &Series) -> io::Result<()> {
        self.current.write_all(format!("\n{}", serde_json::to_string(&(namespace, shard, series))?).as_bytes())
    }

    /// Each with its shard. A line that a kill cut short is skipped.
    pub fn earlier_writes(&self, namespace: &str) -> io::Result<Vec<(u32, Series)>> {
        let mut writes = Vec::new();
        for path in &self.earlier {
            let lines = fs::read(path)?;
            let entries = lines.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice::<(String, u32, Series)>);
            writes.extend(entries.filter(|(name, ..)| name == namespace).map(|(_, shard, series)| (shard, series)));
        }
        Ok(writes)
    }

    pub fn delete_earlier(&mut self) -> io::Result<()> {
        self.earlier.drain(..).try_for_each(fs::remove_file)
    }
}
