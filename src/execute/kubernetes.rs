//! Writes to Kubernetes. Each reply goes into the cache, so the next plan never mistakes our own write for work to do.

use json_patch::jsonptr::PointerBuf;
use json_patch::{PatchOperation, RemoveOperation};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::Executor;
use crate::api::names;
use crate::clients::kubernetes::{Scope, put};
use crate::clients::{Error, Result};
use crate::plan::{CoordinatorChange, Kind, Target};
use crate::render::saved_set::SavedSet;
use crate::render::stateful_set::Template;

impl Executor<'_> {
    pub(super) fn scope(&self, kind: Kind) -> Scope<'_> {
        self.clients.kubernetes.scope(kind, Some(self.seen.snapshot.cluster.namespace()))
    }

    pub(super) async fn update_coordinators(&self, target: &Target, change: &CoordinatorChange) -> Result<()> {
        let spec = match change {
            CoordinatorChange::Template(deployment) => {
                // An empty fingerprint has the image recorded again, as admission has left it.
                let spec = put(&["spec"], deployment.manifest["spec"].clone());
                let clear = |key| put(&["metadata", "annotations", key], json!(""));
                return self.edit(target, vec![spec, clear(names::FINGERPRINT), clear(names::LACKED_CONFIG)]).await;
            }
            CoordinatorChange::Replicas(count) => json!({"replicas": count}),
            CoordinatorChange::Restart(at) => {
                json!({"template": {"metadata": {"annotations": {names::RESTORED_AT: at.to_string()}}}})
            }
        };
        self.merge(target, json!({"spec": spec})).await
    }

    pub(super) async fn mark_unready(&self, target: &Target) -> Result<()> {
        let now = self.seen.snapshot.now;
        let condition = json!({
            "type": "Ready",
            "status": "False",
            "reason": "NodeSilent",
            "message": "m3db-operator gets no answer from its database",
            "lastTransitionTime": Timestamp::from_second(now).unwrap_or_default().to_string(),
        });
        let patch = json!({
            "metadata": {"annotations": {names::LEFT_SERVICE: now.to_string()}},
            "status": {"conditions": [condition]},
        });
        self.keep(Kind::Pod, self.scope(Kind::Pod).merge_status_lists(target, patch).await)
    }

    pub(super) fn keep(&self, kind: Kind, written: Result<DynamicObject>) -> Result<()> {
        written.map(|object| self.cache.learn(kind, &object))
    }

    pub(super) async fn merge(&self, target: &Target, patch: Value) -> Result<()> {
        self.keep(target.kind, self.scope(target.kind).merge(target, patch).await)
    }

    pub(super) async fn edit(&self, target: &Target, operations: Vec<PatchOperation>) -> Result<()> {
        self.keep(target.kind, self.scope(target.kind).edit(target, operations).await)
    }

    /// An object that exists although we did not see it has lost our labels, or never had them.
    pub(super) async fn create(&self, kind: Kind, object: Value) -> Result<()> {
        let (scope, wanted) = (self.scope(kind), object["metadata"].clone());
        let name = wanted["name"].as_str().unwrap_or_default();
        let conflict = match scope.create(object).await {
            Err(Error::Stale(conflict)) => conflict,
            outcome => return self.keep(kind, outcome),
        };
        let Some(found) = scope.get(name).await? else {
            let lacks_crd = || Error::Refused(format!("{conflict}; install the CRD M3DBBackup"));
            return Err(if kind == Kind::Backup { lacks_crd() } else { Error::Stale(conflict) });
        };
        let meta = &found.metadata;
        let cluster = &self.seen.snapshot.cluster;
        // A user's own coordinators may well have the name and the cluster's label.
        let is_tier =
            matches!(kind, Kind::Deployment | Kind::Budget) && name == names::coordinator_service(cluster.name());
        let mut labels = vec![(names::CLUSTER, wanted["labels"][names::CLUSTER].as_str().unwrap_or(cluster.name()))];
        labels.extend(is_tier.then_some((names::COMPONENT, names::COMPONENT_COORDINATOR)));
        if kind == Kind::Backup
            || labels.iter().all(|(key, value)| found.labels().get(*key).is_some_and(|it| it == value))
        {
            self.cache.learn(kind, &found);
            return Err(Error::Stale(conflict));
        }
        let mut owners = meta.owner_references.iter().flatten();
        if !owners.any(|owner| owner.uid == cluster.uid()) {
            let labels = labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ");
            return Err(Error::Refused(format!(
                "{conflict}, and is not this cluster's; delete it, or label it {labels}"
            )));
        }
        let version = meta.resource_version.as_ref().and_then(|version| version.parse().ok()).unwrap_or(0);
        let target = Target { kind, name: name.into(), uid: meta.uid.clone().unwrap_or_default(), version };
        self.merge(&target, json!({"metadata": {"labels": wanted["labels"]}})).await
    }

    /// Asks before the old set goes, since nothing could bring that back.
    pub(super) async fn would_accept(&self, successor: SavedSet) -> Result<()> {
        match self.scope(Kind::Set).try_creating(successor.object).await {
            // The old set still has the name, and still counts against a quota.
            Ok(_) | Err(Error::Stale(_)) => Ok(()),
            Err(Error::Refused(why)) if why.contains("exceeded quota") => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn set_finalizer(&self, is_present: bool) -> Result<()> {
        let cluster = &self.seen.snapshot.cluster;
        let others =
            cluster.metadata.finalizers.iter().flatten().map(String::as_str).filter(|name| *name != names::FINALIZER);
        let finalizers: Vec<_> = others.chain(is_present.then_some(names::FINALIZER)).collect();
        self.merge(&Target::cluster(cluster), json!({"metadata": {"finalizers": finalizers}})).await
    }

    pub(super) async fn write_template(&self, target: &Target, template: &Template) -> Result<()> {
        let annotations = template.changes.annotations.iter().map(|(key, value)| {
            let path = ["metadata", "annotations", key];
            match value {
                Some(value) => put(&path, json!(value)),
                None => PatchOperation::Remove(RemoveOperation { path: PointerBuf::from_tokens(path) }),
            }
        });
        self.edit(target, annotations.chain([put(&["spec", "template"], template.manifest.clone())]).collect()).await
    }
}
