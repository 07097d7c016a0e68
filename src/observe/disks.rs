//! Follows the use of one cluster's volumes beside its loop, so that a silent kubelet delays no repair.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use super::{Cache, ClusterKey, Task, spawn};
use crate::clients::kubelet::Kubelets;
use crate::plan::view::PodView;
use crate::plan::{Disk, Objects, RESIZE_PAUSE_SECONDS};

const AT_ONCE: usize = 8;
/// Over less, a snapshot would pass for a trend.
const SHORTEST_TREND: Duration = Duration::from_secs(30 * 60);

/// By pod UID.
type Disks = BTreeMap<String, Disk>;

pub(super) struct DiskWatch {
    latest: watch::Receiver<Option<Disks>>,
    /// Also of pods that have crashed, on which their kubelet is silent. An alert on a full disk would end otherwise.
    last_known: watch::Receiver<Disks>,
    _task: Task,
}

/// Two earlier uses of a volume. The older is never further back than a cloud's pause between resizes.
#[derive(Clone, Copy)]
struct Trend([(Instant, u64); 2]);

impl Trend {
    /// Returns what the volume would gain in that pause.
    fn follow(&mut self, used: u64, now: Instant) -> u64 {
        if (now - self.0[1].0).as_secs() >= RESIZE_PAUSE_SECONDS / 2 {
            self.0 = [self.0[1], (now, used)];
        }
        let (span, gained) = (now - self.0[0].0, used.saturating_sub(self.0[0].1));
        if span < SHORTEST_TREND { 0 } else { gained.saturating_mul(RESIZE_PAUSE_SECONDS) / span.as_secs() }
    }
}

fn with_volumes(objects: &Objects) -> impl Iterator<Item = &Arc<PodView>> {
    objects.pods.iter().chain(&objects.etcd.pods)
}

impl DiskWatch {
    pub fn start(kubelets: Arc<Kubelets>, cache: Arc<Cache>, key: ClusterKey, wake: Arc<Notify>) -> Self {
        let (sender, latest) = watch::channel(None::<Disks>);
        let (keeper, last_known) = watch::channel(Disks::new());
        let task = spawn(async move {
            let mut trends = BTreeMap::new();
            loop {
                let pods: Vec<_> = with_volumes(&cache.objects(&key)).cloned().collect();
                let disks = Box::pin(measure(&kubelets, pods.clone(), &mut trends)).await;
                keeper.send_modify(|known| {
                    known.retain(|uid, _| pods.iter().any(|pod| pod.meta.uid == *uid && !pod.is_ready));
                    known.extend(disks.clone());
                });
                let coarse =
                    |all: &Disks| Vec::from_iter(all.iter().map(|(pod, it)| (pod.clone(), it.percent(), it.size)));
                let is_news = sender.borrow().as_ref().map(coarse) != Some(coarse(&disks));
                sender.send_replace(Some(disks));
                if is_news {
                    wake.notify_one();
                }
                tokio::time::sleep(kubelets.interval).await;
            }
        });
        Self { latest, last_known, _task: task }
    }

    /// By pod name, and `None` until the kubelets have been asked.
    pub fn latest(&self, objects: &Objects) -> Option<BTreeMap<String, Disk>> {
        self.latest.borrow().as_ref().map(|disks| by_name(disks, objects))
    }

    pub fn last_known(&self, objects: &Objects) -> BTreeMap<String, Disk> {
        by_name(&self.last_known.borrow(), objects)
    }
}

fn by_name(disks: &Disks, objects: &Objects) -> BTreeMap<String, Disk> {
    with_volumes(objects).filter_map(|pod| Some((pod.meta.name.clone(), *disks.get(&pod.meta.uid)?))).collect()
}

async fn measure(kubelets: &Kubelets, pods: Vec<Arc<PodView>>, trends: &mut BTreeMap<String, Trend>) -> Disks {
    let ask = |pod: Arc<PodView>| async move {
        Some((pod.meta.uid.clone(), kubelets.volume(pod.machine.as_deref()?, &pod.meta.uid).await?))
    };
    let asked = futures::stream::iter(pods).map(ask).buffer_unordered(AT_ONCE);
    let (mut disks, now): (Disks, _) = (asked.filter_map(std::future::ready).collect().await, Instant::now());
    trends.retain(|pod, _| disks.contains_key(pod));
    for (pod, disk) in &mut disks {
        disk.growth = trends.entry(pod.clone()).or_insert(Trend([(now, disk.used); 2])).follow(disk.used, now);
    }
    disks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trend_needs_half_an_hour_and_forgets_what_is_long_past() {
        let start = Instant::now();
        let mut trend = Trend([(start, 1000); 2]);
        let mut after = |minutes: u64, used| trend.follow(used, start + Duration::from_secs(60 * minutes));
        assert_eq!(
            [after(10, 1100), after(60, 1100), after(180, 1300), after(360, 1300), after(370, 900)],
            [0, 600, 600, 0, 0]
        );
    }
}
