//! Reading as a user does: by PromQL through the Service, and from each node's own index.
//!
//! Each block is asked for alone. A query that also reaches the open block finds the old points of a series that is
//! still written, whatever the index of the old block lacks.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::sleep;

use crate::blocks::now;
use crate::database::shard_of;
use crate::ledger::Samples;
use crate::{Blocks, Cluster, Database, Instance, Ledger, on_real_m3, text};

const READS_AT_ONCE: usize = 4;

#[derive(Clone, Copy, Debug, Default)]
pub struct Count {
    pub found: usize,
    pub owed: usize,
}

/// In blocks that are open, and in those that have closed.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub open: Count,
    pub closed: Count,
    /// For each block that lacks something, what that is.
    pub gaps: Vec<String>,
}

impl Tally {
    fn add(&mut self, has_closed: bool, owed: usize, missing: &[String], what: &str) {
        let count = if has_closed { &mut self.closed } else { &mut self.open };
        count.owed += owed;
        count.found += owed - missing.len();
        if let Some(first) = missing.first() {
            let block = if has_closed { "a closed block" } else { "an open block" };
            self.gaps.push(format!("{} of {owed} {what} in {block}, such as {first}", missing.len()));
        }
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        for (ours, theirs) in [(&mut self.open, other.open), (&mut self.closed, other.closed)] {
            ours.found += theirs.found;
            ours.owed += theirs.owed;
        }
        self.gaps.extend(other.gaps);
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { open, closed, .. } = self;
        write!(
            f,
            "{} of {} in open blocks and {} of {} in closed ones",
            open.found, open.owed, closed.found, closed.owed
        )
    }
}

/// The questions to put to the spec's first namespace.
#[derive(Clone)]
pub(crate) struct Questions {
    database: Database,
    namespace: String,
    blocks: Blocks,
    shards: u32,
}

/// What one block must hold of one metric.
pub(crate) struct Owed {
    metric: &'static str,
    block: u64,
    has_closed: bool,
    samples: Samples,
}

impl Questions {
    pub async fn new(cluster: &Cluster) -> Result<Self> {
        let database = cluster.database()?;
        let namespace = text(&cluster.get().await?["spec"]["namespaces"][0]["name"]).to_owned();
        let blocks = Blocks::stored(&database.namespaces().await?[&namespace])?;
        Ok(Self { database, namespace, blocks, shards: cluster.placement().await?.shards })
    }

    pub fn owed(&self, ledger: &Ledger) -> Vec<Owed> {
        let has_closed = |block| self.blocks.closing_of(block) <= now();
        let owed = |(block, samples)| Owed { metric: ledger.metric, block, has_closed: has_closed(block), samples };
        ledger.by_block(self.blocks).into_iter().map(owed).collect()
    }

    /// Counts samples. Without a `level` it reads at M3's default.
    pub async fn ask_service(&self, all: &[Owed], level: Option<&str>) -> Result<Tally> {
        let mut tally = Tally::default();
        for Owed { metric, block, has_closed, samples } in all {
            let times = || samples.values().flat_map(|points| points.keys().copied());
            let (first, last) = (times().min().unwrap_or_default(), times().max().unwrap_or_default());
            let found =
                self.database.samples(metric, first.saturating_sub(1).max(block * 1000), last + 1, level).await?;
            let mut missing = Vec::new();
            for (id, points) in samples {
                let lacks = |(time, value): &(&u64, &f64)| found.get(id).and_then(|it| it.get(time)) != Some(value);
                missing.extend(points.iter().filter(lacks).map(|(time, _)| format!("{id} at {time}")));
            }
            tally.add(*has_closed, times().count(), &missing, "samples are missing from a query");
        }
        Ok(tally)
    }

    /// Counts a series once for each block in which the node holds it. Whether it ought to is the audit's question.
    pub async fn ask_node(&self, all: &[Owed], member: &Instance, ip: &str) -> Result<Tally> {
        let (database, namespace, mut tally) = (&self.database, &self.namespace, Tally::default());
        let shards: BTreeSet<u32> = member.shards.iter().map(|shard| shard.id).collect();
        for Owed { metric, block, has_closed, samples } in all {
            let times = *block..block + self.blocks.size;
            let listed = database.node_index(ip, namespace, metric, &times).await?;
            let own = samples.keys().filter(|id| shards.contains(&shard_of(id, self.shards))).cloned();
            let (found, unlisted): (Vec<_>, Vec<_>) = own.partition(|id| listed.contains(id));

            let times = &times;
            let reads = stream::iter(unlisted).map(|id| async move {
                anyhow::Ok(database.node_holds_any(ip, namespace, &id, times).await?.then_some(id))
            });
            let held: Vec<_> = reads.buffered(READS_AT_ONCE).try_collect().await?;
            let mut hidden: Vec<_> = held.into_iter().flatten().collect();
            let owed = found.len() + hidden.len();
            if !hidden.is_empty() {
                // It may have taken them since we asked its index.
                sleep(Duration::from_secs(on_real_m3().into())).await;
                let listed = database.node_index(ip, namespace, metric, times).await?;
                hidden.retain(|id| !listed.contains(id));
            }
            tally.add(*has_closed, owed, &hidden, &format!("series that {} holds are not in its index", member.pod()));
        }
        Ok(tally)
    }
}
