//! The continuous writer: a new series several times a second, through the coordinator Service.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::{Cluster, Database, Lab, Series};

const PAUSE: Duration = Duration::from_millis(150);
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// A series that the database acknowledged, and when the write began and ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stored {
    pub series: Series,
    pub began: Instant,
    pub ended: Instant,
}

#[derive(Default)]
struct Log {
    stored: Vec<Stored>,
    failures: Vec<String>,
}

/// Writes until it is dropped.
pub struct Writer {
    log: Arc<Mutex<Log>>,
    task: JoinHandle<()>,
}

impl Writer {
    /// Returns once every shard holds a series, so that no loss can go unnoticed.
    pub async fn start(cluster: &Cluster) -> Result<Self> {
        let (lab, database) = (cluster.lab().clone(), cluster.database()?);
        let log = Arc::new(Mutex::new(Log::default()));
        let shards = cluster.placement().await?.shards;
        for shard in 0..shards {
            let series = std::iter::repeat_with(Series::fresh).find(|series| series.shard(shards) == shard);
            let stored = write(&lab, &database, series.expect("the iterator has no end")).await?;
            log.lock().stored.push(stored);
        }
        let task = tokio::spawn(keep_writing(lab, database, log.clone()));
        Ok(Self { log, task })
    }

    /// Fails if any write has failed twice, a second apart.
    pub fn check(&self) -> Result<()> {
        let failures = &self.log.lock().failures;
        ensure!(failures.is_empty(), "{} writes failed twice; the first: {}", failures.len(), failures[0]);
        ensure!(!self.task.is_finished(), "the writer died");
        Ok(())
    }

    /// Forgets the failures so far, and returns whether there were any.
    pub(crate) fn forgive(&self) -> bool {
        !std::mem::take(&mut self.log.lock().failures).is_empty()
    }

    pub(crate) fn stored(&self) -> Vec<Stored> {
        self.log.lock().stored.clone()
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn keep_writing(lab: Lab, database: Database, log: Arc<Mutex<Log>>) {
    loop {
        match write(&lab, &database, Series::fresh()).await {
            Ok(stored) => log.lock().stored.push(stored),
            Err(error) => {
                lab.note(&format!("FAULT: a write failed twice: {error:#}"));
                log.lock().failures.push(format!("{error:#}"));
            }
        }
        sleep(PAUSE).await;
    }
}

async fn write(lab: &Lab, database: &Database, series: Series) -> Result<Stored> {
    let began = Instant::now();
    if let Err(error) = database.write(series).await {
        lab.note(&format!("retrying a write: {error:#}"));
        sleep(RETRY_AFTER).await;
        database.write(series).await?;
    }
    Ok(Stored { series, began, ended: Instant::now() })
}
