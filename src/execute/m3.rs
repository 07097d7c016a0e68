//! Writes to M3: through the admin API where M3 should decide, and straight to etcd where it must not.

use super::Executor;
use crate::clients::admin::Admin;
use crate::clients::{Error, Result};
use crate::m3::keys;
use crate::plan::Action;

impl Executor<'_> {
    fn admin(&self) -> Result<&Admin> {
        self.seen.admin.as_ref().ok_or_else(|| Error::Failed("no coordinator is running".into()))
    }

    pub(super) async fn to_m3(&self, action: &Action) -> Result<()> {
        let (cluster, etcd) = (&self.seen.snapshot.cluster, self.seen.etcd.as_ref());
        match (action, etcd) {
            (Action::CreateNamespace { name, options }, _) => self.admin()?.create_namespace(name, options).await,
            (Action::UpdateNamespace { name, update }, _) => self.admin()?.update_namespace(name, update).await,
            (Action::DeleteNamespace(name), _) => self.admin()?.delete_namespace(name).await,
            (Action::ReadyNamespace(name), None) => self.admin()?.ready_namespace(name).await,
            (Action::ReadyNamespace(name), Some(etcd)) => {
                self.admin()?.ready_namespace(name).await?;
                etcd.ensure_ready(name).await
            }
            (Action::InitPlacement(instances), _) => {
                self.admin()?
                    .init_placement(instances, cluster.spec.number_of_shards, cluster.spec.replication_factor)
                    .await
            }
            (Action::AddInstances(instances), _) => self.admin()?.add_instances(instances).await,
            (Action::RemoveInstances(ids), _) => self.admin()?.remove_instances(ids).await,
            (Action::WritePlacement { version, placement, .. }, Some(etcd)) => {
                etcd.write_placement(*version, placement).await
            }
            (Action::WritePlacement { version, placement, .. }, None) => {
                self.admin()?.set_placement(*version, placement).await
            }
            (Action::SetBootstrapLevel { from, to }, Some(etcd)) => etcd.set_bootstrap_level(from, to).await,
            (Action::SetBootstrapLevel { .. }, None) => {
                let key = keys::bootstrap_level(&cluster.environment());
                Err(Error::Refused(format!(
                    "only etcd can set {key}, and the operator cannot reach it; see the runbook"
                )))
            }
            (Action::InitTopic { name, shards }, _) => self.admin()?.init_topic(name, *shards).await,
            (Action::SetConsumers { name, version, consumers }, _) => {
                self.admin()?.set_consumers(name, *version, consumers).await
            }
            (Action::SetOption { key, version, value, .. }, Some(etcd)) => etcd.set_option(key, *version, value).await,
            (Action::RestoreTopology { backup, version, namespaces_version }, Some(etcd)) => {
                etcd.restore(backup, *version, *namespaces_version).await
            }
            (Action::ClaimKeys { version, token, epoch }, Some(etcd)) => etcd.claim_keys(*version, token, *epoch).await,
            (Action::SwitchColdWrites(switches), Some(etcd)) => etcd.switch_cold_writes(switches).await,
            (Action::SwitchColdWrites(switches), None) => self.admin()?.switch_cold_writes(switches).await,
            _ => Err(Error::Failed(format!("{} is no write to M3", action.name()))),
        }
    }

    pub(super) async fn delete_keys(&self) -> Result<()> {
        match &self.seen.etcd {
            Some(etcd) => etcd.delete_keys().await,
            None => self.admin()?.delete_keys().await,
        }
    }
}
