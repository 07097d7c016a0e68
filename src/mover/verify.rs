//! Verifying one node's part of a backup: restoring it, and asking a scratch node that has started on it.

use std::path::Path;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::disk::problem;
use super::download::Downloader;
use super::restore::{clear_the_way, not_found};
use super::samples::{Node, Standard};
use crate::api::duration::{HOUR, SECOND};
use crate::api::names::port;
use crate::api::{Problem, ProblemKind, Report};
use crate::bucket::format::{Folder, Hash, Manifest, PIECE, Part, Verdict, to_json, verdict_key};
use crate::bucket::{Bucket, Result, catalog};
use crate::render::mover::{Disk, Namespace};

async fn part(bucket: &Bucket, manifest: &Manifest, position: usize) -> Result<Part> {
    let node = manifest.contents.nodes.get(position);
    bucket.part(&node.ok_or_else(|| Problem::damaged("the manifest lacks a node"))?.part).await
}

/// Records damage in the bucket, and with `is_last` a pass too.
async fn conclude(
    bucket: &Bucket,
    name: &str,
    manifest: &Manifest,
    outcome: Result<Report>,
    is_last: bool,
) -> Result<Report> {
    let damage = outcome.as_ref().err().filter(|it| it.kind == ProblemKind::Damaged).map(|it| it.message.clone());
    if damage.is_some() || (is_last && outcome.is_ok()) {
        let verdict = Verdict { run: manifest.writer.run.clone(), time: Timestamp::now().as_second(), damage };
        let stored = bucket.put(&verdict_key(name), to_json(&verdict)?).await;
        let has_passed = async || {
            catalog::list(bucket).await.is_ok_and(|all| all.iter().any(|it| it.name == name && it.is_verified()))
        };
        if stored.is_err() && outcome.is_err() && has_passed().await {
            // A store that is full must at least lose the verdict of an earlier pass.
            bucket.delete([verdict_key(name)]).await.ok();
        }
        return outcome.and_then(|report| stored.map(|()| report));
    }
    outcome
}

pub async fn unpack(
    bucket: &Bucket,
    name: &str,
    position: usize,
    disk: &Disk,
    config: &Path,
    now: i64,
) -> Result<Report> {
    let manifest = catalog::find(bucket, name).await?;
    clear_the_way(disk, &format!("{} {position}", manifest.writer.run))?;
    let downloader = Downloader::new(bucket, &disk.files, &manifest.contents.namespaces);
    let outcome = async { downloader.part(&part(bucket, &manifest, position).await?, 1, |_| true).await }.await;
    let report = conclude(bucket, name, &manifest, outcome.map(|()| Report::default()), false).await;
    for (folder, hash) in downloader.into_altered() {
        // The damage is what has to be reported.
        set_aside(bucket, folder, hash).await.ok();
    }
    // M3 takes `$word` for a variable.
    let text = format!("{:#}", scratch_config(&manifest, disk, now)).replace('$', "$$");
    report.and_then(|report| {
        std::fs::write(config, text).map(|()| report).map_err(|error| problem(config.display(), &error))
    })
}

/// While it is listed, every later backup would count on it. The next uploads it again, which mends the earlier ones too.
async fn set_aside(bucket: &Bucket, folder: Folder, hash: Hash) -> Result<()> {
    let key = format!("{folder}/{hash}");
    // The first reading may have been the fault.
    match bucket.get(&key, PIECE).await?.is_some_and(|content| Hash::of(&content) != hash) {
        true => match bucket.rename(&key, &format!("altered/{hash}")).await {
            // There is no room for a copy.
            Err(_) => bucket.delete([key]).await,
            moved => moved,
        },
        false => Ok(()),
    }
}

/// It owns every shard, needs no etcd, and is reached only from its own pod.
fn scratch_config(manifest: &Manifest, disk: &Disk, now: i64) -> Value {
    let (length, local) = (|nanos: i64| format!("{nanos}ns"), |port: u16| format!("127.0.0.1:{port}"));
    // No block may expire, however old the backup is by now.
    let extra = now.saturating_sub(manifest.contents.time).max(0).saturating_mul(SECOND).saturating_add(HOUR);
    let namespace = |(name, it): (&String, &Namespace)| {
        let retention = length(it.retention.saturating_add(extra));
        json!({
            "id": name,
            "flushEnabled": false,
            "cleanupEnabled": false,
            "coldWritesEnabled": true,
            "retention": {
                "retentionPeriod": retention,
                "futureRetentionPeriod": length(it.block_size),
                "blockSize": length(it.block_size),
                "bufferPast": length(it.buffer_past.max(1)),
                "bufferFuture": length(it.buffer_future.max(1)),
            },
            "index": {"enabled": true, "blockSize": length(it.index_block_size.unwrap_or(it.block_size))},
        })
    };
    let hosts = json!([{"hostID": "scratch", "listenAddress": local(port::NODE)}]);
    json!({"db": {
        "hostID": {"resolver": "config", "value": "scratch"},
        "listenAddress": local(port::NODE),
        "clusterListenAddress": local(9001),
        "httpNodeListenAddress": local(port::NODE_HTTP),
        "httpClusterListenAddress": local(9003),
        // With a static topology, M3 panics as it sets this server up.
        "debugListenAddress": "",
        "filesystem": {"filePathPrefix": disk.files},
        "discovery": {"config": {"statics": [{
            "namespaces": manifest.contents.namespaces.iter().map(namespace).collect::<Value>(),
            "topology": {"shards": manifest.contents.shards, "replicas": 1, "hosts": hosts},
        }]}},
    }})
}

pub async fn compare(bucket: &Bucket, name: &str, position: usize, url: &str) -> Result<Report> {
    let manifest = catalog::find(bucket, name).await?;
    let outcome = async { ask(&part(bucket, &manifest, position).await?, Node::new(url)?).await }.await;
    conclude(bucket, name, &manifest, outcome, position + 1 == manifest.contents.nodes.len()).await
}

async fn ask(part: &Part, node: Node) -> Result<Report> {
    if part.samples.is_empty() && !part.refusal.is_empty() {
        return Err(Problem::refused(format!(
            "nothing can be compared, since the live node gave no sample series: {}",
            part.refusal
        )));
    }
    node.wait_bootstrapped().await?;
    node.warm_up().await?;
    for sample in &part.samples {
        node.compare(sample, Standard::Exact).await?;
    }
    // A series that was written late is indexed only after a restart, so one that is found will do.
    let (flushed, mut is_indexed) = (Vec::from_iter(part.samples.iter().filter(|it| it.is_flushed)), false);
    for sample in &flushed {
        is_indexed = is_indexed || node.finds(sample).await?;
    }
    match flushed.first().filter(|_| !is_indexed) {
        Some(sample) => Err(not_found(sample)),
        None => Ok(Report { series: part.samples.len() as u32, ..Default::default() }),
    }
}
