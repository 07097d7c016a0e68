//! The writer, the watcher and the audit together: what a scenario runs under.

use anyhow::{Result, ensure};

use crate::audit::{Owed, audit, during_outage};
use crate::{Cluster, Phase, Watcher, Writer, eventually};

#[must_use = "end it with `finish`, or its findings are lost"]
pub struct Monitor {
    cluster: Cluster,
    writer: Writer,
    watcher: Watcher,
    /// In step with the writer's log, up to the last audit.
    owed: Vec<Owed>,
}

impl Monitor {
    pub(crate) async fn start(cluster: &Cluster) -> Result<Self> {
        let watcher = Watcher::start(cluster).await?;
        let writer = Writer::start(cluster).await?;
        let mut monitor = Self { cluster: cluster.clone(), writer, watcher, owed: Vec::new() };
        // Pins the first series to all replicas, however soon an outage follows.
        monitor.audit().await?;
        Ok(monitor)
    }

    /// Fails on a write that failed twice, on two groups disturbed at once, or on a series that a replica lacks
    /// in the spec's first namespace. The cluster must be healthy. Returns what happened since the last audit.
    pub async fn audit(&mut self) -> Result<Phase> {
        let before = self.writer.stored().len();
        let stored = eventually("one more write", async || {
            let stored = self.writer.stored();
            ensure!(stored.len() > before || self.writer.check().is_err(), "the writer is stuck");
            Ok(stored)
        })
        .await?;
        let phase = self.watcher.phase().await?;
        self.watcher.check()?;
        self.writer.check()?;

        let outages = self.watcher.outages();
        let new = stored[self.owed.len()..].iter();
        self.owed.extend(new.map(|stored| Owed { series: stored.series, to_all: !during_outage(stored, &outages) }));
        audit(&self.cluster, &mut self.owed).await?;
        let whole = self.owed.iter().filter(|owed| owed.to_all).count();
        let rest = self.owed.len() - whole;
        let line =
            format!("audit: {whole} series on all replicas; {rest}, written while a pod was down, on a majority");
        self.cluster.lab().note(&line);
        Ok(phase)
    }

    /// The last audit, after which the writer and the watcher stop.
    pub async fn finish(mut self) -> Result<Phase> {
        let phase = self.audit().await?;
        self.watcher.check()?;
        self.writer.check()?;
        Ok(phase)
    }
}
