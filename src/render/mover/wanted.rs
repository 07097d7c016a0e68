//! What `spec.backup` asks for.

use std::path::{Component, Path};

use serde_json::{Value, json};

use super::task::Disk;
use crate::api::duration::{self, SECOND};
use crate::api::schedule::{Schedule, time_zone};
use crate::api::{Backups, Invalid, M3DBCluster, names};
use crate::render::config::Config;
use crate::render::metadata::{Marks, object_meta};
use crate::render::own_config;

/// For a write to get through the commit log's queue.
const QUEUEING: i64 = 2 * SECOND;

#[derive(Clone, Debug)]
pub struct WantedBackups {
    pub spec: Backups,
    pub schedule: Option<Schedule>,
    pub verify_schedule: Option<Schedule>,
    /// By when a write that a node has acknowledged is in its commit log.
    pub flush_millis: u64,
    /// A scratch node cannot take it, and would look for each series in the wrong shard.
    pub has_own_seed: bool,
}

/// For a spec that has passed validation.
pub fn wanted(cluster: &M3DBCluster, config: &Config) -> Result<Option<WantedBackups>, Invalid> {
    let Some(spec) = cluster.spec.backup.as_deref() else { return Ok(None) };
    data_directory(config, "spec.backup")?;
    let schedule = |text: &str| Schedule::new(text, time_zone(&spec.time_zone)?).ok();
    let text =
        config.content.data.get(names::CONFIG_KEY).filter(|text| text.contains("flushEvery") || text.contains("seed"));
    let parsed = text.and_then(|text| own_config::parse(cluster, text).ok()).unwrap_or_default();
    let flush_every = parsed["db"]["commitlog"]["flushEvery"].as_str().and_then(duration::parse).unwrap_or(SECOND);
    Ok(Some(WantedBackups {
        spec: spec.clone(),
        schedule: schedule(&spec.schedule),
        verify_schedule: schedule(&spec.verify_schedule),
        flush_millis: flush_every.saturating_add(QUEUEING).unsigned_abs() / 1_000_000,
        has_own_seed: parsed["db"]["hashing"]["seed"].as_u64().is_some_and(|seed| seed != 0),
    }))
}

/// `field` is the one that needs it.
pub fn data_directory(config: &Config, field: &str) -> Result<Disk, Invalid> {
    let files = Path::new(config.data_directory.as_deref().unwrap_or(names::DATA_PATH));
    if !files.starts_with(names::DATA_PATH) || files.components().any(|part| part == Component::ParentDir) {
        let problem = format!("needs M3's files on the volume, and the config has them in {}", files.display());
        return Err(Invalid::new(field, problem));
    }
    Ok(Disk { volume: names::DATA_PATH.into(), files: files.into() })
}

/// The M3DBBackup that a schedule makes.
pub fn request(cluster: &M3DBCluster, name: &str) -> Value {
    json!({
        "apiVersion": "operator.m3db.io/v1alpha1",
        "kind": "M3DBBackup",
        "metadata": object_meta(cluster, name, &Marks::default()),
        "spec": {"cluster": cluster.name()},
    })
}
