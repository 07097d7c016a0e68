//! When a new cluster's pod gets its host ID from the caches, with no live read.

use std::sync::Arc;

use m3db_operator::api::names;
use m3db_operator::plan::{Snapshot, plan};
use serde_json::json;

use crate::settled::{actions, etcd, with_status, with_volumes};

/// There is no placement yet. The claims have their IDs, and the first pod waits for its own.
fn unscheduled() -> Snapshot {
    let mut snapshot = with_volumes(1, json!({}));
    (etcd(&mut snapshot).placement, snapshot.is_live) = (None, false);
    Arc::make_mut(&mut snapshot.cluster).status = None;
    let objects = &mut snapshot.objects;
    objects.configs.retain(|config| config.held.is_none());
    for claim in objects.claims.iter_mut().map(Arc::make_mut) {
        claim.meta.marks.annotations.insert(names::VOLUME_STATE, "new");
        claim.is_bound = false;
    }
    objects.pods.truncate(1);
    let pod = Arc::make_mut(&mut objects.pods[0]);
    pod.meta.marks.annotations = Default::default();
    (pod.machine, pod.is_ready) = (None, false);
    with_status(snapshot)
}

/// Whether it takes live reads of Kubernetes, and whether it asks etcd.
fn confirmations(snapshot: &Snapshot) -> (bool, bool) {
    let actions = actions(snapshot);
    assert!(actions.iter().any(|action| action.contains("give it its host ID")), "{actions:?}");
    let plan = plan(snapshot);
    (plan.needs_confirmation, plan.assumes_no_placement)
}

#[test]
fn only_etcd_is_asked_while_the_pod_has_no_volume() {
    assert_eq!(confirmations(&unscheduled()), (false, true));
}

#[test]
fn a_pod_that_may_have_its_volume_takes_live_reads() {
    for is_bound in [false, true] {
        let mut snapshot = unscheduled();
        Arc::make_mut(&mut snapshot.objects.pods[0]).machine = Some("machine".into());
        Arc::make_mut(&mut snapshot.objects.claims[0]).is_bound = is_bound;
        assert_eq!(confirmations(&snapshot), (true, false));
    }
}
