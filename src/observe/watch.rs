//! The watches that feed the cache. They select by label, so other people's objects cost nothing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::api::{Api, DynamicObject};
use kube::runtime::utils::Backoff;
use kube::runtime::watcher::{self, Event};
use tokio::sync::oneshot;

use super::{Cache, Task, parse, pauses, spawn};
use crate::api::names;
use crate::clients::kubernetes::Kubernetes;
use crate::clients::watched::Watched;
use crate::plan::Kind;

/// Returns once everything has been listed. The watches last as long as the tasks are held.
pub async fn watch_everything(
    kubernetes: &Kubernetes,
    cache: &Arc<Cache>,
    namespace: Option<&str>,
    operator: &str,
) -> Vec<Task> {
    let kinds =
        [Kind::Cluster, Kind::Set, Kind::Pod, Kind::Claim, Kind::Service, Kind::Config, Kind::Budget, Kind::Deployment];
    let mut watches =
        Vec::from(kinds.map(|kind| watch_kind(kubernetes.scope(kind, namespace).for_watching(), cache.clone(), kind)));
    // The Go operator can be anywhere, but a namespaced role can only look beside us and beside the clusters.
    let mut places = vec![namespace, namespace.map(|_| kubernetes.own_namespace())];
    places.dedup();
    for place in places {
        watches.push(watch_legacy(
            kubernetes.scope(Kind::Pod, place).for_watching(),
            cache.clone(),
            place.map(String::from),
            operator,
        ));
    }
    let mut tasks = Vec::new();
    for (task, listed) in watches {
        let _ = listed.await;
        tasks.push(task);
    }
    tasks
}

/// Calls `handle` for ever. `None` stands for a failure, after which the watch starts again by itself.
pub(super) async fn follow(
    api: Api<Watched>,
    config: watcher::Config,
    mut handle: impl FnMut(Result<Event<Watched>, &watcher::Error>),
) {
    let resource = api.resource_url().to_owned();
    let mut waits = pauses(Duration::from_millis(200));
    let mut events = Box::pin(watcher::watcher(api, config.page_size(100)));
    while let Some(event) = events.next().await {
        match event {
            // Each attempt begins with it, so `StreamBackoff` would never let the pauses after a failing list grow.
            Ok(Event::Init) => handle(Ok(Event::Init)),
            Ok(event) => {
                waits.reset();
                handle(Ok(event));
            }
            Err(error) => {
                tracing::warn!(resource, %error, "a watch failed, and starts again");
                handle(Err(&error));
                tokio::time::sleep(waits.next().unwrap_or_default()).await;
            }
        }
    }
}

fn watch_kind(api: Api<Watched>, cache: Arc<Cache>, kind: Kind) -> (Task, oneshot::Receiver<()>) {
    let (listed, receiver) = oneshot::channel();
    let mut listed = Some(listed);
    let config = match kind {
        Kind::Cluster | Kind::Budget => watcher::Config::default(),
        _ => watcher::Config::default().labels(names::CLUSTER),
    };
    let task = spawn(async move {
        let mut relisting = cache.relisting(kind);
        follow(api, config, |event| match event {
            Ok(Event::Init) => relisting = cache.relisting(kind),
            Ok(Event::InitApply(Watched(object))) => relisting.add(&object),
            Ok(Event::InitDone) => {
                relisting.finish();
                drop(listed.take());
            }
            Ok(Event::Apply(Watched(object))) => cache.saw(kind, &object, false),
            Ok(Event::Delete(Watched(object))) => cache.saw(kind, &object, true),
            // A role of the user's own may lack what only dedicated coordinators need.
            Err(watcher::Error::InitialListFailed(kube::Error::Api(status)))
                if status.code == 403 && kind == Kind::Deployment =>
            {
                drop(listed.take());
            }
            Err(_) => {}
        })
        .await;
    });
    (task, receiver)
}

fn watch_legacy(
    api: Api<Watched>,
    cache: Arc<Cache>,
    place: Option<String>,
    operator: &str,
) -> (Task, oneshot::Receiver<()>) {
    let (listed, receiver) = oneshot::channel();
    let mut listed = Some(listed);
    let selector =
        format!("name in ({},{operator}),{}!={}", names::OPERATOR, names::COMPONENT, names::COMPONENT_OPERATOR);
    let mut found = BTreeMap::new();
    let task = spawn(follow(api, watcher::Config::default().labels(&selector), move |event| {
        let mut note = |pod: &DynamicObject, scope: Option<String>| {
            let name = format!(
                "{}/{}",
                pod.metadata.namespace.as_deref().unwrap_or_default(),
                pod.metadata.name.as_deref().unwrap_or_default()
            );
            match scope {
                Some(scope) => found.insert(name, scope),
                None => found.remove(&name),
            };
        };
        match event {
            Ok(Event::Init) => return found.clear(),
            Ok(Event::InitApply(Watched(pod))) => return note(&pod, parse::legacy_scope(&pod)),
            Ok(Event::Apply(Watched(pod))) => note(&pod, parse::legacy_scope(&pod)),
            Ok(Event::Delete(Watched(pod))) => note(&pod, None),
            Ok(Event::InitDone) => {}
            // A role of the user's own may not reach this far.
            Err(watcher::Error::InitialListFailed(kube::Error::Api(status))) if status.code == 403 => {}
            Err(_) => return,
        }
        cache.set_legacy_operators(place.as_deref(), &found);
        drop(listed.take());
    }));
    (task, receiver)
}
