//! The gauges of single pods, for what M3 does not know of itself.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::gauge::ConstGauge;

use crate::observe::ClusterKey;
use crate::plan::{Disk, Objects};

const GAUGES: [(&str, &str); 3] = [
    ("cluster_volume_used_bytes", "What is not free on the pod's volume"),
    ("cluster_volume_size_bytes", "The size of that volume's file system"),
    ("cluster_memory_limit_bytes", "The memory limit of the pod's main container"),
];

/// A pod's name, and what it has for each of `GAUGES`.
type Figures = (String, [Option<u64>; 3]);

#[derive(Debug, Default)]
pub(super) struct PodGauges(Mutex<BTreeMap<ClusterKey, Vec<Figures>>>);

impl PodGauges {
    pub fn observe(&self, key: &ClusterKey, objects: &Objects, disks: &BTreeMap<String, Disk>) {
        let tiers = [&objects.pods, &objects.coordinators, &objects.etcd.pods, &objects.aggregators.pods];
        let figures = tiers.into_iter().flatten().filter_map(|pod| {
            let disk = disks.get(&pod.meta.name);
            let values = [disk.map(|it| it.used), disk.map(|it| it.size), pod.memory_limit];
            values.iter().any(Option::is_some).then(|| (pod.meta.name.clone(), values))
        });
        self.0.lock().insert(key.clone(), figures.collect());
    }

    pub fn forget(&self, key: &ClusterKey) {
        self.0.lock().remove(key);
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}

impl Collector for PodGauges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        let clusters = self.0.lock();
        for (index, (name, help)) in GAUGES.iter().enumerate() {
            let mut gauge = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (key, (pod, values)) in clusters.iter().flat_map(|(key, pods)| pods.iter().map(move |it| (key, it))) {
                let labels = [("namespace", key.namespace.as_str()), ("cluster", &key.name), ("pod", pod)];
                if let Some(value) = values[index] {
                    ConstGauge::new(value).encode(gauge.encode_family(&labels)?)?;
                }
            }
        }
        Ok(())
    }
}
