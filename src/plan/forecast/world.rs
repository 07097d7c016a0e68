//! An imagined Kubernetes. Every write is accepted and every new pod comes up; a pod that is broken stays broken.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::m3;
use crate::api::{Status, StringMap, names};
use crate::m3::HostId;
use crate::plan::state::{disks, former_etcd};
use crate::plan::view::{ClaimView, Held, Meta, PodView, SetView, VolumeCheck};
use crate::plan::{Coordinators, Health, Machine, Snapshot};
use crate::render::metadata::{MarkChanges, Marks};

pub(super) struct World {
    pub snapshot: Snapshot,
    /// Sets as they are to be made again.
    pub saved_sets: Vec<Arc<SetView>>,
    objects_made: u64,
}

impl World {
    pub fn new(mut snapshot: Snapshot) -> Self {
        (snapshot.is_live, snapshot.imagines_tiers) = (true, true);
        snapshot.probes.coordinators = Coordinators::Connected;
        snapshot.probes.unknown_namespaces.clear();
        snapshot.probes.silent_since.clear();
        snapshot.disks.get_or_insert_with(|| disks::all_stored(&snapshot.cluster));
        Arc::make_mut(&mut snapshot.cluster).status.get_or_insert_default().turn = None;
        snapshot.objects.budgets.iter_mut().for_each(|budget| Arc::make_mut(budget).evicting.clear());
        // A saved set is not in the form that is imagined here, so one that is gone comes back from the spec.
        snapshot.objects.configs.retain(|config| !matches!(config.held, Some(Held::Set(_))));
        let is_move = |it| former_etcd::before_the_move(&snapshot.cluster, it, &snapshot.objects).is_some();
        let is_moving_etcd = snapshot.desired.iter().any(is_move);
        let mut world = Self { snapshot, saved_sets: Vec::new(), objects_made: 0 };
        // The consent to move is the approval too.
        if is_moving_etcd {
            world.annotate(names::UPDATE, "enabled");
        }
        world
    }

    /// Returns whether it differs from the last.
    pub fn store_status(&mut self, status: &Status) -> bool {
        Arc::make_mut(&mut self.snapshot.cluster).status.replace(status.clone()).as_ref() != Some(status)
    }

    pub fn annotate(&mut self, key: &str, value: &str) {
        self.mark_cluster(&MarkChanges::default().annotate(key, Some(value)));
    }

    pub fn mark_cluster(&mut self, changes: &MarkChanges) {
        let annotations = &mut Arc::make_mut(&mut self.snapshot.cluster).metadata.annotations;
        let mut marks = Marks { annotations: annotations.take().unwrap_or_default().into(), ..Default::default() };
        marks.apply(changes);
        *annotations = Some(marks.annotations.into());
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

    /// Kubernetes' controllers, the kubelets and the nodes do all that they can.
    pub fn settle(&mut self) {
        let objects = &mut self.snapshot.objects;
        objects.sets.retain(|it| !it.meta.is_deleting);
        objects.services.retain(|it| !it.meta.is_deleting);
        objects.configs.retain(|it| !it.meta.is_deleting);
        objects.deployments.retain(|it| !it.meta.is_deleting);
        objects.budgets.retain(|it| !it.meta.is_deleting);
        objects.network_policies.retain(|it| !it.meta.is_deleting);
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

pub(super) fn set_of(pod: &PodView) -> &str {
    names::split_pod(&pod.meta.name).map_or("", |(set, _)| set)
}
