//! Writes to Kubernetes. Each reply goes into the cache, so the next plan never mistakes our own write for work to do.

use k8s_openapi::jiff::Timestamp;
use kube::api::DynamicObject;
use serde_json::{Map, Value, json};

use super::Executor;
use crate::api::names;
use crate::clients::kubernetes::Scope;
use crate::clients::{Error, Result};
use crate::plan::view::Held;
use crate::plan::{Action, Cleanup, Kind, Target};
use crate::render::metadata::{self, Changes, MarkChanges};
use crate::render::saved_set::SavedSet;
use crate::render::stateful_set::{self, Inherited, WantedGroup};
use crate::render::{Desired, config, coordinator, service};

impl Executor<'_> {
    pub(super) fn scope(&self, kind: Kind) -> Scope<'_> {
        self.clients.kubernetes.scope(kind, Some(self.seen.snapshot.cluster.namespace()))
    }

    pub(super) async fn to_kubernetes(&self, action: &Action) -> Result<()> {
        let cluster = &*self.seen.snapshot.cluster;
        match action {
            Action::AddFinalizer => self.set_finalizer(true).await,
            Action::Finalize(cleanup) => {
                if *cleanup == Cleanup::DeleteKeys {
                    self.delete_keys().await?;
                }
                self.set_finalizer(false).await
            }
            Action::Mark { target, changes, .. } => {
                let map = |changes: &Changes| {
                    changes.iter().map(|(key, value)| (key.clone(), json!(value))).collect::<Map<_, _>>()
                };
                self.merge(
                    target,
                    json!({"metadata": {"labels": map(&changes.labels), "annotations": map(&changes.annotations)}}),
                )
                .await
            }
            Action::Own(target) => {
                self.merge(target, json!({"metadata": {"ownerReferences": [metadata::owner(cluster)]}})).await
            }
            Action::Delete { target, at_once, .. } => {
                let remains = self.scope(target.kind).delete(target, *at_once).await?;
                remains.iter().for_each(|object| self.cache.learn(target.kind, object));
                Ok(())
            }
            Action::CreateConfig { name, content } => {
                self.create(Kind::Config, config::config_map(cluster, name, content)).await
            }
            Action::UpdateConfig { target, content } => {
                self.edit(target, vec![put("/data", json!(content.data))]).await
            }
            Action::CreateService(wanted) => self.create(Kind::Service, service::service(cluster, wanted)).await,
            Action::UpdateService { target, selector, ports, publish_unready, keeps_senders } => {
                let parts = [
                    ("selector", json!(selector)),
                    ("ports", json!(ports)),
                    ("publishNotReadyAddresses", json!(publish_unready)),
                    ("sessionAffinity", json!(service::session_affinity(*keeps_senders))),
                ];
                self.edit(target, parts.map(|(field, value)| put(&format!("/spec/{field}"), value)).into()).await
            }
            Action::LeaveService(target) => self.mark_unready(target).await,
            Action::CreateBudget(budget) => self.create(Kind::Budget, budget.object(cluster)).await,
            Action::UpdateBudget { target, budget, .. } => {
                self.edit(target, vec![put("/spec", budget.spec(cluster.name()))]).await
            }
            Action::CreateSet { name, group, replicas } => {
                let (desired, group) = self.wanted(group)?;
                self.create(Kind::Set, stateful_set::stateful_set(cluster, desired, group, name, *replicas)).await
            }
            Action::ScaleSet { target, to, .. } => self.merge(target, json!({"spec": {"replicas": to}})).await,
            Action::MakeOnDelete(target) => {
                self.edit(target, vec![put("/spec/updateStrategy", json!({"type": "OnDelete"}))]).await
            }
            Action::WriteTemplate { target, group, changes, restarts } => {
                self.write_template(target, group, changes, restarts.as_deref()).await
            }
            Action::ExpandClaim { target, size } => {
                self.merge(target, json!({"spec": {"resources": {"requests": {"storage": size}}}})).await
            }
            Action::SaveSet { target, fixed, size } => {
                // Whichever version this reads, the set is deleted only at the same one.
                let set = self.scope(Kind::Set).get(&target.name).await?.ok_or_else(|| gone(target))?;
                let (name, content) =
                    (format!("{}{}", names::SAVED_PREFIX, target.name), SavedSet::stored(&json!(set), fixed, size));
                self.create(Kind::Config, config::config_map(cluster, &name, &content)).await
            }
            Action::OrphanSet(target) => {
                let remains = self.scope(Kind::Set).orphan(target).await?;
                remains.iter().for_each(|object| self.cache.learn(Kind::Set, object));
                Ok(())
            }
            Action::RestoreSet(name) => {
                let saved = self.seen.snapshot.objects.configs.iter().find_map(|config| match &config.held {
                    Some(Held::Set(Some(saved))) if saved.object["metadata"]["name"] == *name => Some(saved),
                    _ => None,
                });
                self.create(Kind::Set, saved.ok_or_else(|| gone(name))?.object.clone()).await
            }
            Action::WriteCoordinators(target) => self.write_coordinators(target.as_ref()).await,
            Action::CreateCoordinatorBudget => self.create(Kind::Budget, coordinator::budget(cluster)).await,
            Action::SaveTopology { target: None, backup } => {
                self.create(Kind::Config, backup.config_map(cluster)).await
            }
            Action::SaveTopology { target: Some(target), backup } => {
                self.edit(target, vec![put("/data", json!(backup.stored().data))]).await
            }
            _ => Err(Error::Failed(format!("{} is no write to Kubernetes", action.name()))),
        }
    }

    fn wanted(&self, group: &str) -> Result<(&Desired, &WantedGroup)> {
        let desired = self.seen.snapshot.desired.as_ref().as_ref().ok();
        let found = desired
            .and_then(|desired| Some((desired, desired.groups.iter().find(|wanted| wanted.spec.name == group)?)));
        found.ok_or_else(|| Error::Stale(format!("the spec has no group {group}")))
    }

    async fn write_coordinators(&self, target: Option<&Target>) -> Result<()> {
        let snapshot = &self.seen.snapshot;
        let wanted = snapshot.desired.iter().find_map(|desired| desired.coordinator.as_ref());
        let wanted = wanted.ok_or_else(|| gone("spec.coordinator"))?;
        let mut object = wanted.deployment(&snapshot.cluster, snapshot.certificate_digest());
        match target {
            Some(target) => self.edit(target, vec![put("/spec", object["spec"].take())]).await,
            None => self.create(Kind::Deployment, object).await,
        }
    }

    async fn mark_unready(&self, target: &Target) -> Result<()> {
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

    fn keep(&self, kind: Kind, written: Result<DynamicObject>) -> Result<()> {
        written.map(|object| self.cache.learn(kind, &object))
    }

    async fn merge(&self, target: &Target, patch: Value) -> Result<()> {
        self.keep(target.kind, self.scope(target.kind).merge(target, patch).await)
    }

    async fn edit(&self, target: &Target, operations: Vec<Value>) -> Result<()> {
        self.keep(target.kind, self.scope(target.kind).edit(target, operations).await)
    }

    /// An object that exists although we did not see it has lost our labels, or never had them.
    async fn create(&self, kind: Kind, object: Value) -> Result<()> {
        let (scope, wanted) = (self.scope(kind), object["metadata"].clone());
        let name = wanted["name"].as_str().unwrap_or_default();
        let conflict = match scope.create(object).await {
            Err(Error::Stale(conflict)) => conflict,
            outcome => return self.keep(kind, outcome),
        };
        let Some(found) = scope.get(name).await? else { return Err(Error::Stale(conflict)) };
        let meta = &found.metadata;
        let cluster = &self.seen.snapshot.cluster;
        if meta
            .labels
            .as_ref()
            .and_then(|labels| labels.get(names::CLUSTER))
            .is_some_and(|label| label == cluster.name())
        {
            self.cache.learn(kind, &found);
            return Err(Error::Stale(conflict));
        }
        let mut owners = meta.owner_references.iter().flatten();
        if !owners.any(|owner| owner.uid == cluster.uid()) {
            return Err(Error::Refused(format!(
                "{conflict}, and is not this cluster's; delete it, or label it {}={}",
                names::CLUSTER,
                cluster.name()
            )));
        }
        let version = meta.resource_version.as_ref().and_then(|version| version.parse().ok()).unwrap_or(0);
        let target = Target { kind, name: name.into(), uid: meta.uid.clone().unwrap_or_default(), version };
        self.merge(&target, json!({"metadata": {"labels": wanted["labels"]}})).await
    }

    async fn set_finalizer(&self, is_present: bool) -> Result<()> {
        let cluster = &self.seen.snapshot.cluster;
        let others =
            cluster.metadata.finalizers.iter().flatten().map(String::as_str).filter(|name| *name != names::FINALIZER);
        let finalizers: Vec<_> = others.chain(is_present.then_some(names::FINALIZER)).collect();
        self.merge(&Target::cluster(cluster), json!({"metadata": {"finalizers": finalizers}})).await
    }

    async fn write_template(
        &self,
        target: &Target,
        group: &str,
        changes: &MarkChanges,
        restarts: Option<&str>,
    ) -> Result<()> {
        let (snapshot, (desired, group)) = (&self.seen.snapshot, self.wanted(group)?);
        let set = snapshot.objects.sets.iter().find(|set| set.meta.name == target.name);
        let set = set.ok_or_else(|| gone(target))?;
        let mut template_marks = set.template_marks.clone();
        template_marks.annotations.extend(restarts.map(|count| (names::RESTARTS.to_owned(), count.to_owned())));
        let inherited = Inherited {
            selector: &set.selector,
            template_marks: &template_marks,
            template_keys: set.meta.annotation(names::TEMPLATE_KEYS),
        };
        let template = stateful_set::template(&snapshot.cluster, desired, group, &target.name, inherited);

        let record = stateful_set::template_record(&snapshot.cluster, desired, group);
        let annotations = record.annotations.iter().chain(&changes.annotations).filter_map(|(key, value)| {
            let path = format!("/metadata/annotations/{}", key.replace('~', "~0").replace('/', "~1"));
            match value {
                Some(value) => Some(put(&path, json!(value))),
                None => set.meta.annotation(key).map(|_| json!({"op": "remove", "path": path})),
            }
        });
        self.edit(target, annotations.chain([put("/spec/template", template)]).collect()).await
    }
}

fn gone(what: impl std::fmt::Display) -> Error {
    Error::Stale(format!("{what} is gone"))
}

fn put(path: &str, value: Value) -> Value {
    json!({"op": "add", "path": path, "value": value})
}
