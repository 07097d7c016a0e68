//! The samples that the database has acknowledged, and which every query must therefore find.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{Blocks, items, on_real_m3, text};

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

struct Entry {
    recorded: Instant,
    id: String,
    time: u64,
    value: f64,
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
        self.entries.lock().push(Entry { recorded: Instant::now(), id, time, value });
    }

    /// By the start of their block. M3 inserts a new series after it has answered, so the very latest are left out.
    pub(crate) fn by_block(&self, blocks: Blocks) -> BTreeMap<u64, Samples> {
        let lag = Duration::from_secs(if on_real_m3() { 3 } else { 0 });
        let mut all: BTreeMap<u64, Samples> = BTreeMap::new();
        for Entry { id, time, value, .. } in self.entries.lock().iter().filter(|it| it.recorded.elapsed() >= lag) {
            all.entry(blocks.start_of(time / 1000)).or_default().entry(id.clone()).or_default().insert(*time, *value);
        }
        all
    }
}
