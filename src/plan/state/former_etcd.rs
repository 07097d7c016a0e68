//! A spec that has dropped the user's own etcd. Until the keys are copied, the cluster is planned as if it had not.

use super::etcd;
use crate::api::{M3DBCluster, Spec, last_completed, names};
use crate::plan::input::Objects;
use crate::render::revision::Revision;
use crate::render::{self, Desired};

/// The revision that last completed, if that ran on an etcd of the other kind than the spec's.
pub fn other_kind(cluster: &M3DBCluster, objects: &Objects) -> Option<Revision> {
    let name = names::revision(cluster.name(), &last_completed(&cluster.status.as_ref()?.history)?.revision);
    let stored = objects.configs.iter().find(|config| config.meta.name == name)?.revision.as_ref()?;
    let is_other = |it: &Revision| !it.spec.image.is_empty() && it.spec.manages_etcd() != cluster.spec.manages_etcd();
    Revision::from_stored(stored).filter(is_other)
}

/// The cluster with its former etcd, and what that asks for besides the managed one.
pub fn before_the_move(cluster: &M3DBCluster, desired: &Desired, objects: &Objects) -> Option<(M3DBCluster, Desired)> {
    if !cluster.spec.manages_etcd() || etcd::record(objects).is_some_and(|it| it.is_in_use) {
        return None;
    }
    let Revision { spec: Spec { etcd_endpoints, etcd, config_map_name, .. }, own_config } =
        other_kind(cluster, objects)?;
    // Aggregators that come with the same edit would stand in the way of the move, so they come with it.
    let has_aggregators = cluster.status.as_ref().is_some_and(|it| it.aggregators.is_some());
    let mut spec = Spec { etcd_endpoints, etcd, config_map_name, ..cluster.spec.clone() };
    if spec.aggregator.is_some() && !has_aggregators {
        (spec.aggregator, spec.rules) = (None, None);
    }
    let former = M3DBCluster { spec, ..cluster.clone() };
    let rendered = render::desired(&former, own_config.as_ref()).ok()?;
    Some((former, Desired { etcd: desired.etcd.clone(), ..rendered }))
}
