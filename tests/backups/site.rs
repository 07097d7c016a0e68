//! Two groups of two nodes and a store, with the steps that the operator would ask for.

use std::path::Path;
use std::sync::Arc;

use m3db_operator::api::duration::SECOND;
use m3db_operator::api::{Keep, Report};
use m3db_operator::bucket::{Bucket, Result, catalog};
use m3db_operator::m3::ShardSet;
use m3db_operator::mover::perform;
use m3db_operator::render::mover::{
    self, Contents, Disk, Namespace, Namespaces, Pruning, Source, Target, Task, Work, Writer,
};
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::node::{self, BLOCK_SECONDS, FIRST_BLOCK, Node, Points, SHARDS};
use crate::store::Store;

pub const GROUPS: [&str; 2] = ["a", "b"];

pub struct Site {
    pub nodes: Arc<Mutex<Vec<Node>>>,
    pub store: Store,
    pub bucket: Bucket,
    pub cluster: &'static str,
    pub keep: Keep,
    pub verifying: Vec<String>,
    /// In Unix seconds. Each backup is an hour after the last.
    pub time: i64,
}

pub fn namespaces() -> Namespaces {
    let namespace =
        Namespace { block_size: BLOCK_SECONDS * SECOND, retention: 200 * 365 * 86_400 * SECOND, ..Default::default() };
    [("default".into(), namespace)].into()
}

pub fn disk(folder: &Path) -> Disk {
    Disk { volume: folder.into(), files: folder.into() }
}

pub fn target(folder: &Path, group: usize, shards: &[u32]) -> Target {
    let (groups, shards) = (GROUPS.map(String::from), ShardSet::text(shards.iter().copied()));
    Target { disk: disk(folder), group: groups[group].clone(), groups: groups.into(), shards, namespaces: namespaces() }
}

impl Site {
    pub fn new() -> Self {
        let nodes = [("a0", [0, 1]), ("a1", [2, 3]), ("b0", [0, 3]), ("b1", [1, 2])]
            .map(|(id, shards)| Node::new(id, shards.into()));
        let store = Store::default();
        let bucket = Bucket::over(Arc::new(store.clone()));
        Self {
            nodes: Arc::new(Mutex::new(nodes.into())),
            store,
            bucket,
            cluster: "first",
            keep: Keep::default(),
            verifying: Vec::new(),
            time: FIRST_BLOCK,
        }
    }

    /// With a closed block, a snapshot and a commit log on each node.
    pub fn with_points() -> Self {
        let site = Self::new();
        for node in site.nodes.lock().iter_mut() {
            for (points, cycle) in [(0..8, Some(true)), (8..16, Some(false)), (16..24, None)] {
                points.for_each(|point| node.write(point, false));
                cycle.into_iter().for_each(|closes| node.cycle(closes));
            }
        }
        site
    }

    /// Of each group.
    pub fn points(&self) -> [Points; 2] {
        GROUPS.map(|group| {
            self.nodes.lock().iter().filter(|it| it.id.starts_with(group)).flat_map(Node::points).collect()
        })
    }

    pub async fn work(&self, backup: &str, work: Work) -> Result<Report> {
        let report = perform(&self.bucket, &Task { store: Default::default(), backup: backup.into(), work }).await?;
        report.problem.clone().map_or(Ok(report), Err)
    }

    pub fn writer(&self, backup: &str) -> Writer {
        Writer {
            cluster: format!("m3/{}", self.cluster),
            cluster_uid: self.cluster.into(),
            run: format!("{backup} at {}", self.time),
        }
    }

    fn pruning(&self) -> Pruning {
        Pruning { keep: self.keep.clone(), verifying: self.verifying.clone() }
    }

    pub async fn prepare(&self, backup: &str, takes_over: bool, prunes: bool) -> Result<Report> {
        let prune = prunes.then(|| self.pruning());
        self.work(backup, Work::Prepare { writer: self.writer(backup), takes_over, prune, now: self.time }).await
    }

    pub fn source(&self, index: usize) -> Source {
        let node = &self.nodes.lock()[index];
        Source {
            disk: disk(node.folder.path()),
            host_id: node.id.clone(),
            is_marked: true,
            shards: ShardSet::text(node.shards.iter().copied()),
            namespaces: namespaces(),
            bytes_per_second: u64::MAX,
            ..Default::default()
        }
    }

    /// Returns the bytes that were uploaded too.
    pub async fn copy(&self, backup: &str) -> Result<(Vec<mover::Node>, i64)> {
        let (mut nodes, mut uploaded) = (Vec::new(), 0);
        for source in (0..4).map(|index| self.source(index)) {
            let report = self.work(backup, Work::Copy(source.clone())).await?;
            nodes.push(mover::Node { group: source.host_id[..1].into(), pod: source.host_id, part: report.name });
            uploaded += report.uploaded_bytes;
        }
        Ok((nodes, uploaded))
    }

    pub async fn commit(&self, backup: &str, nodes: Vec<mover::Node>) -> Result<Report> {
        let contents = Contents {
            time: self.time,
            shards: SHARDS,
            replicas: 2,
            namespaces: namespaces(),
            nodes,
            ..Default::default()
        };
        self.work(
            backup,
            Work::Commit {
                writer: self.writer(backup),
                contents: contents.into(),
                config: None,
                prune: self.pruning(),
            },
        )
        .await
    }

    pub async fn back_up(&mut self, backup: &str) -> Result<Report> {
        self.time += 3600;
        self.prepare(backup, false, false).await?;
        let (nodes, uploaded_bytes) = self.copy(backup).await?;
        Ok(Report { uploaded_bytes, ..self.commit(backup, nodes).await? })
    }

    /// Onto so many nodes in each group.
    pub async fn restore(&self, backup: &str, nodes: usize) -> Result<[Points; 2]> {
        let mut found = [Points::new(), Points::new()];
        for (group, ordinal) in (0..2).flat_map(|group| (0..nodes).map(move |ordinal| (group, ordinal))) {
            let (folder, shards) = (TempDir::new().unwrap(), Vec::from_iter((ordinal as u32..SHARDS).step_by(nodes)));
            self.work(backup, Work::Fill(target(folder.path(), group, &shards))).await?;
            found[group].extend(node::loaded(folder.path(), &shards));
        }
        Ok(found)
    }

    /// The first half of a verification, which needs no scratch node.
    pub async fn unpack(&self, backup: &str) -> Result<()> {
        for position in 0..4 {
            let (folder, config) = (TempDir::new().unwrap(), TempDir::new().unwrap());
            self.work(
                backup,
                Work::Unpack { position, disk: disk(folder.path()), config: config.path().join("m3.yml") },
            )
            .await?;
        }
        Ok(())
    }

    pub async fn names(&self) -> Vec<String> {
        catalog::list(&self.bucket).await.unwrap().into_iter().map(|it| it.name).collect()
    }
}
