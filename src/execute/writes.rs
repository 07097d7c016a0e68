//! The request that each action comes to. Those to M3 go through its admin API where M3 should decide, and straight to
//! etcd where it must not.

use serde_json::{Map, json};

use super::Executor;
use crate::api::names;
use crate::clients::admin::Admin;
use crate::clients::kubernetes::put;
use crate::clients::{Error, Result};
use crate::m3::keys;
use crate::plan::{Action, Cleanup, Kind};
use crate::render::metadata::{self, Changes};
use crate::render::saved_set::SavedSet;
use crate::render::{config_map, service};

impl Executor<'_> {
    pub(super) async fn write(&self, action: &Action) -> Result<()> {
        let (cluster, etcd) = (&*self.seen.snapshot.cluster, self.seen.etcd.as_ref());
        match action {
            Action::Tier(action) => Box::pin(self.write_in_tier(action)).await,
            Action::WriteBackupStatus(target, status) => {
                self.keep(Kind::Backup, self.scope(Kind::Backup).merge_status(target, json!({"status": status})).await)
            }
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
            Action::Create(object) => self.create(object.identify(cluster.name()).0, object.manifest(cluster)).await,
            Action::UpdateConfig { target, content } => {
                self.edit(target, vec![put(&["data"], json!(content.data))]).await
            }
            Action::UpdateService { target, selector, ports, publish_unready, keeps_senders } => {
                let parts = [
                    ("selector", json!(selector)),
                    ("ports", json!(ports)),
                    ("publishNotReadyAddresses", json!(publish_unready)),
                    ("sessionAffinity", json!(service::session_affinity(*keeps_senders))),
                ];
                self.edit(target, parts.map(|(field, value)| put(&["spec", field], value)).into()).await
            }
            Action::UpdateNetworkPolicy(target, spec) => self.edit(target, vec![put(&["spec"], spec.clone())]).await,
            Action::LeaveService(target) => self.mark_unready(target).await,
            Action::UpdateBudget { target, budget, .. } => {
                self.edit(target, vec![put(&["spec"], budget.spec(cluster.name()))]).await
            }
            Action::ScaleSet { target, to, .. } => self.merge(target, json!({"spec": {"replicas": to}})).await,
            Action::MakeOnDelete(target) => {
                self.edit(target, vec![put(&["spec", "updateStrategy"], json!({"type": "OnDelete"}))]).await
            }
            Action::WriteTemplate { target, template } => self.write_template(target, template).await,
            Action::ExpandClaim { target, size, .. } => {
                self.merge(target, json!({"spec": {"resources": {"requests": {"storage": size}}}})).await
            }
            Action::SaveSet { target, fixed, size } => {
                // Whichever version this reads, the set is deleted only at the same one.
                let gone = || Error::Stale(format!("{target} is gone"));
                let set = self.scope(Kind::Set).get(&target.name).await?.ok_or_else(gone)?;
                let (name, content) =
                    (format!("{}{}", names::SAVED_PREFIX, target.name), SavedSet::stored(&json!(set), fixed, size));
                self.would_accept(SavedSet::from_stored(&content).ok_or_else(gone)?).await?;
                self.create(Kind::Config, config_map::config_map(cluster, &name, &content)).await
            }
            Action::OrphanSet(target) => {
                let remains = self.scope(Kind::Set).orphan(target).await?;
                remains.iter().for_each(|object| self.cache.learn(Kind::Set, object));
                Ok(())
            }
            Action::UpdateCoordinators(target, change) => self.update_coordinators(target, change).await,
            Action::SaveTopology { target: None, saved } => self.create(Kind::Config, saved.config_map(cluster)).await,
            Action::SaveTopology { target: Some(target), saved } => {
                self.edit(target, vec![put(&["data"], json!(saved.stored().data))]).await
            }

            Action::CreateNamespace { name, options } => self.admin()?.create_namespace(name, options).await,
            Action::UpdateNamespace { name, update } => self.admin()?.update_namespace(name, update).await,
            Action::DeleteNamespace(name) => self.admin()?.delete_namespace(name).await,
            Action::ReadyNamespace(name) => {
                self.admin()?.ready_namespace(name).await?;
                let Some(etcd) = etcd else { return Ok(()) };
                etcd.ensure_ready(name).await
            }
            Action::InitPlacement(instances) => {
                let (shards, replicas) = (cluster.spec.number_of_shards, cluster.spec.replication_factor);
                self.admin()?.init_placement(instances, shards, replicas).await
            }
            Action::AddInstances(instances) => self.admin()?.add_instances(instances).await,
            Action::RemoveInstances(ids) => self.admin()?.remove_instances(ids).await,
            Action::WritePlacement { version, placement, .. } => match etcd {
                Some(etcd) => etcd.write_placement(*version, placement).await,
                None => self.admin()?.set_placement(*version, placement).await,
            },
            Action::SetBootstrapLevel { from, to } => match etcd {
                Some(etcd) => etcd.set_bootstrap_level(from, to).await,
                None => Err(Error::Refused(format!(
                    "only etcd can set {}, and the operator cannot reach it; see the runbook",
                    keys::bootstrap_level(&cluster.environment())
                ))),
            },
            Action::InitTopic { name, shards } => self.admin()?.init_topic(name, *shards).await,
            Action::SetConsumers { name, version, consumers } => {
                self.admin()?.set_consumers(name, *version, consumers).await
            }
            Action::SetOption { key, version, value, .. } => self.etcd()?.set_option(key, *version, value).await,
            Action::RestoreTopology { saved, version, namespaces_version } => {
                self.etcd()?.restore(saved, *version, *namespaces_version).await
            }
            Action::ClaimKeys { version, token, epoch } => self.etcd()?.claim_keys(*version, token, *epoch).await,
            Action::SwitchColdWrites(switches) => match etcd {
                Some(etcd) => etcd.switch_cold_writes(switches).await,
                None => self.admin()?.switch_cold_writes(switches).await,
            },
        }
    }

    fn admin(&self) -> Result<&Admin> {
        self.seen.admin.as_ref().ok_or_else(|| Error::Failed("no coordinator is running".into()))
    }

    async fn delete_keys(&self) -> Result<()> {
        match &self.seen.etcd {
            Some(etcd) => etcd.delete_keys().await,
            None => self.admin()?.delete_keys().await,
        }
    }
}
