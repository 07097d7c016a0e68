//! The audit: asks each node for each series that it should hold.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};

use crate::timeline::Outage;
use crate::writer::Stored;
use crate::{Cluster, Database, Placement, Pod, Series, on_real_m3, text, within};

/// A process stops some time before Kubernetes reports it.
const BEFORE_OUTAGE: Duration = Duration::from_secs(3);
/// For the last replica of a write to take it, and for M3 to insert a new series.
const SETTLING: Duration = Duration::from_secs(15);
const READS_AT_ONCE: usize = 4;
/// So that no one wait grows with the length of the scenario.
const POINTS_AT_A_TIME: usize = 200;

/// For coordinators to find a pod's new address and connect again.
fn after_outage() -> Duration {
    Duration::from_secs(if on_real_m3() { 20 } else { 3 })
}

/// M3 never replays a write to a node that was down, so such a write is owed only to a majority.
pub(crate) fn during_outage(stored: &Stored, outages: &[Outage]) -> bool {
    outages.iter().any(|outage| {
        outage.began <= stored.ended + BEFORE_OUTAGE
            && outage.ended.is_none_or(|ended| stored.began <= ended + after_outage())
    })
}

/// A series, and whether it must be on all of its replicas or only on a majority.
#[derive(Clone, Copy)]
pub(crate) struct Owed {
    pub series: Series,
    pub to_all: bool,
}

struct Nodes {
    database: Database,
    namespace: String,
    placement: Placement,
    pods: BTreeMap<String, Pod>,
}

/// Fails unless each series is where it is owed. One that turns out to be on all replicas is owed to all from now on.
pub(crate) async fn audit(cluster: &Cluster, owed: &mut [Owed]) -> Result<()> {
    let nodes = Nodes {
        database: cluster.database()?,
        namespace: text(&cluster.get().await?["spec"]["namespaces"][0]["name"]).to_owned(),
        placement: cluster.placement().await?,
        pods: cluster.pods().await?,
    };
    let disturbed = nodes.placement.disturbed_groups(&nodes.pods);
    ensure!(disturbed.is_empty(), "an audit needs a healthy cluster, but {disturbed:?}");
    for some in owed.chunks_mut(POINTS_AT_A_TIME) {
        find_on_replicas(&nodes, some).await?;
    }
    Ok(())
}

async fn find_on_replicas(nodes: &Nodes, owed: &mut [Owed]) -> Result<()> {
    let (replicas, total) = (nodes.placement.replicas as usize, owed.len());

    let mut open: Vec<usize> = (0..total).collect();
    within(SETTLING, "every series to be on its replicas", async || {
        let reads = stream::iter(&open).map(|&index| nodes.lacking(owed[index].series));
        let lacking: Vec<_> = reads.buffered(READS_AT_ONCE).try_collect().await?;
        let mut faults = Vec::new();
        for (index, lacking) in std::mem::take(&mut open).into_iter().zip(lacking) {
            let Owed { series, to_all } = &mut owed[index];
            let needed = if *to_all { replicas } else { replicas / 2 + 1 };
            *to_all |= lacking.is_empty();
            if replicas - lacking.len() < needed {
                open.push(index);
                let shard = series.shard(nodes.placement.shards);
                faults.push(format!("{series:?} of shard {shard} needs {needed} copies and is not on {lacking:?}"));
            }
        }
        let some = faults[..faults.len().min(10)].join("\n  ");
        ensure!(faults.is_empty(), "{} of {total} series lack copies:\n  {some}", faults.len());
        Ok(())
    })
    .await
}

impl Nodes {
    /// The pods that own the series' shard and do not hold it.
    async fn lacking(&self, series: Series) -> Result<Vec<&str>> {
        let shard = series.shard(self.placement.shards);
        let owners: Vec<&str> = self.placement.owners(shard).map(|owner| owner.pod()).collect();
        ensure!(owners.len() == self.placement.replicas as usize, "shard {shard} is on {owners:?}");
        let mut lacking = Vec::new();
        for owner in owners {
            let ip = self.pods.get(owner).with_context(|| format!("no pod {owner}"))?.ip();
            if !self
                .database
                .node_holds(ip, &self.namespace, series)
                .await
                .with_context(|| format!("asking {owner}"))?
            {
                lacking.push(owner);
            }
        }
        Ok(lacking)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    #[test]
    fn only_writes_near_an_outage_are_excused() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let outages = [Outage { began: at(100), ended: Some(at(120)) }, Outage { began: at(200), ended: None }];
        let excused = |began, ended| {
            during_outage(&Stored { series: Series::fresh(), began: at(began), ended: at(ended) }, &outages)
        };
        assert!(!excused(90, 90) && !excused(140, 140));
        assert!(excused(90, 99) && excused(110, 110) && excused(122, 122) && excused(900, 900));
    }
}
