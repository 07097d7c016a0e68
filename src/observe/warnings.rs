//! Kubernetes' warnings about the objects in a namespace. Its clusters share each list, which has those of them all.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::api::ListParams;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::parse;
use crate::clients::kubernetes::{Kubernetes, Resource};

const SHARED_FOR: Duration = Duration::from_secs(2);
const LONGEST_MESSAGE: usize = 600;

/// The latest message for each UID.
type Messages = Arc<BTreeMap<String, String>>;
/// When it was first asked for, and what it holds.
type List = (Instant, Arc<OnceCell<Messages>>);

#[derive(Default)]
pub(super) struct Warnings(Mutex<BTreeMap<String, List>>);

impl Warnings {
    /// Empty if they cannot be read.
    pub async fn of(&self, kubernetes: &Kubernetes, namespace: &str) -> Messages {
        self.shared(namespace, Instant::now()).get_or_init(|| list(kubernetes, namespace)).await.clone()
    }

    fn shared(&self, namespace: &str, now: Instant) -> Arc<OnceCell<Messages>> {
        let mut lists = self.0.lock();
        lists.retain(|_, (began, _)| now - *began < SHARED_FOR);
        lists.entry(namespace.into()).or_insert_with(|| (now, Arc::default())).1.clone()
    }
}

async fn list(kubernetes: &Kubernetes, namespace: &str) -> Messages {
    let params =
        ListParams::default().fields("type=Warning,reason!=Unhealthy,reason!=BackOff,reason!=FailedScheduling");
    let mut events = kubernetes.scope(Resource::Event, Some(namespace)).list(&params).await.unwrap_or_default();
    events.sort_by_key(parse::version);
    let messages = events.iter().filter_map(|event| {
        let (uid, message) = event.data["involvedObject"]["uid"].as_str().zip(event.data["message"].as_str())?;
        Some((uid.into(), message.chars().take(LONGEST_MESSAGE).collect()))
    });
    Arc::new(messages.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_shared_for_a_moment_and_within_one_namespace() {
        let (warnings, start) = (Warnings::default(), Instant::now());
        let first = warnings.shared("a", start);
        let is_shared = |namespace, after| Arc::ptr_eq(&first, &warnings.shared(namespace, start + after));
        assert!(is_shared("a", SHARED_FOR / 2));
        assert!(!is_shared("b", SHARED_FOR / 2));
        assert!(!is_shared("a", SHARED_FOR));
    }
}
