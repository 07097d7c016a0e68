//! Downsampling by `Last`. Each coordinator knows only the samples that it received, and writes a window's point at
//! the window's end, so of several that saw one series, the slowest wins.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::time::sleep;

use super::Coordinator;
use crate::model::{
    namespace::Registry,
    series::{self, Series},
    windows::Policy,
};

const FLUSH_EVERY: Duration = Duration::from_millis(500);

/// The point to write, by the window's end, the namespace and the series' ID.
#[derive(Default)]
pub struct Downsampler(Mutex<BTreeMap<(i64, String, String), Series>>);

impl Downsampler {
    pub fn add(&self, registry: &Registry, series: &Series) {
        let Some((&time, &value)) = series.points.last_key_value() else {
            return;
        };
        for (namespace, Policy { resolution, .. }) in registry.downsampled() {
            let end = (time / resolution + 1) * resolution;
            let point = Series { points: [(end, value)].into(), ..series.clone() };
            self.0.lock().insert((end, namespace.to_owned(), series.id.clone()), point);
        }
    }
}

pub async fn flush_windows(coordinator: Arc<Coordinator>) -> Result<()> {
    loop {
        sleep(FLUSH_EVERY).await;
        let now = series::now();
        let ended: Vec<_> = coordinator.downsampler.0.lock().extract_if(.., |(end, ..), _| *end <= now).collect();
        for ((_, namespace, _), point) in ended {
            if let Err(error) = coordinator.session.write_to(namespace, point).await {
                eprintln!("downsampling: {}", error.text);
            }
        }
    }
}
