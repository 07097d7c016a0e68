//! Reading the world into a snapshot, one source at a time.

use std::sync::Arc;

use m3db_operator::api::MeasurementResult;
use m3db_operator::api::analysis::Judgement;
use m3db_operator::m3::placement::{Instance, ShardState};
use m3db_operator::plan::view::SetView;
use m3db_operator::plan::{Coordinators, Health, Machine, Measure, Reading, Snapshot, StorageClass, Topology};
use m3db_operator::render::copy::Versions;

use super::{Seat, World};
use crate::manifest::{CLASSES, Identity, Release};

/// What can be listed and watched. Each has a cache of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Budgets,
    Sets,
    Pods,
    Claims,
    Cluster,
    Services,
    Configs,
    Topology,
}

impl Source {
    pub const ALL: [Self; 8] = {
        use Source::*;
        [Budgets, Sets, Pods, Claims, Cluster, Services, Configs, Topology]
    };
}

impl World {
    pub fn last_change(&self, source: Source) -> u64 {
        self.changed[source as usize]
    }

    pub fn whole_snapshot(&self, operator: Arc<str>) -> Snapshot {
        let mut snapshot = self.blank_snapshot(operator);
        Source::ALL.into_iter().for_each(|source| self.read(source, &mut snapshot));
        self.probe_nodes(&mut snapshot);
        self.probe_coordinators(&mut snapshot);
        snapshot
    }

    pub fn blank_snapshot(&self, operator: Arc<str>) -> Snapshot {
        Snapshot { is_live: false, ..Snapshot::empty(self.cluster.clone(), self.desired.clone(), operator, self.now) }
    }

    pub fn read(&self, source: Source, into: &mut Snapshot) {
        let objects = &mut into.objects;
        self.read_tiers(source, objects);
        match source {
            Source::Budgets => objects.budgets = self.budgets().cloned().collect(),
            Source::Sets => objects.sets = self.sets.iter().flatten().map(|it| it.view.clone()).collect(),
            Source::Pods => {
                objects.pods = self.places.iter().flat_map(|it| &it.pod).map(|it| it.view.clone()).collect();
                objects.coordinators = self.coordinators.pods.iter().map(|(pod, _)| pod.clone()).collect();
            }
            Source::Claims => {
                objects.claims = self.places.iter().flat_map(|it| &it.claim).map(|it| it.view.clone()).collect();
            }
            Source::Services => {
                objects.services.clone_from(&self.services);
                objects.deployments = self.coordinators.deployment.iter().cloned().collect();
            }
            Source::Configs => objects.configs.clone_from(&self.configs),
            Source::Cluster => {
                (into.cluster, into.desired) = (self.cluster.clone(), self.desired.clone());
                into.legacy_operator = self.is_legacy_operator_running.then(|| "m3/m3db-operator-0".into());
            }
            Source::Topology if self.etcd.is_down => into.topology = Err("etcd does not answer".into()),
            Source::Topology if self.uses_managed_etcd() && self.record().is_none_or(|it| it.is_founding) => {
                into.topology = Err("etcd is not founded yet".into());
            }
            Source::Topology if self.is_cut_off => into.topology = self.ask_a_coordinator(),
            Source::Topology => {
                into.topology = Ok(Topology {
                    placement: self.etcd.placement.clone(),
                    version: self.etcd.version,
                    registry: self.etcd.registry.clone(),
                    bootstrap_level: self.etcd.bootstrap_level.clone(),
                    stored_registry: Some(self.etcd.registry.to_bytes().into()),
                    owner: self.etcd.owner.clone(),
                    versions: self.etcd.versions,
                    settings: self.etcd.settings.clone(),
                    ..Default::default()
                });
            }
        }
    }

    /// It tells no owner, no epoch and no bootstrap level.
    fn ask_a_coordinator(&self) -> Result<Topology, String> {
        self.places.iter().find_map(|place| place.process()).ok_or("no coordinator answers")?;
        Ok(Topology {
            placement: self.etcd.placement.clone(),
            version: self.etcd.version,
            registry: self.etcd.registry.clone(),
            detour: Some("etcd does not answer".into()),
            versions: Versions { placement: self.etcd.versions.placement, ..Default::default() },
            ..Default::default()
        })
    }

    /// Asks the pods that the snapshot has, and looks up the machines that matter.
    pub fn probe_nodes(&self, into: &mut Snapshot) {
        into.probes = Default::default();
        into.machines.clear();
        self.probe_tiers(into);
        for seat in self.seats() {
            let Some(pod) = self.pod(seat) else { continue };
            if let Some(health) = self.health(seat) {
                into.probes.nodes.insert(pod.view.meta.uid.clone(), health);
            }
            if self.is_on_unnoticed_machine(pod) {
                into.probes.silent_since.insert(pod.view.meta.uid.clone(), 0);
            }
            if pod.process.as_ref().is_some_and(|it| it.namespaces_seen != self.etcd.namespaces_added) {
                let unready = self.etcd.registry.namespaces.iter().filter(|(_, options)| !options.is_ready());
                into.probes.unknown_namespaces.extend(unready.map(|(name, _)| name.clone()));
            }
        }
        let has_loaded = |member| self.process_of(member).is_some_and(|it| it.is_loaded && it.streamed != 0);
        into.probes.have_all_loaded = self.etcd.members.iter().all(has_loaded);
        let is_changed = |set: &Arc<SetView>| {
            into.desired
                .iter()
                .flat_map(|it| &it.groups)
                .any(|it| set.meta.group() == Some(&it.spec.name) && it.fixed != set.fixed)
        };
        if into.objects.sets.iter().any(is_changed) {
            use StorageClass::{Absent, Expandable, Fixed};
            let kinds =
                if self.every_class_expands { [Expandable; 4] } else { [Expandable, Expandable, Fixed, Absent] };
            into.classes = CLASSES.map(String::from).into_iter().zip(kinds).collect();
        }
        let present = |name: &str, unready_since| Machine::Present { provider_id: format!("vm/{name}"), unready_since };
        if self.manifest.identity == Identity::ProviderId {
            let waiting = into.objects.pods.iter().filter(|pod| pod.identity().is_none());
            into.machines.extend(waiting.flat_map(|pod| &pod.machine).map(|name| (name.clone(), present(name, None))));
        }
        for dead in self.dead_machines.iter().filter(|dead| dead.is_noticed) {
            let machine = if dead.is_absent { Machine::Absent } else { present(&dead.name, Some(dead.since)) };
            into.machines.insert(dead.name.clone(), machine);
        }
    }

    /// They are asked only if, by the snapshot, every member is healthy and every shard AVAILABLE.
    pub fn probe_coordinators(&self, into: &mut Snapshot) {
        let is_healthy = |instance: &Instance| {
            let name = instance.hostname.split('.').next();
            let pod = into.objects.pods.iter().find(|pod| Some(pod.meta.name.as_str()) == name);
            instance.all(ShardState::Available)
                && pod.is_some_and(|pod| into.probes.nodes.get(&pod.meta.uid) == Some(&Health::Bootstrapped))
        };
        let placement = into.topology.as_ref().ok().and_then(|topology| topology.placement.as_ref());
        if placement.is_some_and(|placement| placement.instances.values().all(is_healthy)) {
            into.probes.coordinators = match self.unreached_member() {
                Some(seat) => Coordinators::Lagging(format!("a coordinator cannot reach {seat}")),
                None => Coordinators::Connected,
            };
        }
    }

    pub fn measure(&self, measure: Measure, from: &Snapshot) -> Reading {
        let (result, message) = match Release::of(&from.cluster.spec.image) {
            _ if self.is_provider_down => (MeasurementResult::Error, "no answer"),
            Release::REGRESSING => (MeasurementResult::Failed, "1 is above the maximum of 0"),
            Release::SILENT => (MeasurementResult::Inconclusive, "the query's result is empty"),
            _ => (MeasurementResult::Passed, ""),
        };
        Reading { id: measure.id, outcome: Ok(Judgement { result, value: String::new(), message: message.into() }) }
    }

    fn unreached_member(&self) -> Option<Seat> {
        let mut members = self.etcd.members.iter();
        members.find(|member| !self.process_of(member).is_some_and(|it| it.is_connected)).map(|member| member.seat)
    }
}
