//! The watches that feed the cache. They select by label, so other people's objects cost nothing.

use std::sync::Arc;

use kube::api::Api;
use kube::runtime::watcher::{self, Event};
use tokio::sync::oneshot;

use super::follow::follow;
use super::go_operator::Search;
use super::{Cache, Task, spawn};
use crate::api::{Tier, names};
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
    let watch = |kind| watch_kind(kubernetes.scope(kind, namespace).for_watching(), cache.clone(), kind);
    let mut watches: Vec<_> =
        [Kind::Cluster].into_iter().chain(Kind::CHILDREN).chain(Kind::OF_BACKUPS).map(watch).collect();
    // The Go operator can be anywhere, but a namespaced role can only look beside us and beside the clusters.
    let mut places = vec![namespace, namespace.map(|_| kubernetes.own_namespace())];
    places.dedup();
    for place in places {
        let search = Search {
            kubernetes: kubernetes.clone(),
            place: place.map(String::from),
            managed: namespace.map(String::from),
        };
        watches.push(search.start(cache.clone(), operator));
    }
    let mut tasks = Vec::new();
    for (task, listed) in watches {
        let _ = listed.await;
        tasks.push(task);
    }
    tasks
}

fn watch_kind(api: Api<Watched>, cache: Arc<Cache>, kind: Kind) -> (Task, oneshot::Receiver<()>) {
    let (listed, receiver) = oneshot::channel();
    let mut listed = Some(listed);
    let config = match kind {
        Kind::Cluster | Kind::Budget | Kind::Backup => watcher::Config::default(),
        Kind::Job => watcher::Config::default().labels(&format!(
            "{} in ({},{})",
            names::COMPONENT,
            names::COMPONENT_MOVER,
            names::COMPONENT_PULL
        )),
        Kind::Secret => watcher::Config::default().labels(&format!("{}={}", names::COMPONENT, Tier::Etcd.component())),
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
            // A role or CRDs of the user's own may lack what only some specs need.
            Err(watcher::Error::InitialListFailed(kube::Error::Api(status)))
                if matches!(status.code, 403 | 404)
                    && matches!(
                        kind,
                        Kind::Deployment | Kind::NetworkPolicy | Kind::Secret | Kind::Job | Kind::Backup
                    ) =>
            {
                drop(listed.take());
            }
            Err(_) => {}
        })
        .await;
    });
    (task, receiver)
}
