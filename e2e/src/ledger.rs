//! The samples that the database has acknowledged, and which every query must therefore find.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{Blocks, items, now, on_real_m3, text};

/// Values by the series' ID, and then by Unix milliseconds.
pub type Samples = BTreeMap<String, BTreeMap<u64, f64>>;

/// Reads the answer to a query such as `up[5m]`.
pub(crate) fn parse_samples(reply: &Value) -> Result<Samples> {
    let mut samples = Samples::new();
    for series in reply["data"]["result"].as_array().with_context(|| format!("no result in {reply}"))? {
        let labels: BTreeMap<_, _> = series["metric"].as_object().into_iter().flatten().collect();
        let labels: Vec<_> = labels.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let points = samples.entry(format!("{{{}}}", labels.join(","))).or_default();
        for point in items(&series["values"]) {
            let seconds = point[0].as_f64().with_context(|| format!("no time in {point}"))?;
            points.insert((seconds * 1000.0).round() as u64, text(&point[1]).parse()?);
        }
    }
    Ok(samples)
}

/// In seconds, for the last replica to take a write.
const STRAGGLING: u64 = 3;

struct Entry {
    /// In Unix seconds.
    recorded: u64,
    id: String,
    time: u64,
    value: f64,
}

impl Entry {
    /// M3 does not index a series that is new to a closed block, which is the guarantee's exception.
    fn is_late(&self, blocks: Blocks) -> bool {
        self.recorded + STRAGGLING >= blocks.closing_of(self.time / 1000)
    }
}

/// Those of one metric.
#[derive(Clone)]
pub struct Ledger {
    pub(crate) metric: &'static str,
    entries: Arc<Mutex<Vec<Entry>>>,
}

impl Ledger {
    pub(crate) fn new(metric: &'static str) -> Self {
        Self { metric, entries: Arc::default() }
    }

    pub(crate) fn record(&self, id: String, time: u64, value: f64) {
        self.entries.lock().push(Entry { recorded: now(), id, time, value });
    }

    /// How many samples queries are held to, and how many not, because they may have come after their block closed.
    pub fn owed_and_late(&self, blocks: Blocks) -> (usize, usize) {
        let entries = self.entries.lock();
        let late = entries.iter().filter(|entry| entry.is_late(blocks)).count();
        (entries.len() - late, late)
    }

    /// By the start of their block. M3 inserts a new series after it has answered, so the very latest are left out.
    pub(crate) fn by_block(&self, blocks: Blocks) -> BTreeMap<u64, Samples> {
        let latest = now() - if on_real_m3() { STRAGGLING } else { 0 };
        let is_owed = |entry: &&Entry| entry.recorded <= latest && !entry.is_late(blocks);
        let mut all: BTreeMap<u64, Samples> = BTreeMap::new();
        for Entry { id, time, value, .. } in self.entries.lock().iter().filter(is_owed) {
            all.entry(blocks.start_of(time / 1000)).or_default().entry(id.clone()).or_default().insert(*time, *value);
        }
        all
    }
}
