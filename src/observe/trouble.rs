//! What Kubernetes knows about pods that do not run: their machines, and its warnings. Read on demand, and seldom.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::parse;
use super::warnings::Warnings;
use crate::api::{M3DBCluster, Tier, names};
use crate::clients::kubernetes::{Kubernetes, Resource};
use crate::plan::view::PodView;
use crate::plan::{Machine, Objects, STANDS_STILL_SECONDS};

/// Most trouble is a pod on its way up, and is over before this.
const PATIENCE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const PAUSE_PER_READ: Duration = Duration::from_secs(130);

#[derive(Default)]
pub(super) struct Trouble {
    /// The UIDs of the objects in trouble, and since when it has been just those.
    suspects: BTreeSet<String>,
    since: Option<Instant>,
    next_look: Option<Instant>,
    pub warnings: BTreeMap<String, String>,
    pub machines: BTreeMap<String, Machine>,
}

impl Trouble {
    pub async fn update(
        &mut self,
        kubernetes: &Kubernetes,
        warnings: &Warnings,
        cluster: &M3DBCluster,
        objects: &Objects,
    ) {
        let now = Instant::now();
        let suspects = suspects(objects);
        self.warnings.retain(|uid, _| suspects.contains(uid));
        if suspects != self.suspects {
            let first_look = now + PATIENCE;
            self.next_look =
                (!suspects.is_empty()).then(|| self.next_look.map_or(first_look, |due| due.min(first_look)));
            (self.suspects, self.since) = (suspects, Some(now));
        }
        let is_due = self.next_look.is_some_and(|due| now >= due);

        let needs_provider_id = cluster.spec.identity_sources().provider_id;
        let last_machine = |pod: &str| {
            let claim = objects.claims.iter().find(|claim| names::pod_of_claim(&claim.meta.name) == Some(pod))?;
            claim.meta.annotation(names::LAST_NODE).map(String::from)
        };
        let mut machines = BTreeMap::new();
        for pod in objects.pods.iter().filter(|pod| !pod.is_ready || pod.meta.is_deleting) {
            let Some(name) = pod.machine.clone().or_else(|| last_machine(&pod.meta.name)) else { continue };
            let is_urgent = (needs_provider_id && pod.identity().is_none()) || pod.has_replace_consent();
            let known = self.machines.get(&name).filter(|_| !is_due).or(machines.get(&name)).cloned();
            match known {
                Some(machine) => machines.insert(name, machine),
                None if is_due || is_urgent => machines.insert(name.clone(), machine(kubernetes, &name).await),
                None => None,
            };
        }
        self.machines = machines;

        if is_due {
            let lasted = self.since.map_or(PATIENCE, |since| now - since);
            // A pod that crashes again and again wakes the loop, though nothing new is to be learnt.
            let pause = match lasted.as_secs() > STANDS_STILL_SECONDS.unsigned_abs() + LONGEST_PAUSE.as_secs() {
                true => PAUSE_PER_READ * (self.machines.len() as u32 + 1),
                false => lasted.clamp(PATIENCE, LONGEST_PAUSE),
            };
            self.next_look = Some(now + pause);
            // A broken pod's own status says why.
            let pods = || objects.pods.iter().chain(&objects.etcd.pods).chain(&objects.aggregators.pods);
            let is_explained = |uid: &String| pods().any(|pod| pod.fault.is_some() && pod.meta.uid == *uid);
            if !self.suspects.iter().all(is_explained) {
                let all = warnings.of(kubernetes, cluster.namespace()).await;
                self.warnings.extend(self.suspects.iter().filter_map(|uid| Some((uid.clone(), all.get(uid)?.clone()))));
            }
        }
    }
}

fn suspects(objects: &Objects) -> BTreeSet<String> {
    let [etcd, aggregators] = [&objects.etcd, &objects.aggregators].map(|it| (&it.sets, &it.pods, &it.claims));
    let mut found = BTreeSet::new();
    for (sets, pods, claims) in [(&objects.sets, &objects.pods, &objects.claims), etcd, aggregators] {
        let pods_of = |set: &str| {
            pods.iter().filter(|pod| names::split_pod(&pod.meta.name).is_some_and(|it| it.0 == set)).count()
        };
        let sets = sets.iter().filter(|set| pods_of(&set.meta.name) < set.replicas as usize).map(|set| &set.meta);
        // Kubernetes knows nothing of why a readiness gate is closed.
        let is_down =
            |pod: &PodView| if pod.meta.tier() == Some(Tier::Nodes) { !pod.is_ready } else { !pod.is_running };
        let pods = pods.iter().filter(|pod| is_down(pod) || pod.meta.is_deleting).map(|pod| &pod.meta);
        let claims = claims.iter().filter(|claim| !claim.is_bound).map(|claim| &claim.meta);
        found.extend(sets.chain(pods).chain(claims).map(|meta| meta.uid.clone()));
    }
    found
}

async fn machine(kubernetes: &Kubernetes, name: &str) -> Machine {
    match kubernetes.scope(Resource::Node, None).get(name).await {
        Ok(Some(node)) => {
            let ready = parse::condition(&node, "Ready");
            Machine::Present {
                provider_id: node.data["spec"]["providerID"].as_str().unwrap_or_default().into(),
                unready_since: parse::seconds(&ready["lastTransitionTime"]).filter(|_| ready["status"] != "True"),
            }
        }
        Ok(None) => Machine::Absent,
        Err(error) => Machine::Unreadable(error.to_string()),
    }
}
