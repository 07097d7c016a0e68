//! The continuous writer: several points a second, through the coordinator Service. Most are of a series that ends
//! with them; every third is of one that goes on.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::blocks::now;
use crate::{Cluster, Database, Lab, Ledger, Series};

const PAUSE: Duration = Duration::from_millis(250);
/// Each audit reads every point again, so beyond this many the writer slows down.
const MANY: usize = 200;
const LONG_PAUSE: Duration = Duration::from_millis(600);
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// A series that the database acknowledged, and when the write began and ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stored {
    pub series: Series,
    pub began: Instant,
    pub ended: Instant,
}

struct Log {
    stored: Vec<Stored>,
    ledger: Ledger,
    failures: Vec<String>,
}

impl Log {
    fn add(&mut self, stored: Stored) {
        stored.series.record_in(&self.ledger);
        self.stored.push(stored);
    }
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
        let log = Arc::new(Mutex::new(Log { stored: Vec::new(), ledger: Ledger::new("e2e"), failures: Vec::new() }));
        let shards = cluster.placement().await?.shards;
        let on_shard = |shard| std::iter::repeat_with(Series::fresh).find(|series| series.shard(shards) == shard);
        for series in (0..shards).filter_map(on_shard) {
            let stored = write(&lab, &database, series).await?;
            log.lock().add(stored);
        }
        let lasting = (0..shards).filter_map(on_shard).collect();
        let task = tokio::spawn(keep_writing(lab, database, lasting, log.clone()));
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

    pub(crate) fn ledger(&self) -> Ledger {
        self.log.lock().ledger.clone()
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

async fn keep_writing(lab: Lab, database: Database, lasting: Vec<Series>, log: Arc<Mutex<Log>>) {
    for turn in lasting.into_iter().cycle().flat_map(|series| [Some(series), None, None]) {
        match write(&lab, &database, turn.map_or_else(Series::fresh, |series| series.at(now()))).await {
            Ok(stored) => log.lock().add(stored),
            Err(error) => {
                lab.note(&format!("FAULT: a write failed twice: {error:#}"));
                log.lock().failures.push(format!("{error:#}"));
            }
        }
        let is_long = log.lock().stored.len() > MANY;
        sleep(if is_long { LONG_PAUSE } else { PAUSE }).await;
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
