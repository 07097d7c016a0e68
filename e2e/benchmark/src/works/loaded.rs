//! Restarting, growing, replacing and shrinking a cluster that has a closed block, under steady writes.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use e2e::{Blocks, Cluster, Database, Lab, Manifest, eventually, now, on_real_m3, text};
use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tokio::time::timeout;

use super::{LIMIT, operations};
use crate::figures::Figures;
use crate::script::Script;
use crate::writes::{self, METRIC, SERIES_PER_HOST, sample};

const STEPS: [&str; 4] = ["restart", "grow", "replace", "shrink"];
const LOAD_BATCH: usize = 2000;
const STEADY_BATCH: usize = 250;

pub async fn run(lab: &Lab, figures: &Figures, series: usize, script: Option<&Script>) -> Result<()> {
    ensure!(on_real_m3(), "this work measures M3: set M3DBNODE");
    operations::pull_images(lab).await?;
    let blocks = Blocks { size: 3600, buffer_past: 30 }.ending_in(45 + series as u64 / 5000);
    let (cluster, began) = (lab.cluster("metrics"), now());
    match script {
        Some(script) => timeout(LIMIT, script.create(1, blocks)).await??,
        None => drop(lab.create(&Manifest::new("metrics").blocks(blocks)).await?),
    }
    let database = cluster.database()?;
    load(&database, series).await?;
    let loaded = now();
    ensure!(blocks.start_of(loaded) == blocks.start_of(began), "the block ended before it had every series");
    blocks.wait_closed(began).await;
    load(&database, series).await?;
    let flushed =
        format!("ls /var/lib/m3db/index/data/default/fileset-{}000000000-*-checkpoint.db", blocks.start_of(began));
    for pod in ["metrics-rep0-0", "metrics-rep1-0", "metrics-rep2-0"] {
        eventually("the block's files", async || lab.kubectl(&["exec", pod, "--", "sh", "-c", &flushed]).await).await?;
    }

    for step in STEPS {
        let started = Instant::now();
        let work = async {
            match (script, step) {
                (None, _) => by_operator(&cluster, step).await,
                (Some(script), "restart") => script.restart().await,
                (Some(script), "grow") => script.grow().await,
                (Some(script), "replace") => script.replace().await,
                (Some(script), _) => script.shrink().await,
            }
        };
        let write = async |round: usize| {
            let numbers = (0..STEADY_BATCH).map(|it| (round * STEADY_BATCH + it) % series);
            database.remote_write(numbers.map(|number| sample(number, now())).collect()).await
        };
        let failures = timeout(LIMIT, writes::during(work, write)).await.with_context(|| format!("the {step}"))??;
        figures.seconds(step, started.elapsed())?;
        figures.put(&format!("{step}: writes that failed"), failures)?;
        let query = format!("query?query=count({METRIC}%7Binstance%3D%22host-0%22%7D)&time={loaded}");
        let found = text(&database.get(&query).await?["data"]["result"][0]["value"][1]).to_owned();
        figures.put(
            &format!("{step}: found in the closed block"),
            format!("{found} of {}", SERIES_PER_HOST.min(series)),
        )?;
    }
    Ok(())
}

async fn load(database: &Database, series: usize) -> Result<()> {
    for first in (0..series).step_by(LOAD_BATCH) {
        let batch = || (first..series.min(first + LOAD_BATCH)).map(|number| sample(number, now())).collect();
        eventually("a batch to be written", async || database.remote_write(batch()).await).await?;
    }
    Ok(())
}

async fn by_operator(cluster: &Cluster, step: &str) -> Result<()> {
    match step {
        "restart" => cluster.patch(json!({"rollout": {"restartAt": format!("{:.0}", Timestamp::now())}})).await?,
        "grow" => cluster.resize(&[2, 1, 1]).await?,
        "replace" => {
            let old = cluster.pod("metrics-rep0-1").await?;
            let consent = json!({"metadata": {"annotations": {e2e::key("replace"): "true"}}});
            let (pods, patch) = (cluster.lab().api(e2e::Kind::Pod), kube::api::Patch::Merge(consent));
            pods.patch(old.name(), &Default::default(), &patch).await?;
            cluster.wait_successor(&old).await?;
        }
        _ => cluster.resize(&[1, 1, 1]).await?,
    }
    cluster.wait_ready().await.map(drop)
}
