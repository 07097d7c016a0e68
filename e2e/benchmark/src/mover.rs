//! The mover beside `rclone copy`: the same files, to the same S3 server and back.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use e2e::{Lab, ObjectStore, run};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::figures::Figures;
use crate::subject::mebibytes;

const SHARDS: usize = 64;
const BLOCK_BYTES: usize = 256 << 20;
const HOUR: i64 = 3_600_000_000_000;
const FIRST_BLOCK: i64 = 1_700_002_800_000_000_000;
/// Between two readings of the mover's peak, which is gone once it has ended.
const LOOK: Duration = Duration::from_millis(5);

struct Bench<'a> {
    binary: &'a Path,
    store: ObjectStore,
    folder: PathBuf,
    figures: &'a Figures,
}

pub async fn measure(lab: &Lab, binary: &Path, figures: &Figures, gibibytes: usize) -> Result<()> {
    let bench = Bench { binary, store: ObjectStore::start(lab).await?, folder: lab.state().join("mover"), figures };
    let (node, blocks) = (bench.folder.join("node"), (gibibytes << 30) / BLOCK_BYTES);
    fs::create_dir_all(node.join("commitlogs"))?;
    (1..blocks).try_for_each(|block| write_block(&node, "data", block))?;
    write_block(&node, "snapshots", blocks)?;

    let (local, remote) = (node.display().to_string(), bench.store.remote("rclone"));
    bench.timed("backup, rclone", bench.store.rclone("copy", &[&local, &remote], "")).await?;
    let whole = bench.timed("backup", bench.back_up("first", &node)).await?;
    figures.mebibytes("backup: uploaded", whole)?;

    let (by_rclone, by_us) = (bench.folder.join("by-rclone"), bench.folder.join("by-us"));
    let target = by_rclone.display().to_string();
    // The mover has the volume synced before it ends.
    let download = async { bench.store.rclone("copy", &[&remote, &target], "").await.and(run("sync", &[], "").await) };
    bench.timed("restore, rclone", download).await?;
    fs::remove_dir_all(by_rclone)?;
    bench.timed("restore", bench.restore("first", &by_us)).await?;
    for stage in ["data", "snapshots"] {
        let [ours, theirs] = [&by_us, &node].map(|it| it.join(stage).display().to_string());
        run("diff", &["--recursive", "--brief", &ours, &theirs], "").await?;
    }

    fs::remove_dir_all(node.join("snapshots"))?;
    write_block(&node, "data", blocks)?;
    write_block(&node, "snapshots", blocks + 1)?;
    let new = bench.timed("second backup", bench.back_up("second", &node)).await?;
    figures.mebibytes("second backup: uploaded", new)
}

/// Random bytes under M3's names, with its digests.
fn write_block(node: &Path, stage: &str, block: usize) -> Result<()> {
    let (mut noise, size) = (File::open("/dev/urandom")?, BLOCK_BYTES / SHARDS);
    let sizes = [("info", 128), ("index", size / 8), ("summaries", size / 256), ("bloomfilter", size / 256)];
    let data = ("data", size - sizes.iter().map(|(_, size)| size).sum::<usize>());
    for shard in 0..SHARDS {
        let folder = node.join(format!("{stage}/default/{shard}"));
        fs::create_dir_all(&folder)?;
        let path = |kind| folder.join(format!("fileset-{}-0-{kind}.db", FIRST_BLOCK + block as i64 * HOUR));
        let mut digest = Vec::new();
        for (kind, size) in sizes.into_iter().chain([data]) {
            let mut content = vec![0; size];
            noise.read_exact(&mut content)?;
            digest.extend(simd_adler32::adler32(&&content[..]).to_le_bytes());
            fs::write(path(kind), content)?;
        }
        fs::write(path("checkpoint"), simd_adler32::adler32(&&digest[..]).to_le_bytes())?;
        fs::write(path("digest"), digest)?;
    }
    Ok(())
}

/// As a `ShardSet` spells them.
fn every_shard() -> String {
    "f".repeat(SHARDS / 4)
}

fn namespaces() -> Value {
    let default = json!({"blockSize": HOUR, "retention": HOUR * 1_000_000, "bufferPast": 1, "bufferFuture": 1, "hasColdWrites": true});
    json!({"default": default})
}

impl Bench<'_> {
    async fn timed<T>(&self, what: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        run("sync", &[], "").await?;
        let began = Instant::now();
        let outcome = work.await?;
        self.figures.seconds(what, began.elapsed()).map(|()| outcome)
    }

    /// Returns the mebibytes that it uploaded.
    async fn back_up(&self, name: &str, node: &Path) -> Result<f64> {
        let writer = json!({"cluster": "bench/metrics", "clusterUid": "1", "run": name});
        self.mover(name, json!({"Prepare": {"writer": writer, "takes_over": false, "now": 0}})).await?;
        let source = json!({
            "disk": {"volume": node, "files": node},
            "host_id": "node",
            "is_marked": false,
            "shards": every_shard(),
            "namespaces": namespaces(),
            "bytes_per_second": u64::MAX,
            "flush_millis": 0,
        });
        let (report, peak) = self.mover(name, json!({"Copy": source})).await?;
        self.figures.mebibytes(&format!("{name} backup: peak memory"), peak)?;
        let nodes = json!([{"pod": "node", "group": "a", "part": report["name"]}]);
        let contents = json!({"time": 1, "spec": {}, "shards": SHARDS, "replicas": 1, "namespaces": namespaces(), "registry": "", "nodes": nodes});
        self.mover(
            name,
            json!({"Commit": {"writer": writer, "contents": contents, "prune": {"keep": {}, "verifying": []}}}),
        )
        .await?;
        Ok(report["uploadedBytes"].as_f64().context("it uploaded nothing")? / f64::from(1 << 20))
    }

    async fn restore(&self, name: &str, volume: &Path) -> Result<()> {
        fs::create_dir_all(volume)?;
        let (disk, shards) = (json!({"volume": volume, "files": volume}), every_shard());
        let target = json!({"disk": disk, "group": "a", "groups": ["a"], "shards": shards, "namespaces": namespaces()});
        self.figures.mebibytes("restore: peak memory", self.mover(name, json!({"Fill": target})).await?.1)
    }

    /// Returns its report, and its peak memory.
    async fn mover(&self, backup: &str, work: Value) -> Result<(Value, f64)> {
        let tasks = self.folder.join("tasks.json");
        fs::write(&tasks, json!([{"store": self.store.place("mover"), "backup": backup, "work": work}]).to_string())?;
        let mut command = Command::new(self.binary);
        command.arg("mover").arg(tasks).stdout(Stdio::piped()).env_clear();
        command.envs([("AWS_ACCESS_KEY_ID", ObjectStore::KEY), ("AWS_SECRET_ACCESS_KEY", ObjectStore::SECRET)]);
        let (mut child, mut peak) = (command.spawn()?, 0.0);
        while child.try_wait()?.is_none() {
            peak = child.id().and_then(|pid| mebibytes(pid, "VmHWM:").ok()).unwrap_or(peak);
            tokio::time::sleep(LOOK).await;
        }
        let output = child.wait_with_output().await?;
        ensure!(output.status.success(), "the mover said {}", String::from_utf8_lossy(&output.stdout));
        Ok((serde_json::from_slice(&output.stdout)?, peak))
    }
}
