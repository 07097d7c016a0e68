//! What the API server, the coordinators and etcd make of each action.

use std::sync::Arc;

use m3db_operator::api::{StringMap, names};
use m3db_operator::m3::namespace::Staging;
use m3db_operator::plan::view::{BudgetView, ConfigView, Held, Meta, ServiceView, SetView};
use m3db_operator::plan::{Action, Cleanup, Kind, Object, Snapshot, Target};
use m3db_operator::render::metadata::{MarkChanges, Marks, cluster_labels, set_labels};
use m3db_operator::render::pod;
use m3db_operator::render::service::{self, WantedService};
use m3db_operator::render::stateful_set::{NewSet, Template};
use serde_json::Value;

use super::{DisruptionBudget, Place, Post, Seat, Set, Source, World, group_of_set};
use crate::manifest::{CLUSTER, Release};

#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// What it was planned against has changed.
    Conflict,
    Unavailable,
    /// The server understood, and said no.
    Refused(String),
}

pub(super) fn require(holds: bool) -> Result<(), Failure> {
    holds.then_some(()).ok_or(Failure::Conflict)
}

impl Seat {
    /// Of a pod or a claim.
    pub fn of(target: &Target) -> Option<Self> {
        Self::named(&target.name)
    }
}

impl Source {
    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Cluster => Self::Cluster,
            Kind::Set => Self::Sets,
            Kind::Pod => Self::Pods,
            Kind::Claim => Self::Claims,
            Kind::Service | Kind::Deployment | Kind::NetworkPolicy => Self::Services,
            Kind::Config | Kind::Secret | Kind::Job | Kind::Backup => Self::Configs,
            Kind::Budget => Self::Budgets,
        }
    }
}

impl World {
    pub fn meta(&self, kind: Kind, name: &str) -> Option<&Meta> {
        match kind {
            _ if kind == Kind::Secret || Post::named(name).is_some() => self.tier_meta(kind, name),
            Kind::Cluster | Kind::NetworkPolicy | Kind::Secret | Kind::Job | Kind::Backup => None,
            Kind::Deployment => self.coordinators.deployment.as_ref().map(|it| &it.meta),
            Kind::Set => Some(&self.sets.get(group_of_set(name)?)?.as_ref()?.view.meta),
            Kind::Pod => Some(&self.pod(Seat::named(name)?)?.view.meta),
            Kind::Claim => Some(&self.at(Seat::named(name)?).claim.as_ref()?.view.meta),
            Kind::Service => self.services.iter().map(|it| &it.meta).find(|meta| meta.name == name),
            Kind::Config => self.configs.iter().map(|it| &it.meta).find(|meta| meta.name == name),
            Kind::Budget => self.budgets().map(|it| &it.meta).find(|meta| meta.name == name),
        }
    }

    pub fn budgets(&self) -> impl Iterator<Item = &Arc<BudgetView>> {
        self.budget.iter().map(|it| &it.view).chain(&self.coordinators.budget).chain(&self.tiers.budgets)
    }

    /// The object of the target's name, as it is now.
    pub fn current(&self, target: &Target) -> Option<Target> {
        match target.kind {
            Kind::Cluster => (!self.is_gone).then(|| Target::cluster(&self.cluster)),
            kind => self.meta(kind, &target.name).map(|meta| kind.target(meta)),
        }
    }

    /// The caller has checked the target's UID and version.
    pub fn write(&mut self, action: &Action, from: &Snapshot) -> Result<(), Failure> {
        self.admit(action)?;
        if let Some(outcome) = self.write_in_tiers(action) {
            return outcome;
        }
        match action {
            Action::AddFinalizer => {
                self.edit_cluster(|it| it.metadata.finalizers = Some(vec![names::FINALIZER.into()]))
            }
            Action::Finalize(cleanup) => {
                if *cleanup == Cleanup::DeleteKeys {
                    self.reach_etcd()?;
                    self.erase_keys();
                }
                self.remove_cluster();
            }
            Action::Mark { target, changes, .. } => self.mark(target, changes),
            Action::Own(target) => self.edit_meta(target, |meta| meta.owner = Some(from.cluster.uid().into())),
            Action::Delete { target, at_once, .. } => self.delete(target, *at_once),
            Action::Create(Object::Config { name, content }) => {
                require(self.meta(Kind::Config, name).is_none())?;
                let meta = self.new_meta(Source::Configs, name.clone(), Marks::default());
                let revision = name.starts_with(names::REVISION_PREFIX).then(|| content.clone());
                self.configs.push(ConfigView { meta, digest: content.digest(), revision, held: None }.into());
            }
            Action::UpdateConfig { target, content } => {
                self.edit_meta(target, |_| {});
                for config in self.configs.iter_mut().filter(|config| config.meta.name == target.name) {
                    Arc::make_mut(config).digest = content.digest();
                }
            }
            Action::Create(Object::Service(wanted)) => self.create_service(wanted)?,
            Action::UpdateService { target, selector, ports, publish_unready, keeps_senders } => {
                self.edit_meta(target, |_| {});
                self.update_service(&target.name, selector, ports, (*publish_unready, *keeps_senders));
            }
            Action::LeaveService(target) => {
                let (seat, now) = (Seat::of(target).ok_or(Failure::Conflict)?, self.now);
                self.edit_pod(seat, |pod| {
                    (pod.is_ready, pod.since) = (false, now);
                    pod.meta.marks.annotations.insert(names::LEFT_SERVICE, now.to_string());
                });
            }
            Action::Create(Object::Budget(budget)) => {
                require(self.budget.is_none())?;
                let marks = Marks { labels: cluster_labels(CLUSTER), ..Default::default() };
                let meta = self.new_meta(Source::Budgets, names::node_service(CLUSTER), marks);
                let view = BudgetView { meta, shape: Some(budget.clone()), ..Default::default() }.into();
                self.budget = Some(DisruptionBudget { view, spare: None, counted_at: 0, is_misled: false });
            }
            Action::UpdateBudget { budget, .. } => self.edit_budget(None, |view| view.shape = Some(budget.clone())),
            Action::Create(Object::Set(set)) => self.create_set(set)?,
            Action::ScaleSet { target, to, .. } => self.scale_set(set_index(&target.name)?, *to, false),
            Action::MakeOnDelete(target) => self.edit_set_spec(set_index(&target.name)?, |set| set.is_on_delete = true),
            Action::WriteTemplate { target, template } => self.write_template(set_index(&target.name)?, template)?,
            Action::WritePlacement { placement, .. } => self.reach_etcd().map(|()| self.write_placement(placement))?,
            Action::SetBootstrapLevel { .. } if self.is_cut_off => {
                return Err(Failure::Refused("only etcd can set it".into()));
            }
            Action::SetBootstrapLevel { from, to } => {
                self.reach_etcd().and(require(self.etcd.bootstrap_level == *from))?;
                self.touch(Source::Topology);
                self.etcd.bootstrap_level = to.clone();
            }
            Action::CreateNamespace { name, options } => self.coordinator()?.create_namespace(name, options)?,
            Action::UpdateNamespace { name, update } => self.coordinator()?.update_namespace(name, update)?,
            Action::ReadyNamespace(name) => {
                self.coordinator()?.edit_namespace(name)?.staging_state = Some(Staging::READY);
            }
            Action::DeleteNamespace(name) => {
                require(self.coordinator()?.etcd.registry.namespaces.contains_key(name))?;
                self.edit_registry().namespaces.remove(name);
                for pod in from.objects.pods.iter().filter(|pod| pod.identity().is_some()) {
                    let place = Seat::named(&pod.meta.name).map(|seat| self.at_mut(seat));
                    let place = place.filter(|it| it.pod.as_ref().is_some_and(|it| it.view.meta.uid == pod.meta.uid));
                    place.and_then(Place::disk_mut).into_iter().for_each(|disk| disk.has_deleted_namespace = true);
                }
            }
            Action::InitPlacement(instances) => {
                self.coordinator()?.init_placement(instances, from.cluster.spec.number_of_shards.cast_unsigned())?;
            }
            Action::ExpandClaim { target, size, .. } => self.expand_claim(target, size)?,
            Action::SaveSet { target, fixed, size } => self.save_set(set_index(&target.name)?, fixed, size)?,
            Action::OrphanSet(target) => self.delete_set(set_index(&target.name)?, true),
            Action::Create(Object::SavedSet { name, .. }) => self.restore_set(set_index(name)?)?,
            Action::SaveTopology { target, saved } => {
                self.hold(&names::copy(CLUSTER), target.is_some(), Held::Copy(Ok(saved.clone())))?;
                if saved.versions == self.etcd.versions {
                    self.accept_rewind();
                }
            }
            Action::RestoreTopology { saved, version, namespaces_version } => {
                self.reach_etcd().and_then(|()| self.restore_topology(saved, (*version, *namespaces_version)))?
            }
            Action::ClaimKeys { version, token, epoch } => {
                self.reach_etcd().and(require(self.etcd.owner.version == *version))?;
                self.claim_keys(token, *epoch);
            }
            Action::SwitchColdWrites(switches) => {
                self.reach_etcd().and(require(!self.etcd.registry.namespaces.is_empty()))?;
                for (name, options) in &mut self.edit_registry().namespaces {
                    options.cold_writes_enabled = switches.get(name).copied().unwrap_or(options.cold_writes_enabled);
                }
            }
            Action::Create(Object::Coordinators(wanted)) => self.create_coordinators(wanted)?,
            Action::UpdateCoordinators(_, change) => self.update_coordinators(change),
            Action::Create(Object::CoordinatorBudget(_)) => {
                require(self.coordinators.budget.is_none())?;
                let meta = self.coordinator_meta(Source::Budgets);
                self.coordinators.budget = Some(BudgetView { meta, ..Default::default() }.into());
            }
            Action::Create(Object::NetworkPolicy(_) | Object::OfTier(..))
            | Action::WriteBackupStatus(..)
            | Action::Tier(_)
            | Action::UpdateNetworkPolicy(..)
            | Action::InitTopic { .. }
            | Action::SetConsumers { .. }
            | Action::SetOption { .. } => {
                return Err(Failure::Refused("the model has no such thing".into()));
            }
            Action::AddInstances(instances) => self.coordinator()?.add_instances(instances)?,
            Action::RemoveInstances(ids) => self.coordinator()?.remove_instances(ids)?,
        }
        Ok(())
    }

    pub(super) fn reach_etcd(&self) -> Result<(), Failure> {
        if self.etcd.is_down { Err(Failure::Unavailable) } else { Ok(()) }
    }

    fn coordinator(&mut self) -> Result<&mut Self, Failure> {
        self.reach_etcd()?;
        if self.places.iter().any(|place| place.process().is_some()) { Ok(self) } else { Err(Failure::Unavailable) }
    }

    /// The garbage collector takes all that it owns, which leaves the claims.
    pub fn remove_cluster(&mut self) {
        self.is_gone = true;
        (0..self.sets.len()).for_each(|group| self.delete_set(group, false));
        (self.services, self.configs, self.budget, self.coordinators, self.tiers) = Default::default();
    }

    pub fn mark(&mut self, target: &Target, changes: &MarkChanges) {
        if target.kind != Kind::Cluster {
            return self.edit_meta(target, |meta| meta.marks.apply(changes));
        }
        self.edit_cluster(|cluster| {
            let annotations = cluster.metadata.annotations.take().unwrap_or_default();
            let mut marks = Marks { annotations: annotations.into(), ..Default::default() };
            marks.apply(changes);
            cluster.metadata.annotations = Some(marks.annotations.into());
        });
    }

    fn edit_meta(&mut self, target: &Target, edit: impl FnOnce(&mut Meta)) {
        let name = target.name.as_str();
        match (target.kind, Seat::of(target), group_of_set(name)) {
            (Kind::Pod, Some(seat), _) => self.edit_pod(seat, |pod| edit(&mut pod.meta)),
            (Kind::Claim, Some(seat), _) => self.edit_claim(seat, |claim| edit(&mut claim.meta)),
            (Kind::Set, _, Some(group)) => self.edit_set(group, |set| edit(&mut set.meta)),
            (Kind::Deployment, ..) => self.edit_deployment(|it| edit(&mut it.meta)),
            (Kind::Budget, ..) => {
                self.edit_budget(self.budget.as_ref().and_then(|it| it.spare), |it| edit(&mut it.meta))
            }
            (kind, ..) => {
                let version = self.touch(Source::of(kind));
                let service = self.services.iter_mut().find(|it| it.meta.name == name);
                let config = self.configs.iter_mut().find(|it| it.meta.name == name);
                let meta =
                    service.map(|it| &mut Arc::make_mut(it).meta).or(config.map(|it| &mut Arc::make_mut(it).meta));
                if let Some(meta) = meta {
                    meta.version = version;
                    edit(meta);
                }
            }
        }
    }

    pub fn delete(&mut self, target: &Target, at_once: bool) {
        self.touch(Source::of(target.kind));
        match (target.kind, Seat::of(target), group_of_set(&target.name)) {
            (Kind::Pod, Some(seat), _) => self.delete_pod(seat, at_once),
            (Kind::Claim, Some(seat), _) => self.delete_claim(seat),
            (Kind::Set, _, Some(group)) => self.delete_set(group, false),
            (Kind::Budget, ..) if target.name == names::node_service(CLUSTER) => self.budget = None,
            (Kind::Budget, ..) => self.coordinators.budget = None,
            (Kind::Deployment, ..) => (self.coordinators.deployment, self.coordinators.template) = (None, None),
            _ => {
                if target.name == names::copy(CLUSTER) {
                    self.accept_rewind();
                }
                self.services.retain(|service| service.meta.name != target.name);
                self.configs.retain(|config| config.meta.name != target.name);
            }
        }
    }

    fn create_service(&mut self, wanted: &WantedService) -> Result<(), Failure> {
        require(self.meta(Kind::Service, &wanted.name).is_none())?;
        let meta = self.new_meta(Source::Services, wanted.name.clone(), admitted(&wanted.marks));
        self.services.push(ServiceView { meta, ..Default::default() }.into());
        let ports = wanted.ports.iter().chain(&[("mesh", 15090)]);
        let ports: Vec<_> = ports.map(|(name, number)| service::port(name, *number)).collect();
        self.update_service(
            &wanted.name,
            &wanted.selector,
            &ports,
            (wanted.headless, wanted.keeps_senders == Some(true)),
        );
        Ok(())
    }

    fn update_service(&mut self, name: &str, selector: &StringMap, ports: &[Value], switches: (bool, bool)) {
        for service in self.services.iter_mut().filter(|service| service.meta.name == name).map(Arc::make_mut) {
            service.ports = ports.iter().filter_map(|port| serde_json::from_value(port.clone()).ok()).collect();
            (service.selector, (service.publishes_unready, service.keeps_senders)) = (selector.clone(), switches);
        }
    }

    pub fn scale_set(&mut self, group: usize, replicas: u32, is_by_hand: bool) {
        self.edit_set_spec(group, |set| set.replicas = replicas);
        self.sets[group].iter_mut().for_each(|set| set.is_scaled_by_hand = is_by_hand);
    }

    pub fn edit_set_spec(&mut self, group: usize, edit: impl FnOnce(&mut SetView)) {
        self.edit_set(group, |set| {
            (set.generation, set.update_revision) = (set.generation + 1, None);
            edit(set);
        });
        if let Some(set) = &mut self.sets[group] {
            let restarts = set.view.template_marks.annotation(names::RESTARTS).unwrap_or_default();
            set.revision = format!("{}+{restarts}", set.view.fingerprint);
        }
    }

    fn create_set(&mut self, NewSet { name, replicas, marks, template, .. }: &NewSet) -> Result<(), Failure> {
        let (index, wanted) = (set_index(name)?, &template.group);
        require(self.sets[index].is_none())?;
        let selector = set_labels(CLUSTER, name, &wanted.spec.name);
        let view = SetView {
            meta: self.new_meta(Source::Sets, name.into(), admitted(marks)),
            replicas: *replicas,
            is_on_delete: true,
            selector,
            has_volume_check: true,
            fixed: wanted.fixed.clone(),
            volume_size: wanted.volume_size.clone(),
            node_affinity: wanted.node_affinity.clone(),
            ..Default::default()
        };
        self.sets[index] = Some(Set {
            view: view.into(),
            release: Release::Missing,
            revision: String::new(),
            is_from_rollout: false,
            is_scaled_by_hand: false,
        });
        self.write_template(index, template)
    }

    fn write_template(&mut self, group: usize, template: &Template) -> Result<(), Failure> {
        let set = self.sets[group].as_mut().ok_or(Failure::Conflict)?;
        let release = Release::of_template(template);
        if set.release != release {
            (set.release, set.is_from_rollout) = (release, set.view.generation > 0);
        }
        self.edit_set_spec(group, |set| {
            set.meta.marks.apply(&template.changes);
            set.template_marks.annotations.extend(template.restarts().map(|it| (names::RESTARTS, it)));
            let uses_aggregators = template.uses_aggregators().then_some("true");
            set.template_marks.apply(&MarkChanges::default().annotate(names::USES_AGGREGATORS, uses_aggregators));
            (set.fingerprint, set.config) = (format!("mirror/{}", template.group.revision), template.config.clone());
            (set.defaults, set.restarts_on_request) = (pod::DEFAULTS, set.fixed.volume.is_none());
        });
        Ok(())
    }
}

/// Admission adds to each set and Service, as it gives Services a port and has images pulled from a mirror.
fn admitted(marks: &Marks) -> Marks {
    let mut marks = marks.clone();
    marks.labels.insert("cost-centre", "storage");
    marks
}

fn set_index(name: &str) -> Result<usize, Failure> {
    group_of_set(name).ok_or(Failure::Conflict)
}
