//! `deploy`'s wait for the workloads that a file has beside its clusters.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::ResourceExt;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::core::Selector;
use tokio::time::Instant;

use crate::cli::arguments::Patience;
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::output::{self, Tone};
use crate::cli::progress::Progress;
use crate::cli::session::Session;
use crate::cli::verdict::Verdict;
use crate::cli::workload;
use crate::plan::Kind;

struct Follower {
    session: Session,
    api: Api<DynamicObject>,
    name: String,
    pods: Vec<DynamicObject>,
    /// By the pods' UIDs, at the first look. Those may have been for want of the database.
    earlier_restarts: Option<BTreeMap<Option<String>, i32>>,
    progress: Progress,
}

pub(super) async fn follow(session: &Session, applied: &DynamicObject, patience: &Patience, began: Instant) -> Result {
    let Some(types) = applied.types.as_ref().filter(|_| workload::is_one(applied)) else { return Ok(()) };
    let (session, name) = (session.within(&applied.namespace().unwrap_or_default()), applied.name_any());
    let resource = ApiResource::from_gvk(&GroupVersionKind::try_from(types)?);
    let api = Api::namespaced_with(session.client.clone(), &session.namespace, &resource);
    let title = format!("{}/{name}", types.kind.to_lowercase());
    let mut follower = Follower {
        session,
        api,
        name,
        pods: Vec::new(),
        earlier_restarts: None,
        progress: Progress::of(title.clone()),
    };
    let Err(failure) = patience.with(began, ("has failed", "is not ready"), follower.until_verdict()).await else {
        return Ok(());
    };
    output::print(&follower.explain().await)?;
    Err(Failure { message: format!("{title} {}", failure.message), ..failure })
}

impl Follower {
    async fn until_verdict(&mut self) -> Result {
        loop {
            match self.judge().await {
                Ok(Some(Verdict::Ready)) => return self.progress.done("ready"),
                Ok(Some(Verdict::Failed(why))) => self.progress.failing(why)?,
                Ok(Some(Verdict::Waiting(what))) => self.progress.waiting(&what)?,
                Ok(Some(Verdict::Paused(why))) => return self.progress.tell(&format!("not waited for, since {why}")),
                Ok(Some(_)) => {}
                Ok(None) => return fail("it was deleted before it was seen to succeed"),
                Err(kube::Error::Api(status)) if status.code == 403 => return fail(status.message),
                Err(error) => self.progress.waiting(&format!("trying again: {}", Failure::from(error).message))?,
            }
            self.progress.rest().await;
        }
    }

    async fn judge(&mut self) -> kube::Result<Option<Verdict>> {
        let Some(object) = self.api.get_opt(&self.name).await? else { return Ok(None) };
        let selector = serde_json::from_value::<LabelSelector>(object.data["spec"]["selector"].clone()).ok();
        let (replica_sets, pods) = match selector.and_then(|it| Selector::try_from(it).ok()) {
            Some(selector) => self.children(&object, &ListParams::default().labels_from(&selector)).await?,
            None => (Vec::new(), vec![object.clone()]),
        };
        self.pods = workload::current_pods(&object, &replica_sets, pods);
        let restarts = |pod: &DynamicObject| (pod.uid(), workload::worst_container(pod).map_or(0, |(_, count)| count));
        let earlier =
            self.earlier_restarts.get_or_insert_with(|| self.pods.iter().map(restarts).filter(|it| it.1 > 0).collect());
        let mut judged = self.pods.clone();
        judged.retain(|pod| earlier.get(&pod.uid()) != Some(&restarts(pod).1));
        Ok(Some(workload::verdict(&object, &judged)))
    }

    async fn children(
        &self,
        object: &DynamicObject,
        labelled: &ListParams,
    ) -> kube::Result<(Vec<DynamicObject>, Vec<DynamicObject>)> {
        let pods = self.session.scope(Kind::Pod).api.list(labelled).await?.items;
        if object.types.as_ref().is_none_or(|it| it.kind != "Deployment") {
            return Ok((Vec::new(), pods));
        }
        let Session { client, namespace, .. } = &self.session;
        let sets = Api::namespaced_with(client.clone(), namespace, &ApiResource::erase::<ReplicaSet>(&()));
        Ok((sets.list(labelled).await?.items, pods))
    }

    async fn explain(&self) -> String {
        let unready = self.pods.iter().filter_map(|pod| Some((pod.name_any(), workload::worst_container(pod)?)));
        let Some((pod, (container, _))) = unready.max_by_key(|(_, (_, restarts))| *restarts) else {
            return String::new();
        };
        match self.session.last_lines(&pod, container).await {
            lines if lines.is_empty() => lines,
            lines => {
                format!("\n{}\n{lines}\n", Tone::Bold.paint(&format!("Last log lines of {pod}, container {container}")))
            }
        }
    }
}
