//! A rollback never edits the spec. It plans as if the spec had the pods of the last revision that completed, so it
//! passes the same gates as any update.

use std::sync::Arc;

use super::{encoding, stored_meaning};
use crate::api::{M3DBCluster, Spec, last_completed, uses_of_account};
use crate::plan::input::Snapshot;
use crate::plan::state::etcd;
use crate::render::revision::Revision;
use crate::render::{self, Desired};

pub type Rendered = (M3DBCluster, Desired);

/// That other snapshot, for as long as the spec is the one that failed.
pub fn basis(snapshot: &Snapshot) -> Option<Box<Snapshot>> {
    let cluster = &*snapshot.cluster;
    let status = cluster.status.as_ref()?;
    let failed = status.rollout.as_ref().filter(|rollout| rollout.phase.is_rollback())?;
    let desired = snapshot.desired.as_ref().as_ref().ok()?;
    if failed.revision != desired.revision || failed.steps_digest != encoding::steps_digest(cluster.spec.rollout()) {
        return None;
    }
    let (cluster, desired) = with_last_completed(snapshot, |revision| revision.restore(&cluster.spec))?;
    Some(Box::new(Snapshot { cluster: cluster.into(), desired: Arc::new(Ok(desired)), ..snapshot.clone() }))
}

/// While the spec is invalid, or waits for a hibernation: the one from which a deleted StatefulSet or Service is rendered.
pub fn last_valid(snapshot: &Snapshot) -> Option<Rendered> {
    if snapshot.desired.is_ok() && !snapshot.cluster.spec.hibernate {
        return None;
    }
    with_last_completed(snapshot, |revision| revision.nodes_alone(&snapshot.cluster.spec))
}

fn with_last_completed(snapshot: &Snapshot, spec: impl Fn(&Revision) -> Spec) -> Option<Rendered> {
    let cluster = &*snapshot.cluster;
    let entry = last_completed(&cluster.status.as_ref()?.history)?;
    let revision = Revision::from_stored(stored_meaning::stored(snapshot, &entry.revision)?)?;
    let cluster = M3DBCluster { spec: spec(&revision), ..cluster.clone() };
    if !cluster.spec.manages_etcd() && etcd::record(&snapshot.objects).is_some_and(|it| it.is_in_use) {
        return None;
    }
    if snapshot.operator_account.iter().any(|account| !uses_of_account(&cluster.spec, account).is_empty()) {
        return None;
    }
    let desired = render::desired(&cluster, revision.own_config.as_ref()).ok()?;
    Some((cluster, stored_meaning::of(snapshot, &desired).unwrap_or(desired)))
}
