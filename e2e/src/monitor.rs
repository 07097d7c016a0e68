//! The writer, the watcher, the reader and the audit together: what a scenario runs under.

use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::audit::{Owed, audit, during_outage};
use crate::reader::Reader;
use crate::timeline::Outage;
use crate::{Cluster, Ledger, Phase, Readings, Watcher, Writer, eventually};

/// Enough to have gone through each coordinator.
const WRITES_IN_A_ROW: usize = 12;

/// What some faults break by their nature.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Check {
    NoFailedWrite,
    OneGroupAtATime,
}

#[must_use = "end it with `finish`, or its findings are lost"]
pub struct Monitor {
    cluster: Cluster,
    writer: Writer,
    watcher: Watcher,
    reader: Option<Reader>,
    /// In step with the writer's log, up to the last audit.
    owed: Vec<Owed>,
    suspended: Option<(&'static [Check], Instant)>,
    /// When writes were allowed to fail. One that succeeded then may have missed a replica.
    excused: Vec<Outage>,
}

impl Monitor {
    pub(crate) async fn start(cluster: &Cluster) -> Result<Self> {
        let watcher = Watcher::start(cluster).await?;
        let writer = Writer::start(cluster).await?;
        let (reader, owed, suspended, excused) = Default::default();
        let mut monitor = Self { cluster: cluster.clone(), writer, watcher, reader, owed, suspended, excused };
        // Pins the first series to all replicas, however soon an outage follows.
        monitor.audit().await?;
        Ok(monitor)
    }

    /// From now on, queries must find all that the writer has written and will write.
    pub async fn start_reading(&mut self) -> Result<()> {
        let reader = Reader::start(&self.cluster, self.watcher.moments()).await?;
        reader.expect(self.writer.ledger());
        self.reader = Some(reader);
        Ok(())
    }

    /// Queries must find these samples too.
    pub fn expect(&self, ledger: Ledger) -> Result<()> {
        self.reader.as_ref().context("nothing reads")?.expect(ledger);
        Ok(())
    }

    /// All that was read so far. Fails if an answer lacked something.
    pub fn readings(&self) -> Result<Readings> {
        self.reader.as_ref().context("nothing reads")?.check()
    }

    /// Until `resume`, these checks may fail. They must have held so far, and the audit still asks for all the data.
    pub fn suspend(&mut self, checks: &'static [Check]) -> Result<()> {
        self.watcher.check()?;
        self.writer.check()?;
        self.cluster.lab().note(&format!("suspending {checks:?}"));
        self.suspended = Some((checks, Instant::now()));
        self.reader.iter().for_each(|reader| reader.pause(true));
        Ok(())
    }

    /// Waits until writes succeed again.
    pub async fn resume(&mut self) -> Result<()> {
        let (checks, began) = self.suspended.take().context("no check is suspended")?;
        if checks.contains(&Check::NoFailedWrite) {
            let mut since = self.writer.stored().len();
            eventually("writes to succeed again", async || {
                let stored = self.writer.stored().len();
                if self.writer.forgive() {
                    since = stored;
                }
                ensure!(stored >= since + WRITES_IN_A_ROW, "only {} in a row have", stored - since);
                Ok(())
            })
            .await?;
            self.excused.push(Outage { began, ended: Some(Instant::now()) });
        }
        if checks.contains(&Check::OneGroupAtATime) {
            self.watcher.forgive();
        }
        self.reader.iter().for_each(|reader| reader.pause(false));
        self.cluster.lab().note(&format!("resuming {checks:?}"));
        Ok(())
    }

    /// Fails on a write that failed twice, on two groups disturbed at once, or on a point of the spec's first
    /// namespace that a replica, its index or a query lacks. The cluster must be healthy. Returns what happened since
    /// the last audit.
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

        let outages = [self.watcher.outages(), self.excused.clone()].concat();
        let new = stored[self.owed.len()..].iter();
        self.owed.extend(new.map(|stored| Owed { series: stored.series, to_all: !during_outage(stored, &outages) }));
        audit(&self.cluster, &mut self.owed).await?;
        let whole = self.owed.iter().filter(|owed| owed.to_all).count();
        let rest = self.owed.len() - whole;
        let line =
            format!("audit: {whole} points on all replicas; {rest}, written while a pod was down, on a majority");
        self.cluster.lab().note(&line);
        if let Some(reader) = &self.reader {
            reader.read().await?;
            reader.check()?;
        }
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
