//! Finding a Go operator that still runs. It takes no Lease, and anybody can give a pod its label, so a pod counts only
//! where its ServiceAccount could do that operator's work.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;
use kube::api::DynamicObject;
use kube::runtime::watcher::{self, Event};
use serde_json::Value;
use tokio::sync::{oneshot, watch};

use super::follow::follow;
use super::parse::items;
use super::{Cache, Task, pauses, spawn};
use crate::api::endpoint::is_dns_label;
use crate::api::names;
use crate::clients::Error;
use crate::clients::kubernetes::Kubernetes;
use crate::clients::watched::Watched;
use crate::plan::Kind;

const BATCH: usize = 32;
const TRIES: usize = 5;

/// What a pod runs as, and says that it manages.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    home: String,
    account: String,
    /// `None` for every namespace.
    scope: Option<String>,
    /// Of the pod. One that is granted its rights later is reviewed again when it restarts.
    version: Option<String>,
}

impl Claim {
    /// Of a pod that runs, or may yet.
    fn of(pod: &DynamicObject) -> Option<Self> {
        let spec = &pod.data["spec"];
        let words = items(&spec["containers"]).flat_map(|it| items(&it["command"]).chain(items(&it["args"])));
        let mut words = words.filter_map(Value::as_str);
        let flag = words.find_map(|word| word.strip_prefix('-')?.trim_start_matches('-').strip_prefix("namespace"));
        let value = flag.and_then(|rest| rest.strip_prefix('=').or_else(|| words.next()));
        let is_name = |name: &&str| *name != "all" && is_dns_label(name);
        let has_ended = matches!(pod.data["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
        (!has_ended).then(|| Self {
            home: pod.namespace().unwrap_or_default(),
            account: spec["serviceAccountName"].as_str().unwrap_or("default").into(),
            version: pod.resource_version(),
            scope: value.filter(is_name).map(String::from),
        })
    }
}

pub(super) struct Search {
    pub kubernetes: Kubernetes,
    /// Where to look for pods, and where our clusters are; `None` is everywhere.
    pub place: Option<String>,
    pub managed: Option<String>,
}

impl Search {
    /// The receiver hears when the cache has what runs now.
    pub fn start(self, cache: Arc<Cache>, operator: &str) -> (Task, oneshot::Receiver<()>) {
        let (name, component) = (names::OPERATOR, names::COMPONENT);
        let selector = format!("name in ({name},{operator}),!{component}");
        let api = self.kubernetes.scope(Kind::Pod, self.place.as_deref()).for_watching();
        let ((listed, receiver), (sender, mut claims)) = (oneshot::channel(), watch::channel(BTreeMap::new()));
        let mut found = BTreeMap::new();
        let look = follow(api, watcher::Config::default().labels(&selector), move |event| {
            let mut note = |pod: &DynamicObject, claim: Option<Claim>| {
                let name = format!("{}/{}", pod.namespace().unwrap_or_default(), pod.name_any());
                found.remove(&name);
                found.extend(claim.map(|claim| (name, claim)));
            };
            match event {
                Ok(Event::Init) => return found.clear(),
                Ok(Event::InitApply(Watched(pod))) => return note(&pod, Claim::of(&pod)),
                Ok(Event::Apply(Watched(pod))) => note(&pod, Claim::of(&pod)),
                Ok(Event::Delete(Watched(pod))) => note(&pod, None),
                Ok(Event::InitDone) => {}
                // A role of the user's own may not reach this far.
                Err(watcher::Error::InitialListFailed(kube::Error::Api(status))) if status.code == 403 => {}
                Err(_) => return,
            }
            sender.send_replace(found.clone());
        });
        // One review at a time, so that a namespace full of look-alikes takes no room from the clusters. Nor may it hold
        // up the start, so the likeliest go first, and the clusters wait only for the first batch.
        let review = async move {
            let (mut listed, mut known) = (Some(listed), BTreeMap::<Claim, Option<String>>::new());
            while claims.changed().await.is_ok() {
                let pods = claims.borrow_and_update().clone();
                let present = BTreeSet::from_iter(pods.values());
                known.retain(|claim, _| present.contains(claim));
                let mut unknown: Vec<_> = present.into_iter().filter(|claim| !known.contains_key(claim)).collect();
                unknown.sort_by_key(|claim| claim.home != self.kubernetes.own_namespace());
                for claim in unknown.iter().take(BATCH) {
                    known.insert((*claim).clone(), self.true_scope(claim).await);
                }
                let running = pods.iter().filter_map(|(pod, claim)| Some((pod.clone(), known.get(claim)?.clone()?)));
                cache.set_legacy_operators(self.place.as_deref(), &running.collect());
                drop(listed.take());
                if unknown.len() > BATCH {
                    claims.mark_changed();
                }
            }
        };
        (spawn(async move { _ = futures::join!(look, review) }), receiver)
    }

    /// The namespace that it can be managing, or `all`.
    async fn true_scope(&self, claim: &Claim) -> Option<String> {
        // A flag that is read from a variable usually names the pod's own namespace.
        let widest = claim.scope.as_deref().or(self.managed.as_deref());
        let scopes = [widest].into_iter().chain(claim.scope.is_none().then_some(Some(claim.home.as_str())));
        for scope in scopes.filter(|scope| self.managed.is_none() || *scope == self.managed.as_deref()) {
            if self.can_manage(claim, scope).await {
                return Some(scope.unwrap_or("all").into());
            }
        }
        None
    }

    async fn can_manage(&self, claim: &Claim, scope: Option<&str>) -> bool {
        for pause in pauses(Duration::from_millis(200)).take(TRIES) {
            match self.kubernetes.may_create_sets((&claim.home, &claim.account), scope).await {
                Ok(is_allowed) => return is_allowed,
                Err(Error::Refused(_) | Error::Stale(_)) => break,
                Err(error) => tracing::warn!(%error, "cannot tell whether a pod is the Go operator's"),
            }
            tokio::time::sleep(pause).await;
        }
        // A role of the user's own may not let us ask. No tenant has pods beside us, or beside another's clusters.
        claim.home == self.kubernetes.own_namespace() || Some(&*claim.home) == scope
    }
}
