//! An imagined Kubernetes. Every write is accepted and every new pod comes up; a pod that is broken stays broken.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::m3;
use crate::api::{Status, StringMap, last_completed, names};
use crate::m3::HostId;
use crate::plan::view::{BudgetView, ClaimView, ConfigView, Meta, PodView, ServiceView, SetView, VolumeCheck};
use crate::plan::{Action, Coordinators, Health, Kind, Machine, Snapshot, Target};
use crate::render::config::ConfigData;
use crate::render::metadata::{MarkChanges, Marks, cluster_labels, set_labels};
use crate::render::{pod, service, stateful_set};

pub(super) struct World {
    pub snapshot: Snapshot,
    /// Sets as they are to be made again.
    pub saved_sets: Vec<Arc<SetView>>,
    objects_made: u64,
}

/// The views of one list that have this name, for editing.
macro_rules! named {
    ($list:expr, $name:expr) => {
        $list.iter_mut().filter(|it| it.meta.name == *$name).map(Arc::make_mut)
    };
}

impl World {
    pub fn new(mut snapshot: Snapshot) -> Self {
        snapshot.is_live = true;
        snapshot.probes.coordinators = Coordinators::Connected;
        snapshot.probes.unknown_namespaces.clear();
        snapshot.probes.silent_since.clear();
        Arc::make_mut(&mut snapshot.cluster).status.get_or_insert_default().turn = None;
        snapshot.objects.budgets.iter_mut().for_each(|budget| Arc::make_mut(budget).evicting.clear());
        Self { snapshot, saved_sets: Vec::new(), objects_made: 0 }
    }

    /// Returns whether it differs from the last.
    pub fn store_status(&mut self, status: &Status) -> bool {
        Arc::make_mut(&mut self.snapshot.cluster).status.replace(status.clone()).as_ref() != Some(status)
    }

    pub fn annotate(&mut self, key: &str, value: &str) {
        self.mark_cluster(&MarkChanges::default().annotate(key, Some(value)));
    }

    fn mark_cluster(&mut self, changes: &MarkChanges) {
        let annotations = &mut Arc::make_mut(&mut self.snapshot.cluster).metadata.annotations;
        let mut marks = Marks { annotations: annotations.take().unwrap_or_default(), ..Default::default() };
        marks.apply(changes);
        *annotations = Some(marks.annotations);
    }

    pub fn new_meta(&mut self, name: &str, labels: StringMap) -> Meta {
        self.objects_made += 1;
        Meta {
            name: name.into(),
            uid: format!("imagined-{name}-{}-{}", self.snapshot.now, self.objects_made),
            created: self.snapshot.now,
            owner: Some(self.snapshot.cluster.uid().into()),
            marks: Marks { labels, ..Default::default() },
            ..Default::default()
        }
    }

    fn edit_meta(&mut self, target: &Target, edit: impl Fn(&mut Meta)) {
        let (objects, name) = (&mut self.snapshot.objects, &target.name);
        let edit = |meta: &mut Meta| {
            meta.version = meta.version.saturating_add(1);
            edit(meta);
        };
        match target.kind {
            Kind::Cluster => {}
            Kind::Set => named!(objects.sets, name).for_each(|it| edit(&mut it.meta)),
            Kind::Pod => named!(objects.pods, name).for_each(|it| edit(&mut it.meta)),
            Kind::Claim => named!(objects.claims, name).for_each(|it| edit(&mut it.meta)),
            Kind::Service => named!(objects.services, name).for_each(|it| edit(&mut it.meta)),
            Kind::Config => named!(objects.configs, name).for_each(|it| edit(&mut it.meta)),
            Kind::Deployment => named!(objects.deployments, name).for_each(|it| edit(&mut it.meta)),
            Kind::Budget => named!(objects.budgets, name).for_each(|it| edit(&mut it.meta)),
        }
    }

    /// Returns how many shards begin to move. `basis` is that of the action's plan.
    pub fn apply(&mut self, action: &Action, basis: Option<&Snapshot>) -> u32 {
        if self.apply_extra(action) {
            return 0;
        }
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
            Action::CreateConfig { name, content } => self.put_config(name, content),
            Action::UpdateConfig { target, content } => self.put_config(&target.name, content),
            Action::CreateService(wanted) => {
                let meta = Meta { marks: wanted.marks.clone(), ..self.new_meta(&wanted.name, StringMap::new()) };
                self.snapshot.objects.services.push(ServiceView { meta, ..Default::default() }.into());
                let ports: Vec<_> = wanted.ports.iter().map(|(name, number)| service::port(name, *number)).collect();
                let switches = (wanted.headless, wanted.keeps_senders == Some(true));
                self.update_service(&wanted.name, &wanted.selector, &ports, switches);
            }
            Action::UpdateService { target, selector, ports, publish_unready, keeps_senders } => {
                self.update_service(&target.name, selector, ports, (*publish_unready, *keeps_senders));
            }
            Action::CreateBudget(budget) => {
                let meta = self.new_meta(&names::node_service(cluster.name()), cluster_labels(cluster.name()));
                let view = BudgetView { meta, shape: Some(budget.clone()), ..Default::default() };
                self.snapshot.objects.budgets.push(view.into());
            }
            Action::UpdateBudget { target, budget, .. } => {
                named!(objects.budgets, &target.name).for_each(|it| it.shape = Some(budget.clone()));
            }
            Action::CreateSet { name, group, replicas } => {
                let selector = set_labels(cluster.name(), name, group);
                let meta = self.new_meta(name, selector.clone());
                let set = SetView { meta, replicas: *replicas, is_on_delete: true, selector, ..Default::default() };
                self.snapshot.objects.sets.push(set.into());
                self.write_template(name, group, &MarkChanges::default(), None, basis);
            }
            Action::ScaleSet { target, to, .. } => named!(objects.sets, &target.name).for_each(|it| it.replicas = *to),
            Action::MakeOnDelete(target) => named!(objects.sets, &target.name).for_each(|it| it.is_on_delete = true),
            Action::WriteTemplate { target, group, changes, restarts } => {
                self.write_template(&target.name, group, changes, restarts.as_deref(), basis);
            }
            _ => {
                let shards = cluster.spec.number_of_shards.unsigned_abs();
                return self.snapshot.topology.as_mut().map_or(0, |topology| m3::apply(topology, action, shards));
            }
        }
        0
    }

    fn put_config(&mut self, name: &str, content: &ConfigData) {
        let meta = self.new_meta(name, StringMap::new());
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

    fn write_template(
        &mut self,
        name: &str,
        group: &str,
        changes: &MarkChanges,
        restarts: Option<&str>,
        basis: Option<&Snapshot>,
    ) {
        let from = basis.unwrap_or(&self.snapshot);
        let (cluster, desired) = (from.cluster.clone(), from.desired.clone());
        let Ok(desired) = desired.as_ref() else { return };
        let Some(wanted) = desired.groups.iter().find(|wanted| wanted.spec.name == group) else { return };
        let proven = cluster.status.as_ref().and_then(|status| last_completed(&status.history));
        let is_return = restarts.is_none() && proven.is_some_and(|entry| entry.revision == desired.revision);
        let objects = &mut self.snapshot.objects;
        for set in named!(objects.sets, name) {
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
            set.node_affinity.clone_from(&wanted.node_affinity);
            set.meta.marks.apply(&stateful_set::template_record(&cluster, desired, wanted));
            set.meta.marks.apply(changes);
            (set.fingerprint, set.config) = (wanted.revision.clone(), desired.config.copy.clone());
            (set.generation, set.has_volume_check, set.legacy_template) = (set.generation + 1, true, None);
            (set.defaults, set.restarts_on_request) = (pod::DEFAULTS, set.fixed.volume.is_none());
            self.snapshot.warnings.remove(&set.meta.uid);
        }
    }

    /// Kubernetes' controllers, the kubelets and the nodes do all that they can.
    pub fn settle(&mut self) {
        let objects = &mut self.snapshot.objects;
        objects.sets.retain(|it| !it.meta.is_deleting);
        objects.services.retain(|it| !it.meta.is_deleting);
        objects.configs.retain(|it| !it.meta.is_deleting);
        objects.deployments.retain(|it| !it.meta.is_deleting);
        objects.budgets.retain(|it| !it.meta.is_deleting);
        objects.pods.retain(|pod| {
            let ordinal = names::split_pod(&pod.meta.name).map_or(0, |(_, ordinal)| ordinal);
            let is_surplus = objects.sets.iter().any(|set| set.meta.name == set_of(pod) && ordinal >= set.replicas);
            !pod.meta.is_deleting && !is_surplus
        });
        let present: BTreeSet<_> = objects.pods.iter().map(|pod| pod.meta.name.clone()).collect();
        let is_in_use = |claim: &str| names::pod_of_claim(claim).is_some_and(|pod| present.contains(pod));
        objects.claims.retain(|claim| !claim.meta.is_deleting || is_in_use(&claim.meta.name));
        for set in objects.sets.iter_mut().filter(|set| set.update_revision.is_none()).map(Arc::make_mut) {
            set.update_revision = Some(set.fingerprint.clone());
        }
        for set in objects.sets.clone() {
            let names = (0..set.replicas).map(|ordinal| names::pod(&set.meta.name, ordinal));
            names.filter(|name| !present.contains(name)).for_each(|name| self.create_pod(&set, &name));
        }
        self.run_pods();
    }

    fn create_pod(&mut self, set: &SetView, name: &str) {
        let claim = names::claim(name);
        let existing = self.snapshot.objects.claims.iter().find(|it| it.meta.name == claim).cloned();
        if let Some(volume) = set.fixed.volume.as_ref().filter(|_| existing.is_none()) {
            let meta = Meta { owner: None, ..self.new_meta(&claim, set.selector.clone()) };
            let (class, size) = (volume.storage_class.clone().or(Some("default".into())), volume.millibytes);
            let claim = ClaimView { meta, is_bound: true, class, requested: size, capacity: size, resizing: None };
            self.snapshot.objects.claims.push(claim.into());
        }
        // A pod that has a volume returns to the machine that its ID names.
        let id = existing.as_ref().and_then(|claim| HostId::parse(claim.identity()?));
        let (machine, provider_id) = id.map(|id| (id.node_name, id.node_provider_id)).unwrap_or_default();
        let or_imagined = |known: String| if known.is_empty() { format!("machine-of-{name}") } else { known };
        let (machine, provider_id) = (or_imagined(machine), or_imagined(provider_id));
        self.snapshot.machines.insert(machine.clone(), Machine::Present { provider_id, unready_since: None });
        let pod = PodView {
            meta: Meta { owner: Some(set.meta.uid.clone()), ..self.new_meta(name, set.selector.clone()) },
            revision: set.update_revision.clone().unwrap_or_default(),
            config: set.config.clone(),
            machine: Some(machine),
            ip: Some("192.0.2.1".into()),
            since: self.snapshot.now,
            check: if set.has_volume_check { VolumeCheck::Pending } else { VolumeCheck::Absent },
            is_checking: set.has_volume_check,
            defaults: set.defaults,
            restarts_on_request: set.restarts_on_request,
            ..Default::default()
        };
        self.snapshot.objects.pods.push(pod.into());
    }

    fn run_pods(&mut self) {
        let Snapshot { objects, topology, probes, .. } = &mut self.snapshot;
        let works = |pod: &PodView| pod.fault.is_none() && pod.check != VolumeCheck::Failed && pod.identity().is_some();
        let running: BTreeSet<_> =
            objects.pods.iter().filter(|pod| works(pod)).filter_map(|it| it.identity()).collect();
        topology.iter_mut().for_each(|topology| m3::finish_moves(topology, |id| running.contains(id)));
        for claim in objects.claims.iter_mut().filter(|claim| claim.capacity < claim.requested).map(Arc::make_mut) {
            claim.capacity = claim.requested;
        }
        let placement = topology.as_ref().ok().and_then(|topology| topology.placement.as_ref());
        for pod in objects.pods.iter_mut().filter(|pod| works(pod)).map(Arc::make_mut) {
            let is_member = placement.zip(pod.identity()).is_some_and(|(it, id)| it.instances.contains_key(id));
            if pod.check == VolumeCheck::Pending {
                pod.check = VolumeCheck::Passed;
            }
            pod.restarts += i32::from(pod.meta.annotation(names::RESTART_PROCESS) == Some(&pod.restarts.to_string()));
            (pod.is_running, pod.is_checking, pod.is_ready) = (true, false, pod.is_ready || is_member);
            pod.was_ever_ready |= pod.is_ready;
            let health = if pod.is_ready { Health::Bootstrapped } else { Health::Bootstrapping };
            probes.nodes.insert(pod.meta.uid.clone(), health);
        }
    }
}

fn set_of(pod: &PodView) -> &str {
    names::split_pod(&pod.meta.name).map_or("", |(set, _)| set)
}
