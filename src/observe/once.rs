//! One look at a cluster from outside: no cache, no watch and no etcd, only the API server and its proxy.

use std::sync::Arc;

use kube::api::ListParams;

use super::cache::View;
use super::parse::{self, ClusterView};
use super::probes::{coordinator_service, external_coordinator, pod_address};
use super::trouble::Trouble;
use crate::api::{M3DBCluster, Tier, condition, names};
use crate::clients::admin::Admin;
use crate::clients::http::Http;
use crate::clients::kubernetes::Kubernetes;
use crate::clients::{Error, Result};
use crate::plan::view::PodView;
use crate::plan::{Kind, Objects, Snapshot, Topology, readable_copy};
use crate::render::copy::Versions;
use crate::render::{self, config_map::ConfigData, network_policy};

const COORDINATORS_TRIED: usize = 3;

/// What the first coordinator that answers says.
pub async fn topology(http: &Http, cluster: &M3DBCluster, pods: &[Arc<PodView>]) -> Result<Topology> {
    let mut pods: Vec<_> = pods.iter().collect();
    pods.sort_by_key(|pod| (pod.meta.is_deleting, !pod.is_ready));
    let addresses: Vec<_> = match external_coordinator(cluster) {
        Some(external) => vec![coordinator_service(cluster), external],
        None => pods.iter().filter_map(|pod| pod_address(cluster, pod, names::port::COORDINATOR)).collect(),
    };
    let mut failure = Error::Failed("no pod runs".into());
    for address in addresses.into_iter().take(COORDINATORS_TRIED) {
        let admin = Admin { http: http.clone(), address, env: cluster.environment(), zone: cluster.spec.zone().into() };
        match admin.read().await {
            Ok(topology) => return Ok(topology),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// The world around `view`, which need not be stored yet. The nodes are not asked about their health.
pub async fn snapshot(
    kubernetes: &Kubernetes,
    http: &Http,
    view: ClusterView,
    own_config: Option<&ConfigData>,
    now: i64,
) -> Result<Snapshot> {
    let cluster = view.cluster;
    let list = async |kind: Kind, selector: &str| {
        kubernetes.scope(kind, Some(cluster.namespace())).list(&ListParams::default().labels(selector)).await
    };
    let (mut objects, ours) = (Objects::default(), Tier::selector(cluster.name()));
    for kind in Kind::CHILDREN.into_iter().filter(|kind| *kind != Kind::Secret) {
        let found = match list(kind, if kind == Kind::Budget { "" } else { &ours }).await {
            Err(Error::Refused(_)) if kind == Kind::NetworkPolicy && cluster.spec.network_policy.is_none() => continue,
            found => found?,
        };
        found.iter().for_each(|object| View::of(kind, object).add_to(&mut objects));
    }
    let prefix = names::claim(&format!("{}-rep", cluster.name()));
    let unlabelled = list(Kind::Claim, &format!("!{}", names::CLUSTER)).await?;
    let claims = unlabelled.iter().map(parse::claim).filter(|claim| claim.meta.name.starts_with(&prefix));
    objects.claims.extend(claims.map(Arc::new));

    let has_placement = cluster.status.as_ref().is_some_and(|it| it.is_true(condition::PLACEMENT_INITIALIZED));
    let topology = match topology(http, &cluster, &objects.pods).await {
        Err(_) if !has_placement => Ok(Topology::default()),
        outcome => outcome.map_err(|error| format!("no coordinator answers through the API server: {error}")),
    };
    // Only etcd could tell these, so they are taken to be as the operator last saw them.
    let topology = topology.map(|mut topology| {
        if let Some(copy) = readable_copy(&objects) {
            topology.owner.token.clone_from(&copy.owner);
            topology.versions = Versions { placement: topology.versions.placement, ..copy.versions };
        }
        topology
    });
    let mut trouble = Trouble::default();
    trouble.update(kubernetes, &Default::default(), &cluster, &objects).await;
    let desired = if view.unreadable.is_empty() { render::desired(&cluster, own_config) } else { Err(view.unreadable) };
    // The Secret is not read: the sets have noted what the operator last saw of it.
    let noted = objects.sets.iter().find_map(|set| set.meta.annotation(names::CERTIFICATE));
    let beside = objects.network_policies.iter().find_map(|it| network_policy::operator_namespace(&it.spec));
    Ok(Snapshot {
        operator_namespace: beside.unwrap_or(network_policy::USUAL_OPERATOR_NAMESPACE).into(),
        certificate: noted.filter(|_| cluster.etcd_secret().is_some()).map(|digest| Ok(digest.into())),
        classes: super::classes(kubernetes, desired.as_ref().ok(), &objects).await,
        objects,
        topology,
        machines: trouble.machines,
        warnings: trouble.warnings,
        ..Snapshot::empty(cluster, desired.into(), "kubectl-m3db".into(), now)
    })
}
