//! The zone of each machine. It never changes, so each machine is asked about once in the life of the process.

use std::collections::BTreeMap;

use kube::ResourceExt;
use parking_lot::Mutex;

use crate::api::names;
use crate::clients::Error;
use crate::clients::kubernetes::{Kubernetes, Resource};
use crate::plan::Objects;

/// Machines come and go, and the list must not grow for ever.
const MOST_MACHINES: usize = 20_000;

#[derive(Default)]
pub(super) struct Zones(Mutex<BTreeMap<String, Option<String>>>);

impl Zones {
    pub async fn of_pods(&self, kubernetes: &Kubernetes, objects: &Objects) -> BTreeMap<String, String> {
        let mut zones = BTreeMap::new();
        for machine in objects.pods.iter().filter(|pod| pod.was_ever_ready).filter_map(|pod| pod.machine.as_ref()) {
            let known = self.0.lock().get(machine).cloned();
            let zone = match known {
                Some(zone) => zone,
                None => match kubernetes.scope(Resource::Node, None).get(machine).await {
                    Ok(node) => self.learn(machine, node.and_then(|it| it.labels().get(names::ZONE_LABEL).cloned())),
                    Err(Error::Refused(_)) => self.learn(machine, None),
                    Err(_) => break,
                },
            };
            zones.extend(zone.map(|zone| (machine.clone(), zone)));
        }
        zones
    }

    fn learn(&self, machine: &str, zone: Option<String>) -> Option<String> {
        let mut known = self.0.lock();
        if known.len() >= MOST_MACHINES {
            known.clear();
        }
        known.insert(machine.into(), zone.clone());
        zone
    }
}
