//! What right answers cost on real M3: cold writes, a receiver's restart, and `reindex`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use e2e::{Blocks, Cluster, Lab, Manifest, Pod, eventually, now, on_real_m3, within};
use serde_json::{Value, json};

use super::LIMIT;
use crate::figures::Figures;
use crate::writes::{METRIC, sample};

const FIRST: &str = "metrics-rep0-0";
const LAST: &str = "metrics-rep2-0";
const RECEIVER: &str = "metrics-rep0-1";
const BATCH: usize = 2000;
/// Samples of each series whose cost is taken together.
const ROUNDS: usize = 3;

struct Cures<'a> {
    cluster: Cluster,
    figures: &'a Figures,
    blocks: Blocks,
    series: usize,
    /// A second in the block that has closed.
    past: u64,
}

fn namespaces(blocks: Blocks, has_cold_writes: bool) -> Value {
    let mut namespace = blocks.namespace("default");
    namespace["options"]["coldWritesEnabled"] = json!(has_cold_writes);
    json!({"namespaces": [namespace]})
}

pub async fn run(lab: &Lab, figures: &Figures, series: usize) -> Result<()> {
    ensure!(on_real_m3(), "this work measures M3: set M3DBNODE");
    let blocks = Blocks { size: 3600, buffer_past: 30 }.ending_in(240);
    let cluster = lab.create(&Manifest::new("metrics").spec(namespaces(blocks, false))).await?;
    cluster.wait_settled().await?;
    let mut cures = Cures { cluster, figures, blocks, series, past: now() };
    cures.write(series, now).await?;
    ensure!(blocks.start_of(now()) == blocks.start_of(cures.past), "the block ended before it had every series");
    blocks.wait_closed(cures.past).await;
    cures.write(series, now).await?;
    cures.past = blocks.start_of(now()) - 1;

    cures.writes("without cold writes").await?;
    cures.restart("restart without cold writes").await?;
    cures.cluster.patch(namespaces(blocks, true)).await?;
    cures.cluster.wait_reason("AnswersComplete", "IndexSuspect").await?;
    cures.restart("restart with cold writes").await?;
    cures.writes("with cold writes").await?;
    cures.reindex().await?;
    cures.late_sample().await?;
    cures.grow().await
}

impl Cures<'_> {
    /// One sample of each of the first `count` series, through the coordinator of a node that is not measured.
    async fn write(&self, count: usize, time: impl Fn() -> u64) -> Result<()> {
        let database = self.cluster.database()?.through(self.cluster.pod(LAST).await?.ip());
        for first in (0..count).step_by(BATCH) {
            let batch = || (first..count.min(first + BATCH)).map(|number| sample(number, time())).collect();
            eventually("a batch to be written", async || database.remote_write(batch()).await).await?;
        }
        Ok(())
    }

    async fn metric(&self, pod: &str, name: &str) -> Result<f64> {
        self.cluster.database()?.node_metric(self.cluster.pod(pod).await?.ip(), name).await
    }

    async fn processor_time(&self, pod: &str) -> Result<Duration> {
        Ok(Duration::from_secs_f64(self.metric(pod, "process_cpu_seconds_total").await?))
    }

    async fn writes(&self, name: &str) -> Result<()> {
        self.cluster.wait_snapshot(FIRST).await?;
        let before = self.processor_time(FIRST).await?;
        for _ in 0..ROUNDS {
            self.write(self.series, now).await?;
        }
        let spent = self.processor_time(FIRST).await? - before;
        self.figures.seconds(&format!("{ROUNDS} samples of each series {name}: a node's CPU"), spent)
    }

    /// After a snapshot, since replaying the commit log would cost something else each time.
    async fn restart(&self, name: &str) -> Result<()> {
        self.cluster.wait_snapshot(FIRST).await?;
        let old = self.cluster.delete_pod(FIRST).await?;
        self.comeback(name, &old).await
    }

    /// From when the pod begins to stop until its successor is ready.
    async fn comeback(&self, name: &str, old: &Pod) -> Result<()> {
        let (cluster, figures) = (&self.cluster, self.figures);
        within(LIMIT, "the pod to stop", async || {
            let is_running = cluster.pod(old.name()).await.is_ok_and(|it| it.uid() == old.uid() && it.is_running());
            ensure!(!is_running, "it runs");
            Ok(())
        })
        .await?;
        let stopped = Instant::now();
        let new = within(LIMIT, "the pod to be back", async || {
            Some(cluster.pod(old.name()).await?).filter(|it| it.uid() != old.uid() && it.is_ready()).context("not yet")
        })
        .await?;
        figures.seconds(&format!("{name}: down"), stopped.elapsed())?;
        figures.seconds(&format!("{name}: the node's CPU"), self.processor_time(old.name()).await?)?;
        let memory = self.metric(old.name(), "process_resident_memory_bytes").await?;
        figures.mebibytes(&format!("{name}: its memory"), memory / f64::from(1 << 20))?;
        cluster.wait_settled().await?;
        figures.seconds(&format!("{name}: until the cluster is Ready"), stopped.elapsed())?;

        for (block, time) in [("closed", self.past), ("open", now())] {
            let (database, start) = (cluster.database()?, self.blocks.start_of(time));
            let times = start..start + self.blocks.size;
            let listed =
                eventually("its index", async || database.node_index(new.ip(), "default", METRIC, &times).await);
            figures.put(&format!("{name}: series indexed in the {block} block"), listed.await?.len())?;
        }
        Ok(())
    }

    async fn reindex(&self) -> Result<()> {
        self.cluster.wait_snapshot(FIRST).await?;
        let old = self.cluster.pod(FIRST).await?;
        self.cluster.annotate("reindex=1").await?;
        self.comeback("reindex", &old).await
    }

    /// One sample for a series that the closed block has.
    async fn late_sample(&self) -> Result<()> {
        self.write(1, || self.past).await?;
        let start = self.blocks.start_of(self.past);
        let script = format!(
            "cd /var/lib/m3db/data/default && ls */fileset-{start}000000000-1-checkpoint.db >/dev/null && \
             cat */fileset-{start}000000000-1-* | wc -c"
        );
        let size = async || self.cluster.lab().kubectl(&["exec", FIRST, "--", "sh", "-c", &script]).await;
        let bytes: f64 = eventually("the block to be written again", size).await?.trim().parse()?;
        self.figures.mebibytes("one late sample: rewritten on a node", bytes / f64::from(1 << 20))
    }

    async fn grow(&self) -> Result<()> {
        let (cluster, began) = (&self.cluster, Instant::now());
        cluster.resize(&[2, 1, 1]).await?;
        let receiver = cluster.wait_receiving(RECEIVER).await?;
        within(LIMIT, "the move to end", async || {
            cluster.placement().await?.is_settled().then_some(()).context("not yet")
        })
        .await?;
        self.figures.seconds("growth by a node: until its shards are available", began.elapsed())?;
        let moved = Instant::now();
        let ready = async {
            cluster.wait_successor(&receiver).await?;
            cluster.wait_ready().await?;
            self.figures.seconds("growth by a node: from then until Ready", moved.elapsed())
        };
        tokio::try_join!(self.comeback("the receiver's restart", &receiver), ready).map(drop)
    }
}
