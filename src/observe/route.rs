//! Whether the coordinator Service leads anywhere yet. Each machine learns of its first ready pod a moment late.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use crate::api::names::{self, port};
use crate::api::{M3DBCluster, condition};
use crate::clients::http::{Address, Http, Lookup};
use crate::clients::node;
use crate::plan::Objects;

/// The operator may have no way to the Service at all, which must not keep a cluster from being Ready.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) enum Route {
    #[default]
    Unknown,
    AwaitedSince(Instant),
    Settled,
}

impl Route {
    /// The Service, for as long as it has ready pods and does not answer.
    pub async fn awaited(&mut self, http: &Http, cluster: &M3DBCluster, objects: &Objects) -> Option<Address> {
        let is_ready = cluster.status.as_ref().is_some_and(|status| status.is_true(condition::READY));
        if is_ready || cluster.spec.has_external_coordinator() {
            *self = Self::Settled;
        }
        if matches!(self, Self::Settled) || !has_ready_pod(cluster, objects) {
            return None;
        }
        let name = names::coordinator_service(cluster.name());
        let ip = objects.services.iter().find(|service| service.meta.name == name)?.ip?;
        let service = address(cluster.namespace(), &name, ip)?;
        self.follow(node::answers(http, &service).await, Instant::now()).then_some(service)
    }

    /// With no ready pod the Service leads nowhere, so the wait starts over.
    pub fn forget_without_pods(&mut self, cluster: &M3DBCluster, objects: &Objects) {
        if !has_ready_pod(cluster, objects) {
            *self = Self::Unknown;
        }
    }

    /// Returns whether to go on waiting.
    fn follow(&mut self, has_answered: bool, now: Instant) -> bool {
        let since = if let Self::AwaitedSince(since) = self { *since } else { now };
        let waits = !has_answered && now - since < PATIENCE;
        *self = if waits { Self::AwaitedSince(since) } else { Self::Settled };
        waits
    }
}

/// Of those that the Service selects.
fn has_ready_pod(cluster: &M3DBCluster, objects: &Objects) -> bool {
    let pods = if cluster.spec.coordinator.is_some() { &objects.coordinators } else { &objects.pods };
    pods.iter().any(|pod| pod.is_ready)
}

fn address(namespace: &str, name: &str, ip: IpAddr) -> Option<Address> {
    let url = format!("http://{name}.{namespace}.svc:{}", port::COORDINATOR).parse().ok()?;
    Some(Address::Url { namespace: namespace.into(), url, lookup: Lookup::At(ip) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::view::PodView;

    #[test]
    fn ready_nodes_do_not_use_up_the_wait_for_dedicated_coordinators() {
        let ready = || vec![PodView { is_ready: true, ..Default::default() }.into()];
        let mut cluster = M3DBCluster::new("metrics", Default::default());
        let mut objects = Objects { pods: ready(), ..Default::default() };
        assert!(has_ready_pod(&cluster, &objects));
        cluster.spec.coordinator = Some(Default::default());
        assert!(!has_ready_pod(&cluster, &objects));
        objects.coordinators = ready();
        assert!(has_ready_pod(&cluster, &objects));
    }

    #[test]
    fn a_silent_service_is_awaited_until_it_answers_or_for_some_seconds() {
        let start = Instant::now();
        let waits = |looks: [(bool, Duration); 3]| {
            let mut route = Route::default();
            looks.map(|(has_answered, after)| route.follow(has_answered, start + after))
        };
        let (first, soon) = ((false, Duration::ZERO), PATIENCE / 2);
        assert_eq!(waits([first, (false, soon), (true, soon)]), [true, true, false]);
        assert_eq!(waits([first, (false, soon), (false, PATIENCE)]), [true, true, false]);
    }
}
