//! The list of clusters.

use std::sync::Arc;

use kube::runtime::watcher::Config;
use serde_json::{Value, json};

use super::feed::{Ending, Page, feel_pulse};
use super::watch::Watch;
use crate::api::M3DBCluster;
use crate::cli::failure::Failure;
use crate::cli::read::attention::Attention;
use crate::cli::selector;
use crate::cli::session::Session;
use crate::observe::parse;

pub fn row(cluster: &M3DBCluster) -> Value {
    let status = cluster.status.as_ref();
    let rollout = status.and_then(|it| it.rollout.as_ref());
    json!({
        "namespace": cluster.namespace(),
        "name": cluster.name(),
        "attention": Attention::of(cluster),
        "nodes": status.map_or("", |it| &it.nodes),
        "image": cluster.spec.image,
        "rollout": rollout.map(|it| json!({"done": it.updated_pods, "total": it.total_pods})),
    })
}

pub async fn follow(session: Session, everywhere: bool, labels: String, page: Page) -> Ending {
    let config = match labels.trim() {
        "" => Config::default(),
        text => {
            let selector = selector::parse(text).map_err(|how| Failure::new(format!("Labels: {how}")))?;
            Config::default().labels_from(&selector)
        }
    };
    let (api, clusters) = (session.cluster_scope(everywhere).api, Watch::new());
    let read = |object: &_| Some(Arc::new(row(&parse::cluster(object).cluster)));
    tokio::select! {
        ending = clusters.run((api.clone(), config), &page, read) => ending,
        ending = page.show(|| clusters.by_key().transpose().map_err(Failure::new)) => ending,
        ending = feel_pulse(api) => ending,
    }
}
