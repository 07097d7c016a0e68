//! The cases in which a valid spec is planned otherwise than it reads.

use std::sync::Arc;

use super::progress::stored_meaning;
use crate::plan::input::Snapshot;
use crate::plan::state::former_etcd;
use crate::render;

/// `None` where it is planned as it reads.
pub fn snapshot(snapshot: &Snapshot) -> Option<Box<Snapshot>> {
    let (cluster, desired) = (&snapshot.cluster, snapshot.desired.as_ref().as_ref().ok()?);
    let former = former_etcd::before_the_move(cluster, desired, &snapshot.objects).filter(|_| !snapshot.imagines_tiers);
    let (cluster, mut other) = former.map_or((cluster.clone(), None), |(cluster, it)| (cluster.into(), Some(it)));
    // Aggregators that the spec has dropped still have results to deliver.
    let has_results = cluster.spec.aggregator.is_none() && !snapshot.objects.aggregators.sets.is_empty();
    if has_results && other.is_none() {
        other = render::desired_taking_results(&cluster);
    }
    let desired = stored_meaning::of(snapshot, other.as_ref().unwrap_or(desired)).or(other)?;
    Some(Box::new(Snapshot { cluster, desired: Arc::new(Ok(desired)), ..snapshot.clone() }))
}
