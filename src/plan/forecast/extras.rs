//! What the imagined world makes of the actions on volumes, coordinators, the copy of the topology and settings.

use std::sync::Arc;

use super::world::World;
use crate::api::{names, quantity};
use crate::m3::keys;
use crate::m3::namespace::Registry;
use crate::m3::topic::Topic;
use crate::plan::view::{BudgetView, ConfigView, DeploymentView, Held};
use crate::plan::{Action, Stored, Topology};
use crate::render::saved_set::SavedSet;

impl World {
    /// Returns whether the action is one of these.
    pub(super) fn apply_extra(&mut self, action: &Action) -> bool {
        let cluster = self.snapshot.cluster.clone();
        let (objects, coordinators) = (&mut self.snapshot.objects, names::coordinator_service(cluster.name()));
        match action {
            Action::ExpandClaim { target, size } => {
                for claim in objects.claims.iter_mut().filter(|it| it.meta.name == target.name).map(Arc::make_mut) {
                    (claim.requested, claim.capacity) = (quantity::millis(size), quantity::millis(size));
                }
            }
            Action::SaveSet { target, fixed, size } => {
                let mut set = objects.sets.iter().find(|set| set.meta.name == target.name).cloned().unwrap_or_default();
                let next = Arc::make_mut(&mut set);
                (next.fixed, next.volume_size) = (fixed.clone(), size.clone());
                next.meta.marks.annotations.insert(names::REMADE.into(), "true".into());
                self.saved_sets.push(set);
                let saved = SavedSet { uid: target.uid.clone(), version: target.version, object: Default::default() };
                self.hold(&format!("{}{}", names::SAVED_PREFIX, target.name), Held::Set(Some(saved)));
            }
            Action::OrphanSet(target) => objects.sets.retain(|set| set.meta.name != target.name),
            Action::RestoreSet(name) => {
                let mut set = self.saved_sets.iter().rfind(|it| it.meta.name == *name).cloned().unwrap_or_default();
                Arc::make_mut(&mut set).meta.uid = self.new_meta(name, Default::default()).uid;
                self.snapshot.objects.sets.push(set);
            }
            Action::WriteCoordinators(_) => {
                let wanted = self.snapshot.desired.iter().find_map(|desired| desired.coordinator.clone());
                let Some((wanted, spec)) = wanted.zip(cluster.spec.coordinator.as_ref()) else { return true };
                let view = DeploymentView {
                    meta: self.new_meta(&coordinators, Default::default()),
                    replicas: wanted.replicas,
                    available: wanted.replicas,
                    revision: wanted.revision(self.snapshot.certificate_digest()),
                    image: spec.image.clone(),
                    is_rolled_out: true,
                };
                self.snapshot.objects.deployments = vec![view.into()];
            }
            Action::CreateCoordinatorBudget => {
                let meta = self.new_meta(&coordinators, Default::default());
                self.snapshot.objects.budgets.push(BudgetView { meta, ..Default::default() }.into());
            }
            Action::SaveTopology { backup, .. } => {
                self.hold(&names::backup(cluster.name()), Held::Backup(Ok(backup.clone())))
            }
            _ => {
                return self
                    .snapshot
                    .topology
                    .as_mut()
                    .is_ok_and(|it| write_to_etcd(it, &cluster.environment(), action));
            }
        }
        true
    }

    fn hold(&mut self, name: &str, held: Held) {
        let meta = self.new_meta(name, Default::default());
        let configs = &mut self.snapshot.objects.configs;
        configs.retain(|config| config.meta.name != name);
        configs.push(ConfigView { meta, held: Some(held), ..Default::default() }.into());
    }
}

fn write_to_etcd(topology: &mut Topology, env: &str, action: &Action) -> bool {
    let (key, value) = match action {
        Action::ClaimKeys { token, epoch, .. } => {
            (topology.owner.token, topology.versions.epoch) = (token.clone(), *epoch);
            return true;
        }
        Action::RestoreTopology { backup, .. } => {
            (topology.owner.token, topology.versions.epoch) = (backup.owner.clone(), backup.versions.epoch);
            topology.placement = Some(backup.placement.clone());
            topology.registry = Registry::from_bytes(&backup.registry).unwrap_or_default().into();
            return true;
        }
        Action::InitTopic { name, shards } => {
            (keys::topic(env, name), Topic { name: name.clone(), shards: *shards, consumers: Vec::new() }.to_bytes())
        }
        Action::SetConsumers { name, consumers, .. } => {
            let stored =
                topology.settings.get(&keys::topic(env, name)).and_then(|it| Topic::from_bytes(&it.value).ok());
            (keys::topic(env, name), Topic { consumers: consumers.clone(), ..stored.unwrap_or_default() }.to_bytes())
        }
        Action::SetOption { key, value, .. } => (key.clone(), value.clone()),
        _ => return false,
    };
    topology.settings.insert(key, Stored { version: 1, value });
    true
}
