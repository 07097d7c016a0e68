//! What series, samples and shards cost one real node in memory and on disk.

use std::time::Instant;

use anyhow::{Result, ensure};
use e2e::{Blocks, Cluster, Lab, Manifest, TimeSeries, eventually, now, on_real_m3};
use serde_json::json;

use crate::figures::Figures;

const NODE: &str = "metrics-rep0-0";
const BATCH: usize = 2000;
const BLOCK: u64 = 1200;
/// Of the series that show what a sample costs. Each gets one for every second of a block.
const DENSE: usize = 200;

/// With labels as long as those of a Kubernetes pod's metric: about 170 bytes in all.
fn sample(number: usize, time: u64, value: f64) -> TimeSeries {
    let (name, pod) = (format!("http_server_requests_seconds_{}", number % 50), number / 500);
    let (instance, pod) = (format!("10.244.{}.{}:8080", pod / 250, pod % 250), format!("checkout-7d9f8c6b5d-{pod:05}"));
    let path = format!("/api/v1/orders/{}", number / 50 % 10);
    let labels = [
        ("__name__", &*name),
        ("instance", &instance),
        ("job", "kubernetes-pods"),
        ("namespace", "production"),
        ("path", &path),
        ("pod", &pod),
    ];
    TimeSeries::new(&labels, time * 1000, value)
}

async fn write(cluster: &Cluster, numbers: std::ops::Range<usize>, of: impl Fn(usize) -> TimeSeries) -> Result<()> {
    let database = cluster.database()?;
    for first in numbers.clone().step_by(BATCH) {
        let batch = || (first..numbers.end.min(first + BATCH)).map(&of).collect();
        eventually("a batch to be written", async || database.remote_write(batch()).await).await?;
    }
    Ok(())
}

async fn memory(cluster: &Cluster) -> Result<f64> {
    let pod = format!("{}-rep0-0", cluster.name());
    cluster.wait_snapshot(&pod).await?;
    let bytes = cluster.database()?.node_metric(cluster.pod(&pod).await?.ip(), "process_resident_memory_bytes").await?;
    Ok(bytes / f64::from(1 << 20))
}

async fn bytes(lab: &Lab, pattern: &str) -> Result<f64> {
    let script = format!("cd /var/lib/m3db && cat {pattern} | wc -c");
    Ok(lab.kubectl(&["exec", NODE, "--", "sh", "-c", &script]).await?.trim().parse()?)
}

pub async fn run(lab: &Lab, figures: &Figures, series: usize) -> Result<()> {
    ensure!(on_real_m3(), "this work measures M3: set M3DBNODE");
    let blocks = Blocks { size: BLOCK, buffer_past: 30 }.ending_in(270);
    let mut namespace = blocks.namespace("default");
    // The dense series go into two blocks before the first, and must not age out.
    namespace["options"]["retentionOptions"]["retentionPeriod"] = json!("3h");
    let node = |name, shards: u32| {
        Manifest::new(name).sizes(&[1]).spec(json!({"numberOfShards": shards, "namespaces": [namespace]}))
    };
    let cluster = lab.create(&node("metrics", 64)).await?;
    let start = blocks.start_of(now());
    figures.mebibytes("64 shards and no series: memory", memory(&cluster).await?)?;
    for (from, to) in [(0, series / 2), (series / 2, series)] {
        write(&cluster, from..to, |number| sample(number, now(), 1.0)).await?;
        figures.mebibytes(&format!("{to} series: memory"), memory(&cluster).await?)?;
    }
    ensure!(blocks.start_of(now()) == start, "the block ended before it had every series");
    cluster.wait_flushed(blocks).await?;
    figures.mebibytes(&format!("{series} series, once their block is flushed: memory"), memory(&cluster).await?)?;
    for (part, folder) in [("data", "data/default/*"), ("index", "index/data/default")] {
        let size = bytes(lab, &format!("{folder}/fileset-{start}000000000-*")).await?;
        figures.put(&format!("a series in a block: {part} (bytes)"), format!("{:.0}", size / series as f64))?;
    }

    let noise = |number: usize| {
        (number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 11
    };
    let kinds: [(&str, &dyn Fn(usize) -> f64); 2] = [
        ("a counter", &|number| (number / DENSE * 20) as f64 + (noise(number) % 20) as f64),
        ("a gauge of random fractions", &|number| noise(number) as f64 / (1u64 << 53) as f64),
    ];
    for ((kind, value), back) in kinds.into_iter().zip(1..) {
        let (start, count) = (start - back * blocks.size, DENSE * blocks.size as usize);
        write(&cluster, 0..count, |it| sample(it % DENSE, start + (it / DENSE) as u64, value(it))).await?;
        // Each flush writes the block anew, and the one after it deletes the earlier files.
        for _ in 0..2 {
            cluster.wait_snapshot(NODE).await?;
        }
        let size = bytes(lab, &format!("data/default/*/fileset-{start}000000000-*-data.db")).await?;
        figures.put(&format!("a sample of {kind} (bytes)"), format!("{:.2}", size / count as f64))?;
    }
    cluster.delete().await?;

    let began = Instant::now();
    let wide = lab.create(&node("wide", 1024)).await?;
    figures.seconds("1024 shards and no series: until Ready", began.elapsed())?;
    figures.mebibytes("1024 shards and no series: memory", memory(&wide).await?)
}
