//! A pair's election. As in etcd's, candidates queue, and one that has stopped keeps its place until its lease ends.

use serde::{Deserialize, Serialize};

use super::windows::FlushTimes;

/// All that a pair shares. It is kept where M3 keeps the flush times, so it outlives the pair as they do.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
pub struct Election {
    /// Each process, with the end of its lease.
    queue: Vec<(String, i64)>,
    pub flushed: FlushTimes,
}

impl Election {
    pub fn leave(&mut self, process: &str) {
        self.queue.retain(|(name, _)| name != process);
    }

    /// Joins or renews, and returns whether the process leads.
    pub fn campaign(&mut self, process: &str, lease: i64, now: i64) -> bool {
        self.queue.retain(|(_, end)| *end > now);
        match self.queue.iter_mut().find(|(name, _)| name == process) {
            Some((_, end)) if *end - now < lease * 3 / 4 => *end = now + lease,
            Some(_) => {}
            None => self.queue.push((process.to_owned(), now + lease)),
        }
        self.queue.first().is_some_and(|(name, _)| name == process)
    }

    /// Whether a leader has emitted every window that ends by this time.
    pub fn has_emitted(&self, time: i64) -> bool {
        self.flushed.iter().flat_map(|ends| ends.values()).min().is_some_and(|end| *end >= time)
    }

    /// Whether a leader has emitted every window that was open when a process started. Before the first sample, none has.
    pub fn can_lead(&self, started: i64) -> bool {
        // A forwarded window opens only once its first hop has closed.
        let [direct, forwarded] = &self.flushed;
        let ends = direct.values().copied().chain(forwarded.iter().map(|(resolution, end)| end + resolution));
        ends.min().is_some_and(|end| end >= started)
    }
}
