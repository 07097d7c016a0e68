//! What the imagined world makes of each action.

use std::sync::Arc;

use serde_json::Value;

use super::m3;
use super::world::{World, set_of};
use crate::api::{StringMap, last_completed, names, quantity};
use crate::m3::placement::{Placement, ShardState};
use crate::plan::view::{BudgetView, ConfigView, DeploymentView, Held, Meta, PolicyView, ServiceView, SetView};
use crate::plan::{Action, CoordinatorChange, Kind, Object, Target, Topology};
use crate::render::config_map::ConfigData;
use crate::render::coordinator::Deployment;
use crate::render::metadata::{MarkChanges, cluster_labels, component_labels, set_labels};
use crate::render::saved_set::SavedSet;
use crate::render::stateful_set::Template;
use crate::render::{pod, service};

/// The views of one list that have this name, for editing.
macro_rules! named {
    ($list:expr, $name:expr) => {
        $list.iter_mut().filter(|it| it.meta.name == *$name).map(Arc::make_mut)
    };
}

impl World {
    fn edit_meta(&mut self, target: &Target, edit: impl Fn(&mut Meta)) {
        let (objects, name) = (&mut self.snapshot.objects, &target.name);
        let edit = |meta: &mut Meta| {
            meta.version = meta.version.saturating_add(1);
            edit(meta);
        };
        match target.kind {
            Kind::Cluster | Kind::Secret | Kind::Job | Kind::Backup => {}
            Kind::Set => named!(objects.sets, name).for_each(|it| edit(&mut it.meta)),
            Kind::Pod => named!(objects.pods, name).for_each(|it| edit(&mut it.meta)),
            Kind::Claim => named!(objects.claims, name).for_each(|it| edit(&mut it.meta)),
            Kind::Service => named!(objects.services, name).for_each(|it| edit(&mut it.meta)),
            Kind::Config => named!(objects.configs, name).for_each(|it| edit(&mut it.meta)),
            Kind::Deployment => named!(objects.deployments, name).for_each(|it| edit(&mut it.meta)),
            Kind::NetworkPolicy => named!(objects.network_policies, name).for_each(|it| edit(&mut it.meta)),
            Kind::Budget => named!(objects.budgets, name).for_each(|it| edit(&mut it.meta)),
        }
    }

    /// Returns how many shards begin to move.
    pub fn apply(&mut self, action: &Action) -> u32 {
        let cluster = self.snapshot.cluster.clone();
        let objects = &mut self.snapshot.objects;
        match action {
            Action::AddFinalizer => {
                let metadata = &mut Arc::make_mut(&mut self.snapshot.cluster).metadata;
                metadata.finalizers.get_or_insert_default().push(names::FINALIZER.into());
            }
            Action::Mark { target, changes, .. } if target.kind == Kind::Cluster => self.mark_cluster(changes),
            Action::Mark { target, changes, .. } => self.edit_meta(target, |meta| meta.marks.apply(changes)),
            Action::Own(target) => self.edit_meta(target, |meta| meta.owner = Some(cluster.uid().into())),
            Action::Delete { target, .. } => self.edit_meta(target, |meta| meta.is_deleting = true),
            Action::Create(object) => self.create(object),
            Action::UpdateConfig { target, content } => self.put_config(&target.name, content),
            Action::UpdateService { target, selector, ports, publish_unready, keeps_senders } => {
                self.update_service(&target.name, selector, ports, (*publish_unready, *keeps_senders));
            }
            Action::UpdateNetworkPolicy(target, spec) => {
                named!(objects.network_policies, &target.name).for_each(|it| it.spec = spec.clone())
            }
            Action::UpdateBudget { target, budget, .. } => {
                named!(objects.budgets, &target.name).for_each(|it| it.shape = Some(budget.clone()));
            }
            Action::ScaleSet { target, to, .. } => {
                named!(objects.sets, &target.name).for_each(|it| it.replicas = *to);
                named!(objects.aggregators.sets, &target.name).for_each(|it| it.replicas = *to);
                objects.aggregators.pods.retain(|pod| *to > 0 || pod.meta.name != names::pod(&target.name, 0));
            }
            Action::MakeOnDelete(target) => named!(objects.sets, &target.name).for_each(|it| it.is_on_delete = true),
            Action::WriteTemplate { target, template } => self.write_template(&target.name, template),
            Action::ExpandClaim { target, size, .. } => {
                let disk = self.snapshot.disks.as_mut().and_then(|all| all.get_mut(names::pod_of_claim(&target.name)?));
                if let Some((disk, bytes)) = disk.zip(quantity::millis(size).and_then(quantity::bytes)) {
                    disk.size = bytes;
                }
                for claim in named!(objects.claims, &target.name) {
                    (claim.requested, claim.capacity) = (quantity::millis(size), quantity::millis(size));
                }
            }
            Action::SaveSet { target, fixed, size } => {
                let mut set = objects.sets.iter().find(|set| set.meta.name == target.name).cloned().unwrap_or_default();
                let next = Arc::make_mut(&mut set);
                (next.fixed, next.volume_size) = (fixed.clone(), size.clone());
                next.meta.marks.annotations.insert(names::REMADE, "true");
                self.saved_sets.push(set);
                let saved = SavedSet { uid: target.uid.clone(), version: target.version, object: Default::default() };
                self.hold(&format!("{}{}", names::SAVED_PREFIX, target.name), Held::Set(Some(saved)));
            }
            Action::OrphanSet(target) => objects.sets.retain(|set| set.meta.name != target.name),
            Action::UpdateCoordinators(_, CoordinatorChange::Template(wanted)) => self.roll_coordinators(wanted),
            Action::UpdateCoordinators(target, change) => {
                objects.coordinators.clear();
                for it in named!(objects.deployments, &target.name) {
                    it.replicas = if let CoordinatorChange::Replicas(count) = change { *count } else { it.replicas };
                    (it.available, it.updated, it.is_rolled_out) = (it.replicas, it.replicas, true);
                }
            }
            Action::SaveTopology { saved, .. } => {
                self.hold(&names::copy(cluster.name()), Held::Copy(Ok(saved.clone())))
            }
            Action::Finalize(_) | Action::LeaveService(_) | Action::WriteBackupStatus(..) | Action::Tier(_) => {}

            Action::CreateNamespace { name, options } => {
                self.in_etcd(|it| m3::namespaces(it).insert(name.clone(), (**options).clone()));
            }
            Action::DeleteNamespace(name) => drop(self.in_etcd(|it| m3::namespaces(it).remove(name))),
            Action::ReadyNamespace(name) => self.in_etcd(|it| m3::mark_ready(it, name)),
            Action::UpdateNamespace { name, update } => self.in_etcd(|it| m3::update_namespace(it, name, update)),
            Action::SwitchColdWrites(switches) => self.in_etcd(|it| m3::switch_cold_writes(it, switches)),
            Action::SetBootstrapLevel { to, .. } => self.in_etcd(|it| it.bootstrap_level = to.clone()),
            Action::ClaimKeys { token, epoch, .. } => {
                self.in_etcd(|it| (it.owner.token, it.versions.epoch) = (token.clone(), *epoch));
            }
            Action::RestoreTopology { saved, .. } => self.in_etcd(|it| m3::restore(it, saved)),
            Action::InitTopic { name, shards } => self.in_etcd(|it| {
                m3::edit_topic(it, &cluster.environment(), name, |topic| topic.shards = *shards);
            }),
            Action::SetConsumers { name, consumers, .. } => self.in_etcd(|it| {
                m3::edit_topic(it, &cluster.environment(), name, |topic| topic.consumers.clone_from(consumers));
            }),
            Action::SetOption { key, value, .. } => self.in_etcd(|it| m3::put(it, key.clone(), value.clone())),
            Action::InitPlacement(instances) => {
                return self.place(|_| m3::initial(instances, cluster.spec.number_of_shards.unsigned_abs()));
            }
            Action::AddInstances(instances) => return self.place(|it| m3::with_added(it, instances)),
            Action::RemoveInstances(ids) => return self.place(|it| m3::with_removed(it, ids)),
            Action::WritePlacement { placement, .. } => return self.place(|_| placement.clone()),
        }
        0
    }

    fn create(&mut self, object: &Object) {
        let cluster = self.snapshot.cluster.clone();
        let (_, name) = object.identify(cluster.name());
        match object {
            Object::Config { content, .. } => self.put_config(&name, content),
            Object::Service(wanted) => {
                let meta = Meta { marks: wanted.marks.clone(), ..self.new_meta(&name, StringMap::default()) };
                self.snapshot.objects.services.push(ServiceView { meta, ..Default::default() }.into());
                let ports: Vec<_> = wanted.ports.iter().map(|(name, number)| service::port(name, *number)).collect();
                self.update_service(
                    &name,
                    &wanted.selector,
                    &ports,
                    (wanted.headless, wanted.keeps_senders == Some(true)),
                );
            }
            Object::Budget(budget) => {
                let meta = self.new_meta(&name, cluster_labels(cluster.name()));
                let view = BudgetView { meta, shape: Some(budget.clone()), ..Default::default() };
                self.snapshot.objects.budgets.push(view.into());
            }
            Object::Set(new) => {
                let selector = set_labels(cluster.name(), &name, &new.template.group.spec.name);
                let meta = self.new_meta(&name, selector.clone());
                let set = SetView { meta, replicas: new.replicas, is_on_delete: true, selector, ..Default::default() };
                self.snapshot.objects.sets.push(set.into());
                self.write_template(&name, &new.template);
            }
            Object::SavedSet { .. } => {
                let mut set = self.saved_sets.iter().rfind(|it| it.meta.name == name).cloned().unwrap_or_default();
                Arc::make_mut(&mut set).meta.uid = self.new_meta(&name, Default::default()).uid;
                self.snapshot.objects.sets.push(set);
            }
            Object::NetworkPolicy(manifest) => {
                let view =
                    PolicyView { meta: self.new_meta(&name, StringMap::default()), spec: manifest["spec"].clone() };
                self.snapshot.objects.network_policies.push(view.into());
            }
            Object::OfTier(..) => {}
            Object::Coordinators(wanted) => self.roll_coordinators(wanted),
            Object::CoordinatorBudget(_) => {
                let meta = self.coordinator_meta();
                self.snapshot.objects.budgets.push(BudgetView { meta, ..Default::default() }.into());
            }
        }
    }

    fn coordinator_meta(&mut self) -> Meta {
        let cluster = self.snapshot.cluster.name().to_owned();
        self.new_meta(&names::coordinator_service(&cluster), component_labels(&cluster, names::COMPONENT_COORDINATOR))
    }

    fn roll_coordinators(&mut self, wanted: &Deployment) {
        let Deployment { replicas, revision, image, config, uses_aggregators, .. } = wanted.clone();
        let (meta, available, updated) = (self.coordinator_meta(), replicas, replicas);
        let view = DeploymentView {
            meta,
            replicas,
            available,
            updated,
            restarted_for: None,
            revision,
            image,
            config,
            is_rolled_out: true,
            uses_aggregators,
        };
        self.snapshot.objects.coordinators.clear();
        self.snapshot.objects.deployments = vec![view.into()];
    }

    fn put_config(&mut self, name: &str, content: &ConfigData) {
        let meta = self.new_meta(name, StringMap::default());
        let revision = name.starts_with(names::REVISION_PREFIX).then(|| content.clone());
        let configs = &mut self.snapshot.objects.configs;
        configs.retain(|config| config.meta.name != name);
        configs.push(ConfigView { meta, digest: content.digest(), revision, held: None }.into());
    }

    fn update_service(&mut self, name: &str, selector: &StringMap, ports: &[Value], switches: (bool, bool)) {
        for service in named!(self.snapshot.objects.services, name) {
            service.ports = ports.iter().filter_map(|port| serde_json::from_value(port.clone()).ok()).collect();
            (service.selector, (service.publishes_unready, service.keeps_senders)) = (selector.clone(), switches);
        }
    }

    fn write_template(&mut self, name: &str, template: &Template) {
        let (wanted, cluster) = (&template.group, self.snapshot.cluster.clone());
        let proven = cluster.status.as_ref().and_then(|status| last_completed(&status.history));
        let objects = &mut self.snapshot.objects;
        for set in named!(objects.sets, name) {
            let restarts = template.restarts().filter(|it| Some(*it) != set.template_marks.annotation(names::RESTARTS));
            let is_return = restarts.is_none() && proven.is_some_and(|entry| entry.revision == template.revision);
            let is_same = restarts.is_none()
                && !set.was_edited_by_hand()
                && set.has_current_defaults()
                && set.meta.annotation(names::REVISION) == Some(&wanted.revision);
            // Pods that an unfinished rollout never reached already have the template that it returns to.
            let mut pods = objects.pods.iter().filter(|pod| is_return && set_of(pod) == name);
            let untouched = pods.find(|pod| {
                Some(&pod.revision) != set.update_revision.as_ref() && set.superseded().all(|it| it != pod.revision)
            });
            if !is_same {
                let fresh = || format!("{}+{}", wanted.revision, restarts.unwrap_or_default());
                set.update_revision = Some(untouched.map_or_else(fresh, |pod| pod.revision.clone()));
            }
            if set.generation == 0 {
                (set.fixed, set.volume_size) = (wanted.fixed.clone(), wanted.volume_size.clone());
            }
            let uses_aggregators = template.uses_aggregators().then_some("true");
            set.template_marks.apply(&MarkChanges::default().annotate(names::USES_AGGREGATORS, uses_aggregators));
            set.node_affinity.clone_from(&wanted.node_affinity);
            set.meta.marks.apply(&template.changes);
            (set.fingerprint, set.config) = (wanted.revision.clone(), template.config.clone());
            (set.generation, set.has_volume_check, set.legacy_template) = (set.generation + 1, true, None);
            (set.defaults, set.restarts_on_request) = (pod::DEFAULTS, set.fixed.volume.is_none());
            self.snapshot.warnings.remove(&set.meta.uid);
        }
    }

    fn hold(&mut self, name: &str, held: Held) {
        let meta = self.new_meta(name, Default::default());
        let configs = &mut self.snapshot.objects.configs;
        configs.retain(|config| config.meta.name != name);
        configs.push(ConfigView { meta, held: Some(held), ..Default::default() }.into());
    }

    fn in_etcd<T: Default>(&mut self, edit: impl FnOnce(&mut Topology) -> T) -> T {
        self.snapshot.topology.as_mut().map(edit).unwrap_or_default()
    }

    /// Returns how many shards begin to move.
    fn place(&mut self, next: impl FnOnce(Placement) -> Placement) -> u32 {
        self.in_etcd(|topology| {
            let placement = next(topology.placement.as_deref().cloned().unwrap_or_default());
            let moves = placement.instances.values().map(|it| it.count(ShardState::Initializing)).sum();
            (topology.placement, topology.version) = (Some(placement.into()), topology.version + 1);
            moves
        })
    }
}
