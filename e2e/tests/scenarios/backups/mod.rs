//! Backups, on a real S3 server.

mod bad_days;
mod disruptions;
mod restoring;

use e2e::prelude::*;
use e2e::{Blocks, ObjectStore, Samples, on_real_m3};

/// Some close before a backup, and some between it and its restore.
fn closing_blocks() -> Blocks {
    if on_real_m3() { Blocks { size: 60, buffer_past: 20 } } else { Blocks { size: 15, buffer_past: 12 } }
}

async fn start_store(lab: &Lab) -> Result<ObjectStore> {
    ObjectStore::give_login(lab, ObjectStore::SECRET).await?;
    ObjectStore::start(lab).await
}

async fn ask_for_backup(cluster: &Cluster, name: &str) -> Result<()> {
    let spec = json!({"cluster": cluster.name()});
    let request = json!({"apiVersion": "operator.m3db.io/v1alpha1", "kind": "M3DBBackup", "metadata": {"name": name}, "spec": spec});
    cluster.lab().apply_object(&request).await.map(drop)
}

/// Returns its status.
async fn wait_backup(lab: &Lab, name: &str, phase: &str, words: &str) -> Result<Value> {
    let status = eventually(&format!("backup {name} to be {phase}, with {words:?}"), async || {
        let status = lab.get(Kind::Backup, name).await?["status"].take();
        ensure!(
            status["phase"] == phase && text(&status["message"]).contains(words),
            "it is {}: {}",
            status["phase"],
            status["message"]
        );
        Ok(status)
    })
    .await?;
    lab.note(&format!("backup {name} is {phase}: {}", status["message"]));
    Ok(status)
}

/// What PromQL finds in each block, from one Unix second until another.
async fn samples(cluster: &Cluster, blocks: Blocks, from: u64, until: u64) -> Result<Vec<Samples>> {
    let (database, mut found) = (cluster.database()?, Vec::new());
    for start in (blocks.start_of(from)..until).step_by(blocks.size as usize) {
        let end = (start + blocks.size).min(until);
        found.push(
            eventually("an answer", async || database.samples("e2e", start * 1000 - 1, end * 1000 - 1, None).await)
                .await?,
        );
    }
    Ok(found)
}

/// In Unix seconds.
fn recorded_time(status: &Value) -> Result<u64> {
    let time: k8s_openapi::jiff::Timestamp = text(&status["time"]).parse()?;
    Ok(time.as_second().unsigned_abs())
}

async fn wait_no_movers(lab: &Lab) -> Result<()> {
    lab.wait_for_none(Kind::Job, "").await?;
    lab.wait_for_none(Kind::Pod, &format!("{}=mover", key("component"))).await
}
