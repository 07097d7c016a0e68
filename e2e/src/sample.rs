//! A series on every shard, written once: for clusters that cannot take the writer's writes throughout.

use anyhow::{Context, Result, ensure};

use crate::{Cluster, Series, eventually, text};

pub struct Sample {
    cluster: Cluster,
    series: Vec<Series>,
}

impl Sample {
    /// Returns once every replica holds its series.
    pub async fn write(cluster: &Cluster) -> Result<Self> {
        let (shards, database) = (cluster.placement().await?.shards, cluster.database()?);
        let on_shard = |shard| std::iter::repeat_with(Series::fresh).find(|series| series.shard(shards) == shard);
        let sample = Self { cluster: cluster.clone(), series: (0..shards).filter_map(on_shard).collect() };
        eventually("a series on every shard", async || {
            for &series in &sample.series {
                database.write(series).await?;
            }
            sample.is_whole().await
        })
        .await?;
        Ok(sample)
    }

    /// Fails unless each series is held, and a query finds it.
    pub async fn is_whole(&self) -> Result<()> {
        self.is_held().await?;
        let database = self.cluster.database()?;
        for &series in &self.series {
            ensure!(database.finds(series).await?, "a query does not find {series:?}");
        }
        Ok(())
    }

    /// Fails unless each series is on every node that owns its shard. The cluster must be healthy.
    async fn is_held(&self) -> Result<()> {
        let cluster = &self.cluster;
        let (placement, pods, database) = (cluster.placement().await?, cluster.pods().await?, cluster.database()?);
        let resource = cluster.get().await?;
        let namespace = text(&resource["spec"]["namespaces"][0]["name"]);
        for &series in &self.series {
            let shard = series.shard(placement.shards);
            let owners: Vec<&str> = placement.owners(shard).map(|owner| owner.pod()).collect();
            ensure!(owners.len() == placement.replicas as usize, "shard {shard} is on {owners:?}");
            for owner in owners {
                let ip = pods.get(owner).with_context(|| format!("no pod {owner}"))?.ip();
                ensure!(database.node_holds(ip, namespace, series).await?, "{owner} lacks {series:?} of shard {shard}");
            }
        }
        Ok(())
    }
}
